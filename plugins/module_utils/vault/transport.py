"""Makes one exchange with Vault through hvac, and waits out the faults that may pass.

Vault's own messages are never passed on, since they can quote a request.
"""

from __future__ import annotations

import math
import ssl
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin, urlsplit

from ..core import exact_json
from ..core.errors import KeelsonError
from ..core.http.exchange import whole_reply
from ..core.http.retries import Outage, PassingError, keep_trying, retry_after
from ..core.http.sessions import open_session
from ..core.threads import WORKERS
from .options import VaultConnection

if TYPE_CHECKING:
    from hvac.adapters import RawAdapter

Call = Callable[["RawAdapter"], Any]
BorrowToken = Callable[[], AbstractContextManager[str]]

# A standby that has not caught up answers 412, and one that knows no leader 500, 503 or a second redirect.
_PASSING = (307, 412, 429, 500, 502, 503, 504)
_TOO_LARGE = ("too large", "exceeds allowed length")
_PATIENCE = 6  # So many times `kms_timeout` outlast the election of a new leader.
_QUOTA_PATIENCE = 60
# Before the first good answer, silence is likelier a wrong address, and a seal likelier that of every node.
_FIRST_TRIES = 5
_FIRST_TRIES_WHEN_SEALED = 8


@dataclass(frozen=True, repr=False)
class VaultReply:
    status: int
    body: dict[str, Any]

    @property
    def data(self) -> dict[str, Any]:
        data = self.body.get("data")
        return data if isinstance(data, dict) else {}

    def says(self, *phrases: str) -> bool:
        """Looks for a phrase in the errors. Vault has no error codes, so some causes show only in its words."""
        return any(phrase in str(self.body.get("errors")) for phrase in phrases)

    @property
    def is_too_large(self) -> bool:
        return self.status == 413 or (self.status >= 400 and self.says(*_TOO_LARGE))


class _ServerFaultError(PassingError):
    """A fault that meets every request alike, if it lasts."""


class VaultTransport:
    """Safe to share between threads."""

    def __init__(self, connection: VaultConnection) -> None:
        self.name = f"Vault at {connection.address}"
        self.outage = Outage(after=WORKERS)
        self._connection = connection
        self._session = open_session(connection.tls.context(), connection.proxy, tls_name=connection.tls.server_name)
        self._has_worked = False

    def exchange(self, call: Call, borrow_token: BorrowToken) -> VaultReply:
        """Returns any answer but those that would meet every request, such as that of a sealed Vault."""
        try:
            reply = keep_trying(partial(self._try, call, borrow_token))
        except _ServerFaultError as fault:
            self.outage.declare(fault)
            raise KeelsonError(str(fault)) from None
        except PassingError as fault:
            self.outage.note_failure(fault)
            raise KeelsonError(str(fault)) from None
        self.outage.note_success()
        self._has_worked = True
        return reply

    def send_once(self, call: Call, token: str) -> Any:
        address = self._connection.address
        response = self._call_hvac(address, call, token)
        # A standby may send us to the active node. Like the `vault` command we follow once, and never out of TLS.
        if response.status_code == 307:
            active = urlsplit(urljoin(address, response.headers.get("Location", "")))
            if active.scheme in ("https", urlsplit(address).scheme):
                return self._call_hvac(f"{active.scheme}://{active.netloc}", call, token)
        return response

    def lasting(self, message: str) -> KeelsonError:
        """Makes the error of a fault that no further request should meet."""
        self.outage.declare(message)
        return KeelsonError(message)

    def close(self) -> None:
        self._session.close()

    def _try(self, call: Call, borrow_token: BorrowToken) -> VaultReply:
        if self.outage.cause:
            raise KeelsonError(self.outage.cause)
        with borrow_token() as token:
            response = self.send_once(call, token)
        reply = self._parsed(response)
        if reply.status not in _PASSING or reply.is_too_large:
            return reply
        if reply.status == 429:
            raise PassingError(
                f"{self.name} keeps answering 429. Raise the rate limit of its quota.",
                seconds=self._connection.timeout * _QUOTA_PATIENCE,
                retry_after=retry_after(response.headers.get("Retry-After")),
            )
        self._session.close()  # A balancer keeps a connection with one node, and the next may reach a better one.
        if reply.says("sealed"):
            raise self._server_fault("is sealed. Unseal it, and run again.", _FIRST_TRIES_WHEN_SEALED)
        if reply.says("active cluster node not found", "standby"):
            raise self._server_fault("has no active node. See `vault operator raft list-peers`.", math.inf)
        message = f"{self.name} keeps answering {reply.status}. Check its health and its log."
        raise PassingError(message, seconds=self._connection.timeout * _PATIENCE)

    def _parsed(self, response: Any) -> VaultReply:
        status = response.status_code
        try:
            answer = exact_json.loads(response.content) if status != 204 else {}
        except ValueError:
            answer = None
        if isinstance(answer, dict):
            return VaultReply(status, answer)
        if status in (413, *_PASSING):  # A load balancer's page.
            return VaultReply(status, {})
        address = self._connection.address
        raise self.lasting(f"{address} does not answer like Vault ({status}). Check the address, and http or https.")

    def _call_hvac(self, address: str, call: Call, token: str) -> Any:
        from hvac.adapters import RawAdapter
        from requests import Timeout

        seconds = self._connection.timeout
        adapter = RawAdapter(
            address,
            token,
            session=self._session,
            namespace=self._connection.namespace,
            timeout=seconds,  # type: ignore[arg-type]
            allow_redirects=False,
            ignore_exceptions=True,
        )
        try:
            return whole_reply(seconds, partial(call, adapter))
        except (Timeout, TimeoutError):
            raise self._server_fault(f"did not answer within {seconds:g} s. Check its health.", 2) from None
        except OSError as error:
            raise self._connection_fault(error) from None

    def _connection_fault(self, error: OSError) -> KeelsonError:
        tls_error = _tls_error_in(error)
        if isinstance(tls_error, ssl.SSLCertVerificationError):
            return self.lasting(
                f"The certificate of {self.name} was not accepted ({tls_error.verify_message}). Check that "
                "`vault_ca_cert` or VAULT_CACERT holds its CA. If it has another name, set `vault_tls_server_name`."
            )
        reason = getattr(tls_error, "reason", None) or ""
        if "CERTIFICATE" in reason or "UNKNOWN_CA" in reason:
            return self.lasting(
                f"{self.name} wants a client certificate that it trusts ({reason}). "
                "Set `vault_client_cert` and `vault_client_key`, or VAULT_CLIENT_CERT and VAULT_CLIENT_KEY."
            )
        advice = "Check the network, the address, and http or https."
        if self._connection.address.startswith("https") and not self._connection.tls.client_cert:
            advice += " If it wants a client certificate, set `vault_client_cert`."  # Its alert can get lost.
        return self._server_fault(f"cannot be reached, or hung up. {advice}", _FIRST_TRIES)

    def _server_fault(self, what: str, first_tries: float) -> _ServerFaultError:
        tries = math.inf if self._has_worked else first_tries
        return _ServerFaultError(f"{self.name} {what}", seconds=self._connection.timeout * _PATIENCE, tries=tries)


def _tls_error_in(error: BaseException | None) -> ssl.SSLError | None:
    """Finds the first cause, which requests and urllib3 each wrap in errors of their own."""
    while error is not None and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return error
