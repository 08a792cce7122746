"""Chooses a proxy from the environment by the rules of Go, which kubectl and the `vault` command follow."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}


def proxy_from_environment(url: str, environ: Mapping[str, str]) -> str | None:
    """Returns the proxy for a URL, or None to connect directly. This machine is always reached directly."""
    parts = urlsplit(url)
    proxy = _variable(f"{parts.scheme}_proxy", environ)
    if not proxy or is_loopback(parts.hostname or "") or is_exempt(url, exemptions_of(environ)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def exemptions_of(environ: Mapping[str, str]) -> str:
    return _variable("no_proxy", environ)


def is_exempt(url: str, exemptions: str) -> bool:
    """Tells whether a list in the syntax of NO_PROXY covers the URL's server."""
    parts = urlsplit(url)
    port = parts.port or _DEFAULT_PORTS[parts.scheme]
    entries = (entry.strip().lower() for entry in exemptions.split(","))
    return any(_covers(entry, parts.hostname or "", port) for entry in entries if entry)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def with_remote_names(proxy: str) -> str:
    """Has a SOCKS proxy resolve the server's name, as Go does. Python's libraries spell that `socks5h`."""
    return re.sub(r"(?i)^socks5://", "socks5h://", proxy)


def _covers(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", entry):
        return int(with_port[2]) == port and _covers(with_port[1].strip("[]"), host, port)
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        pass
    if entry.startswith((".", "*.")):
        return host.endswith(entry.removeprefix("*"))
    return host == entry or host.endswith(f".{entry}")


def _variable(name: str, environ: Mapping[str, str]) -> str:
    return environ.get(name.upper()) or environ.get(name) or ""
