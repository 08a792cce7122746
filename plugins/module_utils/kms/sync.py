"""The sync: read the Secrets, then the KMS, plan, and write on the versions that were read.

That order is what makes overlapping runs safe. A run that holds an old value also holds an old version of the Secret,
so its write conflicts, and it reads both again.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..core.errors import ConflictError, KeelsonError, or_raise
from ..core.outcomes import Action, Outcome, Ref, Report
from ..core.threads import each_alone
from ..kube.client import KubeClient
from ..kube.resources import SECRETS
from ..kube.steps import ROUNDS, Step, write
from .fetch import fetch
from .plan import Found, check_claim, plan_secret
from .read import Item, read_targets, read_work
from .settings import Settings
from .sources import Source
from .status import report_to_resources


def sync(client: KubeClient, settings: Settings, *, check_mode: bool) -> Report:
    work = read_work(client, settings)
    steps = _plan(client, work.sources, settings, check_mode=check_mode)
    outcomes = {**work.refused, **{item: step.outcome for item, step in steps.items()}}
    if not check_mode:
        outcomes.update(_apply(client, steps, settings))
    of_resources = {item: outcome for item, outcome in outcomes.items() if isinstance(item, Ref)}
    statuses = report_to_resources(client, work.resources, of_resources, check_mode=check_mode)
    warnings = [warning for step in steps.values() for warning in step.warnings]
    if settings.resources and not outcomes:
        warnings.append("No KMSSecret matched, so there was nothing to sync.")
    return Report((*outcomes.values(), *statuses), (*client.warnings, *warnings))


def _plan(
    client: KubeClient, sources: Mapping[Item, Source], settings: Settings, *, check_mode: bool
) -> dict[Item, Step]:
    targets = read_targets(client, sources.values(), check_mode=check_mode)
    steps: dict[Item, Step] = {}
    claimed: dict[Item, Found] = {}
    for item, source in sources.items():
        try:
            found = or_raise(targets[source.target])
            check_claim(source, found, settings)  # first, so that no value is fetched for a refused target
            claimed[item] = found
        except KeelsonError as error:
            steps[item] = Step(Outcome.failure(source.target, error))
    fetched = fetch((sources[item].scope for item in claimed), settings.dialing)
    for item, found in claimed.items():
        source = sources[item]
        try:
            steps[item] = plan_secret(source, found, or_raise(fetched[source.scope]), settings)
        except KeelsonError as error:
            steps[item] = Step(Outcome.failure(source.target, error))
    return {item: steps[item] for item in sources}


def _apply(client: KubeClient, steps: Mapping[Item, Step], settings: Settings) -> dict[Item, Outcome]:
    outcomes: dict[Item, Outcome] = {}
    unanswered: dict[Item, Outcome] = {}  # writes that may have landed though we never heard so
    for rounds_left in reversed(range(ROUNDS)):
        errors = _write(client, steps)
        for item, step in steps.items():
            error = errors.get(item)
            if isinstance(error, ConflictError) and error.maybe_ours:
                unanswered[item] = step.outcome
            settled = unanswered.get(item, step.outcome) if step.outcome.action is Action.UNCHANGED else step.outcome
            outcomes[item] = Outcome.failure(step.outcome.ref, error) if error else settled
        conflicted = [item for item, error in errors.items() if isinstance(error, ConflictError)]
        if not conflicted or not rounds_left:
            break
        try:
            sources = read_work(client, settings).sources
            steps = _plan(client, {i: sources[i] for i in conflicted if i in sources}, settings, check_mode=False)
        except KeelsonError as failure:
            outcomes.update({item: Outcome.failure(outcomes[item].ref, failure) for item in conflicted})
            break
    return outcomes


def _write(client: KubeClient, steps: Mapping[Item, Step]) -> dict[Item, KeelsonError]:
    changes = [item for item, step in steps.items() if step.body]
    results = each_alone(lambda item: write(client, SECRETS, steps[item]), changes)
    return {item: error for item, error in results.items() if error}
