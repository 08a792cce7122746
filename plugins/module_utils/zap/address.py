"""Reads where a KMS listens."""

from __future__ import annotations

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from ..core.errors import KeelsonError
from ..core.names import host_port

DEFAULT_HOST = "zap.kms.svc.cluster.local"
DEFAULT_PORT = 9999
_WEB_PORTS = {"http": 80, "https": 443, "zap": None, "tcp": None}


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    tls: bool = False

    def __str__(self) -> str:
        return host_port(self.host, self.port)


def parse_host_api(text: str, zap_port: int | None, what: str = "hostAPI") -> Address:
    """Reads a KMSSecret's `hostAPI`. The web's own ports in it belong to the KMS's HTTP API, so they do not count."""
    scheme, host, port = _split(text, what)
    return Address(host, zap_port or (None if port == _WEB_PORTS[scheme] else port) or DEFAULT_PORT, scheme == "https")


def parse_endpoint(text: str, zap_port: int | None) -> Address:
    scheme, host, port = _split(text, "`endpoint`")
    return Address(host, port or zap_port or DEFAULT_PORT, scheme == "https")


def _split(text: str, what: str) -> tuple[str, str, int | None]:
    text = text.strip()
    if text.startswith("zap+mdns://"):
        raise KeelsonError(f"{what} asks for discovery by mDNS, which is not supported. Set `endpoint` to the KMS.")
    with suppress(ValueError):
        if "%" not in text:  # An IPv6 zone can be any text.
            return "zap", str(ipaddress.ip_address(text)), None
    with suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"zap://{text}")
        host = (parts.hostname or "").encode("idna").decode()
        if parts.scheme in _WEB_PORTS and re.fullmatch(r"[-.:\w]{1,253}", host) and parts.port != 0:
            return parts.scheme, host, parts.port
    # The text is not quoted: a URL can hold a password.
    raise KeelsonError(f"{what} must be a host, host:port, or an http, https or zap URL.")
