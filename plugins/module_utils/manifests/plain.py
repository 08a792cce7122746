"""Provides a short cut for the plain YAML that most manifests are: block style, with each scalar on its key's
line.

Manifests repeat their lines, so each distinct line is parsed once, which is three times faster than libyaml's
events. Anything else, errors included, is left to libyaml. A property test holds the two to the same results.
"""

from __future__ import annotations

import re
from array import array
from functools import lru_cache
from typing import Any

from .scalars import resolve

_QUOTED = r"""'[ -&(-~]*'|"[ !#-\[\]-~]*\""""
_WORD = r"[0-9A-Za-z_./][-0-9A-Za-z_./]*"
_PLAIN = r"-{0,2}[0-9A-Za-z_./$(](?:[!-9;-~]|:(?=[!-~])| +(?=[!\"$-9;-~]))*"
_FLOW = rf"\{{\}}|\[(?:(?:{_WORD}|{_QUOTED})(?:, *(?:{_WORD}|{_QUOTED}))*)?\]"
# The bounds keep a document within the limit on depth, and a key within YAML's on length.
_LINE = re.compile(
    rf"(?P<indent> {{0,40}})(?P<dash>- {{1,3}})?(?:(?P<key>[A-Za-z][-0-9A-Za-z_./]{{0,200}}):(?: +|(?=\r?\Z)))?"
    rf"(?P<value>{_PLAIN}|{_QUOTED}|{_FLOW})?(?: *|(?:^ *| +|(?<= ))#[ -~]*)\r?"
)
_LONGEST_LINE = 500
_BLANK = ()
_BELOW: Any = object()  # The key's value, if any, is on the lines below it.
_EMPTY_MAPPING: Any = object()


def read_plain(text: str, first_line: int) -> tuple[Any, array[int]] | None:  # noqa: C901  (one loop, for speed)
    """Returns a mapping and its lines, or None if the text is anything but plain."""
    root: dict[str, Any] = {}
    current: Any = root
    outer: list[tuple[int, Any]] = []  # These enclose `current`, each with its column.
    column, open_key, lines = 0, None, array("I", [0])
    for number, parsed in enumerate(map(_parse_line, text.split("\n")), first_line):
        if not parsed:
            if parsed is None:
                return None
            continue
        indent, after_dash, key, value = parsed
        if open_key and (indent > column or (indent == column and after_dash)):
            outer.append((column, current))
            current[open_key] = [] if after_dash else {}
            column, current = indent, current[open_key]
        while outer and (indent < column or (indent == column and not after_dash and type(current) is list)):
            column, current = outer.pop()
        if indent != column or (type(current) is list) != bool(after_dash):
            return None
        lines.append(number)
        if after_dash and key:
            outer.append((column, current))
            current.append({})
            column, current = after_dash, current[-1]
            lines.append(number)
        open_key = key if value is _BELOW else None
        if open_key or value is _EMPTY_MAPPING:
            value = None if open_key else {}
        elif type(value) is tuple:
            value = list(value)
            lines.extend([number] * len(value))
        if not key:
            current.append(value)
        elif key in current:
            return None
        else:
            current[key] = value
    if not root:
        return None
    lines[0] = lines[1]
    return root, lines


@lru_cache(maxsize=50_000)
def _parse_line(line: str) -> tuple[Any, ...] | None:
    """Returns a line's indent, the column after its dash or 0, its key or None, and its value."""
    found = _LINE.fullmatch(line) if len(line) <= _LONGEST_LINE else None
    if found is None:
        return None
    indent, dash, key, text = found.groups()
    if not (key or (dash and text)):
        return None if dash or text else _BLANK
    try:
        if key and type(resolve(key)) is not str:
            return None
        return len(indent), len(indent + dash) if dash else 0, key, _BELOW if text is None else _value(text)
    except ValueError:
        return None


def _value(text: str) -> Any:
    if text[0] in "[{":
        return _EMPTY_MAPPING if text == "{}" else tuple(map(_value, re.findall(f"{_WORD}|{_QUOTED}", text)))
    return text[1:-1] if text[0] in "'\"" else resolve(text)
