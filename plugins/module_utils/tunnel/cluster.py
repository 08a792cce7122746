"""Tells clusters apart."""

from __future__ import annotations

from ..core.errors import KeelsonError
from ..kube.client import KubeClient
from ..kube.errors import ForbiddenError
from ..kube.resources import NAMESPACES


def identify(client: KubeClient, given: str | None) -> str:
    if given:
        return given
    try:
        namespace = client.get(NAMESPACES, "", "kube-system")
    except ForbiddenError as error:
        raise KeelsonError(f"{error} Or set `cluster_id`, which tells this cluster from others.") from None
    if namespace is None:
        raise KeelsonError("The cluster has no namespace kube-system to be known by. Set `cluster_id`.")
    return str(namespace["metadata"]["uid"])
