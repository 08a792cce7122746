"""Decides which steps run on a cluster, and holds back those that write until the audit has passed.

Every decision asks whether a guarding step has passed, and never whether it has failed. So a guard that was skipped,
with --skip-tags for example, opens nothing.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..core.errors import KeelsonError
from .steps import AUDIT, CONNECTION, STEPS, ReconcileStep
from .variables import advice

_EMERGENCY_PATH = "reconcile_emergency_path"
_REPORTED = ("reconcile_errors", *(variable for step in STEPS for variable in step.results))


@dataclass(frozen=True)
class Configuration:
    """What the inventory says of one cluster."""

    variables: frozenset[str]  # These are the names of all that are defined.
    switched_on: frozenset[str] = frozenset()  # These are the steps' switches that are true.
    cluster_count: int = 1

    def asks_for(self, step: ReconcileStep) -> bool:
        if step is CONNECTION and self.cluster_count > 1:  # Two hosts could reach one cluster.
            return True
        is_configured = self.variables.intersection(step.variables) or self.switched_on.intersection(step.switches)
        return step.is_default or bool(is_configured)


@dataclass(frozen=True)
class Tags:
    """The values of --tags and --skip-tags."""

    run: Collection[str] = ("all",)
    skip: Collection[str] = ()

    def select(self, step: ReconcileStep) -> bool:
        """Returns whether the step may be meant. Any tag but our own may be one that an importing playbook gave us."""
        others = {"always", *(other.name for other in STEPS if other is not step)}
        return step.name not in self.skip and not others.issuperset(self.run)


@dataclass(frozen=True)
class StepPlan:
    """The steps that one cluster is to get."""

    wanted: tuple[str, ...]
    needs_identity: bool
    needs_audit: bool
    bypasses_audit: bool  # An emergency run leaves out an audit that is configured.
    audit_refusal: str  # The audit fails with this, without running, if one of its variables is misspelt.
    notes: tuple[str, ...]
    files: tuple[str, ...] = ()
    reported: tuple[str, ...] = _REPORTED  # The playbook hands these variables to the report.

    def ready(self, passed: Collection[str]) -> list[str]:
        """Lists the wanted steps whose guards have all passed."""
        if not self.is_reached(passed):
            return [CONNECTION.name]
        blocked = self.blocked(passed)
        return [name for name in self.wanted if name not in blocked]

    def is_reached(self, passed: Collection[str]) -> bool:
        """Returns whether the connection is known to lead to the right cluster."""
        return CONNECTION.name in passed or not self.needs_identity

    def blocked(self, passed: Collection[str]) -> list[str]:
        """Lists the wanted steps that the audit holds back."""
        if AUDIT.name in passed or not self.needs_audit:
            return []
        return [step.name for step in STEPS if step.writes and step.name in self.wanted]


def plan_steps(configuration: Configuration, tags: Tags, misspelt: Mapping[str, str]) -> StepPlan:
    """Plans one cluster. `misspelt` maps each variable that is nearly one of ours to the one that was meant."""
    audit_slips = [advice(name, meant) for name, meant in misspelt.items() if meant in AUDIT.variables]
    has_audit = configuration.asks_for(AUDIT) or bool(audit_slips)
    needs_identity = configuration.asks_for(CONNECTION)
    is_emergency = _EMERGENCY_PATH in configuration.variables

    guards = {CONNECTION: needs_identity, AUDIT: has_audit and _tags_reach_the_audit(tags)}

    def is_wanted(step: ReconcileStep) -> bool:
        if is_emergency and not step.runs_in_emergency:
            return False
        return guards.get(step, configuration.asks_for(step) and tags.select(step))

    wanted = [step for step in STEPS if is_wanted(step)]
    runnable = [step for step in wanted if not (step is AUDIT and audit_slips)]
    return StepPlan(
        wanted=tuple(step.name for step in wanted),
        files=_files_of(runnable, configuration),
        needs_identity=needs_identity,
        needs_audit=has_audit and not is_emergency,
        bypasses_audit=has_audit and is_emergency,
        audit_refusal=" ".join(audit_slips),
        notes=tuple(advice(name, meant) for name, meant in misspelt.items()),
    )


def _files_of(steps: Sequence[ReconcileStep], configuration: Configuration) -> tuple[str, ...]:
    return tuple(file for step in steps for file in step.files(configuration.variables, configuration.switched_on))


def check_emergency(emergency: Mapping[str, object]) -> None:
    """Refuses an emergency run that names no path or no reason, since it would let everything past the audit."""
    if "path" not in emergency:
        return
    path = str(emergency["path"] or "").strip(" /")
    reason = str(emergency.get("reason") or "").strip()
    if not path or not reason:
        raise KeelsonError(
            f"{_EMERGENCY_PATH} must name one path in the store, and not all of it, "
            "beside a reconcile_emergency_reason."
        )


def _tags_reach_the_audit(tags: Tags) -> bool:
    """Returns whether the audit is asked for, by its own tag or by that of a step which it guards."""
    guarded = [step for step in STEPS if step.writes]
    is_named = any(Tags(tags.run).select(step) for step in (AUDIT, *guarded))
    return is_named and AUDIT.name not in tags.skip
