"""Notes which workloads will be behind, before a target's data changes.

A workload is given a record of the revision that its pods have. A restart moves that record and the pod template in one
write. So a run that dies in between is finished by the next, and a workload with no record is never behind.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from ...core.errors import KeelsonError, attempt
from ...core.outcomes import Action, Outcome, Ref
from ...core.threads import each, map_catching_errors
from ...kube.client import KubeClient
from ...kube.errors import ForbiddenError
from ...kube.reads import list_in
from ...kube.resources import Object
from ...kube.revisions import revision_of
from ...kube.rollouts import has_ready_pods
from ...kube.steps import Step, converge
from ..settings import SyncSettings
from ..targets.marks import AWAITED_ANNOTATION, SEEN_ANNOTATION, record_in, seen_key, with_record
from ..targets.plan import TargetStep
from .other_controllers import OtherConsumer, find_other_consumers
from .workloads import WORKLOADS, Consumer, opts_in, used_by

Steps = Mapping[Ref, TargetStep]


class Records:
    def __init__(self, client: KubeClient, settings: SyncSettings, *, check_mode: bool) -> None:
        self._client = client
        self._settings = settings
        self._check_mode = check_mode
        self.consumers: list[Consumer] = []
        self._added: dict[Ref, dict[str, str]] = defaultdict(dict)  # These were recorded after the workloads were read.
        self._unseen: KeelsonError | None = None
        self._others: dict[str, list[OtherConsumer]] = {}  # They are kept by namespace.

    def read(self, targets: set[Ref]) -> None:
        namespaces = {target.namespace for target in targets} if self._settings.restart is not False else set()

        def consumers_of(kind: str) -> list[Consumer]:
            resource = WORKLOADS[kind]
            workloads = list_in(self._client, resource, namespaces, keep=lambda one: used_by(one) & targets)
            return [Consumer(resource.ref(one), one, frozenset(used_by(one) & targets)) for one in workloads]

        for consumers in map_catching_errors(consumers_of, WORKLOADS).values():
            if isinstance(consumers, ForbiddenError) and not self._settings.restart:
                self._unseen = consumers
            elif isinstance(consumers, KeelsonError):
                raise KeelsonError(f"No Secret was written, since its workloads are unknown. {consumers}")
            else:
                self.consumers += consumers

    def prepare(self, steps: Steps) -> dict[Ref, TargetStep]:
        """Writes the records. A target fails, and so waits, if a restart for it would be forgotten."""
        prepared = dict(steps)
        changed = [ref for ref, step in steps.items() if step.changes_data and self._settings.restart is not False]
        others = attempt(self.others_in, {ref.namespace for ref in changed})
        for ref in changed:
            prepared[ref] = self._with_awaited(ref, steps[ref], others)

        opted_in = [consumer for consumer in self.consumers if opts_in(consumer.workload)]
        for consumer, failure in zip(opted_in, each(partial(self._record, dict(prepared)), opted_in)):
            for ref in _revisions_in_pods(consumer, steps) if failure else ():
                cause = f"It was held back, since {consumer.ref} could not be restarted. {failure}"
                prepared[ref] = TargetStep(Outcome.failure(ref, cause))
        return prepared

    def behind(self, consumer: Consumer, steps: Steps) -> set[Ref]:
        """Lists the targets whose values are newer than those in the workload's pods."""
        seen = {**self._added[consumer.ref], **record_in(consumer.workload, SEEN_ANNOTATION)}
        revisions = {ref: steps[ref].revision for ref in consumer.uses if ref in steps and steps[ref].revision}
        return {ref for ref, revision in revisions.items() if seen.get(seen_key(ref), revision) != revision}

    def others_in(self, namespaces: Collection[str]) -> list[OtherConsumer]:
        unlisted = set(namespaces) - self._others.keys()
        known = {consumer.ref: consumer.uses for consumer in self.consumers}
        others = list(find_other_consumers(self._client, unlisted, known))
        for namespace in unlisted:
            self._others[namespace] = [other for other in others if other.ref.namespace == namespace]
        return [other for namespace in namespaces for other in self._others[namespace]]

    def _with_awaited(self, ref: Ref, step: TargetStep, others: list[OtherConsumer] | KeelsonError) -> TargetStep:
        unknown = self._unseen or (others if isinstance(others, KeelsonError) else None)
        if unknown and not self._settings.allow_old_values.covers(f"{ref.namespace}/*"):
            cause = (
                f"It was held back, since the workloads that use it are unknown. {unknown} "
                f"Or set `restart: false`, or add {ref.namespace}/* to `allow_old_values`."
            )
            return TargetStep(Outcome.failure(ref, cause))
        users = [] if isinstance(others, KeelsonError) else [other for other in others if ref in other.uses]
        awaited = {other.key: other.state for other in users if other.opts_in}
        return replace(step, body=with_record(step.body or {}, AWAITED_ANNOTATION, awaited))

    def _record(self, steps: Steps, consumer: Consumer) -> str | None:
        """Returns why the record could not be written, if so."""
        revisions = {seen_key(ref): revision for ref, revision in _revisions_in_pods(consumer, steps).items()}
        if not revisions:
            return None
        self._added[consumer.ref] = {**revisions, **self._added[consumer.ref]}
        plan = partial(_plan_record, consumer.ref, revisions)
        resource = WORKLOADS[consumer.ref.kind]
        outcome = converge(self._client, resource, consumer.ref, plan, check_mode=self._check_mode).outcome
        return outcome.reasons[0] if outcome.action is Action.FAILED else None


def _revisions_in_pods(consumer: Consumer, steps: Steps) -> dict[Ref, str]:
    """Returns each target that is about to get ahead of the workload's pods, with the revision that these have."""
    revisions = {}
    for ref in consumer.uses & steps.keys():
        step = steps[ref]
        # Pods that run without their Secret have the values of one that someone has deleted, or none.
        if step.changes_data or (step.outcome.action is Action.CREATED and has_ready_pods(consumer.workload)):
            revisions[ref] = (revision_of(step.live) or "") if step.live else ""
    return revisions


def _plan_record(ref: Ref, revisions: Mapping[str, str], workload: Object | None) -> Step:
    record = record_in(workload, SEEN_ANNOTATION) if workload else {}
    if workload is None or revisions.keys() <= record.keys():
        return Step(Outcome(ref, Action.UNCHANGED))
    return Step(Outcome(ref, Action.UPDATED), with_record(workload, SEEN_ANNOTATION, {**revisions, **record}))
