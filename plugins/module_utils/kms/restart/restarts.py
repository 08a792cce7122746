"""Restarts each workload that opts in, once, after a Secret or ConfigMap that it uses has changed.

Before a target first changes, the workload is given a record of the revision that its pods have. A restart moves that
record and the pod template in one write. So a run that dies in between is finished by the next, and a workload with no
record is never behind.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ...core.document import at
from ...core.errors import KeelsonError, attempt
from ...core.outcomes import Action, Outcome, Ref, Report
from ...core.results import within
from ...core.text import listed
from ...core.threads import each, map_catching_errors
from ...core.waiting import Deadline
from ...kube.client import KubeClient
from ...kube.errors import ForbiddenError
from ...kube.reads import list_in
from ...kube.resources import Object
from ...kube.revisions import is_rolled_out, revision_of
from ...kube.steps import Step, converge
from ..declare.sources import TARGETS
from ..settings import SyncSettings
from ..targets.marks import SEEN_ANNOTATION, record_in, with_record
from ..targets.plan import TargetStep
from .other_controllers import find_other_consumers
from .workloads import (
    WORKLOADS,
    has_noted_template,
    has_old_pods,
    held_back,
    opts_in,
    used_by,
    why_not_restarted,
    with_template_noted,
)

RESTARTED_FOR = "keelson.cluster/kms-revision"
_LISTED_BYTES = 50_000


@dataclass(frozen=True)
class _Consumer:
    ref: Ref
    workload: Object
    uses: frozenset[Ref]


class Restarts:
    def __init__(self, client: KubeClient, settings: SyncSettings, *, check_mode: bool) -> None:
        self._client, self._settings, self._check_mode = client, settings, check_mode
        self._consumers: list[_Consumer] = []
        self._before: dict[Ref, str] = {}  # These revisions were recorded after the workloads were read.
        self._unseen: KeelsonError | None = None

    def read(self, targets: set[Ref]) -> None:
        namespaces = {target.namespace for target in targets} if self._settings.restart is not False else set()
        listings = map_catching_errors(lambda kind: list_in(self._client, WORKLOADS[kind], namespaces), WORKLOADS)
        for kind, workloads in listings.items():
            if isinstance(workloads, KeelsonError):
                if not isinstance(workloads, ForbiddenError) or self._settings.restart:
                    raise KeelsonError(f"No Secret was written, since its workloads are unknown. {workloads}")
                self._unseen = workloads
                continue
            consumers = (_Consumer(WORKLOADS[kind].ref(w), w, frozenset(used_by(w) & targets)) for w in workloads)
            self._consumers += [consumer for consumer in consumers if consumer.uses]

    def prepare(self, steps: Mapping[Ref, TargetStep]) -> dict[Ref, KeelsonError]:
        """Writes the records. Returns the targets that must wait, since a restart would be forgotten."""
        before = {ref: revision_of(step.live or {}) or "" for ref, step in steps.items() if _needs_restart(step)}
        self._before = {**before, **self._before}

        def record(consumer: _Consumer) -> Outcome:
            revisions = {_key(ref): before[ref] for ref in consumer.uses if ref in before}
            return self._converge(consumer, partial(_plan_record, consumer.ref, revisions))

        due = [c for c in self._consumers if not c.uses.isdisjoint(before) and opts_in(c.workload)]
        return {
            ref: KeelsonError(f"It was held back, since {consumer.ref} could not be restarted. {outcome.reasons[0]}")
            for consumer, outcome in zip(due, each(record, due))
            if outcome.action is Action.FAILED
            for ref in consumer.uses & before.keys()
        }

    def finish(self, steps: Mapping[Ref, TargetStep]) -> Report:
        """Restarts the workloads that are behind. `steps` are those that took effect, or would."""
        changed = {ref for ref, step in steps.items() if step.changes_data}
        due: dict[Ref, set[Ref]] = {}
        outcomes = []
        left: list[tuple[Ref, Object, str]] = []
        for consumer in self._consumers:
            behind = attempt(_behind, consumer, steps, self._before)
            if isinstance(behind, KeelsonError):
                outcomes.append(Outcome.failure(consumer.ref, behind))
                continue
            if behind and not why_not_restarted(consumer.workload):
                due[consumer.ref] = behind
            if reason := _why_old_values_stay(consumer, changed, is_behind=bool(behind)):
                left.append((consumer.ref, consumer.workload, reason))
            elif not behind and _ran_before(consumer, steps):
                left.append((consumer.ref, consumer.workload, "its pods were running before the Secret was created"))
        earlier = self._restarted_earlier(due, steps)
        left += _unfinished(earlier)
        outcomes += self._restart(due, earlier)

        others, warnings = self._look_further(changed)
        left += others
        warnings += [f"{ref} keeps its old values: {why}." for ref, workload, why in left if opts_in(workload)]
        reasons = {ref: why for ref, _workload, why in left}
        waiting = due.keys() - {outcome.ref for outcome in outcomes}
        reasons.update(
            dict.fromkeys(waiting, "an earlier rollout failed; the next run goes on once that has recovered")
        )
        rows = within(_LISTED_BYTES, ({**vars(ref), "reason": reason} for ref, reason in sorted(reasons.items())))
        return Report(tuple(outcomes), tuple(warnings), {"not_restarted": rows})

    def _look_further(self, changed: set[Ref]) -> tuple[list[tuple[Ref, Object, str]], list[str]]:
        """Returns the users of changed targets that are of other kinds, and warnings of what could not be seen."""
        if not changed or self._settings.restart is False:
            return [], []
        known = {consumer.ref: consumer.uses for consumer in self._consumers}
        others, warnings = find_other_consumers(self._client, changed, known)
        if self._unseen:
            warnings.insert(
                0, f"Some workloads were neither seen nor restarted. {self._unseen} Or set `restart: false`."
            )
        return others, warnings

    def _restarted_earlier(self, due: Collection[Ref], steps: Mapping[Ref, TargetStep]) -> list[_Consumer]:
        """Lists the workloads that an earlier run restarted for these Secrets, since one may still be rolling out."""
        revisions = {step.revision for step in steps.values()}
        return [one for one in self._consumers if one.ref not in due and revisions & _restarted_for(one.workload)]

    def _restart(self, due: Mapping[Ref, set[Ref]], earlier: Sequence[_Consumer]) -> list[Outcome]:
        queue = sorted((c for c in self._consumers if c.ref in due), key=lambda consumer: consumer.ref)
        size = self._settings.restart_batch

        def restart(consumer: _Consumer) -> Outcome:
            if self._check_mode:
                return _restarted(consumer.ref, due[consumer.ref])
            return self._converge(consumer, partial(self._plan_restart, consumer.ref, due[consumer.ref]))

        if size is None:
            return each(restart, queue)
        outcomes = self._await(self._in_the_way(earlier) if queue else _stalled_by_us(earlier))
        while queue and not any(outcome.action is Action.FAILED for outcome in outcomes):
            batch, queue = each(restart, queue[:size]), queue[size:]
            outcomes += batch
            if not self._check_mode:
                outcomes += self._await([outcome.ref for outcome in batch if outcome.action.is_change])
        return outcomes

    def _in_the_way(self, earlier: Sequence[_Consumer]) -> list[Ref]:
        """Lists the rollouts that must have ended before a further restart. A dry run waits for none."""
        return [one.ref for one in earlier if not self._check_mode or _has_stalled(one.workload)]

    def _plan_restart(self, ref: Ref, targets: set[Ref], workload: Object | None) -> Step:
        """Plans one workload's restart. The targets are read after the workload, so that an overlapping run
        cannot restart it for an old revision.
        """
        record = record_in(workload, SEEN_ANNOTATION) if workload else {}
        current = {t: self._client.get(TARGETS[t.kind], t.namespace, t.name) for t in targets}
        revisions = {target: revision_of(obj) or "" for target, obj in current.items() if obj}
        behind = {target: new for target, new in revisions.items() if record.get(_key(target), new) != new}
        if workload is None or not behind:
            return Step(Outcome(ref, Action.UNCHANGED))
        body = with_record(workload, SEEN_ANNOTATION, {**record, **{_key(t): new for t, new in behind.items()}})
        metadata = body["spec"]["template"].setdefault("metadata", {})
        metadata["annotations"] = {**metadata.get("annotations", {}), RESTARTED_FOR: "-".join(sorted(behind.values()))}
        return Step(_restarted(ref, set(behind)), with_template_noted(body))

    def _converge(self, consumer: _Consumer, plan: Callable[[Object | None], Step]) -> Outcome:
        resource = WORKLOADS[consumer.ref.kind]
        return converge(self._client, resource, consumer.ref, plan, check_mode=self._check_mode).outcome

    def _await(self, refs: Sequence[Ref]) -> list[Outcome]:
        errors = map_catching_errors(self._await_one, refs)
        return [Outcome.failure(ref, error) for ref, error in errors.items() if error]

    def _await_one(self, ref: Ref) -> None:
        deadline = Deadline(self._settings.restart_timeout)
        while (workload := self._client.get(WORKLOADS[ref.kind], ref.namespace, ref.name)) and not is_rolled_out(
            workload
        ):
            if _has_stalled(workload) or not deadline.pause():
                how = "has stalled" if _has_stalled(workload) else f"took over {self._settings.restart_timeout:g} s"
                look = f"kubectl -n {ref.namespace} describe {ref.kind.lower()} {ref.name}"
                raise KeelsonError(f"Its rollout {how}, so no further workload was restarted. See `{look}`.")


def _why_old_values_stay(consumer: _Consumer, changed: set[Ref], *, is_behind: bool) -> str | None:
    """Explains why a workload is not restarted. A workload that opts in is named in every run until it has
    caught up, and others when their Secret changes.
    """
    workload = consumer.workload
    if changed.isdisjoint(consumer.uses) and not (is_behind and opts_in(workload)):
        return None
    if excuse := why_not_restarted(workload):
        return excuse
    if not is_behind:
        return "taking a Secret over restarts nothing"
    if held := held_back(workload):
        return f"its partition holds back {held} of its {workload['spec']['replicas']} pods"
    return None


def _unfinished(restarted: Sequence[_Consumer]) -> list[tuple[Ref, Object, str]]:
    reason = "its restart has not yet replaced every pod"
    return [(one.ref, one.workload, reason) for one in restarted if has_old_pods(one.workload) and _is_ours(one)]


def _stalled_by_us(restarted: Sequence[_Consumer]) -> list[Ref]:
    return [one.ref for one in restarted if _has_stalled(one.workload) and _is_ours(one)]


def _is_ours(consumer: _Consumer) -> bool:
    """Returns whether its latest rollout is ours. A damaged note says nothing, and the next restart replaces it."""
    return attempt(has_noted_template, consumer.workload) is True


def _ran_before(consumer: _Consumer, steps: Mapping[Ref, TargetStep]) -> bool:
    """Returns whether its pods are older than a target. Someone may have deleted the one whose values they have."""
    has_pods = any(at(consumer.workload, f"status.{count}") for count in ("readyReplicas", "numberReady"))
    return has_pods and any(steps[ref].outcome.action is Action.CREATED for ref in consumer.uses & steps.keys())


def _needs_restart(step: TargetStep) -> bool:
    return step.changes_data and not step.adopts


def _behind(consumer: _Consumer, steps: Mapping[Ref, TargetStep], before: Mapping[Ref, str]) -> set[Ref]:
    record = record_in(consumer.workload, SEEN_ANNOTATION)
    revisions = {ref: steps[ref].revision for ref in consumer.uses if ref in steps and steps[ref].revision}
    return {ref for ref, now in revisions.items() if record.get(_key(ref), before.get(ref, now)) != now}


def _plan_record(ref: Ref, revisions: Mapping[str, str], workload: Object | None) -> Step:
    record = record_in(workload, SEEN_ANNOTATION) if workload else {}
    if workload is None or revisions.keys() <= record.keys():
        return Step(Outcome(ref, Action.UNCHANGED))
    return Step(Outcome(ref, Action.UPDATED), with_record(workload, SEEN_ANNOTATION, {**revisions, **record}))


def _restarted(ref: Ref, targets: set[Ref]) -> Outcome:
    return Outcome(ref, Action.UPDATED, (f"restarted for {listed(map(str, targets))}",))


def _restarted_for(workload: Object) -> set[str]:
    return set(
        workload["spec"]["template"].get("metadata", {}).get("annotations", {}).get(RESTARTED_FOR, "").split("-")
    )


def _has_stalled(workload: Object) -> bool:
    status = workload.get("status") or {}
    is_current = status.get("observedGeneration") == workload["metadata"]["generation"]
    return is_current and any(c.get("reason") == "ProgressDeadlineExceeded" for c in status.get("conditions") or ())


def _key(target: Ref) -> str:
    return f"{target.kind}/{target.name}"
