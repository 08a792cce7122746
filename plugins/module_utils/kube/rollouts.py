"""Reads how far the rollout of a Deployment, a StatefulSet or a DaemonSet has come."""

from __future__ import annotations

from ..core.document import at
from .resources import Object


def is_observed(workload: Object) -> bool:
    """Returns whether its status is about its current spec."""
    return bool((at(workload, "status.observedGeneration") or 0) >= workload["metadata"]["generation"])


def is_rolled_out(workload: Object) -> bool:
    """Returns whether every pod that a workload should update is of its current template, and available."""
    if not is_observed(workload):
        return False
    status = workload["status"]
    if workload["kind"] == "DaemonSet":
        counts = ("desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable")
        return len({status.get(count, 0) for count in counts}) == 1
    replicas = workload["spec"]["replicas"]
    is_available = status.get("replicas", 0) == status.get("availableReplicas", 0) == replicas
    return bool(is_available and not has_old_pods(workload))


def has_stalled(workload: Object) -> bool:
    """Returns whether its controller has given up. Only a Deployment's does."""
    conditions = at(workload, "status.conditions") or ()
    return is_observed(workload) and any(one.get("reason") == "ProgressDeadlineExceeded" for one in conditions)


def has_old_pods(workload: Object) -> bool:
    """Returns whether it has more pods of an earlier template than its partition holds back."""
    status = workload.get("status") or {}
    if workload["kind"] == "DaemonSet":
        return bool(status.get("currentNumberScheduled", 0) > status.get("updatedNumberScheduled", 0))
    return bool(status.get("replicas", 0) - held_back(workload) > status.get("updatedReplicas", 0))


def has_ready_pods(workload: Object) -> bool:
    return bool(at(workload, "status.readyReplicas") or at(workload, "status.numberReady"))


def held_back(workload: Object) -> int:
    """Returns how many of a StatefulSet's pods keep their old template in a rollout."""
    partition = at(workload, "spec.updateStrategy.rollingUpdate.partition") or 0
    return int(min(partition, workload["spec"].get("replicas", 0)))


def waits_for_deletions(workload: Object) -> bool:
    return bool(at(workload, "spec.updateStrategy.type") == "OnDelete")
