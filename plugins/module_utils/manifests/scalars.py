"""Reads what an unquoted YAML scalar means to Kubernetes, which differs from both YAML 1.1 and 1.2."""

from __future__ import annotations

import base64
import math
import re
from decimal import Decimal
from typing import Any

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"), False),
}
_NOT_IN_JSON = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]+)|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 400  # A longer one is beyond the range of a float.
_TAG = "tag:yaml.org,2002:"
_TYPES: dict[str, tuple[type, ...]] = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}


def resolve(text: str) -> Any:
    """Raises ValueError for what JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or len(text) > _LONGEST_NUMBER:
        return text
    if _NOT_IN_JSON.fullmatch(text):
        raise ValueError("holds an infinity or a NaN, which JSON has not")
    return _number_or_text(text)


def _number_or_text(text: str) -> int | float | str:
    # A leading dot takes Go's own syntax, in which an underscore needs a digit on both sides.
    digits = re.sub(r"(?<=\d)_(?=\d)" if text[0] == "." else "_", "", text)
    if found := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if found["octal"] else 0)
        if -(2**63) <= integer < 2**64:
            return integer if integer < 2**63 else float(integer)
    if not _FLOAT.fullmatch(digits) or math.isinf(number := float(digits)):
        return text
    return int(Decimal(repr(number))) if number.is_integer() and abs(number) < 2**63 else number


def resolve_tagged(tag: str, text: str) -> Any:
    """Reads a scalar that has a YAML tag. An unknown tag leaves the text as it is."""
    name = tag.removeprefix(_TAG) if tag.startswith(_TAG) else ""
    if name == "binary":
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
        except ValueError:
            raise ValueError("has a !!binary value that is not base64") from None
    if name not in _TYPES:
        return text
    if type(value := resolve(text)) not in _TYPES[name]:
        raise ValueError(f"has a !!{name} value that is none")
    return value


def as_key(value: Any) -> str:
    if value is None or isinstance(value, (dict, list)):
        raise ValueError("has a key that is null, a list or a mapping; is it an unrendered {{ template }}?")
    return str(value).lower() if isinstance(value, bool) else str(value)
