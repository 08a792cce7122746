"""Decides where a KMSSecret's author may send us, and what they may read."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from ..core.errors import KeelsonError
from ..core.names import is_within
from ..core.text import quoted
from ..core.values import as_list
from ..zap.address import DEFAULT_HOST, Address, parse_host_api
from ..zap.store import place

Grants = Mapping[str, tuple[str, ...]]

_OWN_SUBTREE = {"*": ("{namespace}",)}
_OWN_VAULT_SUBTREE = {"*": ("secret/{namespace}",)}
# The author wrote the path, and an administrator will paste it where Ansible evaluates text.
_SAFE_TO_PASTE = re.compile(r"([-.\w]+:)?/*[-.\w@+=][-./\w@+=]{0,300}", re.ASCII)


@dataclass(frozen=True)
class Tenancy:
    hosts: frozenset[Address] = frozenset()
    paths: Grants | None = None  # Without it, each namespace has the subtree of its own name.

    @classmethod
    def parse(cls, hosts: Sequence[str] | None, paths: Mapping[str, Any] | None, zap_port: int | None) -> Tenancy:
        grants = {str(namespace): tuple(as_list(value)) for namespace, value in (paths or {}).items()}
        if not all(isinstance(grant, str) and grant.strip() for some in grants.values() for grant in some):
            raise KeelsonError("`allowed_paths` maps each namespace to a list of paths. Write / for the whole store.")
        names = [DEFAULT_HOST] if hosts is None else hosts
        addresses = frozenset(parse_host_api(host, zap_port, "Each of `allowed_hosts`") for host in names)
        return cls(addresses, None if paths is None else grants)

    def check_host(self, address: Address) -> None:
        if address not in self.hosts:
            url = f"https://{address}" if address.tls else str(address)
            raise KeelsonError(
                f"Its hostAPI, {url}, is not among `allowed_hosts`. If that is your KMS, set `endpoint` to it, "
                f'or allow it with `allowed_hosts: ["{url}"]`.'
            )

    def check_path(self, namespace: str, path: str, env: str) -> None:
        # The KMS joins path, env and name into one key, so none may pose as a part of another.
        if "/" in env or {".", ".."} & {*path.split("/"), env}:
            raise KeelsonError(f"{quoted(f'{env}:{path}')} has a dot segment, or a slash in its env. Correct it.")
        if not any(_covers(grant, path, env) for grant in self._grants(namespace, _OWN_SUBTREE)):
            advice = self._how_to_grant(namespace, f"{env}:{path}", _OWN_SUBTREE)
            raise KeelsonError(f"Namespace {namespace} may not read {place(path, env)}. {advice}")

    def check_vault_path(self, namespace: str, path: str) -> None:
        """A grant for one env covers nothing here."""
        if not any(is_within(path, grant) for grant in self._grants(namespace, _OWN_VAULT_SUBTREE)):
            advice = self._how_to_grant(namespace, path, _OWN_VAULT_SUBTREE)
            raise KeelsonError(f"Namespace {namespace} may not read path {quoted(path)}. {advice}")

    def _grants(self, namespace: str, default: Grants) -> list[str]:
        paths = default if self.paths is None else self.paths
        matching = (grants for pattern, grants in paths.items() if fnmatchcase(namespace, pattern))
        return [grant.replace("{namespace}", namespace) for grants in matching for grant in grants]

    def _how_to_grant(self, namespace: str, grant: str, default: Grants) -> str:
        """Shows no other namespace's grants, since the resource's author can read this in its status."""
        if not _SAFE_TO_PASTE.fullmatch(grant):
            return "Name a narrower or plainer path, or grant it in `allowed_paths`."
        if self.paths is None:
            return f"If it may, set `allowed_paths: {json.dumps({**default, namespace: [grant]})}`."
        grants = [*self.paths.get(namespace, ()), grant]
        return f"If it may, put this into `allowed_paths`: {json.dumps(namespace)}: {json.dumps(grants)}"


def _covers(grant: str, path: str, env: str) -> bool:
    granted_env, colon, top = grant.partition(":")
    return granted_env == env and is_within(path, top) if colon else is_within(path, grant)
