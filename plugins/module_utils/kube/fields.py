"""Reads fields of a custom resource, whose CRD may not be ours and may allow anything."""

from __future__ import annotations

from typing import TypeVar

from ..core.document import Node
from ..core.errors import KeelsonError
from .resources import Object

Value = TypeVar("Value")


def field(obj: Object, path: str, kind: type[Value]) -> Value | None:
    """Returns the value at a dotted path, or None if it is absent."""
    node = Node(obj)
    for key in path.split("."):
        node = node.get(key)
        if node.value is None:
            return None
    return node.require(kind)


def required(obj: Object, path: str, kind: type[Value]) -> Value:
    value = field(obj, path, kind)
    if value is None or value == "":
        raise KeelsonError(f"{path} is missing. Add it.")
    return value
