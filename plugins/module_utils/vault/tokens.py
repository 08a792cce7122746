"""Logs in through hvac, and hands out a token that has a use left."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ..core.errors import KeelsonError
from ..core.text import quoted
from ..core.threads import each
from .options import Login
from .transport import VaultReply, VaultTransport

if TYPE_CHECKING:
    from hvac.adapters import RawAdapter

_USUAL_CAUSES = {
    "approle": "The role id or the secret id is wrong, has expired or is used up",
    "kubernetes": "The role does not exist or does not admit this service account, or its token has expired",
    "jwt": "The role does not exist or does not admit this JWT's issuer, audience or claims, or the JWT has expired",
    "cert": "No role of that name trusts our client certificate",
}


@dataclass(repr=False)
class _Token:
    text: str
    uses_left: float


class Tokens:
    """Logs in at the first request, and again for each token that is used up or has died."""

    def __init__(self, transport: VaultTransport, login: Login) -> None:
        self._transport = transport
        self._login = login
        self._lock = Lock()
        self._issued: list[_Token] = []
        self._idle: list[_Token] = []

    @contextmanager
    def borrowed(self) -> Iterator[str]:
        """A token with few uses serves one request at a time, since its last use revokes it under the others."""
        with self._lock:
            if not self._idle:
                self._idle.append(self._log_in())
                self._issued.append(self._idle[-1])
            is_shared = self._idle[-1].uses_left == math.inf
            token = self._idle[-1] if is_shared else self._idle.pop()
            token.uses_left -= 1
        try:
            yield token.text
        finally:
            with self._lock:
                if not is_shared and token.uses_left > 0:
                    self._idle.append(token)

    def discard(self, text: str) -> None:
        with self._lock:
            self._idle = [token for token in self._idle if token.text != text]

    def revoke_all(self) -> None:
        """Keeps scheduled runs from piling up leases."""

        def revoke(token: _Token) -> None:
            with suppress(KeelsonError):
                self._transport.send_once(lambda adapter: adapter.post("v1/auth/token/revoke-self"), token.text)

        each(revoke, [token for token in self._issued if token.uses_left > 0])

    def _log_in(self) -> _Token:
        reply = self._transport.exchange(partial(_request_token, self._login), lambda: nullcontext(""))
        granted = reply.body.get("auth") or {}
        text, uses = granted.get("client_token"), int(granted.get("num_uses") or 0)
        if reply.status != 200 or not isinstance(text, str) or not text:
            head = f"{self._transport.name} refused our {self._login.method} login ({reply.status})."
            raise self._transport.lasting(f"{head} {_cause(self._login, reply)}")
        return _Token(text, uses or math.inf)


def _request_token(login: Login, adapter: RawAdapter) -> Any:
    from hvac.api import auth_methods

    if login.method == "approle":
        return auth_methods.AppRole(adapter).login(login.role, login.secret, False, login.mount)
    if login.method == "kubernetes":
        return auth_methods.Kubernetes(adapter).login(login.role, login.secret, False, login.mount)
    if login.method == "jwt":
        return auth_methods.JWT(adapter).jwt_login(login.role, login.secret, False, login.mount)
    # hvac's own call for this method wants the key's file, and the session has the certificate already.
    return adapter.login(f"v1/auth/{quote(login.mount)}/login", use_token=False, json={"name": login.role})


def _cause(login: Login, reply: VaultReply) -> str:
    not_enabled = f"that method is not enabled at {quoted(login.mount)}, which `vault_auth_mount` sets"
    if reply.says("CIDR"):
        return "The role does not admit this machine's address. See its secret_id_bound_cidrs and token_bound_cidrs."
    if login.method == "approle" and reply.status == 403:
        return f"The role is locked after failed logins (see `vault read sys/locked-users`); or {not_enabled}."
    return f"{_USUAL_CAUSES[login.method]}; or {not_enabled}."
