"""Lists the live objects to audit. It loads only when a task asks for some."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...core.errors import KeelsonError
from ...core.threads import map_catching_errors
from ...kube.client import connect
from ...kube.discovery import Discovery
from ...manifests.documents import Document, Problem
from ...manifests.reading import Read

_API_VERSIONS = {
    kind: api_version
    for api_version, kinds in {
        "apps/v1": "Deployment StatefulSet DaemonSet ReplicaSet",
        "batch/v1": "Job CronJob",
        "policy/v1": "PodDisruptionBudget",
        "autoscaling/v2": "HorizontalPodAutoscaler",
        "networking.k8s.io/v1": "Ingress NetworkPolicy",
        "rbac.authorization.k8s.io/v1": "Role RoleBinding ClusterRole ClusterRoleBinding",
    }.items()
    for kind in kinds.split()
}


def read_live(
    queries: Sequence[Mapping[str, Any]], params: Mapping[str, Any], environ: Mapping[str, str]
) -> tuple[list[Read], Sequence[str]]:
    """Returns the objects, each once, and the connection's warnings."""
    with connect(params, environ, read_only=True) as client:
        discovery = Discovery(client)

        def fetch(number: int) -> list[Any]:
            kind, namespace = queries[number]["kind"], queries[number].get("namespace") or ""
            resource, is_namespaced = discovery.find(
                queries[number]["api_version"] or _API_VERSIONS.get(kind, "v1"), kind
            )
            return client.list_all(
                resource, namespace if is_namespaced else "", queries[number].get("label_selector") or ""
            )

        lists = map_catching_errors(fetch, range(len(queries)))
    read: dict[object, Read] = {}
    for number, found in lists.items():
        if isinstance(found, KeelsonError):
            read[number] = Problem(f"live[{number}]", None, f"cannot be read. {str(found).removesuffix('.')}")
        else:
            read.update({obj["metadata"].get("uid") or id(obj): Document(obj) for obj in found})
    return list(read.values()), client.warnings
