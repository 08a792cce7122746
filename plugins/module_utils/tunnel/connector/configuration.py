"""Keeps a tunnel's rules in the two places where they can live. Settings beside them that others made are kept."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ...core.errors import KeelsonError
from ...kube.resources import Object
from ...manifests.documents import Document
from ...manifests.reading import read_text
from ..spec.origin_request import parse_origin_request, parse_warp_routing
from ..spec.rules import IngressRule, rules_in


def remote_config(old: Mapping[str, Any], rules: Sequence[IngressRule]) -> Object:
    kept = {key: value for key, value in old.items() if key != "warp-routing"}
    # Cloudflare sets `enabled` itself.
    routing = {key: value for key, value in (old.get("warp-routing") or {}).items() if key != "enabled"}
    return {
        **kept,
        **({"warp-routing": routing} if routing else {}),
        "ingress": [rule.to_config(for_file=False) for rule in rules],
    }


def carried_to_remote(local: Mapping[str, Any]) -> Object:
    """Returns what a local file has beside its rules that a remote configuration can have too."""
    try:
        carried = {"originRequest": parse_origin_request(local.get("originRequest") or {})}
        carried["warp-routing"] = parse_warp_routing(local.get("warp-routing") or {})
    except KeelsonError as error:
        raise KeelsonError(
            f"The top-level originRequest or warp-routing of its config.yaml {error}. Correct it."
        ) from None
    return {key: value for key, value in carried.items() if value}


def local_config(
    old: Mapping[str, Any], rules: Sequence[IngressRule], tunnel_id: str, credentials_path: str | None
) -> Object:
    credentials = {"credentials-file": credentials_path} if credentials_path else {}
    return {**old, "tunnel": tunnel_id, **credentials, "ingress": [rule.to_config(for_file=True) for rule in rules]}


def config_lines(config: Mapping[str, Any]) -> tuple[str, ...]:
    """Describes a configuration by its rules alone, since a file may also hold a token that someone put there."""
    return tuple(
        f"{rule} -> {without_login(str(rule.service))}"
        + (f" {json.dumps(rule.origin_request, sort_keys=True, default=str)}" if rule.origin_request else "")
        for rule in rules_in(config)
    )


def load_config(text: str | None) -> Object | None:
    """Reads a configuration file, or returns None if there is none that cloudflared could read."""
    found = (item.value for item in read_text(text or "", "") if isinstance(item, Document))
    return next((value for value in found if isinstance(value, dict)), None)


def dump_config(config: Object) -> str:
    import yaml

    unshared = json.loads(json.dumps(config, default=str))  # Shared parts would be written as YAML aliases.
    return yaml.safe_dump(unshared, sort_keys=False)


def without_login(service: str) -> str:
    scheme, separator, rest = service.partition("://")
    return scheme + separator + rest.rpartition("@")[2]
