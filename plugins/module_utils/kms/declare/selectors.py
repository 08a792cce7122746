"""Finds the namespaces that the `namespace_selector` of an entry matches."""

from __future__ import annotations

from ...core.errors import KeelsonError, attempt, or_raise
from ...kube.client import KubeClient
from ...kube.resources import NAMESPACES, Object
from .entries import Entry


class NamespaceSelectors:
    """Lists once for each distinct selector. The API server does the matching, so the syntax is kubectl's."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._listed: dict[str, list[Object] | KeelsonError] = {}

    def matches(self, entry: Entry, *, with_terminating: bool = False) -> list[str] | None:
        """Returns None for an entry that has no selector."""
        selector = entry["namespace_selector"]
        if selector is None:
            return None
        if entry["namespace"]:
            raise KeelsonError("It has both `namespace` and `namespace_selector`. Keep one.")
        if not selector.strip():  # An unset variable must not send a Secret everywhere.
            raise KeelsonError(
                "`namespace_selector` is empty. To match every namespace, use kubernetes.io/metadata.name."
            )
        if selector not in self._listed:
            self._listed[selector] = attempt(self._client.list_all, NAMESPACES, "", selector)
        return [
            namespace["metadata"]["name"]
            for namespace in or_raise(self._listed[selector])
            if with_terminating or not namespace["metadata"].get("deletionTimestamp")
        ]
