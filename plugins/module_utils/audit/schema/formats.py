"""Defines the forms of text that the API server demands, each with the words that complete "must be"."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from ...core.names import is_dns_label
from ...core.quantities import parse_quantity

_LABEL_VALUE = re.compile(r"(?:[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)
_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:\d\d)")


class Format(NamedTuple):
    words: str
    holds: Callable[[str], bool]


def _is_base64(text: str) -> bool:
    joined = text.replace("\n", "").replace("\r", "")
    return len(joined) % 4 == 0 and _BASE64.fullmatch(joined) is not None


def _is_port_name(text: str) -> bool:
    has_letter = any(character.isalpha() for character in text)
    return not text or (len(text) <= 15 and is_dns_label(text) and has_letter and "--" not in text)


FORMATS = {
    "byte": Format("base64", _is_base64),
    "dns-label": Format(
        "at most 63 small letters, digits and inner dashes", lambda text: not text or is_dns_label(text)
    ),
    "label-value": Format(
        "at most 63 letters, digits and inner - _ .", lambda text: _LABEL_VALUE.fullmatch(text) is not None
    ),
    "percentage": Format(
        "a number without quotes, or a percentage", lambda text: re.fullmatch(r"\d+%", text) is not None
    ),
    "port-name": Format(
        "a number without quotes, or a name of at most 15 small letters, digits and dashes", _is_port_name
    ),
    "quantity": Format("a quantity such as 500m or 1Gi", lambda text: parse_quantity(text.strip()) is not None),
    "timestamp": Format("a time such as 2026-03-10T12:00:00Z", lambda text: _TIME.fullmatch(text) is not None),
}
