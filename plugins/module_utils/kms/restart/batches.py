"""Restarts workloads a few at a time, awaits each rollout, and stops at the first that fails."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from ...core.errors import KeelsonError
from ...core.outcomes import Action, Outcome, Ref
from ...core.progress import tell
from ...core.text import listed
from ...core.threads import each
from ...core.waiting import Deadline
from ...kube.client import KubeClient
from ...kube.replies import check_reply
from ...kube.resources import Object
from ...kube.revisions import revision_of
from ...kube.rollouts import has_old_pods, has_stalled, is_observed, is_rolled_out, waits_for_deletions
from ...kube.steps import Step, converge
from ..declare.sources import TARGETS
from ..settings import SyncSettings
from ..targets.marks import SEEN_ANNOTATION, record_in, seen_key, with_record
from .unfinished import age_of_restart, with_restart_begun, with_restart_ended
from .workloads import WORKLOADS, why_frozen

RESTARTED_FOR = "keelson.cluster/kms-revision"


class _NeedsDeletionsError(KeelsonError):
    """No new pod has started, so this says nothing against the new values."""


class Batches:
    def __init__(self, client: KubeClient, settings: SyncSettings, *, check_mode: bool) -> None:
        self._client = client
        self._settings = settings
        self._check_mode = check_mode
        self.failed_rollouts: set[Ref] = set()

    def restart(self, queue: Sequence[Ref], behind: Mapping[Ref, Collection[Ref]]) -> list[Outcome]:
        """`behind` has the targets for which each is restarted. Those after a failed rollout get no outcome."""
        size, failed_before = self._settings.restart_batch, len(self.failed_rollouts)
        outcomes: list[Outcome] = []
        for first in range(0, len(queue), size):
            tell(f"Restarting workloads: {first} of {len(queue)} are done.")
            batch = each(lambda ref: self._restart_one(ref, behind[ref]), queue[first : first + size])
            outcomes += batch
            if not self._check_mode:
                begun = [outcome.ref for outcome in batch if outcome.action is not Action.FAILED]
                outcomes += [end for end in self.see_through(begun) if end.action is Action.FAILED]
            if len(self.failed_rollouts) > failed_before:
                break
        return outcomes

    def see_through(self, refs: Sequence[Ref]) -> list[Outcome]:
        """Awaits restarts that have begun. Each has `restart_timeout` from its start, so an old one gets no wait."""
        awaited = [ref for ref in refs if not self._settings.allow_old_values.covers(ref.path)]
        return [outcome for outcome in each(self._see_one_through, awaited) if outcome.action is not Action.UNCHANGED]

    def _restart_one(self, ref: Ref, targets: Collection[Ref]) -> Outcome:
        if self._check_mode:
            return _restarted(ref, targets)
        plan = partial(self._plan_restart, ref, targets)
        return converge(self._client, WORKLOADS[ref.kind], ref, plan, check_mode=False).outcome

    def _plan_restart(self, ref: Ref, targets: Collection[Ref], workload: Object | None) -> Step:
        """Reads the targets after the workload, so that an overlapping run cannot restart it for an old revision."""
        if workload is None:
            return Step(Outcome(ref, Action.UNCHANGED))
        seen = record_in(workload, SEEN_ANNOTATION)
        behind = {}
        for target in targets:
            current = self._client.get(TARGETS[target.kind], target.namespace, target.name)
            revision = (revision_of(current) or "") if current else None
            if revision is not None and seen.get(seen_key(target), revision) != revision:
                behind[target] = revision
        if not behind:
            return Step(Outcome(ref, Action.UNCHANGED))
        body = _with_restart(workload, seen, behind)
        # If admission undid the restart but kept the record, no later run would know that it is still owed.
        admitted = self._client.dry_run("PUT", WORKLOADS[ref.kind], body, body)
        check_reply(body, admitted, error=KeelsonError)
        return Step(_restarted(ref, behind), with_restart_begun(body, admitted["spec"]["template"]))

    def _see_one_through(self, ref: Ref) -> Outcome:
        try:
            self._await(ref)
        except KeelsonError as error:
            if not isinstance(error, _NeedsDeletionsError):
                self.failed_rollouts.add(ref)
            return Outcome.failure(ref, error)
        plan = partial(_plan_end, ref)
        return converge(self._client, WORKLOADS[ref.kind], ref, plan, check_mode=self._check_mode).outcome

    def _await(self, ref: Ref) -> None:
        deadline = None
        while workload := self._client.get(WORKLOADS[ref.kind], ref.namespace, ref.name):
            age = age_of_restart(workload)
            if age is None or is_rolled_out(workload) or why_frozen(workload):
                return
            deadline = deadline or Deadline(self._settings.restart_timeout - age)
            _check_may_end(ref, workload)
            if not deadline.remaining:
                raise KeelsonError(_failed(ref, f"took over {self._settings.restart_timeout:g} s (`restart_timeout`)"))
            if self._check_mode:
                return
            tell(f"Waiting for {ref} to roll out, for at most {deadline.remaining:.0f} s more.")
            if not deadline.pause():
                time.sleep(deadline.remaining)


def _check_may_end(ref: Ref, workload: Object) -> None:
    if has_stalled(workload):
        raise KeelsonError(_failed(ref, "has stalled"))
    if waits_for_deletions(workload) and is_observed(workload) and has_old_pods(workload):
        raise _NeedsDeletionsError(
            "Its pods have old values, and are replaced only when deleted. "
            f"Delete them, or add {ref.path} to `allow_old_values`."
        )


def _failed(ref: Ref, how: str) -> str:
    return (
        f"Its rollout {how}, so no further workload was restarted for these values. "
        f"See `kubectl -n {ref.namespace} describe {ref.kind.lower()} {ref.name}`. "
        f"To go on without it, add {ref.path} to `allow_old_values`."
    )


def _with_restart(workload: Object, seen: Mapping[str, str], behind: Mapping[Ref, str]) -> Object:
    """Moves the record and the pod template in one write."""
    seen = {**seen, **{seen_key(target): revision for target, revision in behind.items()}}
    body = with_record(workload, SEEN_ANNOTATION, seen)
    metadata = body["spec"]["template"].setdefault("metadata", {})
    metadata["annotations"] = {**metadata.get("annotations", {}), RESTARTED_FOR: "-".join(sorted(behind.values()))}
    return body


def _plan_end(ref: Ref, workload: Object | None) -> Step:
    if workload is None or age_of_restart(workload) is None or not is_rolled_out(workload):
        return Step(Outcome(ref, Action.UNCHANGED))
    outcome = Outcome(ref, Action.UPDATED, ("its restart has ended",), is_status_only=True)
    return Step(outcome, with_restart_ended(workload))


def _restarted(ref: Ref, targets: Collection[Ref]) -> Outcome:
    return Outcome(ref, Action.UPDATED, (f"restarted for {listed(map(str, targets))}",))
