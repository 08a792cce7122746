"""Reads the options of everything that talks to Vault or OpenBao, and the variables that fill in what a task
leaves out.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..core.errors import KeelsonError
from ..core.files import explain_os_errors
from ..core.http.proxies import proxy_from_environment, with_remote_names

VAULT_OPTIONS: dict[str, dict[str, Any]] = {
    "vault_addr": {"type": "str"},
    "vault_ca_cert": {"type": "path"},
    "vault_namespace": {"type": "str"},
    "vault_token": {"type": "str", "no_log": True},
    "vault_role_id": {"type": "str"},
    "vault_secret_id": {"type": "str", "no_log": True},
    "vault_role": {"type": "str"},
    "vault_jwt": {"type": "str", "no_log": True},
    "vault_auth_mount": {"type": "str"},
}
_VARIABLES = {
    "vault_addr": "VAULT_ADDR",
    "vault_ca_cert": "VAULT_CACERT",
    "vault_namespace": "VAULT_NAMESPACE",
    "vault_token": "VAULT_TOKEN",
    "vault_role_id": "VAULT_ROLE_ID",
    "vault_secret_id": "VAULT_SECRET_ID",
}
# Each way to log in has one option that selects it.
_SELECTORS = ("vault_token", "vault_role_id", "vault_role")
POD_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")


@dataclass(frozen=True, repr=False)
class Login:
    """A request that trades other credentials for a token."""

    method: str
    mount: str
    fields: tuple[tuple[str, str], ...]


@dataclass(frozen=True, repr=False)
class VaultConnection:
    """How to reach one Vault. It has either a token or a login."""

    address: str
    token: str = ""
    login: Login | None = None
    namespace: str = ""
    ca_cert: str = ""
    proxy: str = ""
    timeout: float = 5

    @classmethod
    def parse(cls, params: Mapping[str, Any], environ: Mapping[str, str]) -> VaultConnection:
        given = {name: params[name].strip() for name in VAULT_OPTIONS if params[name] is not None}
        inherited = {name: environ[variable].strip() for name, variable in _VARIABLES.items() if environ.get(variable)}
        values = {**inherited, **given}
        address = _checked_address(values.get("vault_addr", ""))
        # An empty option still selects its way, so that a slip never falls back to someone else's token.
        selector = _selector(given, "`{}`".format) or _selector(inherited, _VARIABLES.__getitem__)
        # A half that is inherited may be meant for another task, if this one has chosen its own login.
        _check_halves(given if given.keys() & _SELECTORS else values, selector)
        login = _login(selector, values) if selector in ("vault_role_id", "vault_role") else None
        return cls(
            address=address,
            token="" if login else _token(values, environ),
            login=login,
            namespace=_header_text(values.get("vault_namespace", ""), "`vault_namespace`"),
            ca_cert=values.get("vault_ca_cert", ""),
            proxy=with_remote_names(proxy_from_environment(address, environ) or ""),
            timeout=params["kms_timeout"],
        )


def _checked_address(text: str) -> str:
    if not text:
        raise KeelsonError("Vault has no address. Set `vault_addr` or VAULT_ADDR.")
    with suppress(ValueError):
        parts = urlsplit(text.rstrip("/"))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            return parts.geturl()
    # The text is not quoted, since a URL can hold a password.
    raise KeelsonError("Vault's address must be a URL such as https://vault.example.com:8200, with no login in it.")


def _selector(values: Mapping[str, str], spell: Callable[[str], str]) -> str | None:
    found = [name for name in _SELECTORS if name in values]
    if len(found) > 1:
        raise KeelsonError(f"Vault takes one login, but {' and '.join(map(spell, found))} are set. Keep one.")
    return found[0] if found else None


def _check_halves(values: Mapping[str, str], selector: str | None) -> None:
    """Refuses half a login, which would otherwise fall back to whatever token lies around."""
    for half, other in (("vault_secret_id", "vault_role_id"), ("vault_jwt", "vault_role")):
        if values.get(half) and selector != other:
            raise KeelsonError(f"`{half}` is set, but the login is not by `{other}`. Set that, or remove `{half}`.")


def _login(selector: str, values: Mapping[str, str]) -> Login:
    if not values[selector]:
        raise KeelsonError(f"`{selector}` is empty. Give it a value.")
    if selector == "vault_role_id":
        method = "approle"
        fields = {"role_id": values[selector], "secret_id": values.get("vault_secret_id", "")}
    else:
        method = "kubernetes"
        fields = {"role": values[selector], "jwt": values.get("vault_jwt") or _pod_token()}
    return Login(method, values.get("vault_auth_mount", "").strip("/") or method, tuple(fields.items()))


def _pod_token() -> str:
    if not POD_TOKEN.exists():
        raise KeelsonError(
            "A Kubernetes login needs a service account's token, and no pod gives us one. Set `vault_jwt`."
        )
    return _text_of(POD_TOKEN)


def _token(values: Mapping[str, str], environ: Mapping[str, str]) -> str:
    token = values.get("vault_token")
    if token is None and environ.get("HOME"):
        saved = Path(environ["HOME"], ".vault-token")  # `vault login` leaves its token here.
        token = _text_of(saved) if saved.exists() else None
    if not token:
        raise KeelsonError(
            "Vault needs a login. Set `vault_token` or VAULT_TOKEN, `vault_role_id` for AppRole, "
            "or `vault_role` for Kubernetes."
        )
    return _header_text(token, "The Vault token")


def _text_of(path: Path) -> str:
    with explain_os_errors("read", path):
        return path.read_text("utf-8-sig", "replace").strip()


def _header_text(text: str, what: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise KeelsonError(f"{what} holds a line break or another stray character. Paste it again.")
    return text
