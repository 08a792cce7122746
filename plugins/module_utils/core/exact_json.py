"""Reads and writes JSON whose numbers keep their spelling, so that 1.10 or a long account number passes
through unchanged.
"""

from __future__ import annotations

import json
from typing import Any, NoReturn


class Number(str):
    """A JSON number, as it was written."""

    __slots__ = ()


def loads(text: bytes) -> Any:
    """Raises ValueError for anything that is not JSON."""
    try:
        return json.loads(text.decode("utf-8-sig"), parse_int=Number, parse_float=Number, parse_constant=_refuse)
    except RecursionError:
        raise ValueError from None


def dumps(value: Any) -> str:
    """Writes JSON with sorted keys and no spaces, so that equal values give equal text."""
    if isinstance(value, Number):
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join([f"{dumps(key)}:{dumps(value[key])}" for key in sorted(value)]) + "}"
    if isinstance(value, list):
        return "[" + ",".join([dumps(item) for item in value]) + "]"
    return json.dumps(value, ensure_ascii=False)


def as_bytes(value: Any) -> bytes:
    """Turns a member of a JSON object into a Secret's value: a string as it is, null as nothing, the rest as JSON.

    Raises ValueError if it is nested too deeply or is not valid Unicode.
    """
    if value is None:
        return b""
    try:
        return (value if isinstance(value, str) else dumps(value)).encode()
    except RecursionError:
        raise ValueError from None


def _refuse(_constant: str) -> NoReturn:
    raise ValueError
