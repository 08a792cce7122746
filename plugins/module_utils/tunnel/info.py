"""Says what an account's tunnels look like, with no secret in it."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ..cloudflare.tunnels import REMOTE, Tunnel, Tunnels, is_tunnel_id
from ..core.outcomes import Answer
from .connector.configuration import without_login
from .names import DROP_OWED
from .spec.ownership import TARGET_SUFFIX
from .spec.rules import rules_in


def describe_tunnels(tunnels: Tunnels, name: str | None) -> Answer:
    """Details cost two requests a tunnel, so only a named one gets them."""
    if name is None:
        return Answer({"tunnels": [_summary(tunnel) for tunnel in sorted(tunnels.all(), key=lambda t: t.name)]})
    tunnel = tunnels.get(name) if is_tunnel_id(name) else tunnels.named(name) or tunnels.named(name + DROP_OWED)
    if tunnel is None:
        return Answer({"tunnels": []})
    details: dict[str, Any] = {"connections": list(map(asdict, tunnels.connections(tunnel))), "ingress": None}
    if tunnel.config_src == REMOTE:
        rules = rules_in(tunnels.configuration(tunnel)[0])
        details["ingress"] = [{**asdict(rule), "service": without_login(str(rule.service))} for rule in rules]
    return Answer({"tunnels": [{**_summary(tunnel), **details}]})


def _summary(tunnel: Tunnel) -> dict[str, Any]:
    return {**asdict(tunnel), "cname": tunnel.id + TARGET_SUFFIX}
