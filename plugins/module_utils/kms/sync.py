"""The sync: read the Secrets, then the KMS, plan, and write on the versions that were read.

That order is what makes overlapping runs safe. A run that holds an old value also holds an old version of the Secret,
so its write conflicts, and it reads both again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ..core.errors import ConflictError, KeelsonError, attempt, or_raise
from ..core.outcomes import Action, Outcome, Ref, Report
from ..core.threads import each_alone
from ..kube.client import KubeClient
from ..kube.resources import SECRETS, Object, Resource
from ..kube.revisions import new_revision
from ..kube.steps import ROUNDS, write
from .claims import Found, check_claim
from .fetch import Fetched, fetch
from .plan import TargetStep, plan_target
from .prune import plan_pruning
from .read import read_targets, read_work
from .restarts import Restarts
from .settings import Settings
from .sources import TARGETS, Origin, Source
from .status import report_to_resources

_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "managedFields")


class HalfReplacedError(KeelsonError):
    """The old object is gone, and the new one is not there."""


def sync(client: KubeClient, settings: Settings, *, check_mode: bool) -> Report:
    work = read_work(client, settings, check_mode=check_mode)
    restarts = Restarts(client, settings, check_mode=check_mode)
    restarts.read(set(work.sources))
    steps = _plan(client, work.sources, settings, check_mode=check_mode)
    steps, deletions = _apply(client, steps, settings, restarts, check_mode=check_mode)

    results = [*work.refused, *((work.sources[ref].origin, step.outcome) for ref, step in steps.items())]
    by_origin: dict[Origin | None, list[Outcome]] = defaultdict(list)
    for origin, outcome in results:
        by_origin[origin].append(outcome)
    pruned = _prune(client, settings, by_origin, check_mode=check_mode)
    of_resources = {origin: outcomes for origin, outcomes in by_origin.items() if origin}
    statuses = report_to_resources(client, work.resources, of_resources, check_mode=check_mode)
    rolled = restarts.finish(steps)
    return Report(
        (*(outcome for _origin, outcome in results), *deletions, *pruned, *statuses, *rolled.outcomes),
        (*client.warnings, *work.warnings, *(w for step in steps.values() for w in step.warnings), *rolled.warnings),
        rolled.values,
    )


def _plan(
    client: KubeClient, sources: Mapping[Ref, Source], settings: Settings, *, check_mode: bool
) -> dict[Ref, TargetStep]:
    targets = read_targets(client, sources, check_mode=check_mode)

    def claim(ref: Ref) -> Found:
        check_claim(sources[ref], found := or_raise(targets[ref]), settings)
        return found

    claims = {ref: attempt(claim, ref) for ref in sources}  # first, so that no value is fetched for a refused target
    fetched = fetch(s.scope for ref, s in sources.items() if isinstance(claims[ref], Found) and not s.absent)

    def plan(source: Source) -> TargetStep:
        try:
            found = or_raise(claims[source.target])
            values = Fetched({}) if source.absent else or_raise(fetched[source.scope])
            return plan_target(source, found, values, settings, new_revision())
        except KeelsonError as error:
            return _failed(source.target, error)

    return {ref: plan(source) for ref, source in sources.items()}


def _apply(
    client: KubeClient, steps: Mapping[Ref, TargetStep], settings: Settings, restarts: Restarts, *, check_mode: bool
) -> tuple[dict[Ref, TargetStep], list[Outcome]]:
    """The steps as they ended, and the deletions of replacements that got no further."""
    ended: dict[Ref, TargetStep] = {}
    unanswered: dict[Ref, TargetStep] = {}  # writes that may have landed though we never heard so
    deletions = []
    for rounds_left in reversed(range(ROUNDS)):
        errors = restarts.prepare(steps)
        errors.update(_write(client, {r: s for r, s in steps.items() if r not in errors}, check_mode=check_mode))
        for ref, step in steps.items():
            error = errors.get(ref)
            if isinstance(error, ConflictError) and error.maybe_ours:
                unanswered[ref] = step
            if isinstance(error, HalfReplacedError):
                deletions.append(Outcome(ref, Action.DELETED, ("in order to be made anew",)))
            settled = unanswered.get(ref, step) if step.outcome.action is Action.UNCHANGED else step
            ended[ref] = _failed(ref, error) if error else settled
        conflicted = [ref for ref, error in errors.items() if isinstance(error, ConflictError)]
        if not conflicted or not rounds_left:
            break
        try:
            sources = read_work(client, settings, check_mode=False).sources
            steps = _plan(client, {r: sources[r] for r in conflicted if r in sources}, settings, check_mode=False)
        except KeelsonError as failure:
            ended.update({ref: _failed(ref, failure) for ref in conflicted})
            break
    return ended, deletions


def _prune(
    client: KubeClient, settings: Settings, synced: Mapping[Origin | None, list[Outcome]], *, check_mode: bool
) -> list[Outcome]:
    if not settings.prune.patterns or settings.only_path is not None:
        return []
    try:
        steps = plan_pruning(client, settings, synced)
    except KeelsonError as error:
        return [Outcome.failure(Ref(SECRETS.kind, settings.namespace, "*"), f"Nothing was pruned. {error}")]
    errors = _write(client, steps, check_mode=check_mode)
    return [Outcome.failure(ref, errors[ref]) if ref in errors else step.outcome for ref, step in steps.items()]


def _write(client: KubeClient, steps: Mapping[Ref, TargetStep], *, check_mode: bool) -> dict[Ref, KeelsonError]:
    def one(ref: Ref) -> None:
        step = steps[ref]
        if step.replaces and step.live and step.body:
            _replace(client, TARGETS[ref.kind], step.live, step.body)
        else:
            write(client, TARGETS[ref.kind], step)

    results = each_alone(one, [ref for ref, step in steps.items() if step.body and not check_mode])
    return {ref: error for ref, error in results.items() if error}


def _replace(client: KubeClient, resource: Resource, live: Object, body: Object) -> None:
    new = {**body, "metadata": {key: value for key, value in body["metadata"].items() if key not in _SET_BY_THE_SERVER}}
    client.rehearse_create(resource, new)
    client.delete(resource, live)
    try:
        client.create(resource, new)
    except ConflictError:
        raise
    except KeelsonError as error:
        raise HalfReplacedError(f"It was deleted, but not made anew. {error} The next run makes it.") from None


def _failed(ref: Ref, error: KeelsonError) -> TargetStep:
    return TargetStep(Outcome.failure(ref, error))
