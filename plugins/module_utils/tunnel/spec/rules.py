"""Ingress rules, checked as cloudflared checks them and then for rules that could never match."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...core.errors import KeelsonError
from ...core.names import is_dns_name
from ...core.text import quoted
from . import go_regexp as patterns
from .origin_request import for_config_file, parse_origin_request
from .services import SCHEMES, ServicePort, parse_service, parse_url

MAX_RULES = 1000


@dataclass(frozen=True)
class Rule:
    service: str | ServicePort
    hostname: str | None = None
    path: str | None = None
    origin_request: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return (self.hostname or "any hostname") + (f" {self.path}" if self.path else "")

    @property
    def is_catch_all(self) -> bool:
        return not self.hostname and not self.path

    @property
    def reaches_an_origin(self) -> bool:
        return not str(self.service).startswith("http_status:")

    @property
    def checks_access(self) -> bool:
        access = self.origin_request.get("access")
        return isinstance(access, Mapping) and bool(access.get("required"))

    def takes(self, hostname: str | None) -> bool:
        """Returns whether this rule's hostname covers that one, which may itself be a wildcard or any."""
        if self.hostname is None or self.hostname == hostname:
            return True
        return self.hostname.startswith("*.") and (hostname or "").endswith(self.hostname[1:])

    def covers(self, later: Rule) -> bool:
        return self.takes(later.hostname) and patterns.covers(self.path, later.path)

    def to_config(self, *, for_file: bool) -> dict[str, Any]:
        origin_request = for_config_file(self.origin_request) if for_file else dict(self.origin_request)
        fields = {
            "hostname": self.hostname,
            "path": self.path,
            "service": self.service,
            "originRequest": origin_request,
        }
        return {key: value for key, value in fields.items() if value}


NOT_FOUND = Rule("http_status:404")


def parse_rules(given: Sequence[Mapping[str, Any]], namespace: str | None) -> tuple[Rule, ...]:
    """Reads a task's rules. `namespace` is the connector's, if we run one. One that runs elsewhere can reach
    only a LoadBalancer.
    """
    if len(given) > MAX_RULES:
        raise KeelsonError(f"`ingress` has more than {MAX_RULES} rules. Split them over several tunnels.")
    rules: list[Rule] = []
    for number, entry in enumerate(given, start=1):
        try:
            rule = _parse_rule(entry, namespace)
        except KeelsonError as error:
            raise KeelsonError(f"Rule {number} of `ingress`: {error}.") from None
        for earlier_number, earlier in enumerate(rules, start=1):
            if earlier.covers(rule):
                raise KeelsonError(
                    f"Rule {number} of `ingress` ({rule}) could never match, since rule {earlier_number} ({earlier}) "
                    "comes first and takes all its requests. Move it up, or remove it."
                )
        rules.append(rule)
    return tuple(rules) if rules and rules[-1].is_catch_all else (*rules, NOT_FOUND)


def rules_in(config: Mapping[str, Any]) -> tuple[Rule, ...]:
    """Returns the rules of a stored configuration, less what the dashboard adds."""
    stored = config.get("ingress")
    return tuple(
        Rule(
            service=str(entry.get("service")),
            hostname=None if entry.get("hostname") in (None, "", "*") else str(entry["hostname"]),
            path=str(entry["path"]) if entry.get("path") else None,
            origin_request=entry["originRequest"] if isinstance(entry.get("originRequest"), dict) else {},
        )
        for entry in (stored if isinstance(stored, list) else ())
        if isinstance(entry, dict)
    )


def parse_hostname(text: str) -> str:
    """Returns a hostname in lower-case Punycode, the only spelling that cloudflared matches."""
    name = text.strip().removesuffix(".").lower()
    prefix = "*." if name.startswith("*.") else ""
    name = name.removeprefix(prefix)
    if not name.isascii():
        import idna  # IDNA 2008, as browsers use; the standard library would turn ß into ss

        with suppress(UnicodeError):
            name = idna.encode(name, uts46=True).decode()
    if not is_dns_name(name) or "." not in name or any(len(label) > 63 for label in name.split(".")):
        raise KeelsonError(
            f"{quoted(text)} is not a hostname, which has no scheme or port, and * only as its first label"
        )
    return prefix + name


def hostnames_among(texts: Iterable[object]) -> tuple[str, ...]:
    """Passes over what is no hostname, since that must not stand in the way of a removal."""
    found = []
    for text in texts:
        with suppress(KeelsonError):
            found.append(parse_hostname(str(text)))
    return tuple(found)


def doubts_about(rules: Sequence[Rule]) -> Iterator[str]:
    for rule in rules:
        scheme = re.match(r"(\w+)://", rule.service) if isinstance(rule.service, str) else None
        if scheme and scheme[1].lower() not in (*SCHEMES, "unix"):
            yield f"cloudflared knows no scheme {scheme[1]}, and will proxy {rule} as plain TCP."


def _parse_rule(entry: Mapping[str, Any], namespace: str | None) -> Rule:
    hostname, path, service = entry.get("hostname"), entry.get("path") or None, entry["service"]
    try:
        patterns.check_pattern(path or "")
    except KeelsonError as error:
        raise KeelsonError(f"its path is not a Go regular expression: {error}") from None
    try:
        origin_request = parse_origin_request(entry.get("origin_request") or {})
    except KeelsonError as error:
        raise KeelsonError(f"its origin_request {error}") from None
    if isinstance(service, Mapping):
        target: str | ServicePort = parse_service(service, namespace, via_load_balancer=namespace is None)
    else:
        target = parse_url(str(service))
    # An empty hostname is more likely an unset variable than a wish to serve every name.
    return Rule(target, None if hostname in (None, "*") else parse_hostname(hostname), path, origin_request)
