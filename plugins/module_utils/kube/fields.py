"""Reads fields of a custom resource, whose CRD may not be ours and may allow anything."""

from __future__ import annotations

from collections.abc import Callable, Iterator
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


def known_fields(*leaves: str, **branches: Object) -> Object:
    """Builds a table of the fields that we understand. What lies below a leaf is not looked at."""
    return {**dict.fromkeys(leaves), **branches}


def unknown_fields(path: str, value: object, known: Object, is_set: Callable[[object], bool]) -> Iterator[str]:
    for block in value if isinstance(value, list) else [value]:
        for key, child in block.items() if isinstance(block, dict) else ():
            if key not in known and is_set(child):
                yield f"{path}.{key}"
            elif known.get(key):
                yield from unknown_fields(f"{path}.{key}", child, known[key], is_set)
