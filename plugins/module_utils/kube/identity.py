"""Tells clusters apart."""

from __future__ import annotations

from ..core.errors import KeelsonError
from .client import KubeClient
from .errors import ForbiddenError
from .resources import NAMESPACES


def cluster_uid(client: KubeClient, advice: str = "") -> str:
    """That of the namespace kube-system, which lasts as long as the cluster."""
    try:
        namespace = client.get(NAMESPACES, "", "kube-system")
    except ForbiddenError as error:
        raise KeelsonError(f"{error}{advice}") from None
    if namespace is None:
        raise KeelsonError(f"The cluster has no namespace kube-system to be known by.{advice}")
    return str(namespace["metadata"]["uid"])
