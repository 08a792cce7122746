"""Decides which steps run on a cluster, and whether those that write must wait for the audit.

The gate asks whether the audit has passed, and never whether it has failed. So an audit that was skipped, with
--skip-tags for example, opens nothing.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches

from ..core.errors import KeelsonError
from ..core.text import listed, quoted
from .calls import Variables, is_on
from .steps import AUDIT, CERTIFICATES, CONNECTION, STEPS, ReconcileStep

_OUR_TAGS = [step.name for step in STEPS if step is not CONNECTION]
_ANSIBLES_TAGS = ("all", "always", "never", "tagged", "untagged")


@dataclass(frozen=True)
class Tags:
    run: Collection[str] = ("all",)  # This is --tags.
    skip: Collection[str] = ()
    inherited: Collection[str] = ()  # An importing playbook has given these to all of our tasks.

    def asks_for(self, step: ReconcileStep) -> bool:
        return not {"all", "tagged", step.name, *self.inherited}.isdisjoint(self.run)

    def select(self, step: ReconcileStep) -> bool:
        return self.asks_for(step) and {step.name, *self.inherited}.isdisjoint(self.skip)

    @property
    def are_ours(self) -> bool:
        """Returns whether the run is meant for us, and not only for other plays of an importing playbook."""
        return any(map(self.asks_for, STEPS))

    def check(self, *, is_only_playbook: bool) -> None:
        """Refuses a tag that would select or skip nothing, where one of ours was meant."""
        for tag in sorted({*self.run, *self.skip} - {*_OUR_TAGS, *_ANSIBLES_TAGS, *self.inherited}):
            if is_only_playbook or get_close_matches(tag, _OUR_TAGS, cutoff=0.8):
                raise KeelsonError(f"No step has the tag {quoted(tag)}. The steps are {listed(_OUR_TAGS)}.")


@dataclass(frozen=True)
class StepPlan:
    steps: tuple[ReconcileStep, ...]
    needs_audit: bool
    bypasses_audit: bool  # An emergency run leaves out an audit that is configured.


def is_configured(step: ReconcileStep, variables: Variables) -> bool:
    is_defined = any(name in variables for name in step.variables)
    return step.is_default or is_defined or any(is_on(name, variables) for name in step.switches)


def plan_steps(variables: Variables, tags: Tags) -> StepPlan:
    has_audit = is_configured(AUDIT, variables)
    is_emergency = bool(emergency_of(variables))

    def is_wanted(step: ReconcileStep) -> bool:
        if not is_configured(step, variables) or (is_emergency and not step.runs_in_emergency):
            return False
        return _reach_the_audit(tags) if step is AUDIT else tags.select(step)

    steps = tuple(filter(is_wanted, STEPS))
    return StepPlan(steps, needs_audit=has_audit and not is_emergency, bypasses_audit=has_audit and is_emergency)


def wants_certificates(variables: Variables, tags: Tags) -> bool:
    return tags.select(CERTIFICATES) and "reconcile_emergency_path" not in variables


def emergency_of(variables: Variables) -> dict[str, str]:
    """Returns the path and the reason of an emergency run. Without either it would let everything past the audit."""
    if "reconcile_emergency_path" not in variables:
        return {}
    path = str(variables["reconcile_emergency_path"] or "")
    reason = str(variables.get("reconcile_emergency_reason") or "")
    if not path.strip(" /") or not reason.strip():
        raise KeelsonError(
            "reconcile_emergency_path must name one path in the store, and not all of it, "
            "beside a reconcile_emergency_reason."
        )
    return {"path": path, "reason": reason}


def _reach_the_audit(tags: Tags) -> bool:
    """Returns whether the audit is asked for, by its own tag or by that of a step which it guards."""
    is_named = any(tags.asks_for(step) for step in STEPS if step.writes or step is AUDIT)
    return is_named and {AUDIT.name, *tags.inherited}.isdisjoint(tags.skip)
