"""Rolls pods when, and only when, an object that they read has changed.

The object gets a random revision in the same write as its data, and the pod template copies it. So a run that dies in
between is finished by the next, and nothing derived from a secret is ever stored.
"""

from __future__ import annotations

import secrets

from .resources import Object, annotations_of

REVISION = "keelson.cluster/revision"


def new_revision() -> str:
    return secrets.token_hex(8)


def revised(old: Object | None, new: Object, fresh: str) -> Object:
    """Returns the new object with the old one's revision if the data is the same, and otherwise with the fresh one."""
    kept = revision_of(old) if old and has_same_data(old, new) else None
    return {**new, "metadata": {**new["metadata"], "annotations": {**annotations_of(new), REVISION: kept or fresh}}}


def has_same_data(old: Object, new: Object) -> bool:
    return all((old.get(part) or {}) == (new.get(part) or {}) for part in ("data", "binaryData"))


def revision_of(obj: Object) -> str | None:
    return annotations_of(obj).get(REVISION)
