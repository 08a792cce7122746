"""Defines a document that knows the line of each of its parts."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Union

Key = Union[str, int]


class Document:
    """`lines` has the document's own line and then that of each entry and item, depth first. It is empty if the
    document comes from no file that a person could open."""

    __slots__ = ("file", "lines", "value")

    def __init__(self, value: Any, file: str = "", lines: Sequence[int] = ()) -> None:
        self.value = value
        self.file = file
        self.lines = lines

    def line_of(self, keys: Sequence[Key] = ()) -> int | None:
        """Returns the line of the part at these keys or, if there is no such part, of the nearest one above it."""
        if not self.lines:
            return None
        position, value = 0, self.value
        for key in keys:
            skipped = 1
            for own, child in children(value):
                if own == key:
                    position, value = position + skipped, child
                    break
                skipped += size(child)
            else:
                break
        return self.lines[position]


@dataclass(frozen=True)
class Problem:
    """Input that cannot be read, or that tools read differently. The message never quotes a value."""

    file: str
    line: int | None
    message: str
    is_ambiguity: bool = False  # It was read all the same, as kubectl reads it.


def children(value: Any) -> Iterator[tuple[Key, Any]]:
    return iter(value.items()) if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())


def size(value: Any) -> int:
    """Returns how many lines a value takes up in `Document.lines`."""
    if type(value) is dict:
        return 1 + sum(map(size, value.values()))
    return 1 + sum(map(size, value)) if type(value) is list else 1


def format_path(keys: Sequence[Key]) -> str:
    """Writes keys as a JMESPath expression."""
    parts = (
        f"[{key}]"
        if isinstance(key, int)
        else "." + (key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key))
        for key in keys
    )
    return "".join(parts).removeprefix(".")


def as_yaml(value: Any) -> bytes:
    """Writes a value as JSON that Go's YAML parsers read too.

    They refuse the surrogate pair that JSON makes of an emoji, and change or refuse some other characters if unescaped.
    """
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\uffff]", lambda character: f"\\u{ord(character[0]):04x}", text).encode()
