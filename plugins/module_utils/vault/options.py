"""Reads the options of everything that talks to Vault or OpenBao, and the variables that fill in what a task
leaves out.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..core.errors import KeelsonError
from ..core.files import explain_os_errors
from ..core.http.proxies import proxy_from_environment
from .trust import VaultTls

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
    "vault_auth_method": {"type": "str", "choices": ["kubernetes", "jwt", "cert"]},
    "vault_client_cert": {"type": "path"},
    "vault_client_key": {"type": "path", "no_log": False},
    "vault_tls_server_name": {"type": "str"},
}
# Each of these follows BAO_ or VAULT_. The last three have no option.
_VARIABLES = {
    "vault_addr": "ADDR",
    "vault_ca_cert": "CACERT",
    "vault_namespace": "NAMESPACE",
    "vault_token": "TOKEN",
    "vault_role_id": "ROLE_ID",
    "vault_secret_id": "SECRET_ID",
    "vault_client_cert": "CLIENT_CERT",
    "vault_client_key": "CLIENT_KEY",
    "vault_tls_server_name": "TLS_SERVER_NAME",
    "ca_text": "CACERT_BYTES",
    "ca_path": "CAPATH",
    "agent_addr": "AGENT_ADDR",
}
NEEDS_A_LOGIN = (
    "Vault needs a login. Set `vault_token` or VAULT_TOKEN, `vault_role_id` for AppRole, "
    "or `vault_role` with `vault_auth_method` for Kubernetes, a JWT or a certificate."
)
# Each way to log in has one option that selects it.
_SELECTORS = ("vault_token", "vault_role_id", "vault_role")
POD_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")


@dataclass(frozen=True, repr=False)
class Login:
    """A request that trades other credentials for a token."""

    method: str
    mount: str
    role: str
    secret: str = ""


@dataclass(frozen=True, repr=False)
class VaultConnection:
    """How to reach one Vault. It has a token, a login, or neither where a Vault Proxy adds its own."""

    address: str
    token: str = ""
    login: Login | None = None
    namespace: str = ""
    tls: VaultTls = field(default_factory=VaultTls)
    proxy: str = ""
    timeout: float = 5

    @classmethod
    def parse(cls, params: Mapping[str, Any], environ: Mapping[str, str]) -> VaultConnection:
        given = {name: params[name].strip() for name in VAULT_OPTIONS if params[name] is not None}
        inherited = _from_environment(environ)
        values = {**inherited, **given}
        address = _checked_address(given.get("vault_addr", values.get("agent_addr") or values.get("vault_addr", "")))
        login = _chosen_login(given, inherited)
        return cls(
            address=address,
            token="" if login else _token(values, environ),
            login=login,
            namespace=_header_text(values.get("vault_namespace", ""), "`vault_namespace`"),
            tls=_tls(values),
            proxy=_variable("PROXY_ADDR", environ) or proxy_from_environment(address, environ) or "",
            timeout=params["kms_timeout"],
        )


def _variable(name: str, environ: Mapping[str, str]) -> str:
    """Reads a variable as the `bao` command does, where each of its own beats Vault's."""
    return (environ.get(f"BAO_{name}") or environ.get(f"VAULT_{name}") or "").strip()


def _from_environment(environ: Mapping[str, str]) -> dict[str, str]:
    values = {option: _variable(name, environ) for option, name in _VARIABLES.items()}
    return {option: value for option, value in values.items() if value}


def _tls(values: Mapping[str, str]) -> VaultTls:
    return VaultTls(
        ca_cert=values.get("vault_ca_cert", ""),
        ca_text=values.get("ca_text", ""),
        ca_path=values.get("ca_path", ""),
        client_cert=values.get("vault_client_cert", ""),
        client_key=values.get("vault_client_key", ""),
        server_name=values.get("vault_tls_server_name", ""),
    )


def _chosen_login(given: Mapping[str, str], inherited: Mapping[str, str]) -> Login | None:
    values = {**inherited, **given}
    # An empty option still selects its way, so that a slip never falls back to someone else's token.
    selector = _selector(given, "`{}`".format)
    if "vault_auth_method" in given:
        if selector not in (None, "vault_role"):
            raise KeelsonError(f"Vault takes one login, but `vault_auth_method` and `{selector}` are set. Keep one.")
        selector = "vault_role"
    # A half that is inherited may be meant for another task, if this one has chosen its own login.
    halves = given if selector else values
    selector = selector or _selector(inherited, lambda option: f"VAULT_{_VARIABLES[option]}")
    _check_halves(halves, selector)
    if selector not in ("vault_role_id", "vault_role"):
        return None
    return _login("approle" if selector == "vault_role_id" else values.get("vault_auth_method", "kubernetes"), values)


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


def _login(method: str, values: Mapping[str, str]) -> Login:
    mount = values.get("vault_auth_mount", "").strip("/") or method
    if method == "cert":
        _required("vault_client_cert", values)
        return Login(method, mount, values.get("vault_role", ""))
    if method == "approle":
        return Login(method, mount, _required("vault_role_id", values), values.get("vault_secret_id", ""))
    role = _required("vault_role", values)
    jwt = _required("vault_jwt", values) if method == "jwt" else values.get("vault_jwt") or _pod_token()
    return Login(method, mount, role, jwt)


def _required(option: str, values: Mapping[str, str]) -> str:
    if not values.get(option):
        raise KeelsonError(f"`{option}` is empty. Give it a value.")
    return values[option]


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
    if token is None:  # A Vault Proxy may add one.
        return ""
    if not token:
        raise KeelsonError(NEEDS_A_LOGIN)
    return _header_text(token, "The Vault token")


def _text_of(path: Path) -> str:
    with explain_os_errors("read", path):
        return path.read_text("utf-8-sig", "replace").strip()


def _header_text(text: str, what: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise KeelsonError(f"{what} holds a line break or another stray character. Paste it again.")
    return text
