"""A tunnel's rules in the two places where they can live. Settings beside them that others made are kept."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..kube.resources import Object
from .rules import Rule, rules_in


def remote_config(old: Mapping[str, Any], rules: Sequence[Rule]) -> Object:
    kept = {key: value for key, value in old.items() if key != "warp-routing"}  # the server's own
    return {**kept, "ingress": [rule.to_config(for_file=False) for rule in rules]}


def local_config(old: Mapping[str, Any], rules: Sequence[Rule], tunnel_id: str, credentials_path: str | None) -> Object:
    credentials = {"credentials-file": credentials_path} if credentials_path else {}
    return {**old, "tunnel": tunnel_id, **credentials, "ingress": [rule.to_config(for_file=True) for rule in rules]}


def config_lines(config: Mapping[str, Any]) -> tuple[str, ...]:
    """Only the rules: a file may also hold a token that someone put there."""
    return tuple(
        f"{rule} -> {without_login(str(rule.service))}"
        + (f" {json.dumps(rule.origin_request, sort_keys=True, default=str)}" if rule.origin_request else "")
        for rule in rules_in(config)
    )


def load_config(text: str | None) -> Object | None:
    """None if there is none, or it cannot be read."""
    import yaml

    try:
        # Aliases are refused, since a few lines of them can stand for gigabytes.
        if text is None or any(isinstance(e, yaml.AliasEvent) for e in yaml.parse(text)):
            return None
        config = next(filter(None, yaml.safe_load_all(text)), None)
    except (yaml.YAMLError, RecursionError, ValueError):
        return None
    return config if isinstance(config, dict) else None


def dump_config(config: Object) -> str:
    import yaml

    return yaml.safe_dump(
        json.loads(json.dumps(config, default=str)), sort_keys=False
    )  # copied, so no alias is written


def without_login(service: str) -> str:
    scheme, separator, rest = service.partition("://")
    return scheme + separator + rest.rpartition("@")[2]
