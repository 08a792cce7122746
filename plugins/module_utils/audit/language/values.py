"""Compares JSON values strictly, and describes them without showing them."""

from __future__ import annotations

from typing import Any

from ...core.errors import KeelsonError

MISSING: Any = type("Missing", (), {"__repr__": lambda self: "MISSING"})()
_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "list",
    dict: "mapping",
}


class EvaluationError(KeelsonError):
    """A rule cannot be applied to this object. That is a finding, never a pass."""


def type_name(value: Any) -> str:
    return _TYPE_NAMES[type(value)]


def same(left: Any, right: Any) -> bool:
    """Compares strictly at any depth, so that true is not 1 and '2' is not 2. But 2.0 is 2."""
    if left != right or (type(left) is bool) != (type(right) is bool):
        return False
    if type(left) is dict:
        return all(same(value, right[key]) for key, value in left.items())
    return type(left) is not list or all(map(same, left, right))
