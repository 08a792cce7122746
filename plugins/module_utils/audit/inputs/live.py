"""Lists the live objects to audit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...core.errors import KeelsonError
from ...core.threads import map_catching_errors
from ...manifests.documents import Document, Problem
from ...manifests.reading import Read
from .documents import Inputs
from .sources import Sources

_KINDS = {
    "apps/v1": "Deployment StatefulSet DaemonSet ReplicaSet",
    "batch/v1": "Job CronJob",
    "policy/v1": "PodDisruptionBudget",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "networking.k8s.io/v1": "Ingress NetworkPolicy",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding ClusterRole ClusterRoleBinding",
}
_API_VERSIONS = {kind: api_version for api_version, kinds in _KINDS.items() for kind in kinds.split()}


def add_live(inputs: Inputs, sources: Sources, queries: Sequence[Mapping[str, Any]]) -> None:
    """Adds each object once, however many queries list it."""
    if not queries:
        return
    from ...kube.discovery import Discovery

    with sources.connect() as client:
        discovery = Discovery(client)

        def fetch(number: int) -> Any:
            query = queries[number]
            api_version = query["api_version"] or _API_VERSIONS.get(query["kind"], "v1")
            resource, is_namespaced = discovery.find(api_version, query["kind"])
            namespace = query.get("namespace") if is_namespaced else None
            return client.list_all(resource, namespace or "", query.get("label_selector") or "")

        lists = map_catching_errors(fetch, range(len(queries)))
    read: dict[object, Read] = {}
    for number, objects in lists.items():
        if isinstance(objects, KeelsonError):
            read[number] = Problem(f"live[{number}]", None, f"cannot be read. {str(objects).removesuffix('.')}")
        else:
            read.update({obj["metadata"].get("uid") or id(obj): Document(obj) for obj in objects})
    inputs.add(read.values(), "live", "live")
    inputs.warnings += client.warnings
