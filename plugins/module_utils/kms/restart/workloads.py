"""Finds which workloads use a Secret or ConfigMap, and which of those want a restart when it changes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator

from ...core.outcomes import Ref
from ...core.values import as_boolean
from ...kube.resources import CONFIG_MAPS, DAEMON_SETS, DEPLOYMENTS, SECRETS, STATEFUL_SETS, Object, annotations_of
from ..declare.crd import KMS_SECRETS, LATER_GROUP
from ..targets.marks import RESTARTED_ANNOTATION, record_in, with_record

WORKLOADS = {resource.kind: resource for resource in (DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS)}
OPT_IN = "keelson.cluster/auto-reload"
_OPT_INS = (OPT_IN, f"{KMS_SECRETS.group}/auto-reload", f"{LATER_GROUP}/auto-reload")


def opts_in(workload: Object) -> bool:
    return any(as_boolean(annotations_of(workload).get(name)) for name in _OPT_INS)


def why_not_restarted(workload: Object) -> str | None:
    spec = workload["spec"]
    if not opts_in(workload):
        return f'it lacks the annotation {OPT_IN}: "true"'
    if spec.get("paused"):
        return "it is paused"
    if spec.get("updateStrategy", {}).get("type") == "OnDelete":
        return "its pods are replaced only when deleted"
    if 0 < held_back(workload) == spec.get("replicas"):
        return "its partition holds back every pod"
    return None


def held_back(workload: Object) -> int:
    """Returns how many of a StatefulSet's pods keep their old template, and so their old values, in a rollout."""
    spec = workload["spec"]
    partition = (spec.get("updateStrategy", {}).get("rollingUpdate") or {}).get("partition", 0)
    return int(min(partition, spec.get("replicas", 0)))


def with_template_noted(workload: Object) -> Object:
    return with_record(workload, RESTARTED_ANNOTATION, {"template": _template_digest(workload)})


def has_noted_template(workload: Object) -> bool:
    """Returns whether its latest rollout is that of our restart, and not of someone's later change."""
    return record_in(workload, RESTARTED_ANNOTATION).get("template") == _template_digest(workload)


def has_old_pods(workload: Object) -> bool:
    """Returns whether its controller reports pods of an earlier template."""
    status = workload.get("status") or {}
    if "currentNumberScheduled" in status:  # A DaemonSet counts nodes.
        return bool(status["currentNumberScheduled"] > status.get("updatedNumberScheduled", 0))
    return bool(status.get("replicas", 0) > status.get("updatedReplicas", 0))


def used_by(workload: Object) -> set[Ref]:
    """Lists the Secrets and ConfigMaps that a workload reads. A pull secret is left out: the kubelet reads it
    anew for each pull.
    """
    namespace = workload["metadata"]["namespace"]
    return {Ref(kind, namespace, name) for kind, name in _references(workload["spec"]["template"]["spec"]) if name}


def _template_digest(workload: Object) -> str:
    return hashlib.sha256(json.dumps(workload["spec"]["template"], sort_keys=True).encode()).hexdigest()[:16]


def _references(pod: Object) -> Iterator[tuple[str, str | None]]:
    holders = []
    for container in (*pod["containers"], *pod.get("initContainers", ())):
        holders += [*container.get("envFrom", ()), *(item.get("valueFrom", {}) for item in container.get("env", ()))]
    for volume in pod.get("volumes", ()):
        holders += [volume, *(volume.get("projected", {}).get("sources") or ())]
    for holder in holders:
        for kind, key in ((SECRETS.kind, "secret"), (CONFIG_MAPS.kind, "configMap")):
            for reference in filter(None, map(holder.get, (key, f"{key}Ref", f"{key}KeyRef"))):
                yield kind, reference.get("name") or reference.get("secretName")
