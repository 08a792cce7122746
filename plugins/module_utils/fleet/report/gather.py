"""Works out what happened on each cluster from the results that the steps of a reconcile registered."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..progress import Progress, with_verdict
from ..steps import AUDIT, CERTIFICATES, STEPS, ReconcileStep
from ..summaries import Result
from .model import ClusterReport, Status, StepReport


def report_clusters(
    progress: Mapping[str, Progress], certificates: Mapping[str, Sequence[Result]], *, fail_on_drift: bool
) -> Iterator[ClusterReport]:
    """Reports on each cluster of the run, and then on those that only PKI hosts name."""
    for name in dict.fromkeys((*progress, *certificates)):
        steps = _step_reports(progress.get(name, Progress()), certificates.get(name, ()))
        if fail_on_drift:
            steps = (replace(step, status=Status.DRIFTED) if step.has_drifted else step for step in steps)
        yield ClusterReport(name, tuple(steps))


def certificates_by_cluster(pki_hosts: Mapping[str, Mapping[str, Any]], only: str | None) -> dict[str, list[Result]]:
    """Files each PKI host's result under the inventory's only cluster, or else under the one that the host names."""
    found: dict[str, list[Result]] = {}
    for host, variables in pki_hosts.items():
        result = variables.get("result")
        if result and not result.get("skipped"):
            cluster = only or str(variables.get("cluster") or "PKI hosts")
            found.setdefault(cluster, []).append(
                {**with_verdict(result), "host": host, "msg": f"{host}: {result.get('msg')}"}
            )
    return found


def _step_reports(progress: Progress, certificates: Sequence[Result]) -> Iterator[StepReport]:
    for step in STEPS:
        results = certificates if step is CERTIFICATES else progress.results_of(step)
        report = _report_of(step, results, progress.errors.get(step.name)) or _why_not_run(step, progress)
        if report:
            yield report


def _report_of(step: ReconcileStep, results: Iterable[Result], error: str | None) -> StepReport | None:
    ran = tuple(result for result in results if result and not result.get("skipped"))
    failures = [str(result.get("msg", "It failed.")) for result in ran if result.get("failed")]
    if failures or error:
        return StepReport(step.name, Status.FAILED, "\n".join(failures) or str(error), ran)
    if not ran:
        return None
    is_change = step.writes and any(result.get("changed") for result in ran)
    return StepReport(step.name, Status.CHANGED if is_change else Status.OK, step.summarise(ran), ran)


def _why_not_run(step: ReconcileStep, progress: Progress) -> StepReport | None:
    plan = progress.plan
    if plan is None or not plan.is_reached(progress.passed):
        return None
    if step.name in plan.blocked(progress.passed):
        return StepReport(step.name, Status.BLOCKED, "not run, since the audit did not pass")
    if step is AUDIT and plan.bypasses_audit:
        return StepReport(step.name, Status.BYPASSED, "an emergency run")
    return None
