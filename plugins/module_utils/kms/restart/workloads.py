"""Finds which workloads use a Secret or ConfigMap, and which of those want a restart when it changes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...core.outcomes import Ref
from ...core.values import as_boolean
from ...kube.resources import CONFIG_MAPS, DAEMON_SETS, DEPLOYMENTS, SECRETS, STATEFUL_SETS, Object, annotations_of
from ...kube.rollouts import held_back
from ..declare.crd import KMS_SECRETS, LATER_GROUP

WORKLOADS = {resource.kind: resource for resource in (DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS)}
OPT_IN = "keelson.cluster/auto-reload"
_OPT_INS = (OPT_IN, f"{KMS_SECRETS.group}/auto-reload", f"{LATER_GROUP}/auto-reload")


@dataclass(frozen=True, repr=False)
class Consumer:
    """A workload as it was read, with the targets of this run that it uses."""

    ref: Ref
    workload: Object
    uses: frozenset[Ref]


def opts_in(workload: Object) -> bool:
    return any(as_boolean(annotations_of(workload).get(name)) for name in _OPT_INS)


def why_frozen(workload: Object) -> str | None:
    """Says how its owner keeps all of its pods from being replaced."""
    if workload["spec"].get("paused"):
        return "it is paused"
    if 0 < held_back(workload) == workload["spec"].get("replicas"):
        return "its partition holds back every pod"
    return None


def used_by(workload: Object) -> set[Ref]:
    """Lists the Secrets and ConfigMaps that a workload reads. A pull secret is left out: the kubelet reads it
    anew for each pull.
    """
    return read_by(workload["spec"]["template"]["spec"], workload["metadata"]["namespace"])


def read_by(pod: Object, namespace: str) -> set[Ref]:
    return {Ref(kind, namespace, name) for kind, name in _references(pod) if name}


def _references(pod: Object) -> Iterator[tuple[str, str | None]]:
    for holder in _holders(pod):
        for kind, key in ((SECRETS.kind, "secret"), (CONFIG_MAPS.kind, "configMap")):
            for reference in filter(None, map(holder.get, (key, f"{key}Ref", f"{key}KeyRef"))):
                yield kind, reference.get("name") or reference.get("secretName")


def _holders(pod: Object) -> Iterator[Object]:
    """Yields each part of a pod that can name a Secret or a ConfigMap."""
    for container in (*pod["containers"], *pod.get("initContainers", ())):
        yield from container.get("envFrom", ())
        yield from (variable.get("valueFrom", {}) for variable in container.get("env", ()))
    for volume in pod.get("volumes", ()):
        yield volume
        yield from volume.get("projected", {}).get("sources") or ()
