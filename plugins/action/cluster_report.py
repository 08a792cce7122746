"""Summarises a reconcile, and writes its page on the controller."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ..module_utils.adoption.verify.codes import CODES
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.files import PUBLIC, explain_os_errors, locked, write_atomically
from ..module_utils.core.values import plain
from ..module_utils.fleet.durable import check_durable
from ..module_utils.fleet.progress import Progress
from ..module_utils.fleet.report.gather import certificates_by_cluster, report_clusters
from ..module_utils.fleet.report.metrics import render_metrics
from ..module_utils.fleet.report.model import RunReport
from ..module_utils.fleet.report.page import render_page
from ..module_utils.fleet.report.terminal import summary_lines
from ..module_utils.fleet.targets import hosts_for, uids_of
from ..plugin_utils.private_action import PrivateAction


class ActionModule(PrivateAction):
    _requires_connection = False

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        uids = uids_of(arguments["identities"])
        progress = {name: Progress.of(_kept(variables), uids) for name, variables in arguments["clusters"].items()}
        run = self._report(progress, arguments)
        problems = run.problems_of(arguments["host"], arguments["play_hosts"], is_first=arguments["is_first"])
        result: dict[str, Any] = {}
        if arguments["is_first"]:
            notes = {note for cluster in progress.values() if cluster.plan for note in cluster.plan.notes}
            lines = [*summary_lines(run), *sorted(notes)]
            try:
                lines += _save(run, arguments)
            except KeelsonError as error:
                problems.append(str(error))
            if not run.clusters and not arguments["in_awx"]:  # In AWX they may all be in another slice.
                problems.append("No cluster of this run is among reconcile_clusters. Correct that.")
            Display().display("\n".join(lines))
            result = {"lines": lines, "artifact": run.artifact()}
            result["ansible_stats"] = {"data": {"keelson": result["artifact"]}, "per_host": False, "aggregate": False}
        return {**result, "problems": problems}

    def _report(self, progress: Mapping[str, Progress], arguments: Mapping[str, Any]) -> RunReport:
        is_only_cluster = len(hosts_for(arguments["groups"], "clusters")) == 1
        pki_hosts = {name: _kept(variables) for name, variables in arguments["pki_hosts"].items()}
        certificates = certificates_by_cluster(pki_hosts, arguments["host"] if is_only_cluster else None)
        is_dry = bool(self._task.check_mode)
        taken = {name: one for name, one in progress.items() if one.plan or one.errors}
        clusters = report_clusters(taken, certificates, fail_on_drift=is_dry and arguments["fail_on_drift"])
        return RunReport(tuple(clusters), is_dry, _emergency(arguments["clusters"]))


def _emergency(clusters: Mapping[str, Any]) -> dict[str, str]:
    for variables in clusters.values():
        if "path" in (given := variables.get("reconcile_start", {}).get("emergency", {})):
            return {key: str(value) for key, value in given.items()}
    return {}


def _save(run: RunReport, arguments: Mapping[str, Any]) -> Iterator[str]:
    now = datetime.now(timezone.utc)
    paths = {key: Path(arguments[key]).expanduser().absolute() for key in ("dest", "metrics") if arguments[key]}
    for key, path in paths.items():
        with locked(path.parent), explain_os_errors("read", path):
            if key == "dest":
                text = render_page(run, now, [code for code in CODES if not code.startswith("WOULD_")])
            else:
                text = render_metrics(run, now, path.read_text(errors="replace") if path.is_file() else "")
            write_atomically(path, text.encode(errors="replace"), PUBLIC)
        yield f"The {'report is' if key == 'dest' else 'metrics are'} in {path}"
    if arguments["in_awx"]:
        check_durable(map(str, paths.values()), arguments["volume"])


def _kept(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {name: plain(_without_input(value)) for name, value in variables.items()}


def _without_input(result: Any) -> Any:
    """Drops what Ansible adds to a result, such as the item of a loop, which is the user's and could be secret."""
    if not isinstance(result, Mapping):
        return result
    kept = {key: value for key, value in result.items() if key not in ("exception", "invocation", "item")}
    if "results" in kept:
        kept["results"] = [_without_input(item) for item in kept["results"]]
    return kept
