"""Reads a rule's `originRequest`. cloudflared only warns of a misspelt key, so each is checked here."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ...core.errors import KeelsonError
from ...core.names import is_dns_name
from ...core.text import listed, quoted

Parser = Callable[[Any], Any]

_DURATIONS = ("connectTimeout", "tlsTimeout", "tcpKeepAlive", "keepAliveTimeout")
_UNITS = {"h": 3600, "m": 60, "s": 1}
CA_FOLDER = "/config/ca"


def parse_origin_request(given: Mapping[str, Any]) -> dict[str, Any]:
    """Reads a rule's origin settings into the form that a remote configuration has."""
    return _mapping(given, _ORIGIN_REQUEST)


def parse_warp_routing(given: Mapping[str, Any]) -> dict[str, Any]:
    return _mapping(
        given, {"enabled": _boolean, "connectTimeout": _seconds, "tcpKeepAlive": _seconds, "maxActiveFlows": _count}
    )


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
        if type(value) is not kind or (isinstance(value, int) and not 0 <= value < 2**63):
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
    seconds = sum(int(number) * _UNITS[unit] for number, unit in re.findall(r"(\d+)(.)", text))
    if seconds >= 2**63 // 10**9:  # Go counts nanoseconds in 64 bits.
        raise KeelsonError("is too long")
    return seconds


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
        is_plain = re.fullmatch(r"[0-9a-fA-F:.]+/\d+", rule.get("prefix", "")) and 0 not in rule.get("ports", ())
        if is_plain and ipaddress.ip_network(rule["prefix"], strict=False):
            return rule
    raise KeelsonError("needs a prefix such as 10.0.0.0/8 in each rule, and ports above 0")


def _access(value: object) -> dict[str, Any]:
    parsers = {"required": _boolean, "teamName": _text, "environment": _text}
    access = _mapping(value, {**parsers, "audTag": lambda tags: list(map(_text, _list(tags)))})
    access.setdefault("required", True)  # cloudflared's own default would check nothing.
    if access["required"] and access.get("audTag") and not access.get("teamName"):
        raise KeelsonError("needs a teamName with its audTag")
    return access


def _ca_pool(value: object) -> object:
    """Turns a key of a Secret or a ConfigMap into the path at which the connector's pods have it."""
    if not isinstance(value, Mapping):
        return _text(value)
    given = _mapping(value, dict.fromkeys(("secret", "configMap", "key"), _text))
    key = given.pop("key", "ca.crt")
    if len(given) != 1 or not all(map(is_dns_name, given.values())) or not re.fullmatch(r"\w[-.\w]*", key, re.ASCII):
        raise KeelsonError("needs the name of a secret or of a config_map, and perhaps a key")
    ((kind, name),) = given.items()
    return f"{CA_FOLDER}/{kind}/{name}/{key}"


_ORIGIN_REQUEST: dict[str, Parser] = {
    **dict.fromkeys(_DURATIONS, _seconds),
    **dict.fromkeys(
        ("noTLSVerify", "matchSNItoHost", "http2Origin", "noHappyEyeballs", "disableChunkedEncoding", "bastionMode"),
        _boolean,
    ),
    **dict.fromkeys(("originServerName", "httpHostHeader", "proxyAddress"), _text),
    "caPool": _ca_pool,
    "proxyType": _proxy_type,
    "keepAliveConnections": _count,
    "proxyPort": _port,
    "ipRules": lambda rules: list(map(_ip_rule, _list(rules))),
    "access": _access,
}
