"""Takes the steps of `reconcile` on one cluster, in order, each behind its guards."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from ..core.consent import Consent
from ..core.errors import KeelsonError
from ..core.outcomes import Outcome, Report
from ..core.results import render
from ..core.text import quoted
from .calls import Call, Variables, connection_of, is_on
from .claims import Claim
from .gate import StepPlan, Tags, plan_steps
from .identities import pin_of
from .report.model import Status, StepReport
from .steps import AUDIT, CONNECTION, ReconcileStep
from .summaries import Result


class Controller(Protocol):
    """What the steps need from Ansible."""

    def check_variables(self, plan: StepPlan) -> None: ...

    def ask_for_uid(self, connection: Mapping[str, object]) -> str: ...

    def claim(self, connection: Mapping[str, object], claim: Claim) -> Outcome | None: ...

    def call(self, call: Call) -> Result:
        """Runs a module, and keeps its result under the name that the call registers."""

    def show(self, report: StepReport) -> None: ...


@dataclass(frozen=True)
class Fleet:
    """What one cluster's run knows of the others."""

    clusters: tuple[str, ...]  # These are the hosts of the group `clusters`.
    identity: Mapping[str, str]  # This host's `uid` and `error`, if all hosts were identified together.
    has_unseen_hosts: bool  # A host outside this run has no pin.


def reconcile_cluster(controller: Controller, variables: Variables, tags: Tags, fleet: Fleet) -> list[StepReport]:
    try:
        plan = plan_steps(variables, tags)
        if not plan.steps:
            return []
        controller.check_variables(plan)
        connection = _identify(controller, variables, fleet)
    except KeelsonError as error:
        return [StepReport.of(CONNECTION, [_failure(error)])]

    reports = []
    for report in _take_steps(controller, variables, plan, fleet, connection):
        controller.show(report)
        reports.append(report)
    if plan.bypasses_audit:
        reports.append(StepReport(AUDIT.name, Status.BYPASSED, "an emergency run"))
    if connection and not any(report.name == CONNECTION.name for report in reports):
        reports.append(StepReport.of(CONNECTION, [connection]))
    return reports


def _identify(controller: Controller, variables: Variables, fleet: Fleet) -> dict[str, Any]:
    pin, uid = pin_of(variables), fleet.identity.get("uid")
    if pin is None and is_on("cluster_require_uid", variables):
        host = variables["inventory_hostname"]
        raise KeelsonError(f"This run may not see the other clusters, so set cluster_uid for {host}.")
    if pin is not None and not fleet.identity:
        uid = controller.ask_for_uid(connection_of(variables))
    if uid and pin not in (None, uid):
        raise KeelsonError(f"The connection reaches the cluster {uid}, not the pinned {quoted(pin)}. Correct one.")
    if "error" in fleet.identity:
        raise KeelsonError(fleet.identity["error"])
    return {"uid": uid} if uid else {}


def _take_steps(
    controller: Controller, variables: Variables, plan: StepPlan, fleet: Fleet, connection: Result
) -> Iterator[StepReport]:
    is_open = not plan.needs_audit
    is_claimed = not fleet.clusters
    for step in plan.steps:
        if step.writes and not is_open:
            yield StepReport(step.name, Status.BLOCKED, "not run, since the audit did not pass")
            continue
        if step.writes and not is_claimed:
            is_claimed = True
            claimed = _claim(controller, variables, fleet)
            if claimed:
                yield StepReport.of(CONNECTION, [{**connection, **claimed}])
            if claimed.get("failed"):
                return
        report = _take(step, controller, variables)
        is_open |= step is AUDIT and report.status is Status.OK
        yield report


def _claim(controller: Controller, variables: Variables, fleet: Fleet) -> Result:
    try:
        may_hide_hosts = "awx_job_id" in variables or is_on("cluster_require_uid", variables)
        claim = Claim(
            host=variables["inventory_hostname"],
            inventory=fleet.clusters,
            other_names=Consent.parse("cluster_other_names", variables.get("cluster_other_names")),
            may_hide_hosts=may_hide_hosts,
            is_required=may_hide_hosts or fleet.has_unseen_hosts,
        )
        outcome = controller.claim(connection_of(variables), claim)
    except KeelsonError as error:
        return _failure(error)
    return render(Report((outcome,)), with_diff=False) if outcome else {}


def _take(step: ReconcileStep, controller: Controller, variables: Variables) -> StepReport:
    try:
        report = StepReport.of(step, [controller.call(call) for call in list(step.calls(variables))])
        is_alarm = variables["ansible_check_mode"] and is_on("reconcile_fail_on_drift", variables)
    except KeelsonError as error:
        return StepReport.of(step, [_failure(error)])
    return replace(report, status=Status.DRIFTED) if is_alarm and report.has_drifted else report


def _failure(error: KeelsonError) -> Result:
    return {"failed": True, "msg": str(error)}
