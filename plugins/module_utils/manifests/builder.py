"""Builds a value and its lines straight from a parser's events, which is several times faster than PyYAML's loader."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from typing import Any

from .documents import size
from .scalars import as_key, resolve, resolve_tagged

with suppress(ImportError):  # The module's own check names a missing library.
    from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

MAX_DEPTH = 100
MAX_ALIASED_NODES = 200_000  # This counts for each file.
_resolve = lru_cache(maxsize=50_000)(resolve)  # This also spares a copy of each repeated string.


class DocumentError(Exception):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class Builder:
    """For one file. `ambiguities` collects each repeated key and each merge that parsers disagree on."""

    def __init__(self) -> None:
        self.ambiguities: list[tuple[int, str]] = []
        self._budget = MAX_ALIASED_NODES
        self._next: Callable[[], Any]
        self._first_line = 1
        self._lines = array("I")
        self._anchors: dict[str, tuple[Any, array[int]]] = {}

    def build(self, next_event: Callable[[], Any], first_line: int) -> tuple[Any, array[int]]:
        """Takes the events of one value."""
        event = next_event()
        self._next, self._first_line, self._anchors = next_event, first_line, {}
        self._lines = array("I", [self._line(event)])
        return self._value(event, 0), self._lines

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is ScalarEvent and not (event.tag or event.anchor):  # Nine events in ten end here.
            try:
                return event.value if event.style else _resolve(event.value)
            except ValueError as error:
                raise DocumentError(str(error), self._line(event)) from None
        if kind is AliasEvent:
            return self._alias(event, depth)
        start = len(self._lines)
        if kind is ScalarEvent:
            value = self._scalar(event)
        elif depth >= MAX_DEPTH:
            raise DocumentError(f"is nested more than {MAX_DEPTH} levels deep", self._line(event))
        else:
            value = self._mapping(depth + 1) if kind is MappingStartEvent else self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._lines[start:]
            self._spend(len(self._lines) - start, event)
        return value

    def _scalar(self, event: Any) -> Any:
        try:
            if event.tag:
                return resolve_tagged(event.tag, event.value)
            return event.value if event.style else _resolve(event.value)
        except ValueError as error:
            raise DocumentError(str(error), self._line(event)) from None

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            self._lines.append(event.start_mark.line + self._first_line)
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        next_event, value_of, lines = self._next, self._value, self._lines
        start, merged = len(lines), set[str]()
        while type(at := next_event()) is not MappingEndEvent:
            if type(key := value_of(at, depth)) is not str:
                key = self._as_key(key, at)
            position = len(lines)
            lines.append(at.start_mark.line + self._first_line)
            value = value_of(next_event(), depth)
            if key == "<<" and _is_merge(at):
                merged = self._merge(mapping, start, position, value, merged, at)
                continue
            if key in mapping:
                if key in merged:
                    merged.remove(key)
                else:
                    self.ambiguities.append((self._line(at), "repeats a key; kubectl takes the last"))
                self._drop(mapping, start, key, at)
            mapping[key] = value
        return mapping

    def _as_key(self, value: Any, event: Any) -> str:
        try:
            return as_key(value)
        except ValueError as error:
            raise DocumentError(str(error), self._line(event)) from None

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise DocumentError(
                "has an alias with no anchor before it; quote a value that starts with *", self._line(event)
            )
        value, lines = self._anchors[event.anchor]
        self._spend(len(lines) + 1 + _text_size(value) // 100, event)
        if depth + _depth(value) > MAX_DEPTH:
            raise DocumentError(f"is nested more than {MAX_DEPTH} levels deep", self._line(event))
        self._lines.extend(lines)
        return deepcopy(value)  # Each part of a document is an object of its own, by which it can be located.

    def _merge(
        self, mapping: dict[str, Any], start: int, position: int, value: Any, merged: set[str], at: Any
    ) -> set[str]:
        """Applies a YAML merge key. Among its sources the first wins. Together they beat an earlier key,
        where other parsers keep that.
        """
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise DocumentError("merges something that is not a mapping", self._line(at))
        lines, cursor, taken = self._lines[position + 1 :], 0, set()
        del self._lines[position:]
        for source in sources:
            cursor += isinstance(value, list)
            for key, item in source.items():
                own_lines, cursor = lines[cursor : cursor + size(item)], cursor + size(item)
                if key in taken:
                    continue
                if key in mapping:
                    if mapping[key] != item:
                        conflict = "merges a key over an earlier one; kubectl takes the merged one, kustomize not"
                        self.ambiguities.append((self._line(at), conflict))
                    self._drop(mapping, start, key, at)
                taken.add(key)
                mapping[key] = item
                self._lines.extend(own_lines)
        return merged | taken

    def _drop(self, mapping: dict[str, Any], start: int, key: str, at: Any) -> None:
        position = start
        for own, value in mapping.items():
            if own == key:
                break
            position += size(value)
        self._spend((position - start) // 10 + 1, at)
        del self._lines[position : position + size(mapping.pop(key))]

    def _spend(self, nodes: int, event: Any) -> None:
        self._budget -= nodes
        if self._budget < 0:
            limit = f"has aliases or repeated keys that come to more than {MAX_ALIASED_NODES} nodes"
            raise DocumentError(limit, self._line(event))

    def _line(self, event: Any) -> int:
        return int(event.start_mark.line) + self._first_line


def _is_merge(event: Any) -> bool:
    return type(event) is ScalarEvent and (event.tag == "tag:yaml.org,2002:merge" or not (event.tag or event.style))


def _parts(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else None


def _depth(value: Any) -> int:
    parts = _parts(value)
    return 0 if parts is None else 1 + max(map(_depth, parts), default=0)


def _text_size(value: Any) -> int:
    return len(value) if isinstance(value, str) else sum(map(_text_size, _parts(value) or ()))
