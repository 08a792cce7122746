"""Reads the connection options, and how the environment fills in what a task leaves out."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import KeelsonError
from ..core.values import as_boolean, as_list

_PROXY_HEADERS = ("proxy_basic_auth", "basic_auth", "user_agent")

KUBERNETES_OPTIONS: dict[str, dict[str, Any]] = {
    "kubeconfig": {"type": "path"},
    "kubeconfig_content": {"type": "str", "no_log": True},
    "context": {"type": "str"},
    "host": {"type": "str"},
    "api_key": {"type": "str", "no_log": True},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
    "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
    "client_cert": {"type": "path", "aliases": ["cert_file"]},
    "client_key": {"type": "path", "aliases": ["key_file"], "no_log": False},
    "proxy": {"type": "str"},
    "no_proxy": {"type": "str"},
    "proxy_headers": {
        "type": "dict",
        "options": {name: {"type": "str", "no_log": name != "user_agent"} for name in _PROXY_HEADERS},
    },
    "persist_config": {"type": "bool"},
    "impersonate_user": {"type": "str"},
    "impersonate_groups": {"type": "list", "elements": "str"},
    "request_timeout": {"type": "float", "default": 30},
}

_NAMES_A_CLUSTER = ("kubeconfig", "kubeconfig_content", "context", "host")
# These hold for any cluster. Impersonation is among them because dropping it would widen what a run may do.
_ALWAYS_FROM_ENVIRONMENT = ("proxy", "no_proxy", "persist_config", "impersonate_user", "impersonate_groups")


@dataclass(frozen=True, repr=False)
class Connection:
    """How to reach one cluster. With `uses_kubeconfig`, the other fields override what the kubeconfig says."""

    uses_kubeconfig: bool = False
    is_in_pod: bool = False  # The cluster meant is that of the pod that we run in.
    kubeconfig: str | None = None
    kubeconfig_content: str | None = None
    context: str | None = None
    host: str | None = None
    api_key: str | None = None
    username: str | None = None
    password: str | None = None
    validate_certs: bool | None = None
    ca_cert: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    proxy: str | None = None
    no_proxy: str | None = None
    proxy_headers: Mapping[str, str] = field(default_factory=dict)
    persist_config: bool | None = None
    impersonate_user: str | None = None
    impersonate_groups: tuple[str, ...] = ()
    request_timeout: float = 30
    environ: Mapping[str, str] = field(default_factory=dict)  # It holds the proxies, and goes to credential plugins.


def _where_to_connect(values: Mapping[str, Any], given: Collection[str], environ: Mapping[str, str]) -> dict[str, Any]:
    """Chooses between a host that the options name, the cluster of the pod that we run in, and a kubeconfig."""
    has_credentials = any(values.get(name) for name in ("api_key", "password", "client_cert"))
    named_file = any(name in values for name in ("kubeconfig", "kubeconfig_content", "context"))
    if "host" in values and (has_credentials or ("host" in given and not named_file)):
        return {"uses_kubeconfig": False}
    if not named_file and environ.get("KUBERNETES_SERVICE_HOST"):
        return {"is_in_pod": True}
    return {"uses_kubeconfig": True}


def resolve(params: Mapping[str, Any], environ: Mapping[str, str]) -> Connection:
    given = {name: params[name] for name in KUBERNETES_OPTIONS if params.get(name) is not None}
    _check(given)
    names_a_cluster = any(name in given for name in _NAMES_A_CLUSTER)
    inherited = _ALWAYS_FROM_ENVIRONMENT if names_a_cluster else tuple(KUBERNETES_OPTIONS)
    values = {**_from_environment(inherited, environ), **given}
    if values.get("validate_certs") is False and "validate_certs" not in given:
        raise KeelsonError(
            "K8S_AUTH_VERIFY_SSL turns the check of the API server's certificate off, as AWX does for a credential "
            "with no CA. Give it the cluster's CA, or accept this with `validate_certs: false` in the connection."
        )

    values.update(_where_to_connect(values, given, environ))
    # A named context still has to be looked up somewhere.
    values.setdefault("kubeconfig", environ.get("K8S_AUTH_KUBECONFIG") or environ.get("KUBECONFIG") or "~/.kube/config")
    values["proxy_headers"] = _proxy_headers(given.get("proxy_headers", {}), environ)
    values["impersonate_groups"] = tuple(values.get("impersonate_groups", ()))
    return Connection(**values, environ=environ)


def _check(given: Mapping[str, Any]) -> None:
    path = given.get("kubeconfig", "")
    if "\n" in path or path.startswith("{"):
        raise KeelsonError("`kubeconfig` takes a path. Pass a kubeconfig's text in `kubeconfig_content`.")
    if "kubeconfig" in given and "kubeconfig_content" in given:
        raise KeelsonError("Give `kubeconfig` or `kubeconfig_content`, not both.")
    for name in _NAMES_A_CLUSTER:
        if name in given and not given[name].strip():
            raise KeelsonError(f"`{name}` is empty. Give it a value, or omit it to use the environment's cluster.")
    if given.get("request_timeout", 1) <= 0:
        raise KeelsonError("`request_timeout` must be more than 0 seconds.")


def _from_environment(names: tuple[str, ...], environ: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name in names:
        option = KUBERNETES_OPTIONS[name]
        variables = (f"K8S_AUTH_{spelling.upper()}" for spelling in (name, *option.get("aliases", ())))
        variable = next((variable for variable in variables if environ.get(variable)), None)
        if variable and option["type"] not in ("dict", "float"):
            values[name] = _typed(variable, environ[variable], option["type"])
    return values


def _typed(variable: str, text: str, kind: str) -> object:
    if kind == "list":
        return as_list(text)
    if kind == "bool" and as_boolean(text) is None:
        raise KeelsonError(f"{variable} must be true or false.")
    return as_boolean(text) if kind == "bool" else text


def _proxy_headers(given: Mapping[str, str | None], environ: Mapping[str, str]) -> dict[str, str]:
    values = {name: given.get(name) or environ.get(f"K8S_AUTH_PROXY_HEADERS_{name.upper()}") for name in _PROXY_HEADERS}
    return {name: value for name, value in values.items() if value}
