"""Decides what becomes of one Secret. Pure: it reads nothing and writes nothing."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Diff, Outcome, Ref, listed, quoted
from ..kube.resources import Object, annotations_of, labels_of
from ..kube.steps import Step
from . import marks
from .fetch import Fetched
from .settings import Settings
from .sources import Source

_MANY_KEYS = 3
# What the API server demands of each type, so that check mode predicts its refusal. Of each group, one key will do.
_REQUIRED_KEYS = {
    "kubernetes.io/tls": (("tls.crt",), ("tls.key",)),
    "kubernetes.io/dockerconfigjson": ((".dockerconfigjson",),),
    "kubernetes.io/dockercfg": ((".dockercfg",),),
    "kubernetes.io/ssh-auth": (("ssh-privatekey",),),
    "kubernetes.io/basic-auth": (("username", "password"),),
}


@dataclass(frozen=True, repr=False)
class Found:
    """What the cluster holds for one target."""

    secret: Object | None
    rival: Ref | None = None  # another KMSSecret that wrote it and still names it
    namespace_phase: str | None = "Active"  # None if there is no such namespace


def check_claim(source: Source, found: Found, settings: Settings) -> str | None:
    """Raises unless the source may write its target. Returns a reason if that changes the Secret's owner."""
    secret = found.secret
    if secret is None:
        if found.namespace_phase == "Terminating":
            raise KeelsonError(f"Namespace {source.target.namespace} is being deleted.")
        return None
    if found.rival:
        raise KeelsonError(f"Both {source} and {found.rival} name it. Keep one source for each Secret.")
    if marks.is_ours(secret):
        if not (source.resource and marks.was_declared_inline(secret)):
            return None
        problem = f"It was declared in `secrets`, and now {source} names it"
    elif marks.is_the_operators(secret):
        return "taken over from the operator"
    else:
        problem = "It exists and is not ours"
    if not settings.take_over.covers(source.target.path):
        raise KeelsonError(f"{problem}. Set `take_over` to replace its data, or choose another name.")
    return "taken over"


def plan_secret(source: Source, found: Found, fetched: Fetched, settings: Settings) -> Step:
    takeover = check_claim(source, found, settings)
    _check_type(source.type, fetched.values)
    target = source.target
    old = found.secret or {"metadata": {"namespace": target.namespace, "name": target.name}, "type": source.type}
    data = {key: base64.b64encode(value).decode() for key, value in fetched.values.items()}
    new = {**old, "metadata": marks.marked(old, source), "data": data}
    notes = _notes(source, found, fetched)
    warnings = tuple(f"{target}: {note}." for note in notes)
    if found.secret is None:
        diff = Diff((), _lines(new, {}))
        return Step(Outcome(target, Action.CREATED, (f"keys added: {listed(data)}", *notes), diff), new, warnings)

    old_data = old.get("data") or {}
    _check_update(source, old, data, settings)
    reasons = _data_changes(old_data, data)
    if takeover or (labels_of(old), annotations_of(old)) != (labels_of(new), annotations_of(new)):
        reasons.append(takeover or "our labels or annotations differ")
    if not reasons:
        return Step(Outcome(target, Action.UNCHANGED, notes), None, warnings)
    diff = Diff(_lines(old, {}), _lines(new, old_data))
    return Step(Outcome(target, Action.UPDATED, (*reasons, *notes), diff), new, warnings)


def _notes(source: Source, found: Found, fetched: Fetched) -> tuple[str, ...]:
    notes = []
    if fetched.skipped:
        notes.append(f"left out, since no Secret can have such keys: {listed(map(quoted, fetched.skipped))}")
    if found.secret and not source.resource and marks.came_from_another_path(found.secret, source):
        notes.append("it was last synced from another path; if two tasks declare it, they overwrite each other")
    if found.namespace_phase is None:
        notes.append("its namespace does not exist yet, so a real run fails unless something creates it first")
    return tuple(notes)


def _check_type(secret_type: str, values: Mapping[str, bytes]) -> None:
    if secret_type == "kubernetes.io/service-account-token":
        raise KeelsonError(f"Kubernetes itself fills Secrets of type {secret_type}. Choose another type.")
    for group in _REQUIRED_KEYS.get(secret_type, ()):
        if not any(key in values for key in group):
            raise KeelsonError(f"Type {secret_type} needs the key {' or '.join(group)}. Add it to the KMS.")
        if group == ("ssh-privatekey",) and not values[group[0]]:
            raise KeelsonError(f"Type {secret_type} needs a value in {group[0]}. Correct it in the KMS.")
        if group[0].startswith(".docker") and not _is_json_object(values[group[0]]):
            raise KeelsonError(f"Type {secret_type} needs a JSON object in {group[0]}. Correct it in the KMS.")


def _is_json_object(value: bytes) -> bool:
    try:
        return isinstance(json.loads(value.decode()), dict)
    except (ValueError, RecursionError):
        return False


def _check_update(source: Source, old: Object, data: Mapping[str, str], settings: Settings) -> None:
    old_data = old.get("data") or {}
    if old["type"] != source.type:
        raise KeelsonError(
            f"Its type is {quoted(old['type'])}, not {quoted(source.type)}, and a type cannot change. "
            "Delete the Secret to have it made anew."
        )
    if old.get("immutable") and old_data != data:
        raise KeelsonError("It is immutable and differs from the KMS. Delete the Secret to have it made anew.")
    lost = old_data.keys() - data.keys()
    is_mass_loss = len(lost) >= _MANY_KEYS and 2 * len(lost) > len(old_data)
    if is_mass_loss and not settings.allow_key_loss.covers(source.target.path):
        raise KeelsonError(
            f"It would lose {len(lost)} of its {len(old_data)} keys ({listed(lost)}), as with a half-restored KMS. "
            f"If that is meant, add {source.target.path} to `allow_key_loss`."
        )


def _data_changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    changes = {
        "added": new.keys() - old.keys(),
        "changed": {key for key in new.keys() & old.keys() if new[key] != old[key]},
        "removed": old.keys() - new.keys(),
    }
    return [f"keys {verb}: {listed(keys)}" for verb, keys in changes.items() if keys]


def _lines(secret: Object, old_data: Mapping[str, str]) -> tuple[str, ...]:
    """Other people's annotations stay out of the diff: kubectl's last-applied one holds the values."""
    source = annotations_of(secret).get(marks.SOURCE_ANNOTATION)
    data = sorted((secret.get("data") or {}).items())
    return (
        *([f"source: {source}"] if source else []),
        f"type: {secret['type']}",
        "data:",
        *(f"  {key}: {'(hidden)' if old_data.get(key, value) == value else '(changed)'}" for key, value in data),
    )
