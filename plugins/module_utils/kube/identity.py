"""Tells clusters apart."""

from __future__ import annotations

from ..core.errors import KeelsonError
from .client import KubeClient
from .errors import ForbiddenError
from .resources import NAMESPACES


def cluster_uid(client: KubeClient, advice: str = "") -> str:
    """Returns the UID of kube-system, which identifies the cluster for its whole life."""
    try:
        namespace = client.get(NAMESPACES, "", "kube-system")
    except ForbiddenError as error:
        raise KeelsonError(f"{error}{advice}") from None
    if namespace is None:
        raise KeelsonError(f"The cluster has no namespace kube-system to be known by.{advice}")
    return str(namespace["metadata"]["uid"])
