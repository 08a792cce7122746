"""Serves the three tasks of `reconcile`: its beginning, the steps of one cluster, and its summary."""

from __future__ import annotations

import gc
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.utils.display import Display

from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.outcomes import Outcome
from ..module_utils.core.text import printable
from ..module_utils.core.values import plain
from ..module_utils.fleet.calls import Call
from ..module_utils.fleet.claims import Claim, claim_cluster
from ..module_utils.fleet.gate import StepPlan, emergency_of
from ..module_utils.fleet.report.model import ClusterReport, StepReport
from ..module_utils.fleet.report.task_result import task_result
from ..module_utils.fleet.roles import ADOPTION_ROLE, in_role_words
from ..module_utils.fleet.run import Fleet, reconcile_cluster
from ..module_utils.fleet.steps import CERTIFICATES, CONNECTION
from ..module_utils.fleet.summaries import Result
from ..module_utils.fleet.targets import leader_of
from ..plugin_utils.clusters import ask_for_uid, connected, tags_of
from ..plugin_utils.host_variables import HostVariables, role_variables
from ..plugin_utils.in_process import load_module, run_job
from ..plugin_utils.private_action import PrivateAction
from ..plugin_utils.whole_run import WholeRun

# Ansible loads this file before it forks a worker for each cluster, so a whole run pays for these once.
role_variables()
load_module("kms_secret_sync")
with suppress(ImportError):  # The first step says what to install.
    import_module("kubernetes.client")
gc.freeze()  # Otherwise each worker's garbage collector walks, and so copies, all that it inherits.


class ActionModule(PrivateAction):
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments["do"] == "steps":
            return self._take_steps()
        whole_run = WholeRun(self, self._task_vars)
        return whole_run.begin() if arguments["do"] == "begin" else whole_run.sum_up()

    def _take_steps(self) -> dict[str, Any]:
        """Does not fail, so that its diff is shown. The summary fails the cluster."""
        task_vars = self._task_vars
        host, groups = task_vars["inventory_hostname"], task_vars["groups"]
        leader = leader_of(groups, task_vars["ansible_play_hosts_all"])
        start = plain(HostVariables.of_host(self, task_vars, leader).written["reconcile_start"])
        if start.get("failed"):  # On ansible-core 2.16, a refusal that is published for AWX stops only its own host.
            raise KeelsonError(start["msg"])
        self._variables = HostVariables(self, task_vars)
        self._registered: dict[str, list[Result]] = {}
        self._diffs: list[Any] = []

        steps: dict[str, list[StepReport]] = {}
        if host in start["clusters"]:
            fleet = Fleet(tuple(groups.get("clusters", ())), start["identities"].get(host, {}), start["has_unseen"])
            steps[host] = reconcile_cluster(self, self._variables, tags_of(self, task_vars), fleet)
        for cluster, pki_hosts in start["pki_hosts"].get(host, {}).items():
            if results := self._certificates(pki_hosts):
                steps.setdefault(cluster, []).append(StepReport.of(CERTIFICATES, results))
        self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]

        clusters = [ClusterReport.of(name, reports) for name, reports in steps.items()]
        emergency = emergency_of(self._variables)
        return task_result(clusters, self._registered, self._diffs, emergency, is_dry=bool(self._task.check_mode))

    def check_variables(self, plan: StepPlan) -> None:
        self._variables.check([step.role for step in plan.steps if step.role])

    def ask_for_uid(self, connection: Mapping[str, object]) -> str:
        return ask_for_uid(connection)

    def claim(self, connection: Mapping[str, object], claim: Claim) -> Outcome | None:
        is_dry = bool(self._task.check_mode)
        with connected(connection, read_only=is_dry) as client:
            return claim_cluster(client, claim, check_mode=is_dry)

    def call(self, call: Call) -> Result:
        known = load_module(call.role.module).OPTIONS
        options = call.options(known, self._variables)
        if call.role is ADOPTION_ROLE:
            result = self._prove(options)
        else:
            result = run_job(self, call.role.module, options, self._task_vars)
        kept = {key: value for key, value in result.items() if not key.startswith(("_ansible", "invocation"))}
        kept = in_role_words(plain(_without_ansibles_objects(kept)), call.role, known)
        self._diffs += kept.pop("diff", ())
        self._registered.setdefault(call.registers, []).append(kept)
        return self._registered[call.registers][-1]

    def show(self, report: StepReport) -> None:
        if report.name != CONNECTION.name:
            Display().display(
                printable(f"{self._task_vars['inventory_hostname']}: {report.name}: {report.status.value}")
            )

    def _prove(self, options: dict[str, Any]) -> dict[str, Any]:
        """The proof has an action of its own, since it renders here and reads on the task's host."""
        from .argocd_adoption_proof import ActionModule as Proof

        task = self._task.copy()
        task.args = options
        proof = Proof(task, self._connection, self._play_context, self._loader, self._templar, self._shared_loader_obj)
        try:
            return proof.run(task_vars=self._task_vars)
        except AnsibleActionFail as refusal:
            return {"failed": True, "msg": refusal.message}

    def _certificates(self, pki_hosts: list[str]) -> list[Result]:
        results = []
        for host in pki_hosts:
            result = HostVariables.of_host(self, self._task_vars, host).written["reconcile_start"].get("certificates")
            results += [plain(result)] if result else []
        return results


def _without_ansibles_objects(result: Mapping[str, Any]) -> dict[str, Any]:
    """From 2.19, the result of a module that was sent has objects in place of its warnings' texts."""
    warnings = [getattr(getattr(warning, "event", None), "msg", warning) for warning in result.get("warnings", ())]
    return {**{key: value for key, value in result.items() if key != "exception"}, "warnings": warnings}
