"""Summarises a reconcile, and writes its page on the controller."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ..module_utils.adoption.verify.codes import CODES
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.files import PUBLIC, locked, write_atomically
from ..module_utils.core.values import plain
from ..module_utils.fleet.report.gather import Progress, certificates_by_cluster, report_clusters
from ..module_utils.fleet.report.model import RunReport
from ..module_utils.fleet.report.page import render_page
from ..module_utils.fleet.targets import hosts_for
from ..plugin_utils.private_action import PrivateAction


class ActionModule(PrivateAction):
    _requires_connection = False

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        progress = {name: Progress.of(_kept(variables)) for name, variables in arguments["clusters"].items()}
        first = next(iter(progress))
        is_only_cluster = len(hosts_for(arguments["groups"], "clusters")) == 1
        pki_hosts = {name: _kept(variables) for name, variables in arguments["pki_hosts"].items()}
        certificates = certificates_by_cluster(pki_hosts, first if is_only_cluster else None)

        is_dry = bool(self._task.check_mode)
        clusters = report_clusters(progress, certificates, fail_on_drift=is_dry and arguments["fail_on_drift"])
        run = RunReport(tuple(clusters), is_dry, _emergency(arguments["clusters"]))

        notes = {note for cluster in progress.values() if cluster.plan for note in cluster.plan.notes}
        lines = [*run.lines(), *sorted(notes)]
        problems = run.problems_by_host(list(progress))
        if arguments["dest"]:
            try:
                lines.append(f"The report is in {_save(run, arguments['dest'])}")
            except KeelsonError as error:
                problems[first].append(str(error))
        return {"lines": lines, "artifact": run.artifact(), "problems": problems}


def _emergency(clusters: Mapping[str, Any]) -> dict[str, str]:
    for variables in clusters.values():
        if "path" in (given := variables.get("reconcile_emergency", {})):
            return {key: str(value) for key, value in given.items()}
    return {}


def _save(run: RunReport, dest: str) -> Path:
    path = Path(dest).expanduser().absolute()
    page = render_page(run, datetime.now(timezone.utc), list(CODES))
    with locked(path.parent):
        write_atomically(path, page.encode(errors="replace"), PUBLIC)
    return path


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
