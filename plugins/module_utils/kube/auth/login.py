"""Obtains credentials from the task's options or from a kubeconfig's user, in kubectl's order of precedence."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import explain_os_errors
from ...core.http.exchange import basic
from ..kubeconfig import Context, NamedEntry
from ..options import Connection
from .credentials import Credentials, bearer
from .oidc import oidc_credentials
from .plugin import plugin_credentials

# The kubelet replaces a pod's token while it runs, so kubectl reads the file again this often.
_TOKEN_FILE_SECONDS = 60


def log_in(connection: Connection, context: Context) -> Credentials:
    """Returns fresh credentials. Each call reads the token file, or runs the credential plugin, again."""
    if from_options := _from_options(connection):
        return from_options
    user = context.user
    certificate = user.content("client-certificate") or b""
    key = user.content("client-key") or b""
    if from_user := _static_authorization(user):
        return replace(from_user, certificate=certificate, key=key)
    if user.fields.get("auth-provider"):
        return replace(_from_provider(connection, user), certificate=certificate, key=key)
    if user.fields.get("exec") and not certificate:
        return plugin_credentials(context, connection)
    return Credentials(certificate=certificate, key=key)


def _from_options(connection: Connection) -> Credentials | None:
    """Options replace all of the kubeconfig's credentials, since its certificate would win at the server."""
    if connection.api_key:
        authorization = bearer(connection.api_key)
    elif connection.username and connection.password:
        authorization = basic(connection.username, connection.password)
    elif connection.client_cert:
        authorization = ""
    else:
        return None
    return Credentials(authorization, _read(connection.client_cert), _read(connection.client_key))


def _static_authorization(user: NamedEntry) -> Credentials | None:
    if path := user.path("tokenFile"):
        try:
            return Credentials(bearer(_token_in(path)), good_until=time.time() + _TOKEN_FILE_SECONDS)
        except KeelsonError:
            if not user.text("token"):
                raise
    if user.text("token"):
        return Credentials(bearer(user.text("token")))
    if user.text("username"):
        return Credentials(basic(user.text("username"), user.text("password")))
    return None


def _token_in(path: Path) -> str:
    token = _read(str(path)).decode("utf-8-sig", "replace").strip()
    if not token:
        raise KeelsonError(f"The token file {path} is empty. Put the token there.")
    return token


def _from_provider(connection: Connection, user: NamedEntry) -> Credentials:
    if user.text("auth-provider.name") != "oidc":
        raise KeelsonError(
            f"The user {user} has an auth-provider other than oidc, which kubectl no longer supports either. "
            "Use a credential plugin: kubelogin for Azure, or gke-gcloud-auth-plugin for Google."
        )
    return oidc_credentials(user, connection)


def _read(path: str | None) -> bytes:
    if not path:
        return b""
    with explain_os_errors("read", Path(path)):
        return Path(path).read_bytes()
