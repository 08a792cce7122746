"""Logs in with the `oidc` auth-provider of a kubeconfig.

Many providers accept each refresh token once. So, as in kubectl, its successor is saved to the kubeconfig at once,
also in a dry run. The kubeconfig is locked meanwhile, since Ansible's forks would otherwise spend one token twice.
"""

from __future__ import annotations

import base64
import json
import os
import stat
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import quote_plus, urlencode

from ...core.errors import KeelsonError
from ...core.files import locked, write_atomically
from ...core.http.exchange import basic, whole_reply
from ...core.http.proxies import proxy_from_environment
from ...core.http.sessions import open_session
from ...core.http.tls import UnusablePemError, client_context
from ...core.notices import Code
from ..kubeconfig import NamedEntry, entries_of, read_file
from ..options import Connection
from ..resources import Object
from .credentials import Credentials, bearer

_CONFIG = "auth-provider.config"
_EARLY_SECONDS = 10  # A token this close to its expiry could arrive too late.


def oidc_credentials(user: NamedEntry, connection: Connection) -> Credentials:
    if valid := _unexpired(user):
        return valid
    path = user.file.path.resolve() if user.file.path else None
    if path is None or connection.persist_config is False or not os.access(path.parent, os.W_OK):
        return _refresh_in_memory(user, connection)
    with locked(path.parent):
        current = entries_of([replace(read_file(path), path=user.file.path)], "user").get(user.name, user)
        if valid := _unexpired(current):
            return valid
        token = _refresh(current, connection)
        _save(path, current.file.document)  # This comes first, since the old refresh token is spent in any case.
        return _credentials(token, current)


def _unexpired(user: NamedEntry) -> Credentials | None:
    token = user.text(f"{_CONFIG}.id-token")
    if not token:
        return None
    credentials = _credentials(token, user)
    return credentials if credentials.good_until > time.time() else None


def _credentials(token: str, user: NamedEntry) -> Credentials:
    try:
        _header, claims, _signature = token.split(".")
        expiry = float(json.loads(base64.urlsafe_b64decode(f"{claims}=="))["exp"])
    except (ValueError, KeyError, TypeError):
        raise KeelsonError(f"The id-token of the user {user} is no JWT with an expiry. Log in again.") from None
    return Credentials(bearer(token), good_until=expiry - _EARLY_SECONDS)


def _refresh_in_memory(user: NamedEntry, connection: Connection) -> Credentials:
    spent = user.text(f"{_CONFIG}.refresh-token")
    credentials = _credentials(_refresh(user, connection), user)
    if user.text(f"{_CONFIG}.refresh-token") == spent:
        return credentials
    warning = (
        f"The identity provider replaced the refresh token of the user {user}, and the new one was not saved, so the "
        "next login may fail. Use a kubeconfig file that we may write, and leave `persist_config` unset."
    )
    return replace(credentials, warnings=(Code.REFRESH_TOKEN_NOT_SAVED.notice(warning),))


def _refresh(user: NamedEntry, connection: Connection) -> str:
    """Trades the refresh token for new tokens, puts them into the user's entry, and returns the id-token."""
    for name in ("idp-issuer-url", "client-id", "refresh-token"):
        if not user.text(f"{_CONFIG}.{name}"):
            raise KeelsonError(f"The user {user} has no valid id-token, and no {name} to get one. Log in again.")
    tokens = _request_tokens(user, connection)
    config = user.fields["auth-provider"]["config"]
    config["id-token"] = tokens["id_token"]
    if tokens.get("refresh_token"):
        config["refresh-token"] = tokens["refresh_token"]
    return str(tokens["id_token"])


def _request_tokens(user: NamedEntry, connection: Connection) -> Object:
    issuer = user.text(f"{_CONFIG}.idp-issuer-url").rstrip("/")
    _status, discovery = _ask(user, connection, f"{issuer}/.well-known/openid-configuration")
    endpoint = discovery.get("token_endpoint")
    if not isinstance(endpoint, str):
        raise KeelsonError(f"The idp-issuer-url of the user {user} names no token endpoint. Correct it.")
    client_id, secret = user.text(f"{_CONFIG}.client-id"), user.text(f"{_CONFIG}.client-secret")
    grant = {"grant_type": "refresh_token", "refresh_token": user.text(f"{_CONFIG}.refresh-token")}
    # Providers want the client's login either in a header or in the form. kubectl tries them in this order.
    status, tokens = _ask(user, connection, endpoint, grant, basic(quote_plus(client_id), quote_plus(secret)))
    if status != 200:
        login = {"client_id": client_id, "client_secret": secret} if secret else {"client_id": client_id}
        status, tokens = _ask(user, connection, endpoint, {**grant, **login})
    if status != 200:
        raise KeelsonError(
            f"The identity provider refused the refresh token of the user {user} ({status}). "
            "It has expired or was already used. Log in again."
        )
    if not isinstance(tokens.get("id_token"), str):
        raise KeelsonError(f"The identity provider gave the user {user} no id-token. Log in with the scope openid.")
    return tokens


def _ask(
    user: NamedEntry, connection: Connection, url: str, form: dict[str, str] | None = None, authorization: str = ""
) -> tuple[int, Object]:
    """Returns the provider's status and its JSON answer, which is empty if it sent none."""
    unreachable = KeelsonError(
        f"The identity provider of the user {user} cannot be reached or verified. "
        "Check its idp-issuer-url and idp-certificate-authority, and the network."
    )
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    if authorization:
        headers["Authorization"] = authorization
    method, body = ("POST", urlencode(form)) if form else ("GET", None)
    seconds = connection.request_timeout
    try:
        context = client_context(user.content(f"{_CONFIG}.idp-certificate-authority"))
        with open_session(context, proxy_from_environment(url, connection.environ)) as session:
            send = partial(session.request, method, url, data=body, headers=headers, allow_redirects=False)
            response = whole_reply(seconds, lambda: send(timeout=seconds))
    except (OSError, ValueError, UnusablePemError):
        raise unreachable from None
    try:
        answer = json.loads(response.content)
    except ValueError:
        answer = None
    return response.status_code, answer if isinstance(answer, dict) else {}


def _save(path: Path, document: Object) -> None:
    import yaml

    write_atomically(path, yaml.safe_dump(document).encode(), stat.S_IMODE(path.stat().st_mode))
