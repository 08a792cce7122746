"""Does the work of `reconcile` that is about all its hosts: before their steps, and after them. Private."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..filter.pki_paths import pki_paths
from ..module_utils.adoption.verify.codes import CODES
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.values import plain
from ..module_utils.fleet.calls import is_on
from ..module_utils.fleet.finish import finish
from ..module_utils.fleet.gate import emergency_of, wants_certificates
from ..module_utils.fleet.identities import identify_fleet
from ..module_utils.fleet.report.task_result import clusters_in, run_report
from ..module_utils.fleet.selection import select_clusters
from ..module_utils.fleet.targets import choose_targets, hosts_for, leader_of
from .clusters import ask_for_uid, tags_of
from .fleet_hosts import FleetHosts
from .host_variables import project_folders
from .in_process import run_job


class WholeRun:
    def __init__(self, action: ActionBase, task_vars: Any) -> None:
        self._action = action
        self._task_vars = task_vars
        self._host = task_vars["inventory_hostname"]
        self._groups = task_vars["groups"]
        self._hosts = FleetHosts(action, task_vars)
        self._variables = self._hosts.of(self._host)

    def begin(self) -> dict[str, Any]:
        """One host checks the inventory and identifies all clusters, and each PKI host looks at its certificates."""
        is_leader = self._host == leader_of(self._groups, self._task_vars["ansible_play_hosts_all"])
        start = self._lead() if is_leader else {}
        if self._host in hosts_for(self._groups, "pki"):
            start["certificates"] = self._certificates()
        return start

    def _lead(self) -> dict[str, Any]:
        variables, clusters = self._variables, self._groups.get("clusters", ())
        is_sliced = "awx_job_id" in variables and is_on("cluster_require_uid", variables)
        if is_sliced and "clusters" in self._groups and not clusters:  # AWX counts disabled hosts when it slices.
            return {}
        tags_of(self._action, self._task_vars).check(is_only_playbook=self._is_only_playbook())
        inventory = self._hosts.inventory()
        targets = choose_targets(inventory, "clusters")
        selected = select_clusters(targets.clusters, hosts_for(self._groups, "clusters"), variables)
        for host in selected:
            emergency_of(self._hosts.of(host))
        fleet = {host: self._hosts.of(host) for host in clusters}
        return {
            "clusters": selected,
            "identities": identify_fleet(fleet, selected, ask_for_uid) if len(fleet) > 1 else {},
            "has_unseen": any(host not in selected and "cluster_uid" not in own for host, own in fleet.items()),
            "pki_hosts": inventory.pki_hosts_by_reporter(selected),
            "warnings": list(targets.warnings),
        }

    def _certificates(self) -> dict[str, Any] | None:
        action, variables = self._action, self._variables
        try:
            if not wants_certificates(variables, tags_of(self._action, self._task_vars)):
                return None
            root = pki_paths(variables.get("pki_layout", "kubeadm"), variables.get("pki_root"))["root"]
            options = {"path": root, "fail_on_problems": True}
            options.update({"warn_days": variables["pki_warn_days"]} if "pki_warn_days" in variables else {})
            result = run_job(self._action, "pki_info", options, self._task_vars)
            action._remove_tmp_path(action._connection._shell.tmpdir)
        except (KeelsonError, AnsibleConnectionFailure) as error:
            result = {"failed": True, "msg": str(error)}
        failure = {"failed": True, "msg": f"{self._host}: {result.get('msg')}"} if result.get("failed") else {}
        return {"host": self._host, "certificates": plain(result.get("certificates", [])), **failure}

    def sum_up(self) -> dict[str, Any]:
        """The first host reports on all. Each of the others only says whether it has failed."""
        problems = [
            problem if cluster.name == self._host else f"{cluster.name}: {problem}"
            for cluster in clusters_in(self._host, self._result_of(self._host))
            for problem in cluster.problems
        ]
        if self._host == self._task_vars["ansible_play_hosts"][0]:
            problems += self._report_on_all()
        return {"failed": True, "msg": "\n".join(problems), "is_in_summary": True} if problems else {}

    def _report_on_all(self) -> list[str]:
        results = {host: self._result_of(host) for host in self._task_vars["ansible_play_hosts_all"]}
        run = run_report(results, is_dry=bool(self._action._task.check_mode))
        expects_work = self._is_only_playbook() or tags_of(self._action, self._task_vars).are_ours
        codes = [code for code in CODES if not code.startswith("WOULD_")]
        ending = finish(run, self._variables, datetime.now(timezone.utc), codes, expects_work=expects_work)
        Display().display("\n".join(ending.lines))
        return ending.problems

    def _result_of(self, host: str) -> Mapping[str, Any]:
        return dict(self._hosts.of(host).written.get("reconcile_result", {}))

    def _is_only_playbook(self) -> bool:
        """A project's playbook in AWX counts too, since that is how AWX runs ours."""
        return not project_folders() or "awx_job_id" in self._variables
