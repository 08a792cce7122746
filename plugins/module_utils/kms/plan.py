"""Decides what becomes of one Secret or ConfigMap. Pure: it reads nothing and writes nothing."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Diff, Outcome, Ref, listed, quoted
from ..kube.resources import SECRETS, Object, annotations_of
from ..kube.revisions import has_same_data, revised, revision_of
from ..kube.steps import Step
from . import marks
from .claims import Found, check_claim
from .content import holding, shaped, values_of
from .fetch import Fetched
from .settings import Settings
from .sources import Source

_MANY_KEYS = 3


@dataclass(frozen=True, repr=False)
class TargetStep(Step):
    live: Object | None = None
    replaces: bool = False  # Kubernetes cannot update it, so it is deleted and made anew
    adopts: bool = False  # this is our first write to it

    @property
    def changes_data(self) -> bool:
        return bool(self.live and self.body and not has_same_data(self.live, self.body))

    @property
    def revision(self) -> str | None:
        after = self.body or self.live
        return revision_of(after) if after and self.outcome.action is not Action.DELETED else None


def plan_target(source: Source, found: Found, fetched: Fetched, settings: Settings, fresh_revision: str) -> TargetStep:
    takeover = check_claim(source, found, settings)
    target, live = source.target, found.live
    if source.absent and (live is None or not source.merge):
        return plan_deletion(target, live, "declared absent")
    values = {} if source.absent else shaped(source.shape, fetched)
    old_values = values_of(live) if live else {}
    if live and source.merge:
        ours, new = _merged(source, live, values, settings)
    else:
        ours, new = set(old_values), _whole(source, live, values, settings)
    new = revised(live, new, fresh_revision) if values or ours else live or new
    notes = _notes(source, found, fetched)
    warnings = tuple(f"{target}: {note}." for note in notes)
    if live is None:
        outcome = Outcome(target, Action.CREATED, (f"keys added: {listed(values)}", *notes), Diff((), _lines(new)))
        return TargetStep(outcome, new, warnings)

    reasons = _data_changes(old_values, values_of(new))
    replaces = _needs_replacing(source, live, new, settings, has_changed=bool(reasons))
    if replaces:
        reasons.append("deleted and made anew, since Kubernetes cannot update it")
    if not source.absent:
        _check_key_loss(target, ours, values.keys(), settings)
    if takeover or (not reasons and new["metadata"] != live["metadata"]):
        reasons.append(takeover or "our labels, annotations or owner differ")
    if not reasons:
        return TargetStep(Outcome(target, Action.UNCHANGED, notes), None, warnings, live)
    outcome = Outcome(target, Action.UPDATED, (*reasons, *notes), Diff(_lines(live), _lines(new, old_values)))
    return TargetStep(outcome, new, warnings, live, replaces, adopts=bool(takeover) or (source.merge and not ours))


def plan_deletion(target: Ref, live: Object | None, reason: str) -> TargetStep:
    if live is None or live["metadata"].get("deletionTimestamp"):
        return TargetStep(Outcome(target, Action.UNCHANGED))
    return TargetStep(Outcome(target, Action.DELETED, (reason,), Diff(_lines(live), ())), live, (), live)


def _whole(source: Source, live: Object | None, values: Mapping[str, bytes], settings: Settings) -> Object:
    target = source.target
    old = live or {"metadata": {"namespace": target.namespace, "name": target.name}}
    typed = {"type": source.type} if target.kind == SECRETS.kind else {}
    return holding({**old, **typed, "metadata": marks.marked(old, source, settings.set_name)}, target.kind, values)


def _merged(source: Source, live: Object, values: Mapping[str, bytes], settings: Settings) -> tuple[set[str], Object]:
    """The keys that this path had in someone else's object, and that object with the values in their place."""
    path = marks.path_mark(source) + (f" for {settings.set_name}" if settings.set_name else "")
    record, old = marks.record_in(live, marks.MERGED_ANNOTATION), values_of(live)
    ours = {key for key, written_from in record.items() if written_from == path}
    if (theirs := (values.keys() & old.keys()) - ours) and not settings.take_over.covers(source.target.path):
        raise KeelsonError(
            f"It has {listed(theirs)} from elsewhere. Set `take_over` to replace that, or `rename` ours."
        )
    record = {**{key: mark for key, mark in record.items() if key not in ours}, **dict.fromkeys(values, path)}
    kept = {key: value for key, value in old.items() if key not in ours}
    return ours, holding(
        marks.with_record(live, marks.MERGED_ANNOTATION, record), source.target.kind, {**kept, **values}
    )


def _needs_replacing(source: Source, live: Object, new: Object, settings: Settings, *, has_changed: bool) -> bool:
    if live.get("type") != new.get("type"):
        problem = f"Its type is {quoted(live['type'])}, not {quoted(new['type'])}, and a type cannot change."
    elif live.get("immutable") and has_changed:
        problem = "It is immutable and differs from the KMS."
    else:
        return False
    if source.merge:
        raise KeelsonError(f"{problem} Have its owner make it anew.")
    if not settings.allow_replace.covers(source.target.path):
        raise KeelsonError(f"{problem} Add {source.target.path} to `allow_replace` to have it made anew.")
    if live["metadata"].get("finalizers"):
        raise KeelsonError(f"{problem} A finalizer would keep it from being made anew. Remove that first.")
    return True


def _check_key_loss(target: Ref, had: set[str], has: Collection[str], settings: Settings) -> None:
    lost = had.difference(has)
    if len(lost) >= _MANY_KEYS and 2 * len(lost) > len(had) and not settings.allow_key_loss.covers(target.path):
        raise KeelsonError(
            f"It would lose {len(lost)} of its {len(had)} keys ({listed(lost)}), as with a half-restored KMS. "
            f"If that is meant, add {target.path} to `allow_key_loss`."
        )


def _notes(source: Source, found: Found, fetched: Fetched) -> tuple[str, ...]:
    notes = []
    if fetched.skipped:
        notes.append(f"left out, since no Secret can have such keys: {listed(map(quoted, fetched.skipped))}")
    if found.live and not source.origin and marks.came_from_another_path(found.live, source):
        notes.append("it was last synced from another path; if two tasks declare it, they overwrite each other")
    if found.namespace_phase is None:
        notes.append("its namespace does not exist yet, so a real run fails unless something creates it first")
    return tuple(notes)


def _data_changes(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> list[str]:
    changes = {
        "added": new.keys() - old.keys(),
        "changed": {key for key in new.keys() & old.keys() if new[key] != old[key]},
        "removed": old.keys() - new.keys(),
    }
    return [f"keys {verb}: {listed(keys)}" for verb, keys in changes.items() if keys]


def _lines(obj: Object, old_values: Mapping[str, bytes] | None = None) -> tuple[str, ...]:
    """Other people's annotations stay out of the diff: kubectl's last-applied one holds the values."""
    source, old = annotations_of(obj).get(marks.SOURCE_ANNOTATION), old_values or {}
    values = sorted(values_of(obj).items())
    return (
        *([f"source: {source}"] if source else []),
        *([f"type: {obj['type']}"] if "type" in obj else []),
        "data:",
        *(f"  {key}: {'(hidden)' if old.get(key, value) == value else '(changed)'}" for key, value in values),
    )
