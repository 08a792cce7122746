"""Typed access to a custom resource, whose CRD may not be ours and may allow anything."""

from __future__ import annotations

from typing import Any, TypeVar

from ..core.errors import KeelsonError
from .resources import Object

Value = TypeVar("Value")

_WORDS = {str: "a string", dict: "a mapping", list: "a list", int: "a whole number", bool: "true or false"}


def field(obj: Object, path: str, kind: type[Value]) -> Value | None:
    """The value at a dotted path, or None if it is absent."""
    parent, _dot, key = path.rpartition(".")
    value: Any = ((field(obj, parent, dict) if parent else obj) or {}).get(key)
    if value is None or type(value) is kind:
        return value
    raise KeelsonError(f"{path} must be {_WORDS.get(kind, kind.__name__)}.")


def required(obj: Object, path: str, kind: type[Value]) -> Value:
    value = field(obj, path, kind)
    if value is None or value == "":
        raise KeelsonError(f"{path} is missing. Add it.")
    return value
