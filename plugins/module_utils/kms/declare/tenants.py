"""Decides where a KMSSecret's author may send us, and what they may read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from ...core.errors import KeelsonError
from ...core.names import is_within
from ...core.text import quoted
from ...core.values import as_list
from ...zap.address import DEFAULT_HOST, Address, parse_host_api
from ...zap.store import place

_OWN_SUBTREE = {"*": ("{namespace}",)}
_OWN_VAULT_SUBTREE = {"*": ("secret/{namespace}",)}


@dataclass(frozen=True)
class Tenancy:
    """None stands for an option that is not set: then only our own identity is guarded."""

    hosts: frozenset[Address] | None = None
    paths: Mapping[str, tuple[str, ...]] | None = None

    @classmethod
    def parse(cls, hosts: Sequence[str] | None, paths: Mapping[str, Any] | None, zap_port: int | None) -> Tenancy:
        grants = {str(namespace): tuple(as_list(value)) for namespace, value in (paths or {}).items()}
        if not all(isinstance(grant, str) and grant.strip() for some in grants.values() for grant in some):
            raise KeelsonError("`allowed_paths` maps each namespace to a list of paths. Write / for the whole store.")
        addresses = frozenset(parse_host_api(host, zap_port, "Each of `allowed_hosts`") for host in hosts or ())
        return cls(None if hosts is None else addresses, None if paths is None else grants)

    def check_host(self, address: Address, zap_port: int | None, *, as_us: bool) -> None:
        hosts = {parse_host_api(DEFAULT_HOST, zap_port)} if self.hosts is None and as_us else self.hosts
        if hosts is not None and address not in hosts:
            url = f"https://{address}" if address.tls else address
            raise KeelsonError(f"Its hostAPI, {url}, is not among `allowed_hosts`. Correct one of them.")

    def check_path(self, namespace: str, path: str, env: str, *, as_us: bool) -> None:
        paths = _OWN_SUBTREE if self.paths is None and as_us else self.paths
        if paths is None:
            return
        # The KMS joins path, env and name into one key, so none may pose as a part of another.
        if "/" in env or {".", ".."} & {*path.split("/"), env}:
            raise KeelsonError(f"{quoted(f'{env}:{path}')} has a dot segment, or a slash in its env. Correct it.")
        if not any(_covers(grant, path, env) for grant in _grants(paths, namespace)):
            raise KeelsonError(f"Namespace {namespace} may not read {place(path, env)}. Grant it in `allowed_paths`.")

    def check_vault_path(self, namespace: str, path: str) -> None:
        """Refuses a path outside a namespace's bounds. Vault is always read with our login, so there are
        always bounds. A grant for one env covers nothing here.
        """
        paths = _OWN_VAULT_SUBTREE if self.paths is None else self.paths
        if not any(is_within(path, grant) for grant in _grants(paths, namespace)):
            raise KeelsonError(f"Namespace {namespace} may not read path {quoted(path)}. Grant it in `allowed_paths`.")


def _grants(paths: Mapping[str, tuple[str, ...]], namespace: str) -> list[str]:
    matching = (grants for pattern, grants in paths.items() if fnmatchcase(namespace, pattern))
    return [grant.replace("{namespace}", namespace) for grants in matching for grant in grants]


def _covers(grant: str, path: str, env: str) -> bool:
    granted_env, colon, top = grant.partition(":")
    return granted_env == env and is_within(path, top) if colon else is_within(path, grant)
