"""Works out the module calls of each step from a cluster's variables."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.document import Node
from ..core.errors import KeelsonError
from ..core.values import as_boolean
from .roles import (
    ADOPTION_ROLE,
    AUDIT_ROLE,
    KMS_ROLE,
    ONLY_FOR_DECLARED_TUNNELS,
    ONLY_FOR_TUNNEL_RESOURCES,
    TUNNEL_ROLE,
    Role,
)

Variables = Mapping[str, Any]  # Reading one evaluates it, and raises a KeelsonError if that fails.

_FILES_OF_ONE_PROOF = ("contract_file", "baseline_file", "save_receipt", "save_observation")
_FIELDS_OF_A_PROOF = (*_FILES_OF_ONE_PROOF, "repository", "observation_file")


@dataclass(frozen=True, repr=False)
class Call:
    role: Role
    registers: str  # The manual promises the result under this name.
    instead: Mapping[str, Any] = field(default_factory=dict)  # These options do not come from their variables.
    without: Collection[str] = ()
    connection: str = "cluster_connection"

    def options(self, known: Collection[str], variables: Variables) -> dict[str, Any]:
        """`known` are the names of the module's options."""
        names = self.role.variables([option for option in known if option not in (*self.without, *self.instead)])
        given = {option: variables[name] for option, name in names.items() if name in variables}
        return {**connection_of(variables, self.connection), **given, **self.instead}


def connection_of(variables: Variables, name: str = "cluster_connection") -> dict[str, Any]:
    connection = variables.get(name, {})
    if not isinstance(connection, dict):
        raise KeelsonError(f"{name} must be a mapping, such as {{context: prod}}.")
    return connection


def is_on(name: str, variables: Variables) -> bool:
    answer = as_boolean(variables.get(name) or False)
    if answer is None:
        raise KeelsonError(f"{name} must be true or false.")
    return answer


def audit_calls(variables: Variables) -> Iterator[Call]:
    fleet = {"cluster": variables["inventory_hostname"], "clusters": variables["ansible_play_hosts_all"]}
    yield Call(AUDIT_ROLE, "audit_result", {**fleet, **_what_the_sync_writes(variables), **_from_the_project()})


def _what_the_sync_writes(variables: Variables) -> dict[str, Any]:
    """The audit runs first, and must not miss the Secrets that the next step makes. It gets their names alone."""
    if "references" not in str(variables.get("audit_packs")):  # Reading the entries runs their lookups.
        return {}
    synced = {}
    for option in ("files", "namespace", "secrets"):
        if f"audit_synced_{option}" not in variables:
            with suppress(KeelsonError):  # The sync reports its own variables.
                synced[f"synced_{option}"] = variables.get(f"kms_{option}")
    if "synced_secrets" in synced:
        synced["synced_secrets"] = _targets_of(synced["synced_secrets"])
    return synced


def _targets_of(entries: object) -> list[dict[str, Any]]:
    return [
        {name: entry[name] for name in ("name", "kind", "namespace", "namespace_selector") if entry.get(name)}
        for entry in (entries if isinstance(entries, list) else ())
        if isinstance(entry, dict) and entry.get("name")
    ]


def secrets_calls(variables: Variables) -> Iterator[Call]:
    # Not even -e kms_only_path may widen what passes the audit.
    path = variables.get("reconcile_emergency_path")
    emergency = {} if path is None else {"only_path": path, "emergency": True}
    yield Call(KMS_ROLE, "kms_result", {**emergency, **_from_the_project()})


def tunnel_calls(variables: Variables) -> Iterator[Call]:
    if "tunnel_name" in variables or "tunnel_list" in variables:
        yield Call(TUNNEL_ROLE, "tunnel_result", without=ONLY_FOR_TUNNEL_RESOURCES)
    if is_on("tunnel_resources", variables):
        yield Call(TUNNEL_ROLE, "tunnel_resources_result", {"resources": True}, ONLY_FOR_DECLARED_TUNNELS)


def adoption_calls(variables: Variables) -> Iterator[Call]:
    connection = "adoption_connection" if "adoption_connection" in variables else "cluster_connection"
    if "adoption_proofs" not in variables:
        yield Call(ADOPTION_ROLE, "adoption_result", _from_the_project(), connection=connection)
        return
    for proof in Node(variables["adoption_proofs"], ("adoption_proofs",)).elements():
        if unknown := proof.members().keys() - set(_FIELDS_OF_A_PROOF):
            raise proof.error(f"has the unknown field {min(unknown)}. Correct it")
        own = {**proof.value, "contract_file": proof["contract_file"].text(), **_from_the_project()}
        yield Call(ADOPTION_ROLE, "adoption_results", own, ("contract", "folder", *_FILES_OF_ONE_PROOF), connection)


def _from_the_project() -> dict[str, str]:
    """A module starts in its playbook's folder, which here is inside the collection."""
    return {"chdir": str(Path.cwd())}
