"""Gathers the results of a reconcile from its hosts, and writes its report on the controller."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timezone
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.adoption.failures import CODES
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.files import PUBLIC, locked, write_atomically
from ..module_utils.report.model import STEPS, Cluster, Result, Run, Status, Step, step_of
from ..module_utils.report.page import render_page

_OWN_VARIABLES = (
    *(f"cluster_{name}" for name in ("connection", "uid", "require_uid")),
    *(f"reconcile_{name}" for name in ("report", "fail_on_drift", "emergency_path", "emergency_reason")),
)
_REGISTERED = {
    "connection": ("cluster_identity",),
    "audit": ("audit_result",),
    "secrets": ("kms_result",),
    "tunnels": ("tunnel_result", "tunnel_resources_result"),
    "adoption": ("adoption_result", "adoption_results"),
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments, hostvars, names = self._task.args, task_vars["hostvars"], task_vars["ansible_play_hosts_all"]
        emergency = {key: str(value) for key, value in arguments["emergency"].items()} if arguments["emergency"] else {}
        certificates = _certificates(hostvars, task_vars["groups"], names)
        is_alarm = self._task.check_mode and arguments["fail_on_drift"]
        clusters = []
        for name in dict.fromkeys((*names, *certificates)):
            steps = _steps(hostvars[name] if name in names else {}, certificates[name], emergency)
            judged = (replace(step, status=Status.DRIFTED) if is_alarm and _is_drift(step) else step for step in steps)
            clusters.append(Cluster(name, tuple(judged)))
        run = Run(tuple(clusters), bool(self._task.check_mode), emergency)
        problems = {cluster.name: cluster.problems for cluster in clusters}
        strays = [f"{name}: {text}" for name, texts in problems.items() if name not in names for text in texts]
        lines = [*run.lines(), *_near_misses({variable for name in names for variable in hostvars[name]})]
        try:
            lines += _saved(run, arguments["dest"])
        except KeelsonError as error:
            strays.append(str(error))
        problems[names[0]] += strays
        return {"changed": False, "lines": lines, "artifact": run.artifact(), "problems": problems}


def _is_drift(step: Step) -> bool:
    return step.status is Status.CHANGED and step.has_drifted


def _near_misses(variables: set[str]) -> Iterator[str]:
    """Ansible ignores a misspelt variable, and some of these are safeguards."""
    for name in sorted(
        name for name in variables if name.startswith(("reconcile_", "cluster_u", "cluster_c", "cluster_r"))
    ):
        if name not in _OWN_VARIABLES and (meant := get_close_matches(name, _OWN_VARIABLES, 1, 0.9)):
            yield f"The variable {name} has no effect. Did you mean {meant[0]}?"


def _saved(run: Run, dest: str | None) -> list[str]:
    if not dest:
        return []
    path = Path(dest).expanduser().absolute()
    with locked(path.parent):
        write_atomically(
            path, render_page(run, datetime.now(timezone.utc), list(CODES)).encode(errors="replace"), PUBLIC
        )
    return [f"The report is in {path}"]


def _steps(variables: Mapping[str, Any], certificates: list[Result], emergency: Mapping[str, str]) -> Iterator[Step]:
    errors, blocked = variables.get("reconcile_errors", {}), variables.get("reconcile_blocked", {})
    for name in STEPS:
        registered = [_plain(variables.get(variable, {})) for variable in _REGISTERED.get(name, ())]
        results = certificates if name == "certificates" else [one for r in registered for one in r.get("results", [r])]
        if step := step_of(name, results, errors.get(name)):
            yield step
        elif name in blocked:
            yield Step(name, Status.BLOCKED, str(blocked[name]))
        elif name == "audit" and emergency and variables.get("reconcile_is_gated"):
            yield Step(name, Status.BYPASSED, "an emergency run")


def _certificates(hostvars: Any, groups: Mapping[str, list[str]], clusters: list[str]) -> dict[str, list[Result]]:
    """A PKI host belongs to the cluster that its `pki_cluster` names, or to the only one."""
    found: dict[str, list[Result]] = defaultdict(list)
    hosts = (
        host for group in ("pki_authority", "kube_control_plane", "etcd", "kube_node") for host in groups.get(group, ())
    )
    for host in dict.fromkeys(hosts):
        variables = hostvars[host]
        if (result := variables.get("pki_info_result")) and not result.get("skipped"):
            is_the_only_one = len(groups.get("clusters", clusters)) == 1
            cluster = clusters[0] if is_the_only_one else str(variables.get("pki_cluster") or "PKI hosts")
            found[cluster].append({**_plain(result), "host": host, "msg": f"{host}: {result.get('msg')}"})
    return found


def _plain(result: Mapping[str, Any]) -> dict[str, Any]:
    """Without Ansible's tags, and without the item of a loop, which is the user's."""
    kept = {key: value for key, value in result.items() if key not in ("exception", "invocation", "item", "results")}
    plain: dict[str, Any] = json.loads(json.dumps(kept, default=str))
    return {**plain, "results": list(map(_plain, result["results"]))} if "results" in result else plain
