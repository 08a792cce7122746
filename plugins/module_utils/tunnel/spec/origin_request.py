"""Reads a rule's `originRequest`. cloudflared only warns of a misspelt key, so each is checked here."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ...core.errors import KeelsonError
from ...core.text import listed, quoted

Parser = Callable[[Any], Any]

_DURATIONS = ("connectTimeout", "tlsTimeout", "tcpKeepAlive", "keepAliveTimeout")
_UNITS = {"h": 3600, "m": 60, "s": 1}


def parse_origin_request(given: Mapping[str, Any]) -> dict[str, Any]:
    """Reads a rule's origin settings into the form that a remote configuration has."""
    return _mapping(given, _ORIGIN_REQUEST)


def for_config_file(origin_request: Mapping[str, Any]) -> dict[str, Any]:
    """Durations are numbers in a remote configuration and have a unit in a file. Each refuses the other's form."""
    return {key: f"{value}s" if key in _DURATIONS else value for key, value in origin_request.items()}


def _mapping(given: object, parsers: Mapping[str, Parser]) -> dict[str, Any]:
    """Reads a mapping whose keys may be in Cloudflare's spelling or in snake case."""
    if not isinstance(given, Mapping):
        raise KeelsonError("must be a mapping")
    spellings = {key.lower(): key for key in parsers}
    parsed = {}
    for written, value in given.items():
        key = spellings.get(str(written).replace("_", "").lower())
        if key is None or key in parsed:
            raise KeelsonError(
                f"has {quoted(written)} twice" if key else f"has no key {quoted(written)}; use {listed(parsers, 30)}"
            )
        try:
            parsed.update({} if value is None else {key: parsers[key](value)})
        except KeelsonError as error:
            raise KeelsonError(f"key {key} {error}") from None
    return parsed


def _exactly(kind: type, words: str) -> Parser:
    def parse(value: object) -> object:
        if type(value) is not kind or (isinstance(value, int) and value < 0):
            raise KeelsonError(f"must be {words}")
        return value

    return parse


_boolean = _exactly(bool, "true or false")
_text = _exactly(str, "a string")
_count = _exactly(int, "a whole number, 0 or more")
_list = _exactly(list, "a list")


def _seconds(value: object) -> int:
    text = f"{value}s" if str(value).isdecimal() else str(value)
    if not re.fullmatch(r"([0-9]{1,9}[hms])+", text):
        raise KeelsonError("must be whole seconds, or a duration such as 1m30s")
    return sum(int(number) * _UNITS[unit] for number, unit in re.findall(r"(\d+)(.)", text))


def _port(value: object) -> int:
    if _count(value) > 65535:
        raise KeelsonError("must be a port")
    return int(str(value))


def _proxy_type(value: object) -> object:
    if value not in ("", "socks"):
        raise KeelsonError("must be empty or socks")
    return value


def _ip_rule(value: object) -> dict[str, Any]:
    rule = _mapping(value, {"prefix": _text, "ports": lambda ports: list(map(_port, _list(ports))), "allow": _boolean})
    with suppress(ValueError):
        if "/" in rule.get("prefix", "") and ipaddress.ip_network(rule["prefix"], strict=False):
            return rule
    raise KeelsonError("needs a prefix such as 10.0.0.0/8 in each rule")


def _access(value: object) -> dict[str, Any]:
    parsers = {"required": _boolean, "teamName": _text, "environment": _text}
    access = _mapping(value, {**parsers, "audTag": lambda tags: list(map(_text, _list(tags)))})
    if access.get("required") and access.get("audTag") and not access.get("teamName"):
        raise KeelsonError("needs a teamName with its audTag")
    return access


_ORIGIN_REQUEST: dict[str, Parser] = {
    **dict.fromkeys(_DURATIONS, _seconds),
    **dict.fromkeys(
        ("noTLSVerify", "matchSNItoHost", "http2Origin", "noHappyEyeballs", "disableChunkedEncoding", "bastionMode"),
        _boolean,
    ),
    **dict.fromkeys(("originServerName", "httpHostHeader", "caPool", "proxyAddress"), _text),
    "proxyType": _proxy_type,
    "keepAliveConnections": _count,
    "proxyPort": _port,
    "ipRules": lambda rules: list(map(_ip_rule, _list(rules))),
    "access": _access,
}
