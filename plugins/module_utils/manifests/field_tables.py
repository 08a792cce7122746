"""Finds the fields of another program's object that we do not understand, by a table of those that we do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from enum import Enum
from itertools import chain
from typing import Any


class Effect(Enum):
    MODELLED = "We do with it what the program does."
    NONE = "It has no effect on what is deployed."
    NOT_MODELLED = "It has an effect that we cannot reproduce."
    NOT_MODELLED_EVEN_EMPTY = "The same, and an empty mapping has that effect too."


FieldTable = Mapping[str, Effect]


def rows(effect: Effect, prefix: str, names: str) -> dict[str, Effect]:
    """Returns a row for each of the names, which are parted by spaces."""
    return {prefix + name: effect for name in names.split()}


def is_unset(value: Any) -> bool:
    """Returns whether Go's programs leave a value out when they write an object."""
    return value is False or value in (None, "", [], {})


def unjudged_fields(value: Any, table: FieldTable, path: str = "") -> Iterator[str]:
    """Yields the dotted path of each field that is set, and that the table lacks or has as not modelled.

    A row stands for all below it, and the items of a list share the list's path. False and empty count as unset.
    """
    effect = table.get(path)
    if effect is Effect.NOT_MODELLED_EVEN_EMPTY and value == {}:
        yield path
    elif effect in (Effect.MODELLED, Effect.NONE) or is_unset(value):
        return
    elif isinstance(value, list) and effect is None:
        yield from dict.fromkeys(chain.from_iterable(unjudged_fields(item, table, path) for item in value))
    elif isinstance(value, dict) and _has_rows_below(table, path):
        for key, child in value.items():
            yield from unjudged_fields(child, table, f"{path}.{key}" if path else str(key))
    else:
        yield path


def _has_rows_below(table: FieldTable, path: str) -> bool:
    return not path or any(row.startswith(f"{path}.") for row in table)
