"""Makes one authenticated HTTP exchange with an API server."""

from __future__ import annotations

import re
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ..core.errors import KeelsonError, attempt, or_raise
from ..core.http.proxies import is_loopback
from ..core.threads import within_seconds
from .auth.credentials import Credentials
from .auth.impersonation import impersonation_headers
from .auth.login import log_in
from .kubeconfig import context_of
from .options import Connection
from .pools import add_client_certificate, open_pool, tls_context
from .resources import MANAGER
from .server import server_of

if TYPE_CHECKING:
    from urllib3 import PoolManager

_CONNECT_SECONDS = 5
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


@dataclass(frozen=True, repr=False)
class ConnectedCredentials:
    """Credentials, with the connections that were made for their client certificate."""

    credentials: Credentials
    pool: PoolManager


@dataclass(frozen=True, repr=False)
class Response:
    status: int
    body: bytes
    retry_after: float
    warnings: tuple[str, ...]
    login: ConnectedCredentials


class NoAnswerError(KeelsonError):
    """The exchange broke off. If `sent`, the server may have acted on the request."""

    def __init__(self, message: str, *, sent: bool) -> None:
        super().__init__(message)
        self.sent = sent


class Transport:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._context = context_of(connection)
        self._server = server_of(connection, self._context.cluster)
        self.server = str(self._server)
        self._impersonation = impersonation_headers(connection, self._context.user)
        self.warnings: list[str] = []
        self._renewal = Lock()
        self._login: ConnectedCredentials | KeelsonError = self._log_in()
        self._warn_of_exposure(self._login.credentials)

    def send(self, method: str, path: str, body: bytes | None, content_type: str, seconds: float) -> Response:
        import urllib3

        login = or_raise(self._login)
        if login.credentials.good_until < time.time():
            login = self.renew(login)

        def request() -> Any:
            # In urllib3 1, `request` would join repeated headers into one.
            send: Callable[..., Any] = login.pool.request_encode_url
            return send(
                method,
                self._server.url + path,
                body=body,
                headers=self._headers(login.credentials, content_type),
                timeout=urllib3.Timeout(connect=min(seconds, _CONNECT_SECONDS), read=seconds),
                retries=False,
                redirect=False,  # Credentials go to this server alone.
            )

        # urllib3 limits each pause in a reply and not its whole time, so a trickle would never end.
        try:
            reply = within_seconds(seconds + 0.2, request, otherwise=self._silence("did not answer in time"))
        except urllib3.exceptions.HTTPError as error:
            raise self._explain(error) from None
        retry_after = reply.headers.get("Retry-After", "")
        warnings = tuple(re.sub(r"\\(.)", r"\1", text) for text in _WARNING.findall(reply.headers.get("Warning", "")))
        return Response(reply.status, reply.data, float(retry_after) if retry_after.isdecimal() else 0, warnings, login)

    def renew(self, stale: ConnectedCredentials) -> ConnectedCredentials:
        """Logs in again, unless another thread has already replaced that login or has failed to."""
        with self._renewal:
            if self._login is stale:
                self._login = attempt(self._log_in, stale)
            return or_raise(self._login)

    def close(self) -> None:
        if isinstance(self._login, ConnectedCredentials):
            self._login.pool.clear()

    def _log_in(self, previous: ConnectedCredentials | None = None) -> ConnectedCredentials:
        credentials = log_in(self._connection, self._context)
        if credentials.warning:
            self.warnings.append(credentials.warning)
        if previous and previous.credentials.certificate == credentials.certificate:
            return ConnectedCredentials(credentials, previous.pool)
        return ConnectedCredentials(credentials, self._open_pool(credentials))

    def _open_pool(self, credentials: Credentials) -> PoolManager:
        import urllib3

        server = self._server
        context = tls_context(server.authority, "The cluster's CA", verify=server.verify)
        if credentials.certificate:
            add_client_certificate(context, credentials.certificate, credentials.key)
        proxy_headers = urllib3.make_headers(**dict[str, Any](self._connection.proxy_headers))
        tls_name = server.tls_name if server.has_tls else ""
        return open_pool(context, server.proxy, server_name=tls_name, proxy_headers=proxy_headers)

    def _headers(self, credentials: Credentials, content_type: str) -> Any:
        # This is the one public name that the class has in both urllib3 1.26 and 2.
        from urllib3.response import HTTPHeaderDict  # type: ignore[attr-defined]

        headers = HTTPHeaderDict({"Accept": "application/json", "User-Agent": MANAGER, "Content-Type": content_type})
        for name, value in self._impersonation:
            headers.add(name, value)
        if credentials.authorization:
            headers["Authorization"] = credentials.authorization
        return headers

    def _warn_of_exposure(self, credentials: Credentials) -> None:
        server = self._server
        if server.has_tls and not server.verify:
            self.warnings.append(f"The certificate of {server} is not verified. Give `ca_cert` and `validate_certs`.")
        if not server.has_tls and credentials.authorization and not is_loopback(urlsplit(server.url).hostname or ""):
            self.warnings.append(f"Our credentials go to {server} unencrypted. Use https.")

    def _explain(self, error: Exception) -> KeelsonError:
        from urllib3 import exceptions

        cause = error.args[0] if error.args else None
        if isinstance(cause, ssl.SSLCertVerificationError):
            return KeelsonError(
                f"The certificate of {self.server} was not accepted ({cause.verify_message}). Check that the address "
                "is this cluster's, and that `ca_cert` or the kubeconfig holds this cluster's CA."
            )
        if isinstance(error, exceptions.SSLError) and "EOF" not in str(error):
            return KeelsonError(
                f"TLS with {self.server} failed ({getattr(cause, 'reason', None) or 'its name does not match'}). "
                "Check the address and the client certificate."
            )
        is_unconnected = isinstance(error, exceptions.ConnectTimeoutError)
        if isinstance(error, exceptions.ProxyError) or (is_unconnected and self._server.proxy):
            return NoAnswerError(
                f"The proxy gave no way to {self.server}. "
                "Check its address and login in `proxy`, the kubeconfig's proxy-url or HTTPS_PROXY.",
                sent=False,
            )
        if is_unconnected:
            reason = getattr(error.__cause__ or error.__context__, "strerror", None) or "timed out"
            return NoAnswerError(
                f"Cannot reach the API server at {self.server} ({reason}). "
                "Check the address, the network and that the server is running.",
                sent=False,
            )
        is_slow = isinstance(error, exceptions.TimeoutError)
        return self._silence("did not answer in time" if is_slow else "dropped the connection")

    def _silence(self, what: str) -> NoAnswerError:
        return NoAnswerError(f"The API server at {self.server} {what}. Check its health and run again.", sent=True)
