"""Holds building blocks for the schemas of our CRDs."""

from __future__ import annotations

from collections.abc import Mapping

from .resources import Object, Resource


def text(description: str) -> Object:
    return {"type": "string", "description": description}


def open_object(**properties: Object) -> Object:
    """Builds the schema of an object. Unknown fields are kept, so that a field of a richer operator is never
    silently pruned.
    """
    return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": properties}


def versions(
    resource: Resource, description: str, *, spec: Object, status: Object, columns: Mapping[str, str]
) -> list[Object]:
    schema = {"type": "object", "description": description, "required": ["spec"]}
    return [
        {
            "name": resource.version,
            "served": True,
            "storage": True,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {**schema, "properties": {"spec": spec, "status": status}}},
            "additionalPrinterColumns": [
                *({"name": name, "type": "string", "jsonPath": path} for name, path in columns.items()),
                {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
            ],
        }
    ]
