"""Makes requests to Vault through hvac, with a login, retries and deadlines.

Vault's own messages are never passed on, since they can quote a request.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from ..core import exact_json
from ..core.errors import KeelsonError, attempt, or_raise
from ..core.text import quoted
from ..core.threads import WORKERS, within_seconds
from ..core.waiting import Deadline
from .options import Login, VaultConnection

# A standby that has not caught up answers 412, and a rate limit 429.
_PASSING = (412, 429, 500, 502, 503, 504)
_RETRIES = 4
_FAILURES_BEFORE_GIVING_UP = 3 * WORKERS


class NoReplyError(KeelsonError):
    """The exchange broke off, so Vault may or may not have acted on it."""


@dataclass(frozen=True, repr=False)
class VaultReply:
    status: int
    body: dict[str, Any]

    @property
    def data(self) -> dict[str, Any]:
        data = self.body.get("data")
        return data if isinstance(data, dict) else {}

    def says(self, phrase: str) -> bool:
        """Looks for a phrase in the errors. Vault has no error codes, so some causes show only in its words."""
        return phrase in str(self.body.get("errors"))


class VaultClient:
    """Logs in at its first request. It is safe to share between threads."""

    def __init__(self, connection: VaultConnection) -> None:
        import requests

        self.name = f"Vault at {connection.address}"
        self._connection = connection
        self._session = requests.Session()
        self._session.trust_env = False  # Otherwise ~/.netrc would add a login of its own.
        self._token: str | KeelsonError = connection.token
        self._login_lock = Lock()
        self._outage: KeelsonError | None = None
        self._failures_in_a_row = 0

    def request(self, method: str, path: str, body: object = None, **query: object) -> VaultReply:
        """Returns any answer but those that would meet every request, such as that of a sealed Vault."""
        token = self._token_after("")
        reply = self._exchange(method, path, token, body, query)
        if reply.status != 403 or self._is_valid(token):
            return reply
        if self._connection.login is None:
            self._outage = KeelsonError(
                f"{self.name} does not accept our token: it has expired, was revoked, or belongs to another Vault "
                "or namespace. Give a new one."
            )
            raise self._outage
        return self._exchange(method, path, self._token_after(token), body, query)

    def close(self) -> None:
        """Revokes the token of our own login, so that scheduled runs do not pile up leases."""
        if self._connection.login and self._token and isinstance(self._token, str) and not self._outage:
            with suppress(KeelsonError):
                self._send(self._connection.address, "POST", "auth/token/revoke-self", self._token, None, {})
        self._session.close()

    def _token_after(self, stale: str) -> str:
        """Returns the current token, and first logs in if that is the stale one. A failed login is not repeated."""
        with self._login_lock:
            if self._token == stale and self._connection.login:
                self._token = attempt(self._log_in, self._connection.login)
            return or_raise(self._token)

    def _log_in(self, login: Login) -> str:
        reply = self._exchange("POST", f"auth/{login.mount}/login", "", dict(login.fields), {})
        token = (reply.body.get("auth") or {}).get("client_token")
        if reply.status == 200 and isinstance(token, str) and token:
            return token
        causes = {
            "approle": "The role id or the secret id is wrong, has expired or is used up",
            "kubernetes": "The role does not exist or does not admit this service account, or its token has expired",
        }
        raise KeelsonError(
            f"{self.name} refused our {login.method} login ({reply.status}). {causes[login.method]}; "
            f"or that method is not enabled at {quoted(login.mount)}, which `vault_auth_mount` sets."
        )

    def _is_valid(self, token: str) -> bool:
        """Tells a dead token from a forbidding policy. Any live token may list its mounts, whatever its policies."""
        return self._exchange("GET", "sys/internal/ui/mounts", token, None, {}).status != 403

    def _exchange(self, method: str, path: str, token: str, body: object, query: dict[str, object]) -> VaultReply:
        """Retries passing faults. After many in a row it gives up, so that a thousand items do not each wait."""
        deadline = Deadline(self._connection.timeout * 3)
        while True:
            if self._outage:
                raise KeelsonError(str(self._outage))
            result = attempt(self._send, self._connection.address, method, path, token, body, query)
            if isinstance(result, VaultReply) and result.status == 503 and result.says("sealed"):
                result = KeelsonError(f"{self.name} is sealed. Unseal it, and run again.")
            if isinstance(result, VaultReply) and result.status not in _PASSING:
                self._failures_in_a_row = 0
                return result
            if isinstance(result, KeelsonError) and not isinstance(result, NoReplyError):
                self._outage = result
            elif deadline.pauses >= _RETRIES or not deadline.pause():
                raise self._count_failure(result)

    def _count_failure(self, result: VaultReply | KeelsonError) -> KeelsonError:
        if isinstance(result, VaultReply):
            advice = "Raise its rate limit" if result.status == 429 else "Check its health and its log"
            result = KeelsonError(f"{self.name} keeps answering {result.status}. {advice}.")
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= _FAILURES_BEFORE_GIVING_UP:
            self._outage = result
        return result

    def _send(
        self, address: str, method: str, path: str, token: str, body: object, query: dict[str, object]
    ) -> VaultReply:
        response = self._call_hvac(address, method, path, token, body, query)
        # A standby may send us to the active node. Like the `vault` command we follow once, and never out of TLS.
        if response.status_code == 307 and address == self._connection.address:
            active = urlsplit(urljoin(address, response.headers.get("Location", "")))
            if active.scheme in ("https", urlsplit(address).scheme):
                response = self._call_hvac(f"{active.scheme}://{active.netloc}", method, path, token, body, query)
        try:
            answer = exact_json.loads(response.content) if response.status_code != 204 else {}
        except ValueError:
            answer = None
        if isinstance(answer, dict):
            return VaultReply(response.status_code, answer)
        if response.status_code in _PASSING:  # A load balancer's page.
            return VaultReply(response.status_code, {})
        raise KeelsonError(
            f"{address} does not answer like Vault ({response.status_code}). Check the address, and http or https."
        )

    def _call_hvac(
        self, address: str, method: str, path: str, token: str, body: object, query: dict[str, object]
    ) -> Any:
        import requests
        from hvac.adapters import RawAdapter

        connection = self._connection
        adapter = RawAdapter(
            address, token, session=self._session, namespace=connection.namespace, allow_redirects=False
        )
        options: dict[str, Any] = {
            "params": query,
            "data": None if body is None else exact_json.dumps(body).encode(),
            "timeout": connection.timeout,
            "verify": connection.ca_cert or _system_authorities(),
            "proxies": {"all": connection.proxy} if connection.proxy else {},
        }
        overdue = NoReplyError(f"{self.name} did not answer within {connection.timeout:g} s. Check its health.")
        try:
            return within_seconds(
                connection.timeout,
                lambda: adapter.request(method, f"v1/{quote(path)}", raise_exception=False, **options),
                otherwise=overdue,
            )
        except requests.Timeout:
            raise overdue from None
        except requests.exceptions.SSLError:
            raise KeelsonError(
                f"TLS with {self.name} failed. Check that it speaks https under this name, and that "
                "`vault_ca_cert` or VAULT_CACERT holds its CA."
            ) from None
        except requests.RequestException:
            raise NoReplyError(
                f"{self.name} cannot be reached, or hung up. Check the network, the address, and http or https."
            ) from None
        except OSError:
            raise KeelsonError("Vault's CA file cannot be read. Check `vault_ca_cert` or VAULT_CACERT.") from None


def _system_authorities() -> str | bool:
    """Finds the system's CAs. Left to itself, requests trusts a bundle of its own, which lacks the CAs that a
    company adds to the system.
    """
    import ssl

    bundle = ssl.get_default_verify_paths().cafile
    return bundle if bundle and Path(bundle).exists() else True
