"""Decides what becomes of one Secret or ConfigMap. It is pure: it reads nothing and writes nothing."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from ...core.errors import KeelsonError
from ...core.notices import Code
from ...core.outcomes import Action, Diff, Outcome, Ref
from ...core.text import listed, quoted
from ...kube.resources import SECRETS, Object, annotations_of, labels_of
from ...kube.revisions import has_same_data, revised, revision_of
from ...kube.steps import Step
from ..declare.sources import Source
from ..settings import SyncSettings
from ..stores.base import Fetched
from . import history, marks, owners
from .claims import LiveTarget, check_claim
from .content import values_of, with_data
from .keys import only_valid, render_keys
from .tls import TLS_TYPE, CertificateState, check_pair

_MANY_KEYS = 3


@dataclass(frozen=True, repr=False)
class TargetStep(Step):
    live: Object | None = None
    replaces: bool = False  # Kubernetes cannot update it, so it is deleted and made anew.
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
    wanted = _wanted(source, live, fetched, settings, takeover)
    wanted, versions = _with_history(source, live, wanted, fetched, fresh_revision)

    certificate = _check_certificate(source, live, wanted.obj, settings, now)
    step = _plan_update(source, live, wanted, settings) if live else _plan_creation(target, wanted)
    notices = list(_notices(found, wanted, certificate))
    reasons = (*step.outcome.reasons, *versions, *source.pins, *(text for _code, text in notices))
    return replace(
        step,
        outcome=replace(step.outcome, reasons=reasons),
        warnings=tuple(code.notice(f"{target}: {text}.") for code, text in notices),
        certificate=certificate,
    )


def plan_deletion(target: Ref, live: Object | None, reason: str) -> TargetStep:
    if live is None:
        return TargetStep(Outcome(target, Action.UNCHANGED))
    if live["metadata"].get("deletionTimestamp"):
        raise KeelsonError(why_still_there(live))
    return TargetStep(Outcome(target, Action.DELETED, (reason,), Diff(_diff_lines(live), ())), live, live=live)


def why_still_there(obj: Object) -> str:
    finalizers = listed(obj["metadata"].get("finalizers") or ())
    return f"It is being deleted, but can be read until its finalizers let it go: {finalizers}. See why they do not."


def _with_history(
    source: Source, live: Object | None, wanted: _Wanted, fetched: Fetched, fresh_revision: str
) -> tuple[_Wanted, list[str]]:
    """Marks a change with its revision and the store's versions, and returns the words for those versions."""
    if wanted.old_keys or wanted.new_keys:
        wanted = replace(wanted, obj=revised(live, wanted.obj, fresh_revision))
    elif live:
        wanted = replace(wanted, obj=live)
    if source.absent or (live and has_same_data(live, wanted.obj)):
        return wanted, []
    obj, versions = history.with_versions(wanted.obj, fetched.versions, keeps_others=source.merge)
    return replace(wanted, obj=obj), versions


def _wanted(
    source: Source, live: Object | None, fetched: Fetched, settings: SyncSettings, takeover: str | None
) -> _Wanted:
    keys = {} if source.absent else render_keys(source.mapping, fetched)
    values = only_valid(keys, source.target, may_skip=settings.allow_skipped_names.covers(source.target.path))
    if live and source.merge:
        return _merge_into(source, live, values, settings)
    return _replace_all(source, live, values, settings, takeover)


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
    outcome = Outcome(source.target, Action.UPDATED, tuple(reasons), diff)
    return TargetStep(outcome, new, live=live, replaces=replaces)


def _replace_all(
    source: Source, live: Object | None, values: Mapping[str, bytes], settings: SyncSettings, takeover: str | None
) -> _Wanted:
    target = source.target
    old = live or {"metadata": {"namespace": target.namespace, "name": target.name}}
    # An owner that someone adds to our Secret on purpose stays, unless it claims to control it.
    is_taken = bool(takeover) and settings.take_over.covers(target.path)
    dropped = owners.foreign_owners(old, only_controllers=not is_taken)
    obj = owners.with_owners(old, source, drops=dropped)
    if takeover or dropped:
        obj = owners.without_external_secrets_labels(obj)
    obj = marks.with_marks(obj, source, settings.set_name)
    obj = history.with_former_path(obj, old, source, settings)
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
    _check_merge(source, live, ours, values.keys() & old.keys(), settings)
    record = {key: written_from for key, written_from in record.items() if key not in ours}
    record.update(dict.fromkeys(values, mark))
    data = {key: value for key, value in old.items() if key not in ours}
    data.update(values)
    obj = marks.with_record(live, marks.MERGED_ANNOTATION, record)
    their_binary = set(live.get("binaryData") or ()) - values.keys()
    obj = with_data(obj, source.target.kind, data, _templated(source), keep_binary=their_binary)
    return _Wanted(obj, ours, values.keys(), None, [])


def _check_merge(source: Source, live: Object, ours: set[str], replaced: set[str], settings: SyncSettings) -> None:
    if source.absent and not ours and (others := marks.merged_in_any_set(live, source)):
        raise KeelsonError(
            f"Another `set_name`, or none, merged these keys from this path, so they stay: {listed(others)}. "
            "Give this task that `set_name` to remove them, or remove this entry to keep them."
        )
    if (theirs := replaced - ours) and not settings.take_over.covers(source.target.path):
        raise KeelsonError(
            f"It has {listed(theirs)} from elsewhere. Set `take_over` to replace that, or `rename` ours."
        )


def _templated(source: Source) -> set[str]:
    return {template.key for template in source.mapping.templates}


def _check_certificate(
    source: Source, live: Object | None, new: Object, settings: SyncSettings, now: datetime
) -> CertificateState | None:
    if new.get("type") != TLS_TYPE or source.absent:
        return None
    old_values = values_of(live) if live else {}
    certificate = check_pair(values_of(new), old_values, _templated(source), now, settings.tls_warn_days)
    if not (certificate.is_usable or settings.allow_bad_certificate.covers(source.target.path)):
        raise KeelsonError(
            f"No client can use it, since {' and '.join(certificate.problems)}. "
            f"Put a current certificate in the store, or add {source.target.path} to `allow_bad_certificate`."
        )
    return certificate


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


def _notices(found: LiveTarget, wanted: _Wanted, certificate: CertificateState | None) -> Iterator[tuple[Code, str]]:
    if found.namespace_phase is None:
        text = "its namespace does not exist yet, so a real run fails unless something creates it first"
        yield Code.UNKNOWN_IN_DRY_RUN, text
    for text in owners.other_ways_to_lose(wanted.obj) if wanted.takeover else ():
        yield Code.ANOTHER_TOOL_LISTS_IT, text
    for text in certificate.problems if certificate and certificate.is_usable else ():
        yield Code.CERTIFICATE_EXPIRES_SOON, text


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
