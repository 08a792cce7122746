"""Writes a custom resource's status, only when it changes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import datetime, timezone

from ..core.errors import ConflictError, KeelsonError
from ..core.ledger import Ledger
from ..core.outcomes import Action, Outcome
from .client import KubeClient
from .resources import Object, Resource


def with_condition(obj: Object, condition: Mapping[str, str]) -> Object:
    """Returns the object's status with this condition set. Its time changes only when its verdict flips."""
    status = obj["status"] if isinstance(obj.get("status"), dict) else {}
    conditions = [item for item in status.get("conditions") or () if isinstance(item, dict)]
    for index, old in enumerate(conditions):
        if old.get("type") == condition["type"]:
            conditions[index] = _updated(old, condition, obj)
            break
    else:
        conditions.append(_updated({}, condition, obj))
    return {**status, "conditions": conditions}


def _updated(old: Object, condition: Mapping[str, str], obj: Object) -> Object:
    new = {**old, **condition}
    # Someone else's CRD may prune this field, so its absence alone is no reason to write.
    if "observedGeneration" in old or new != old:
        new["observedGeneration"] = obj["metadata"].get("generation")
    if old.get("status") != new["status"]:
        new["lastTransitionTime"] = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    return new


def write_status(client: KubeClient, resource: Resource, obj: Object, status_of: Callable[[Object], Object]) -> bool:
    """Returns whether the stored status changed. A spec that changed meanwhile is left for the next run to judge."""
    ref = resource.ref(obj)
    updated = Outcome(ref, Action.UPDATED)
    ledger = Ledger()

    def one_round(_refs: object) -> None:
        current = obj if ledger.is_first_round else client.get(resource, ref.namespace, ref.name)
        if (
            current is None
            or _spec_version(current) != _spec_version(obj)
            or status_of(current) == current.get("status")
        ):
            ledger.planned([])
            return
        ledger.planned([updated])
        try:
            stored = client.replace(resource, {**current, "status": status_of(current)}, "status")
        except ConflictError as conflict:
            ledger.record(updated, conflict)
            return
        if stored["metadata"]["resourceVersion"] != current["metadata"]["resourceVersion"]:
            ledger.record(updated)

    ledger.settle([ref], one_round)
    outcome = ledger.outcome_of(ref)
    if outcome.action is Action.FAILED:
        raise KeelsonError(outcome.reasons[0])
    return outcome.action.is_change


def _spec_version(obj: Object) -> tuple[str, int | None]:
    return obj["metadata"]["uid"], obj["metadata"].get("generation")
