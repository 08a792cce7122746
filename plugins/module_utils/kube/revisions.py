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
    """The new object with the old one's revision if the data is the same, and otherwise with the fresh one."""
    kept = revision_of(old) if old and old.get("data") == new.get("data") else None
    return {**new, "metadata": {**new["metadata"], "annotations": {**annotations_of(new), REVISION: kept or fresh}}}


def revision_of(obj: Object) -> str | None:
    return annotations_of(obj).get(REVISION)


def is_rolled_out(deployment: Object | None) -> bool:
    """Every pod is of the current template and available, and there is at least one."""
    if deployment is None:
        return False
    status, wanted = deployment.get("status") or {}, deployment["spec"]["replicas"]
    is_current = status.get("observedGeneration", 0) >= deployment["metadata"]["generation"]
    counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")}
    return bool(is_current and wanted and counts == {wanted})
