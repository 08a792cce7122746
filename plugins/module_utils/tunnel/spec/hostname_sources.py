"""Reads one entry of `hostnames_from`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...core.errors import KeelsonError
from .rules import IngressRule, parse_hostname, parse_rule


@dataclass(frozen=True)
class HostnameSource:
    kind: str
    domains: tuple[str, ...]
    rule: IngressRule  # Each hostname gets a copy of this.
    namespace: str = ""
    label_selector: str = ""
    ingress_class: str = ""
    gateway: str = ""

    @classmethod
    def parse(cls, given: Mapping[str, Any], connector_namespace: str | None) -> HostnameSource:
        selectors = {
            key: (given[key] or "").strip() for key in ("namespace", "label_selector", "ingress_class", "gateway")
        }
        own, other = ("ingress_class", "gateway") if given["kind"] == "Ingress" else ("gateway", "ingress_class")
        try:
            if selectors[other] or not (selectors[own] or selectors["label_selector"]):
                raise KeelsonError(f"it needs label_selector or {own}, and takes no {other}")
            if selectors["gateway"] and "/" not in selectors["gateway"]:
                raise KeelsonError("its gateway must be written as namespace/name")
            domains = tuple(map(parse_hostname, given["domains"]))
            if not domains:
                raise KeelsonError("it needs `domains`, or any object could claim any name")
            rule = parse_rule({**given, "hostname": domains[0]}, connector_namespace)
        except KeelsonError as error:
            raise KeelsonError(f"In `hostnames_from`, {str(error).removesuffix('.')}.") from None
        return cls(given["kind"], domains, rule, **selectors)

    def allows(self, hostname: str) -> bool:
        """A domain allows itself and all below it. With *. before it, it allows only what is below."""
        return any(f".{hostname}".endswith(domain[1:] if domain[0] == "*" else f".{domain}") for domain in self.domains)
