"""Says what an account's tunnels look like, with no secret in it."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ..cloudflare.tunnels import REMOTE, Tunnel, Tunnels, is_tunnel_id
from ..core.outcomes import Answer
from .connector.configuration import without_login
from .names import SUFFIXES
from .spec.ownership import TARGET_SUFFIX
from .spec.rules import IngressRule, rules_in


def describe_tunnels(tunnels: Tunnels, name: str | None) -> Answer:
    """Details cost two requests a tunnel, so only a named one gets them."""
    if name is None:
        return Answer({"tunnels": [_summary(tunnel) for tunnel in sorted(tunnels.all(), key=lambda t: t.name)]})
    named = (tunnels.named(name + suffix) for suffix in SUFFIXES)
    tunnel = tunnels.get(name) if is_tunnel_id(name) else next(filter(None, named), None)
    if tunnel is None:
        return Answer({"tunnels": []})
    details: dict[str, Any] = {"connections": list(map(asdict, tunnels.connections(tunnel))), "ingress": None}
    if tunnel.config_src == REMOTE:
        rules = rules_in(tunnels.configuration(tunnel)[0])
        details["ingress"] = list(map(_as_option, rules))
    return Answer({"tunnels": [{**_summary(tunnel), **details}]})


def _as_option(rule: IngressRule) -> dict[str, Any]:
    service = without_login(str(rule.service))
    return {"service": service, "hostname": rule.hostname, "path": rule.path, "origin_request": rule.origin_request}


def _summary(tunnel: Tunnel) -> dict[str, Any]:
    return {**asdict(tunnel), "cname": tunnel.id + TARGET_SUFFIX}
