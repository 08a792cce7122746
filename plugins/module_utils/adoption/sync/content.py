"""Records an object's content so that a later change shows, field by field, although no value is kept.

Each value becomes a short keyed digest. A Secret's values get none, since a weak password could be guessed from any
digest. Of those we record only whether each equals git's.
"""

from __future__ import annotations

import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...core.document import at, dig
from ...kube.resources import Object, annotations_of
from . import managed_fields as managers
from .pointers import Pointer, differences, leaf_differences, parse_pointer, without

_AS_IN_GIT = "as in git"
_IDENTITY = (
    ("apiVersion",),
    ("kind",),
    *(("metadata", key) for key in ("name", "namespace", "uid", "creationTimestamp", "selfLink")),
)


def record_content(live: Object, desired: Object, free: Sequence[Pointer], key: bytes) -> Object:
    """Records all but the `free` fields, which may change."""
    content = without(live, [*_IDENTITY, *free])
    digests: Object = _digests(content, key, ())
    if (live["apiVersion"], live["kind"]) == ("v1", "Secret"):
        # Tools copy a Secret's data into its annotations.
        _overwrite(at(digests, "metadata.annotations") or {}, annotations_of(live), annotations_of(desired))
        _overwrite(digests.get("data") or {}, live.get("data") or {}, _secret_data(desired))
    return digests


def _overwrite(digests: Object, values: Object, in_git: Object) -> None:
    for name in digests:
        digests[name] = _AS_IN_GIT if values[name] == in_git.get(name) else "not in git"


def changed_fields(before: Object, now: Object, free: Sequence[Pointer]) -> list[Pointer]:
    """Compares two records. A field that has since become free is in the first one only."""
    freed = [pointer for pointer in free if dig(now, *pointer) is None]
    return list(leaf_differences(without(before, freed), now))


def rewritten_fields(taken_before: Sequence[str], live: Object, *, was_applied_by_kubectl: bool) -> set[Pointer]:
    """Lists the fields that Argo CD has changed since, even if it changed them back to what they once were."""
    if was_applied_by_kubectl and managers.is_server_side(live):
        return set()  # It has inherited every field, so its owning one says nothing.
    return managers.taken_by_argo(live) - set(map(parse_pointer, taken_before))


def overwritten_fields(before: Mapping[str, Any], now: Object, live: Object) -> Iterator[Pointer]:
    """Yields the free fields that have changed since, and whose new value nobody but Argo CD can have written.

    `before` has the digests of each free field by its pointer, and `now` is a record of the whole object.
    """
    for text, digests in before.items():
        top = parse_pointer(text)
        for pointer in differences(digests, dig(now, *top), top):
            # A server-side apply of stringData changes a Secret's data, and leaves it with its former owner.
            if dig(now, *pointer) == _AS_IN_GIT or not managers.is_held_by_another(pointer, live):
                yield pointer


def _secret_data(desired: Object) -> Object:
    typed = {name: b64encode(str(text).encode()).decode() for name, text in (desired.get("stringData") or {}).items()}
    encoded = {name: re.sub(r"[\r\n]", "", text or "") for name, text in (desired.get("data") or {}).items()}
    return {**encoded, **typed}


def _digests(value: Any, key: bytes, place: Pointer) -> Any:
    if isinstance(value, dict):
        return {name: _digests(child, key, (*place, name)) for name, child in value.items()}
    if isinstance(value, list):
        return [_digests(child, key, place) for child in value]
    return hashlib.blake2s(json.dumps([place, value]).encode(), key=key, digest_size=8).hexdigest()
