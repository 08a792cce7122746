"""Writes a custom resource's status, only when it changes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import datetime, timezone

from ..core.errors import ConflictError
from .client import KubeClient
from .resources import Object, Resource

_ATTEMPTS = 4


def with_condition(obj: Object, condition: Mapping[str, str]) -> Object:
    """The object's status with this condition set. Other conditions stay, as does the time unless the verdict flips."""
    status = obj["status"] if isinstance(obj.get("status"), dict) else {}
    conditions = [item for item in status.get("conditions") or () if isinstance(item, dict)]
    old = next((item for item in conditions if item.get("type") == condition["type"]), {})
    new = {**old, **condition}
    if not old or "observedGeneration" in old or new != old:  # someone else's CRD may prune the field
        new["observedGeneration"] = obj["metadata"].get("generation")
    if old.get("status") != new["status"]:
        new["lastTransitionTime"] = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {**status, "conditions": [new if item is old else item for item in conditions] + ([] if old else [new])}


def write_status(client: KubeClient, resource: Resource, obj: Object, status_of: Callable[[Object], Object]) -> bool:
    """Returns whether the stored status changed. A spec that changed meanwhile is left for the next run to judge."""
    ref = resource.ref(obj)
    judged = obj["metadata"]["uid"], obj["metadata"].get("generation")
    maybe_written = False
    for attempts_left in reversed(range(_ATTEMPTS)):
        status = status_of(obj)
        if status == obj.get("status"):
            break
        try:
            stored = client.replace(resource, {**obj, "status": status}, "status")
            return bool(stored["metadata"]["resourceVersion"] != obj["metadata"]["resourceVersion"])
        except ConflictError as conflict:
            if not attempts_left:
                raise
            maybe_written = maybe_written or conflict.maybe_ours
        current = client.get(resource, ref.namespace, ref.name)
        if current is None or (current["metadata"]["uid"], current["metadata"].get("generation")) != judged:
            break
        obj = current
    return maybe_written
