"""Plans each target from values that were seen not to change while they were read.

Values that take several requests can be of different moments: an old certificate with a new key. If a second read gives
the same as the first, there was a moment between them at which the store held exactly that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Outcome, Ref
from .declare.sources import Source
from .stores.base import Fetched, Scope
from .stores.sessions import Sessions
from .targets.plan import TargetStep

Reads = Mapping[Scope, "Fetched | KeelsonError"]

_REREADS = 3


def plan_from_stable_reads(
    sessions: Sessions, sources: Mapping[Ref, Source], plan: Callable[[Source, Reads], TargetStep]
) -> dict[Ref, TargetStep]:
    def fetch(refs: Iterable[Ref]) -> Reads:
        return sessions.fetch(scope for ref in refs for scope in sources[ref].scopes)

    reads = fetch(sources)
    steps = {ref: plan(source, reads) for ref, source in sources.items()}
    unconfirmed = [ref for ref in sources if _needs_confirming(sources[ref], steps[ref], reads)]
    for _reread in range(_REREADS):
        earlier, reads = reads, fetch(unconfirmed)
        moved = [ref for ref in unconfirmed if any(reads[scope] != earlier[scope] for scope in sources[ref].scopes)]
        steps.update({ref: plan(sources[ref], reads) for ref in moved})
        unconfirmed = [ref for ref in moved if _needs_confirming(sources[ref], steps[ref], reads)]
    for ref in unconfirmed:
        steps[ref] = TargetStep(Outcome.failure(ref, "Its values keep changing while they are read. Run again."))
    return steps


def _needs_confirming(source: Source, step: TargetStep, reads: Reads) -> bool:
    """Returns whether a second read is needed. A run with nothing to write reads once. A refusal is confirmed
    too, since a mixed read may have caused it.
    """
    results = [reads[scope] for scope in source.scopes]
    fetched = [result for result in results if isinstance(result, Fetched)]
    if not fetched or len(fetched) < len(results):
        return False
    if len(fetched) == 1 and fetched[0].is_atomic:
        return False
    return step.changes_data or step.outcome.action in (Action.CREATED, Action.FAILED)
