"""Defines the typed operators that judge what a path has fetched. Each fails on a value of another type, or on none."""

from __future__ import annotations

import json
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...core.errors import KeelsonError
from ...core.quantities import parse_quantity
from .patterns import search
from .values import MISSING, same, type_name


@dataclass(frozen=True)
class Operator:
    phrase: str  # It completes "must ...", with {} for the operand.
    holds: Callable[[Any, Any], bool]  # It is given a value that is neither missing nor null.
    operand: Callable[[Any], Any] = lambda given: given  # It checks and prepares what the rule gives.
    holds_if_unset: Callable[[Any, Any], bool] = lambda value, operand: False
    compares_types: bool = False  # A failure then says so if the value is of another type than the operand.


def _of_type(*names: str) -> Callable[[Any], Any]:
    def check(given: Any) -> Any:
        if type_name(given) not in names:
            raise KeelsonError(f"takes a {' or '.join(names)}, not a {type_name(given)}")
        return given

    return check


def _true(given: Any) -> bool:
    if given is not True:
        raise KeelsonError("takes only true; the others are present, absent and unset")
    return True


def _quantity(given: Any) -> Any:
    if (quantity := parse_quantity(given)) is None:
        raise KeelsonError("takes a quantity, such as 500m or 1Gi")
    return quantity


def _pattern(given: Any) -> re.Pattern[str]:
    try:
        return re.compile(_of_type("string")(given))
    except (re.error, OverflowError, RecursionError) as error:
        raise KeelsonError(f"takes a regular expression: {error}") from None


def _texts(given: Any) -> list[str]:
    return [_of_type("string")(text) for text in (given if isinstance(given, list) and given else [given])]


def _type(given: Any) -> Any:
    if given not in ("string", "number", "boolean", "list", "mapping", "quantity"):
        raise KeelsonError("takes string, number, boolean, list, mapping or quantity")
    return given


def _is_among(value: Any, items: list[Any]) -> bool:
    return value in items and any(same(value, item) for item in items)


def _length(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda value, bound: type(value) in (list, dict) and compare(len(value), bound)


def _number(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda value, bound: type(value) in (int, float) and compare(value, bound)


def _amount(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda value, bound: (amount := parse_quantity(value)) is not None and compare(amount, bound)


def _is_distinct(value: Any, _operand: Any) -> bool:
    if type(value) is not list or None in value or "" in value:
        return False
    return len({json.dumps(item, sort_keys=True) for item in value}) == len(value)


def _has_type(value: Any, name: str) -> bool:
    return parse_quantity(value) is not None if name == "quantity" else type_name(value) == name


_NUMBER, _LIST = _of_type("number"), _of_type("list")

OPERATORS = {
    "equals": Operator(
        "equal {}", same, holds_if_unset=lambda value, operand: value is None and operand is None, compares_types=True
    ),
    "not_equals": Operator(
        "be of the same type as {}, but not equal it",
        lambda value, other: (other is None or type_name(value) == type_name(other)) and not same(value, other),
        compares_types=True,
    ),
    "one_of": Operator("be one of {}", _is_among, _LIST),
    "none_of": Operator(
        "be none of {}", lambda value, items: type(value) not in (list, dict) and not _is_among(value, items), _LIST
    ),
    "present": Operator("be set", lambda value, operand: True, _true),
    "unset": Operator("be unset", lambda value, operand: False, _true, lambda value, operand: True),
    "absent": Operator("be absent", lambda value, operand: False, _true, lambda value, operand: value is MISSING),
    "type": Operator("be a {}", _has_type, _type),
    "length": Operator("have a length of {}", _length(operator.eq), _NUMBER),
    "min_length": Operator("have a length of at least {}", _length(operator.ge), _NUMBER),
    "max_length": Operator("have a length of at most {}", _length(operator.le), _NUMBER),
    "at_least": Operator("be at least {}", _number(operator.ge), _NUMBER),
    "at_most": Operator("be at most {}", _number(operator.le), _NUMBER),
    "more_than": Operator("be more than {}", _number(operator.gt), _NUMBER),
    "less_than": Operator("be less than {}", _number(operator.lt), _NUMBER),
    "quantity_at_least": Operator("be a quantity of at least {}", _amount(operator.ge), _quantity),
    "quantity_at_most": Operator("be a quantity of at most {}", _amount(operator.le), _quantity),
    "contains": Operator("be a list with {}", lambda value, item: type(value) is list and _is_among(item, value)),
    "not_contains": Operator(
        "be a list with no null and no {}",
        lambda value, item: type(value) is list and None not in value and not _is_among(item, value),
    ),
    "has_key": Operator("have the key {}", lambda value, key: type(value) is dict and key in value, _of_type("string")),
    "distinct": Operator("be a list of values that are set and distinct", _is_distinct, _true),
    "contains_text": Operator(
        "contain {}", lambda value, texts: type(value) is str and all(text in value for text in texts), _texts
    ),
    "matches": Operator("match {}", lambda value, regex: type(value) is str and search(regex, value), _pattern),
    "not_matches": Operator(
        "not match {}", lambda value, regex: type(value) is str and not search(regex, value), _pattern
    ),
}
