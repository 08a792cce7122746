"""Works out how far one cluster's steps have come, from what their tasks have registered."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core import records
from ..core.errors import attempt
from .gate import StepPlan
from .steps import AUDIT, CONNECTION, ReconcileStep
from .summaries import Result
from .targets import check_distinct


@dataclass(frozen=True)
class Progress:
    plan: StepPlan | None = None  # It is None for a cluster that has only PKI hosts, or that this run leaves out.
    passed: Collection[str] = ()
    errors: Mapping[str, str] = field(default_factory=dict)  # Each says why a step ended without a result.
    results: Mapping[str, Result] = field(default_factory=dict)

    @classmethod
    def of(cls, variables: Mapping[str, Any], uids: Mapping[str, Collection[str]] | None = None) -> Progress:
        """Reads the variables that the plan lists as `reported`. With all hosts' UIDs, it also refuses a twin."""
        start = variables.get("reconcile_start", {})
        if "plan" not in start:
            return cls(errors={CONNECTION.name: start.get("msg") or "Its variables could not be read."})
        if start.get("is_left_out"):
            return cls()
        plan = records.load(StepPlan, start["plan"])
        # An earlier run of the same playbook leaves its variables behind.
        errors = {
            note["step"]: note["msg"] for note in variables.get("reconcile_errors", ()) if note["run"] == start["run"]
        }
        if problem := start.get("error") or attempt(check_distinct, start.get("uid", ""), uids or {}):
            return cls(plan, errors={CONNECTION.name: str(problem)})
        if plan.audit_refusal and AUDIT.name in plan.wanted:
            errors[AUDIT.name] = plan.audit_refusal
        return cls(plan, _passed(plan, variables, errors), errors, variables)

    def files(self) -> list[str]:
        return list(self.plan.files) if self.plan and self.plan.is_reached(self.passed) else []

    def ready(self) -> list[str]:
        return [name for name in self.plan.ready(self.passed) if name not in self.errors] if self.plan else []

    def results_of(self, step: ReconcileStep) -> list[Result]:
        """Returns the step's results, with one for each item of a loop."""
        if self.plan and (step.name not in self.plan.wanted or step.name in self.plan.blocked(self.passed)):
            return []
        registered = [self.results[name] for name in step.results if name in self.results]
        return [with_verdict(item) for result in registered for item in result.get("results", [result])]


def with_verdict(result: Result) -> Result:
    """Marks a failure that its task let pass. Our modules give a `msg` only when they fail."""
    has_failed = result.get("failed") or result.get("unreachable") or ("msg" in result and not result.get("skipped"))
    return {**result, "failed": True} if has_failed else result


def _passed(plan: StepPlan, variables: Mapping[str, Any], errors: Collection[str]) -> list[str]:
    audit = variables.get("audit_result") or {}
    has_run = AUDIT.name in plan.wanted and AUDIT.name not in errors and "compatible" in audit
    return [CONNECTION.name, *([AUDIT.name] if has_run and not with_verdict(audit).get("failed") else [])]
