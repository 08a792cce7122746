"""Reads from the cluster's OpenAPI schemas how each field of a kind is merged."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from threading import Lock
from typing import Any

from ...kube.client import KubeClient
from ...kube.resources import Object, Resource

_BUILT_IN = ("io.k8s.api.", "io.k8s.apiextensions-apiserver.", "io.k8s.kube-aggregator.")


@dataclass(frozen=True)
class Schema:
    """A place in an OpenAPI schema. Where it is empty, no list is merged."""

    node: Mapping[str, Any]
    definitions: Mapping[str, Any]

    def __getitem__(self, key: str) -> Schema:
        resolved = self._resolved()
        child = resolved.get("properties", {}).get(key, resolved.get("additionalProperties"))
        return Schema(child if isinstance(child, dict) else {}, self.definitions)

    @property
    def item(self) -> Schema:
        return Schema(self.node.get("items", {}), self.definitions)

    @property
    def merge_key(self) -> str | None:
        return self.node.get("x-kubernetes-patch-merge-key") if self.has_strategy("merge") else None

    @property
    def is_strategic(self) -> bool:
        """Returns whether this is part of a kind that takes a strategic patch, if it comes from `for_patches`."""
        return bool(self.definitions)

    def has_strategy(self, name: str) -> bool:
        return name in self.node.get("x-kubernetes-patch-strategy", "")

    def declares(self, key: str) -> bool:
        """Returns whether this is a field of a structure, as against a key of a free mapping."""
        return key in self._resolved().get("properties", {})

    def _resolved(self) -> Mapping[str, Any]:
        reference = (self.node.get("allOf") or [self.node])[0].get("$ref", "")
        return self.definitions.get(reference.rpartition("/")[2], self.node)  # type: ignore[no-any-return]


class Schemas:
    """Asks once for each API version. It is safe to share between threads."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._definitions: dict[str, Object] = {}
        self._lock = Lock()

    def of(self, resource: Resource) -> Schema:
        """Returns the schema of any kind."""
        definitions = self._definitions_of(resource)
        kind = {"group": resource.group, "version": resource.version, "kind": resource.kind}
        nodes = (node for node in definitions.values() if kind in node.get("x-kubernetes-group-version-kind", ()))
        return Schema(next(nodes, {}), definitions)

    def for_patches(self, resource: Resource) -> Schema:
        """Returns the schema that guides a strategic patch. Only Kubernetes's own types take one."""
        if "." in resource.group and not resource.group.endswith(".k8s.io"):
            return Schema({}, {})
        definitions, suffix = self._definitions_of(resource), f".{resource.version}.{resource.kind}"
        names = (name for name in definitions if name.endswith(suffix) and name.startswith(_BUILT_IN))
        return next((Schema(definitions[name], definitions) for name in names), Schema({}, {}))

    def _definitions_of(self, resource: Resource) -> Object:
        with self._lock:
            if resource.root not in self._definitions:
                self._definitions[resource.root] = self._client.schemas(resource)
            return self._definitions[resource.root]
