"""Decides where an API server is and how it is reached: a kubeconfig's cluster, overridden by the task's options."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ..core.errors import KeelsonError
from ..core.http.proxies import exemptions_of, is_exempt, is_loopback, proxy_from_environment
from .kubeconfig import NamedEntry
from .options import Connection


@dataclass(frozen=True, repr=False)
class Server:
    url: str
    authority: bytes | None  # None stands for the system's CAs.
    verify: bool
    tls_name: str
    proxy: str | None

    def __str__(self) -> str:
        return re.sub(r"//[^/]*@", "//", self.url)

    @property
    def has_tls(self) -> bool:
        return self.url.startswith("https")

    @property
    def takes_credentials(self) -> bool:
        """Returns whether a login would stay secret on its way there."""
        return self.has_tls or (is_loopback(urlsplit(self.url).hostname or "") and not self.proxy)


def server_of(connection: Connection, cluster: NamedEntry) -> Server:
    url = _checked_url(connection.host or cluster.text("server"))
    verify = connection.validate_certs
    if verify is None:
        verify = not cluster.get("insecure-skip-tls-verify", bool)
    proxy = _proxy(url, connection, cluster)
    return Server(url, _authority(connection, cluster), verify, cluster.text("tls-server-name"), proxy)


def _checked_url(host: str) -> str:
    url = host.strip().rstrip("/")
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"https://{url}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.geturl()
    raise KeelsonError("The API server's address is not a URL such as https://api.example.com:6443.")


def _authority(connection: Connection, cluster: NamedEntry) -> bytes | None:
    if not connection.ca_cert:
        return cluster.content("certificate-authority")
    try:
        return Path(connection.ca_cert).read_bytes()
    except OSError:
        raise KeelsonError("The cluster's CA is missing or not PEM. Check `ca_cert`.") from None


def _proxy(url: str, connection: Connection, cluster: NamedEntry) -> str | None:
    if connection.no_proxy and is_exempt(url, connection.no_proxy):
        return None
    if connection.proxy:
        exemptions = connection.no_proxy or exemptions_of(connection.environ)
        return None if is_exempt(url, exemptions) else connection.proxy
    # A kubeconfig's proxy is meant for this very server, so NO_PROXY does not lift it.
    return cluster.text("proxy-url") or proxy_from_environment(url, connection.environ)
