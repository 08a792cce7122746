"""Decides what becomes of one Secret or ConfigMap. It is pure: it reads nothing and writes nothing."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from ...core.errors import KeelsonError
from ...core.outcomes import Action, Diff, Outcome, Ref
from ...core.text import listed, quoted
from ...kube.resources import SECRETS, Object, annotations_of, labels_of
from ...kube.revisions import has_same_data, revised, revision_of
from ...kube.steps import Step
from ..declare.sources import Source
from ..settings import SyncSettings
from ..stores.base import Fetched
from . import marks, owners
from .claims import LiveTarget, check_claim
from .content import values_of, with_data
from .keys import render_keys
from .tls import TLS_TYPE, CertificateState, check_pair

_MANY_KEYS = 3


@dataclass(frozen=True, repr=False)
class TargetStep(Step):
    live: Object | None = None
    replaces: bool = False  # Kubernetes cannot update it, so it is deleted and made anew.
    adopts: bool = False  # This is our first write to it.
    certificate: CertificateState | None = None

    @property
    def changes_data(self) -> bool:
        return bool(self.live and self.body and not has_same_data(self.live, self.body))

    @property
    def revision(self) -> str | None:
        after = self.body or self.live
        return revision_of(after) if after and self.outcome.action is not Action.DELETED else None


@dataclass(frozen=True, repr=False)
class _Wanted:
    """The object as it should be."""

    obj: Object
    old_keys: Collection[str]  # The keys of the live object that this source answers for.
    new_keys: Collection[str]
    takeover: str | None
    dropped_owners: list[Object]


def plan_target(
    source: Source, found: LiveTarget, fetched: Fetched, settings: SyncSettings, fresh_revision: str, now: datetime
) -> TargetStep:
    takeover = check_claim(source, found, settings)
    target, live = source.target, found.live
    if source.absent and (live is None or not source.merge):
        return plan_deletion(target, live, "declared absent")
    values = {} if source.absent else render_keys(source.mapping, fetched)
    if live and source.merge:
        wanted = _merge_into(source, live, values, settings)
    else:
        wanted = _replace_all(source, live, values, settings, takeover)
    if wanted.old_keys or wanted.new_keys:
        wanted = replace(wanted, obj=revised(live, wanted.obj, fresh_revision))
    elif live:
        wanted = replace(wanted, obj=live)

    certificate = _check_certificate(source, live, wanted.obj, settings, now)
    notes = [*_notes(source, found, fetched, wanted), *(certificate.problems if certificate else ())]
    step = _plan_update(source, live, wanted, settings) if live else _plan_creation(target, wanted)
    return replace(
        step,
        outcome=replace(step.outcome, reasons=(*step.outcome.reasons, *notes)),
        warnings=tuple(f"{target}: {note}." for note in notes),
        certificate=certificate,
    )


def plan_deletion(target: Ref, live: Object | None, reason: str) -> TargetStep:
    if live is None:
        return TargetStep(Outcome(target, Action.UNCHANGED))
    finalizers = live["metadata"].get("finalizers")
    warnings = (
        (f"{target}: it can be read until its finalizers let it go: {listed(finalizers)}.",) if finalizers else ()
    )
    if live["metadata"].get("deletionTimestamp"):
        return TargetStep(Outcome(target, Action.UNCHANGED), warnings=warnings)
    outcome = Outcome(target, Action.DELETED, (reason,), Diff(_diff_lines(live), ()))
    return TargetStep(outcome, live, warnings=warnings, live=live)


def _plan_creation(target: Ref, wanted: _Wanted) -> TargetStep:
    reason = f"keys added: {listed(wanted.new_keys)}"
    return TargetStep(Outcome(target, Action.CREATED, (reason,), Diff((), _diff_lines(wanted.obj))), wanted.obj)


def _plan_update(source: Source, live: Object, wanted: _Wanted, settings: SyncSettings) -> TargetStep:
    new, old_values = wanted.obj, values_of(live)
    reasons = [] if has_same_data(live, new) else _data_changes(old_values, values_of(new))
    replaces = _needs_replacing(source, live, new, settings, has_changed=bool(reasons))
    if replaces:
        reasons.append("deleted and made anew, since Kubernetes cannot update it")
    if not source.absent:
        _check_key_loss(source.target, wanted, settings)
    if wanted.takeover:
        reasons.append(wanted.takeover)
    if wanted.dropped_owners:
        reasons.append(f"no longer owned by {owners.names_of(wanted.dropped_owners)}")
    if not reasons and new["metadata"] != live["metadata"]:
        reasons.append("our labels, annotations or owner differ")
    if not reasons:
        return TargetStep(Outcome(source.target, Action.UNCHANGED), live=live)
    diff = Diff(_diff_lines(live), _diff_lines(new, live))
    adopts = bool(wanted.takeover) or (source.merge and not wanted.old_keys)
    outcome = Outcome(source.target, Action.UPDATED, tuple(reasons), diff)
    return TargetStep(outcome, new, live=live, replaces=replaces, adopts=adopts)


def _replace_all(
    source: Source, live: Object | None, values: Mapping[str, bytes], settings: SyncSettings, takeover: str | None
) -> _Wanted:
    target = source.target
    old = live or {"metadata": {"namespace": target.namespace, "name": target.name}}
    dropped = []
    if settings.take_over.covers(target.path):
        # An owner that someone adds to our Secret on purpose stays, unless it claims to control it.
        dropped = owners.foreign_owners(old, only_controllers=not takeover)
    obj = owners.with_owners(old, source, drops=dropped)
    if takeover or dropped:
        obj = owners.without_external_secrets_labels(obj)
    obj = marks.with_marks(obj, source, settings.set_name)
    if target.kind == SECRETS.kind:
        obj["type"] = source.type
    obj = with_data(obj, target.kind, values, _templated(source))
    old_keys = {*(old.get("data") or ()), *(old.get("binaryData") or ())}
    return _Wanted(obj, old_keys, values.keys(), takeover, dropped)


def _merge_into(source: Source, live: Object, values: Mapping[str, bytes], settings: SyncSettings) -> _Wanted:
    """Puts the values in the place of the keys that this source had in someone else's object."""
    mark = marks.merge_mark(source, settings.set_name)
    record, old = marks.record_in(live, marks.MERGED_ANNOTATION), values_of(live)
    ours = {key for key, written_from in record.items() if written_from == mark}
    theirs = (values.keys() & old.keys()) - ours
    if theirs and not settings.take_over.covers(source.target.path):
        raise KeelsonError(
            f"It has {listed(theirs)} from elsewhere. Set `take_over` to replace that, or `rename` ours."
        )
    record = {key: written_from for key, written_from in record.items() if key not in ours}
    record.update(dict.fromkeys(values, mark))
    data = {key: value for key, value in old.items() if key not in ours}
    data.update(values)
    obj = marks.with_record(live, marks.MERGED_ANNOTATION, record)
    their_binary = set(live.get("binaryData") or ()) - values.keys()
    obj = with_data(obj, source.target.kind, data, _templated(source), keep_binary=their_binary)
    return _Wanted(obj, ours, values.keys(), None, [])


def _templated(source: Source) -> set[str]:
    return {template.key for template in source.mapping.templates}


def _check_certificate(
    source: Source, live: Object | None, new: Object, settings: SyncSettings, now: datetime
) -> CertificateState | None:
    if new.get("type") != TLS_TYPE or source.absent:
        return None
    old_values = values_of(live) if live else {}
    return check_pair(values_of(new), old_values, _templated(source), now, settings.tls_warn_days)


def _needs_replacing(source: Source, live: Object, new: Object, settings: SyncSettings, *, has_changed: bool) -> bool:
    if live.get("type") != new.get("type"):
        problem = f"Its type is {quoted(live['type'])}, not {quoted(new['type'])}, and a type cannot change."
    elif live.get("immutable") and has_changed:
        problem = "It is immutable and differs from the store."
    else:
        return False
    if source.merge:
        raise KeelsonError(f"{problem} Have its owner make it anew.")
    if not settings.allow_replace.covers(source.target.path):
        raise KeelsonError(f"{problem} Add {source.target.path} to `allow_replace` to have it made anew.")
    if live["metadata"].get("finalizers"):
        raise KeelsonError(f"{problem} A finalizer would keep it from being made anew. Remove that first.")
    return True


def _check_key_loss(target: Ref, wanted: _Wanted, settings: SyncSettings) -> None:
    had = wanted.old_keys
    lost = set(had).difference(wanted.new_keys)
    if len(lost) >= _MANY_KEYS and 2 * len(lost) > len(had) and not settings.allow_key_loss.covers(target.path):
        raise KeelsonError(
            f"It would lose {len(lost)} of its {len(had)} keys ({listed(lost)}), as with a half-restored store. "
            f"If that is meant, add {target.path} to `allow_key_loss`."
        )


def _notes(source: Source, found: LiveTarget, fetched: Fetched, wanted: _Wanted) -> list[str]:
    notes = []
    if fetched.skipped:
        notes.append(f"left out, since no Secret can have such keys: {listed(map(quoted, fetched.skipped))}")
    if found.live and not source.origin and marks.came_from_another_path(found.live, source):
        notes.append("it was last synced from another path; if two tasks declare it, they overwrite each other")
    is_idle_removal = source.absent and not wanted.old_keys
    if is_idle_removal and (keys := marks.merged_in_any_set(wanted.obj, source)):
        notes.append(f"keys that another `set_name`, or none, merged from this path stay: {listed(keys)}")
    if found.namespace_phase is None:
        notes.append("its namespace does not exist yet, so a real run fails unless something creates it first")
    if not source.merge and (controllers := owners.foreign_owners(wanted.obj, only_controllers=True)):
        notes.append(
            f"{owners.names_of(controllers)} controls it, and takes it along if deleted; `take_over` ends that"
        )
    if wanted.takeover:
        notes += owners.other_ways_to_lose(wanted.obj)
    return notes


def _data_changes(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> list[str]:
    changes = {
        "added": new.keys() - old.keys(),
        "changed": {key for key in new.keys() & old.keys() if new[key] != old[key]},
        "removed": old.keys() - new.keys(),
    }
    return [f"keys {verb}: {listed(keys)}" for verb, keys in changes.items() if keys]


def _diff_lines(obj: Object, before: Object | None = None) -> tuple[str, ...]:
    """Shows no annotation's value, since kubectl's last-applied one holds the data, and no key's."""
    lines = []
    if source := annotations_of(obj).get(marks.SOURCE_ANNOTATION):
        lines.append(f"source: {source}")
    if "type" in obj:
        lines.append(f"type: {obj['type']}")
    labels, annotations = marks.declared_metadata(obj)
    lines += [f"label {key}: {labels_of(obj).get(key, '(missing)')}" for key in labels]
    for key in annotations:
        is_changed = before is not None and annotations_of(before).get(key) != annotations_of(obj).get(key)
        lines.append(f"annotation {key}: {'(changed)' if is_changed else '(hidden)'}")
    lines.append("data:")
    old_values = values_of(before) if before else {}
    for key, value in sorted(values_of(obj).items()):
        lines.append(f"  {key}: {'(hidden)' if old_values.get(key, value) == value else '(changed)'}")
    return tuple(lines)
