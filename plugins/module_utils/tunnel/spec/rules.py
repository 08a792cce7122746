"""Ingress rules, checked as cloudflared checks them and then for rules that could never match."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...cloudflare.dns import ascii_name
from ...core.document import dig
from ...core.errors import KeelsonError, attempt
from ...core.text import listed, quoted
from . import go_regexp as patterns
from .audience import Audience, parse_audience
from .origin_request import for_config_file, parse_origin_request
from .path_sets import takers_of
from .services import ServicePort, parse_service, parse_url

MAX_RULES = 1000
_LABEL = re.compile(r"(?!-)[-a-z0-9_]{1,63}(?<!-)")


@dataclass(frozen=True)
class IngressRule:
    service: str | ServicePort
    hostname: str | None = None
    path: str | None = None
    origin_request: Mapping[str, Any] = field(default_factory=dict)
    # These two are ours, and are in no configuration.
    audience: Audience | None = field(default=None, compare=False)
    wants_dns: bool = field(default=True, compare=False)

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

    @property
    def is_open(self) -> bool:
        return self.reaches_an_origin and not (self.checks_access or self.audience)

    @property
    def audience_tags(self) -> list[str]:
        return list(dig(dict(self.origin_request), "access", "audTag") or ()) if self.checks_access else []

    def takes(self, hostname: str | None) -> bool:
        """Returns whether this rule's hostname covers that one, which may itself be a wildcard or any."""
        if self.hostname is None or self.hostname == hostname:
            return True
        return self.hostname.startswith("*.") and (hostname or "").endswith(self.hostname[1:])

    def covers(self, later: IngressRule) -> bool:
        return self.takes(later.hostname) and patterns.covers(self.path, later.path)

    def to_config(self, *, for_file: bool) -> dict[str, Any]:
        origin_request = for_config_file(self.origin_request) if for_file else dict(self.origin_request)
        fields = {"hostname": self.hostname, "path": self.path, "service": self.service}
        return {key: value for key, value in {**fields, "originRequest": origin_request}.items() if value}


NOT_FOUND = IngressRule("http_status:404")


def parse_rules(given: Sequence[Mapping[str, Any]], namespace: str | None) -> tuple[IngressRule, ...]:
    """Reads a task's rules. `namespace` is the connector's, if we run one. One that runs elsewhere can reach
    only a LoadBalancer.
    """
    if len(given) > MAX_RULES:
        raise KeelsonError(f"`ingress` has more than {MAX_RULES} rules. Split them over several tunnels.")
    rules: list[IngressRule] = []
    for number, entry in enumerate(given, start=1):
        try:
            rule = parse_rule(entry, namespace)
        except KeelsonError as error:
            raise KeelsonError(f"Rule {number} of `ingress`: {str(error).removesuffix('.')}.") from None
        _check_reachable(rule, rules)
        rules.append(rule)
    return _with_shared_audiences(rules if rules and rules[-1].is_catch_all else [*rules, NOT_FOUND])


def _check_reachable(rule: IngressRule, earlier: Sequence[IngressRule]) -> None:
    rivals = [(number, other) for number, other in enumerate(earlier, start=1) if other.takes(rule.hostname)]
    if takers := takers_of(rule.path, [other.path for _number, other in rivals]):
        names = " with ".join(f"rule {rivals[position][0]} ({rivals[position][1]})" for position in takers)
        raise KeelsonError(
            f"Rule {len(earlier) + 1} of `ingress` ({rule}) could never match, since {names} "
            "comes first and takes all its requests. Move it up, or remove it."
        )


def _with_shared_audiences(rules: Sequence[IngressRule]) -> tuple[IngressRule, ...]:
    """An Access application guards a whole hostname, so all the rules of that hostname get its check."""
    audiences: dict[str | None, Audience] = {}
    for rule in rules:
        if rule.audience and audiences.setdefault(rule.hostname, rule.audience) != rule.audience:
            raise KeelsonError(f"The rules for {rule.hostname} differ in `access`, which holds for the whole hostname.")
    for rule in rules:
        if rule.hostname in audiences and "access" in rule.origin_request:
            raise KeelsonError(f"{rule.hostname} has both `access` and an `origin_request.access`. Keep one.")
    return tuple(replace(rule, audience=audiences.get(rule.hostname)) for rule in rules)


def rule_changes(old: Sequence[IngressRule], new: Sequence[IngressRule]) -> tuple[str, ...]:
    before, after = ({str(rule): rule for rule in rules} for rules in (old, new))
    groups = {
        "added": after.keys() - before.keys(),
        "changed": {name for name in after.keys() & before.keys() if before[name] != after[name]},
        "removed": before.keys() - after.keys(),
    }
    reasons = tuple(f"rules {word}: {listed(names, 20)}" for word, names in groups.items() if names)
    return reasons or (("the rules' order changed",) if list(old) != list(new) else ())


def has_check(rules: Sequence[IngressRule], hostname: str) -> bool:
    """Returns whether any request for the name meets an Access check."""
    for rule in rules:
        if rule.takes(hostname) and (rule.checks_access or not rule.path):
            return rule.checks_access
    return False


def open_rule_for(hostname: str | None, rules: Sequence[IngressRule]) -> IngressRule | None:
    """Returns the first rule that would serve some request for the name with no check."""
    for rule in rules:
        if rule.takes(hostname) and (rule.is_open or not rule.path):
            return rule if rule.is_open else None
    return None


def rules_in(config: Mapping[str, Any]) -> tuple[IngressRule, ...]:
    """Returns the rules of a stored configuration, less what the dashboard adds."""
    stored = config.get("ingress")
    return tuple(
        IngressRule(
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
    name = ascii_name(name.removeprefix(prefix).replace("。", "."))
    labels = name.split(".")
    if len(name) > 253 or len(labels) < 2 or not all(map(_LABEL.fullmatch, labels)):
        raise KeelsonError(
            f"{quoted(text)} is not a hostname, which has no scheme or port, and * only as its first label"
        )
    return prefix + name


def hostnames_among(texts: Iterable[object]) -> tuple[str, ...]:
    """Passes over what is no hostname, since that must not stand in the way of a removal."""
    parsed = (attempt(parse_hostname, str(text)) for text in texts)
    return tuple(name for name in parsed if isinstance(name, str))


def parse_rule(entry: Mapping[str, Any], namespace: str | None) -> IngressRule:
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
    name = None if hostname in (None, "*") else parse_hostname(hostname)
    audience = None if entry.get("access") is None else parse_audience(entry["access"])
    if audience and not name:
        raise KeelsonError("its access needs a hostname")
    return IngressRule(target, name, path, origin_request, audience, wants_dns=entry.get("dns") is not False)
