"""Defines the forms of text that the API server demands, each with the words that complete "must be"."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable
from datetime import date
from typing import NamedTuple

from ...core.names import is_dns_label, is_dns_name
from ...core.quantities import parse_quantity

_LABEL_VALUE = re.compile(r"(?:[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)
_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:\d\d)")
_CLOCK = re.compile(r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:.\d+)?(?:z|[-+]\d\d:\d\d)")
_DURATION = re.compile(
    r"\d\.?\s*(?:ns|us|µs|ms|s|m|hr?|d|wk?|(?:nano|micro|milli|sec|min|hour|day|week)\w*)(?![a-z])", re.IGNORECASE
)
_HEX = "[0-9a-fA-F]"


class Format(NamedTuple):
    words: str
    holds: Callable[[str], bool]


def _is_base64(text: str) -> bool:
    joined = text.replace("\n", "").replace("\r", "")
    return len(joined) % 4 == 0 and _BASE64.fullmatch(joined) is not None


def _is_port_name(text: str) -> bool:
    has_letter = any(character.isalpha() for character in text)
    return not text or (len(text) <= 15 and is_dns_label(text) and has_letter and "--" not in text)


def _matches(pattern: str) -> Callable[[str], bool]:
    return lambda text: re.fullmatch(pattern, text) is not None


def _parses(parse: Callable[[str], object], text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True


def _is_address(text: str) -> bool:
    """The server still takes leading zeros."""
    return "%" not in text and _parses(ipaddress.ip_address, re.sub(r"\b0+(?=\d)", "", text))


def _is_cidr(text: str) -> bool:
    address, _slash, bits = text.partition("/")
    return _is_address(address) and bits.isdecimal() and len(bits) < 9 and int(bits) <= (128 if ":" in address else 32)


def _is_date(text: str) -> bool:
    return re.fullmatch(r"\d{4}-\d\d-\d\d", text) is not None and _parses(date.fromisoformat, text)


def _is_date_time(text: str) -> bool:
    day, _t, clock = text.lower().partition("t")
    return _is_date(day) and _CLOCK.fullmatch(clock) is not None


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
    # These are for custom resources. The server drops the dashes from the name of a CRD's format.
    "crd-byte": Format("base64", lambda text: bool(text) and "\n" not in text and _is_base64(text)),
    "crd-cidr": Format("a range such as 10.0.0.0/8", _is_cidr),
    "crd-date": Format("a date such as 2026-03-10", _is_date),
    "crd-datetime": Format("a time such as 2026-03-10T12:00:00Z", _is_date_time),
    "crd-duration": Format("a duration such as 90s", lambda text: text == "0" or bool(_DURATION.search(text))),
    "crd-email": Format("an email address", _matches(r'(?:[^<>]*<)?(?:"[^"]*"|[^\s@<>]+)@[^\s@<>]+>?')),
    "crd-hostname": Format("a hostname", _matches(r"(?=.{1,255}\Z)(?:(?!-)[^\s._/:@]{1,63}(?<!-)(?:\.(?!\Z)|\Z))+")),
    "crd-ipv4": Format("an IPv4 address", lambda text: "." in text and _is_address(text)),
    "crd-ipv6": Format("an IPv6 address", lambda text: ":" in text and _is_address(text)),
    "crd-mac": Format("a MAC address", _matches(r"(?:H{2}[-:]){5,19}H{2}|(?:H{4}\.){2,9}H{4}".replace("H", _HEX))),
    "crd-uri": Format("an absolute URI or path", _matches(r"\*|(?:/|[A-Za-z][-+.A-Za-z0-9]*:)[^\x00-\x1f]*")),
    "crd-uuid": Format("a UUID", _matches(r"H{8}(?:-?H{4}){3}-?H{12}".replace("H", _HEX))),
    "crd-hexcolor": Format("a colour such as #ff0000", _matches(r"#?(?:H{3}|H{6})".replace("H", _HEX))),
    "crd-k8sshortname": Format("at most 63 small letters, digits and inner dashes", is_dns_label),
    "crd-k8slongname": Format("at most 253 small letters, digits, and inner dashes and dots", is_dns_name),
}
