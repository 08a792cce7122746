"""Makes requests to Vault with a token, and tells a token that it refuses from a policy that forbids a path."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ..core import exact_json
from ..core.http.retries import PassingError, keep_trying
from .options import NEEDS_A_LOGIN, VaultConnection
from .tokens import Tokens
from .transport import Call, VaultReply, VaultTransport

if TYPE_CHECKING:
    from hvac.adapters import RawAdapter

_TRIES_WITH_A_NEW_TOKEN = 7  # A standby can lag behind a login for a few seconds.


class VaultClient:
    """Safe to share between threads."""

    def __init__(self, connection: VaultConnection) -> None:
        self._connection = connection
        self._transport = VaultTransport(connection)
        self.name = self._transport.name
        self._tokens = Tokens(self._transport, connection.login) if connection.login else None
        self._accepted: set[str] = set()  # Vault has taken these tokens at least once.

    def request(self, method: str, path: str, body: object = None, **query: object) -> VaultReply:
        """A 403 in its reply is a policy's."""
        call = partial(_request, method, path, body, query)
        try:
            return keep_trying(partial(self._try, call))
        except PassingError as fault:
            raise self._transport.lasting(str(fault)) from None

    def close(self) -> None:
        if self._tokens and not self._transport.outage.cause:
            self._tokens.revoke_all()
        self._transport.close()

    def _try(self, call: Call) -> VaultReply:
        reply, _token = self._send(call)
        if reply.status != 403:
            return reply
        # Any live token may list its mounts, whatever its policies. With no token at all, anybody may.
        has_token = self._tokens or self._connection.token
        probe = "sys/internal/ui/mounts" if has_token else "auth/token/lookup-self"
        verdict, token = self._send(partial(_request, "GET", probe, None, {}))
        if verdict.status != 403:
            return self._send(call)[0]  # The first try may have met a token that had just died, or had not arrived.
        if self._tokens is None:
            raise self._transport.lasting(self._why_refused())
        if token in self._accepted:
            self._tokens.discard(token)
        message = (
            f"{self.name} refuses the token that it has just given us. "
            "Check that the role's token_bound_cidrs admit this machine, or the balancer before Vault."
        )
        raise PassingError(message, seconds=self._connection.timeout * 6, tries=_TRIES_WITH_A_NEW_TOKEN)

    def _send(self, call: Call) -> tuple[VaultReply, str]:
        """Returns the reply, and the token that got it."""
        used = []

        @contextmanager
        def borrow_token() -> Iterator[str]:
            with self._tokens.borrowed() if self._tokens else nullcontext(self._connection.token) as token:
                used.append(token)
                yield token

        reply = self._transport.exchange(call, borrow_token)
        if reply.status != 403:
            self._accepted.add(used[-1])
        return reply, used[-1]

    def _why_refused(self) -> str:
        if not self._connection.token:
            return NEEDS_A_LOGIN
        return (
            f"{self.name} does not accept our token: it has expired, is used up, was revoked, is bound to other "
            "addresses, or belongs to another Vault or namespace. Give a new one."
        )


def _request(method: str, path: str, body: object, query: dict[str, object], adapter: RawAdapter) -> Any:
    data = None if body is None else exact_json.dumps(body).encode()
    return adapter.request(method, f"v1/{quote(path)}", params=query, data=data)
