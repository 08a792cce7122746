"""Decides, once the targets are written, which workloads restart, and reports on those that keep old values."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ...core.errors import KeelsonError, attempt
from ...core.notices import Code, Notice
from ...core.outcomes import Action, Outcome, Ref, Report
from ...core.results import within
from ...kube.rollouts import has_ready_pods, held_back
from ..declare.sources import Source
from ..settings import SyncSettings
from ..targets.marks import AWAITED_ANNOTATION, record_in
from .batches import Batches
from .records import Records, Steps
from .unfinished import age_of_restart
from .workloads import OPT_IN, Consumer, opts_in, why_frozen

_LISTED_BYTES = 50_000


@dataclass
class _Verdicts:
    due: dict[Ref, set[Ref]] = field(default_factory=dict)  # Each workload has the targets for which it restarts.
    unfinished: list[Ref] = field(default_factory=list)  # An earlier run has restarted these.
    left: dict[Ref, str] = field(default_factory=dict)  # Each of these keeps old values, for that reason.
    outcomes: list[Outcome] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)

    def hold_back(self, ref: Ref, reason: str) -> None:
        self.left[ref] = reason
        self.warnings.append(Code.RESTART_HELD_BACK.notice(f"{ref} keeps its old values: {reason}."))


def restart(
    records: Records, batches: Batches, sources: Mapping[Ref, Source], steps: Steps, settings: SyncSettings
) -> Report:
    """`steps` are those that took effect, or would."""
    verdicts = _Verdicts()
    for consumer in records.consumers:
        if error := attempt(_judge, consumer, records, steps, verdicts):
            verdicts.outcomes.append(Outcome.failure(consumer.ref, error))
    if settings.restart is not False:
        _judge_other_controllers(records, steps, settings, verdicts)

    verdicts.outcomes += batches.see_through([ref for ref in verdicts.unfinished if ref not in verdicts.due])
    queue = _queue(verdicts, _sharing_values(records.consumers, batches.failed_rollouts, sources))
    verdicts.outcomes += batches.restart(queue, verdicts.due)

    for ref in verdicts.due.keys() - {outcome.ref for outcome in verdicts.outcomes}:
        verdicts.left[ref] = "an earlier rollout failed; the next run goes on once that has recovered"
    rows = ({**vars(ref), "reason": reason} for ref, reason in sorted(verdicts.left.items()))
    return Report(tuple(verdicts.outcomes), tuple(verdicts.warnings), {"not_restarted": within(_LISTED_BYTES, rows)})


def _judge(consumer: Consumer, records: Records, steps: Steps, verdicts: _Verdicts) -> None:
    ref, workload = consumer.ref, consumer.workload
    if not opts_in(workload):
        if _has_just_fallen_behind(consumer, steps):
            verdicts.left[ref] = f'it lacks the annotation {OPT_IN}: "true"'
        return
    behind = records.behind(consumer, steps)
    is_unfinished = age_of_restart(workload) is not None
    if reason := why_frozen(workload):
        if behind or is_unfinished:
            verdicts.hold_back(ref, reason)
        return
    if is_unfinished:
        verdicts.unfinished.append(ref)
    if behind:
        verdicts.due[ref] = behind
    if behind and (held := held_back(workload)):
        verdicts.hold_back(ref, f"its partition holds back {held} of its {workload['spec']['replicas']} pods")


def _has_just_fallen_behind(consumer: Consumer, steps: Steps) -> bool:
    used = [steps[ref] for ref in consumer.uses & steps.keys()]
    is_created = any(step.outcome.action is Action.CREATED for step in used)
    return any(step.changes_data for step in used) or (is_created and has_ready_pods(consumer.workload))


def _changed(steps: Steps) -> set[Ref]:
    return {ref for ref, step in steps.items() if step.changes_data}


def _judge_other_controllers(records: Records, steps: Steps, settings: SyncSettings, verdicts: _Verdicts) -> None:
    awaited = _awaited(steps, verdicts)
    changed = _changed(steps)
    others = attempt(records.others_in, {ref.namespace for ref in (*awaited, *changed)})
    if isinstance(others, KeelsonError):
        cause = f"Whether the workloads that use it have restarted is unknown. {others}"
        verdicts.outcomes += [Outcome.failure(ref, cause) for ref in awaited]
        return
    for other in others:
        states_at_change = [awaited.get(ref, {}).get(other.key) for ref in other.uses]
        is_behind = other.opts_in and other.state in states_at_change
        if is_behind or other.uses & changed:
            verdicts.left[other.ref] = other.reason
        if is_behind and not settings.allow_old_values.covers(other.ref.path):
            cause = f"It has old values, and {other.reason}. Or add {other.ref.path} to `allow_old_values`."
            verdicts.outcomes.append(Outcome.failure(other.ref, cause))


def _awaited(steps: Steps, verdicts: _Verdicts) -> dict[Ref, dict[str, str]]:
    awaited = {}
    for ref, step in steps.items():
        try:
            if step.revision and (record := record_in(step.body or step.live or {}, AWAITED_ANNOTATION)):
                awaited[ref] = record
        except KeelsonError as error:
            verdicts.outcomes.append(Outcome.failure(ref, error))
    return awaited


def _sharing_values(
    consumers: Collection[Consumer], failed: Collection[Ref], sources: Mapping[Ref, Source]
) -> set[Ref]:
    """Lists the workloads that read a path for which a rollout has failed. Other teams' restarts go on."""

    def paths_of(consumer: Consumer) -> set[str]:
        return {scope.label for target in consumer.uses for scope in sources[target].scopes}

    suspect = set[str]().union(*(paths_of(consumer) for consumer in consumers if consumer.ref in failed))
    return {consumer.ref for consumer in consumers if suspect and suspect & paths_of(consumer)}


def _queue(verdicts: _Verdicts, blocked: Collection[Ref]) -> list[Ref]:
    """Puts those first whose last restart has not ended, since the new values may be what they wait for."""
    stuck = [ref for ref in verdicts.unfinished if ref in verdicts.due]
    return [*sorted(stuck), *sorted(ref for ref in verdicts.due if ref not in stuck and ref not in blocked)]
