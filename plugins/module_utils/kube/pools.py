"""Builds urllib3's connection pools, with the TLS settings and proxies that kubectl would use."""

from __future__ import annotations

import socket
import ssl
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from ..core.errors import KeelsonError
from ..core.http.proxies import with_remote_names
from ..core.threads import WORKERS
from .auth.credentials import basic

if TYPE_CHECKING:
    from urllib3 import PoolManager

_BAD_PROXY = "The proxy must be a URL such as http://proxy.example.com:3128, or one with https or socks5."


def tls_context(authority: bytes | None, what: str, *, verify: bool = True) -> ssl.SSLContext:
    """Trusts the CAs in `authority`, or without it the system's."""
    try:
        if authority == b"":
            raise ValueError
        context = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") if authority else None)
    except (OSError, ValueError):
        raise KeelsonError(f"{what} is missing or not PEM. Check `ca_cert` or the kubeconfig.") from None
    # As in kubectl, an intermediate CA may be the root of trust, and old CAs may lack what strict mode wants.
    context.verify_flags = ssl.VerifyFlags(getattr(ssl, "VERIFY_X509_PARTIAL_CHAIN", 0))
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def add_client_certificate(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    # Python reads keys only from files. This one is private, and is gone before the first request.
    with tempfile.NamedTemporaryFile() as file:
        file.write(certificate + b"\n" + key)
        file.flush()
        try:
            context.load_cert_chain(file.name, password="")
        except OSError:
            raise KeelsonError(
                "The client certificate or its key is missing, encrypted or not PEM, or they are no pair. "
                "Check `client_cert` and `client_key`, or the kubeconfig."
            ) from None


def open_pool(
    context: ssl.SSLContext, proxy: str | None, *, server_name: str = "", proxy_headers: Mapping[str, str] | None = None
) -> PoolManager:
    import urllib3

    options: dict[str, Any] = {"ssl_context": context, "cert_reqs": context.verify_mode, "maxsize": WORKERS}
    if _is_urllib3_1():
        context.check_hostname = False  # That version hides an IP address from `ssl`, and then checks names itself.
    if server_name:
        options["server_hostname"] = server_name
    if proxy is None:
        return urllib3.PoolManager(**options)
    try:
        return _proxy_pool(proxy, dict(proxy_headers or {}), options)
    except (urllib3.exceptions.HTTPError, ValueError):
        raise KeelsonError(_BAD_PROXY) from None


def _proxy_pool(proxy: str, headers: dict[str, str], options: dict[str, Any]) -> PoolManager:
    import urllib3

    parts = urlsplit(proxy)
    username, password = unquote(parts.username or ""), unquote(parts.password or "")
    if parts.scheme in ("socks5", "socks5h"):
        from urllib3.contrib.socks import SOCKSProxyManager

        return SOCKSProxyManager(with_remote_names(proxy), username or None, password or None, **options)
    if parts.scheme not in ("http", "https"):
        raise KeelsonError(_BAD_PROXY)
    if username:
        headers.setdefault("proxy-authorization", basic(username, password))
    if parts.scheme == "https":  # kubectl verifies a proxy with the cluster's CA.
        context = options["ssl_context"]
        options["proxy_ssl_context"] = _ProxyTls(context, parts.hostname or "") if _is_urllib3_1() else context
    return urllib3.ProxyManager(proxy, proxy_headers=headers, **options)


def _is_urllib3_1() -> bool:
    import urllib3

    return str(vars(urllib3)["__version__"]).startswith("1.")


@dataclass(frozen=True)
class _ProxyTls:
    """Checks a proxy's name, which urllib3 1 leaves to a context that we have told not to."""

    context: ssl.SSLContext
    host: str

    def wrap_socket(self, connection: socket.socket, **_options: object) -> ssl.SSLSocket:
        from urllib3.util.ssl_match_hostname import match_hostname

        wrapped = self.context.wrap_socket(connection, server_hostname=self.host)
        if self.context.verify_mode != ssl.CERT_NONE:
            certificate: Any = wrapped.getpeercert()
            match_hostname(certificate, self.host)
        return wrapped
