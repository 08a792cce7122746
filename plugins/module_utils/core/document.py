"""Walks a JSON or YAML document that could hold anything, and names the place of each complaint about it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar, Union

from .errors import KeelsonError

Key = Union[str, int]
Value = TypeVar("Value")
AnyNode = TypeVar("AnyNode", bound="Node")

_WORDS = {str: "text", dict: "a mapping", list: "a list", bool: "true or false", int: "a whole number"}
_RFC_3339 = re.compile(r"(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d:\d\d)(?:\.(\d+))?([Zz]|[-+]\d\d:\d\d)", re.ASCII)
_MAX_SECONDS = 1e10


class MalformedError(KeelsonError):
    """A value of a document is missing, or is not what its format demands."""

    def __init__(self, path: str, problem: object) -> None:
        super().__init__(f"{path or 'It'} {problem}.")
        self.path = path


@dataclass(frozen=True, repr=False)
class Node:
    """A value, with the keys that lead to it from the top of its document. No complaint quotes the value."""

    value: Any
    keys: tuple[Key, ...] = ()

    @property
    def path(self) -> str:
        steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys)
        return "".join(steps).lstrip(".")

    def error(self, problem: object) -> KeelsonError:
        return MalformedError(self.path, problem)

    def missing(self, key: str) -> KeelsonError:
        return self.get(key).error("is missing")

    def __contains__(self, key: str) -> bool:
        return key in self.require(dict)

    def __getitem__(self: AnyNode, key: str) -> AnyNode:
        if key not in self:
            raise self.missing(key)
        return self.get(key)

    def get(self: AnyNode, key: str, default: object = None) -> AnyNode:
        """Returns the member of this mapping, or the default if the member is absent or null."""
        value = self.require(dict).get(key)
        return self._child(key, default if value is None else value)

    def members(self: AnyNode) -> dict[str, AnyNode]:
        return {key: self._child(key, value) for key, value in self.require(dict).items()}

    def elements(self: AnyNode) -> Iterator[AnyNode]:
        return (self._child(index, value) for index, value in enumerate(self.require(list)))

    def require(self, kind: type[Value]) -> Value:
        """Returns the value if it has exactly this type, so that true is never taken for 1."""
        if type(self.value) is not kind:
            raise self.error(f"must be {_WORDS[kind]}")
        return self.value

    def text(self) -> str:
        """Returns text that is not empty, and that a command line or a path could hold."""
        text = self.require(str)
        if not text:
            raise self.error("is empty")
        if "\0" in text:
            raise self.error("has a NUL character")
        return text

    def texts(self) -> list[str]:
        return [element.text() for element in self.elements()]

    def seconds(self) -> float:
        if type(self.value) not in (int, float) or not 0 <= self.value < _MAX_SECONDS:
            raise self.error("must be a number of seconds")
        return float(self.value)

    def time(self) -> datetime:
        if found := _RFC_3339.fullmatch(self.require(str)):
            day, clock, fraction, zone = found.groups(default="")
            microseconds = fraction[:6].ljust(6, "0")
            offset = zone.upper().replace("Z", "+00:00")
            with suppress(ValueError):
                moment = datetime.fromisoformat(f"{day}T{clock}.{microseconds}{offset}")
                if 1970 <= moment.year < 9000:
                    return moment
        raise self.error("must be a time with a zone, such as 2026-03-10T12:00:00Z")

    def _child(self: AnyNode, key: Key, value: object) -> AnyNode:
        return replace(self, value=value, keys=(*self.keys, key))


def dig(value: Any, *keys: str) -> Any:
    """Returns what lies at these keys, or None if nothing does. A key of digits can also index a list."""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return None
    return value


def at(value: Any, path: str) -> Any:
    """Does what `dig` does, for keys that are joined with dots."""
    return dig(value, *path.split("."))
