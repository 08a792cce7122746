"""Plans the deletion of orphans. One that is in use, or that goes with most of its kind, needs consent by name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Mapping

from ...core.errors import KeelsonError
from ...core.outcomes import Action, Outcome, Ref
from ...kube.resources import annotations_of
from ..settings import SyncSettings
from ..targets.marks import HELD_ANNOTATION, with_record
from ..targets.plan import TargetStep, plan_deletion
from .orphans import Orphan


def has_consent(ref: Ref, settings: SyncSettings) -> bool:
    """Naming an object in `prune`, with no wildcard, is consent too."""
    return settings.allow_deletion.covers(ref.path) or ref.path in settings.prune.patterns


def plan_deletions(
    orphans: Collection[Orphan], users: Mapping[Ref, Ref] | KeelsonError, created: set[Ref], settings: SyncSettings
) -> tuple[dict[Ref, TargetStep], list[Outcome]]:
    """Returns the writes, and a failure for each orphan that stays. This run has `created` those targets."""
    leaving = Counter(orphan.group for orphan in orphans if not has_consent(orphan.ref, settings))
    sizes_before = _sizes_without(created, orphans)
    steps, refusals = {}, []
    for orphan in orphans:
        ref = orphan.ref
        too_many = _too_many(orphan, leaving[orphan.group], sizes_before[orphan.group])
        try:
            if not has_consent(ref, settings):
                _check_objections(orphan.doubt or too_many or _in_use(ref, users))
            steps[ref] = plan_deletion(ref, orphan.live, orphan.reason)
        except KeelsonError as error:
            refusals.append(Outcome.failure(ref, error))
            if too_many and created and HELD_ANNOTATION not in annotations_of(orphan.live):
                steps[ref] = _plan_hold(orphan)
    return steps, refusals


def _sizes_without(created: set[Ref], orphans: Collection[Orphan]) -> dict[Hashable, int]:
    groups = {orphan.group: orphan.members for orphan in orphans}
    return {group: len(members - created) for group, members in groups.items()}


def _too_many(orphan: Orphan, leaving: int, size: int) -> str:
    accident = "as when one file of variables hides another."
    if leaving > 1 and 2 * leaving > size:
        return f"{leaving} of the {size} objects in {orphan.group} would go at once, {accident}"
    if HELD_ANNOTATION in annotations_of(orphan.live):
        return f"it left {orphan.group} together with most of the others, {accident}"
    return ""


def _in_use(ref: Ref, users: Mapping[Ref, Ref] | KeelsonError) -> str:
    if isinstance(users, KeelsonError):
        return f"it may still be in use. {users}"
    return f"{users[ref]} uses it." if ref in users else ""


def _check_objections(objection: str) -> None:
    if objection:
        raise KeelsonError(
            f"Nothing declares it any more, but it was not deleted, since {objection} "
            "Declare it again, or add its namespace/name to `allow_deletion`."
        )


def _plan_hold(orphan: Orphan) -> TargetStep:
    """Marks an orphan, since the next run will count the new targets and so find the loss smaller."""
    outcome = Outcome(orphan.ref, Action.UPDATED, ("marked as held back",), is_status_only=True)
    return TargetStep(outcome, with_record(orphan.live, HELD_ANNOTATION, {"group": orphan.group}))
