"""Checks the syntax of DNS names, which Kubernetes names share, and of paths in a secret store."""

from __future__ import annotations

import re

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"


def is_dns_label(text: str) -> bool:
    return len(text) <= 63 and re.fullmatch(_LABEL, text) is not None


def is_dns_name(text: str) -> bool:
    return len(text) <= 253 and re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*", text) is not None


def host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_within(path: str, top: str) -> bool:
    """Tells whether a path lies at or below another, by whole segments and whatever the outer slashes."""
    return not top.strip("/") or f"{path.strip('/')}/".startswith(f"{top.strip('/')}/")
