"""Makes one authenticated exchange with an API server, and words its failures."""

from __future__ import annotations

import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass
from threading import Lock

from ..core.errors import KeelsonError, attempt, or_raise
from ..core.http.exchange import HttpReply
from ..core.http.tls import UnusablePemError, add_client_certificate, client_context
from ..core.notices import Code, Notice
from .auth.credentials import Credentials
from .auth.impersonation import impersonation_headers
from .auth.login import log_in
from .carriers import BareCarrier, Carrier, LibraryCarrier, UnconnectedError
from .kubeconfig import context_of
from .options import Connection
from .resources import MANAGER, Object
from .server import server_of

JSON = "application/json"


@dataclass(frozen=True, repr=False)
class _Login:
    """Credentials, with the connections that were made for their client certificate."""

    credentials: Credentials
    carrier: Carrier


class NoAnswerError(KeelsonError):
    """The exchange broke off. If `sent`, the server may have acted on the request."""

    def __init__(self, message: str, *, sent: bool) -> None:
        super().__init__(message)
        self.sent = sent


class Transport:
    def __init__(self, connection: Connection, *, may_lack_libraries: bool = False) -> None:
        self._connection = connection
        self._context = context_of(connection)
        self.server = server_of(connection, self._context.cluster)
        self._is_bare = may_lack_libraries and not self.server.proxy
        self._impersonation = impersonation_headers(connection, self._context.user)
        self.warnings: list[Notice] = []
        self._renewal = Lock()
        self._login: _Login | KeelsonError = self._log_in()
        if self.server.has_tls and not self.server.verify:
            text = f"The certificate of {self.server} is not verified. Give `ca_cert` and `validate_certs`."
            self.warnings.append(Code.SERVER_NOT_VERIFIED.notice(text))

    def send(self, method: str, path: str, body: object, content_type: str, seconds: float) -> HttpReply:
        """Logs in once more after a 401, as kubectl does."""
        login = self._current_login()
        reply = self._send_as(login, method, path, body, content_type, seconds)
        if reply.status != 401:
            return reply
        renewed = self._renew(login)
        return self._send_as(renewed, method, path, body, content_type, seconds)

    def events(self, path: str, seconds: float) -> Iterator[Object]:
        login = self._current_login()
        if not isinstance(login.carrier, LibraryCarrier):
            raise AssertionError("a watch without the library")
        try:
            yield from login.carrier.events(self.server.url + path, self._headers(login.credentials, JSON), seconds)
        except OSError as error:
            raise self._explain(error) from None

    def close(self) -> None:
        if isinstance(self._login, _Login):
            self._login.carrier.close()

    def _send_as(
        self, login: _Login, method: str, path: str, body: object, content_type: str, seconds: float
    ) -> HttpReply:
        headers = self._headers(login.credentials, content_type)
        try:
            return login.carrier.send(method, self.server.url + path, headers, body, seconds)
        except OSError as error:
            raise self._explain(error) from None

    def _current_login(self) -> _Login:
        login = or_raise(self._login)
        return self._renew(login) if login.credentials.good_until < time.time() else login

    def _renew(self, stale: _Login) -> _Login:
        """Logs in again, unless another thread has already replaced that login or has failed to."""
        with self._renewal:
            if self._login is stale:
                self._login = attempt(self._log_in, stale)
            return or_raise(self._login)

    def _log_in(self, previous: _Login | None = None) -> _Login:
        credentials = log_in(self._connection, self._context) if self.server.takes_credentials else Credentials()
        self.warnings += credentials.warnings
        if previous and previous.credentials.certificate == credentials.certificate:
            return _Login(credentials, previous.carrier)
        context = self._tls_context(credentials)
        if self._is_bare:
            return _Login(credentials, BareCarrier(self.server, context))
        return _Login(credentials, LibraryCarrier(self.server, context, self._connection.proxy_headers))

    def _tls_context(self, credentials: Credentials) -> ssl.SSLContext:
        try:
            context = client_context(self.server.authority, verify=self.server.verify)
        except UnusablePemError:
            raise KeelsonError("The cluster's CA is missing or not PEM. Check `ca_cert` or the kubeconfig.") from None
        try:
            if credentials.certificate:
                add_client_certificate(context, credentials.certificate, credentials.key)
        except UnusablePemError as error:
            raise KeelsonError(f"{error} Check `client_cert` and `client_key`, or the kubeconfig.") from None
        return context

    def _headers(self, credentials: Credentials, content_type: str) -> list[tuple[str, str]]:
        headers = [("Accept", JSON), ("User-Agent", MANAGER), ("Content-Type", content_type), *self._impersonation]
        if credentials.authorization:
            headers.append(("Authorization", credentials.authorization))
        return headers

    def _explain(self, error: OSError) -> KeelsonError:
        server = self.server
        if isinstance(error, ssl.SSLCertVerificationError):
            return KeelsonError(
                f"The certificate of {server} was not accepted ({error.verify_message}). Check that the address "
                "is this cluster's, and that `ca_cert` or the kubeconfig holds this cluster's CA."
            )
        if isinstance(error, ssl.SSLError) and "EOF" not in str(error):
            reason = getattr(error, "reason", None) or "its name does not match"
            return KeelsonError(f"TLS with {server} failed ({reason}). Check the address and the client certificate.")
        if isinstance(error, UnconnectedError) and server.proxy:
            advice = "Check its address and login in `proxy`, the kubeconfig's proxy-url or HTTPS_PROXY."
            return NoAnswerError(f"The proxy gave no way to {server}. {advice}", sent=False)
        if isinstance(error, UnconnectedError):
            advice = "Check the address, the network and that the server is running."
            return NoAnswerError(f"Cannot reach the API server at {server} ({error.strerror}). {advice}", sent=False)
        what = "did not answer in time" if isinstance(error, TimeoutError) else "dropped the connection"
        return NoAnswerError(f"The API server at {server} {what}. Check its health and run again.", sent=True)
