"""Carries one request to an API server: through the `kubernetes` library, or without it on a PKI host."""

from __future__ import annotations

import json
import ssl
from collections.abc import Callable, Iterator, Mapping
from threading import Lock
from typing import Any, Protocol, TypeVar
from urllib.parse import unquote, urlsplit

from ..core.errors import KeelsonError
from ..core.http.exchange import Headers, HttpReply, basic, send_directly, whole_reply
from ..core.http.proxies import with_remote_names
from ..core.threads import WORKERS
from .server import Server

Result = TypeVar("Result")

_IMPORTING = Lock()  # The library's modules import each other, so two threads could each meet half of it.
_CONNECT_SECONDS = 5
_BAD_PROXY = "The proxy must be a URL such as http://proxy.example.com:3128, or one with https or socks5."


class UnconnectedError(OSError):
    """No connection was made, so nothing was sent."""


class Carrier(Protocol):
    def send(self, method: str, url: str, headers: Headers, body: object, seconds: float) -> HttpReply:
        """Sends the body as JSON, once, and follows no redirect. Every failure is an OSError."""

    def close(self) -> None: ...


class LibraryCarrier:
    def __init__(self, server: Server, context: ssl.SSLContext, proxy_headers: Mapping[str, str]) -> None:
        with _IMPORTING:
            from kubernetes.client import ApiClient, Configuration
            from urllib3.exceptions import HTTPError

        configuration = Configuration(host=server.url)
        configuration.verify_ssl = server.verify
        configuration.tls_server_name = server.tls_name if server.has_tls else None
        configuration.connection_pool_maxsize = WORKERS
        configuration.retries = False  # This also turns redirects off, so credentials go to this server alone.
        # The library reads the proxy variables by other rules than kubectl, and sends no proxy's password.
        configuration.no_proxy = ""
        configuration.proxy = server.proxy and _checked_proxy(server.proxy)
        configuration.proxy_headers = _proxy_headers(server.proxy or "", proxy_headers)
        configuration.proxy_ssl_context = context  # kubectl verifies a proxy with the cluster's CA.
        try:
            self._api = ApiClient(configuration)
        except (HTTPError, ValueError):
            raise KeelsonError(_BAD_PROXY) from None
        # The library takes a client's key only as a file, and trusts no intermediate CA as a root.
        self._api.rest_client.pool_manager.connection_pool_kw["ssl_context"] = context

    def send(self, method: str, url: str, headers: Headers, body: object, seconds: float) -> HttpReply:
        def exchange() -> HttpReply:
            response = self._open(method, url, headers, body, seconds)
            return HttpReply.of(response.status, response.data, response.headers.items())

        return whole_reply(seconds, lambda: _as_os_errors(exchange))

    def events(self, url: str, headers: Headers, seconds: float) -> Iterator[dict[str, Any]]:
        """Yields the events of a watch, until the server ends it."""
        from kubernetes.watch import Watch

        def request(**_library_arguments: object) -> Any:
            response = self._open("GET", url, headers, None, seconds)
            if response.status != 200:
                response.close()
                raise ConnectionRefusedError(response.status, "refused")
            return response

        stream = Watch().stream(request, timeout_seconds=seconds)
        while event := _as_os_errors(lambda: next(stream, None)):
            yield event

    def close(self) -> None:
        self._api.close()

    def _open(self, method: str, url: str, headers: Headers, body: object, seconds: float) -> Any:
        from urllib3 import HTTPHeaderDict

        timeouts = (min(seconds, _CONNECT_SECONDS), seconds)
        return self._api.call_api(method, url, HTTPHeaderDict(list(headers)), body, _request_timeout=timeouts).response


class BareCarrier:
    """Needs only Python itself, and so takes no proxy."""

    def __init__(self, server: Server, context: ssl.SSLContext) -> None:
        self._tls_name = server.tls_name
        self._context = context

    def send(self, method: str, url: str, headers: Headers, body: object, seconds: float) -> HttpReply:
        content = None if body is None else json.dumps(body).encode()
        try:
            return send_directly(
                method,
                url,
                context=self._context,
                seconds=seconds,
                body=content,
                headers=headers,
                tls_name=self._tls_name,
            )
        except ConnectionRefusedError as error:
            raise UnconnectedError(error.errno, error.strerror) from None

    def close(self) -> None:
        """Does nothing, since each request has a connection of its own."""


def _as_os_errors(exchange: Callable[[], Result]) -> Result:
    from kubernetes.client.exceptions import ApiException
    from urllib3.exceptions import HTTPError

    try:
        return exchange()
    except ApiException as error:  # The library wraps urllib3's errors of TLS.
        raise _os_error(error.__context__) from None
    except HTTPError as error:
        raise _os_error(error) from None


def _os_error(error: BaseException | None) -> OSError:
    from urllib3 import exceptions

    if isinstance(error, exceptions.SSLError):
        cause = error.args[0]
        return cause if isinstance(cause, ssl.SSLError) else ssl.SSLError()
    if isinstance(error, (exceptions.ConnectTimeoutError, exceptions.ProxyError)):
        return UnconnectedError(0, getattr(error.__cause__ or error.__context__, "strerror", None) or "timed out")
    return TimeoutError() if isinstance(error, exceptions.TimeoutError) else ConnectionResetError()


def _checked_proxy(proxy: str) -> str:
    try:
        parts = urlsplit(with_remote_names(proxy))
    except ValueError:
        raise KeelsonError(_BAD_PROXY) from None
    if parts.scheme not in ("http", "https", "socks5h"):
        raise KeelsonError(_BAD_PROXY)
    return parts.geturl()


def _proxy_headers(proxy: str, given: Mapping[str, str]) -> dict[str, str]:
    import urllib3

    parts = urlsplit(proxy)
    if parts.scheme.startswith("socks"):
        return {}
    headers = urllib3.make_headers(**dict[str, Any](given))
    if parts.username:
        headers.setdefault("proxy-authorization", basic(unquote(parts.username), unquote(parts.password or "")))
    return headers
