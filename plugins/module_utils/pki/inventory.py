"""Sorts an inventory's hosts into clusters, each with one authority. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.errors import KeelsonError
from ..core.outcomes import listed, quoted
from .identities import Role
from .messages import Inspection
from .settings import Settings


@dataclass(frozen=True)
class Member:
    """A host of the inventory, whether or not this run reached it."""

    name: str
    cluster: str
    roles: tuple[Role, ...]


@dataclass(frozen=True)
class Host(Member):
    """A member that was inspected."""

    settings: Settings
    found: Inspection


@dataclass(frozen=True)
class Cluster:
    name: str
    authority: Host
    hosts: tuple[Host, ...]
    absent: tuple[Member, ...]  # its members that were not inspected
    unseen: tuple[str, ...]  # hosts that may hold this cluster's files but were not inspected as its members

    def __str__(self) -> str:
        return title(self.name)


def title(cluster: str) -> str:
    return f"cluster {quoted(cluster)}" if cluster else "the cluster with no `pki_cluster`"


def assemble(name: str, members: Sequence[Member]) -> Cluster:
    own = [member for member in members if member.cluster == name]
    authorities = [member for member in own if Role.AUTHORITY in member.roles]
    if len(authorities) != 1:
        found = f"{listed(member.name for member in authorities)}" if authorities else "none"
        raise KeelsonError(
            f"The group pki_authority needs exactly one host for {title(name)}, and has {found}. "
            "Give each cluster one authority, with the same `pki_cluster` as its hosts."
        )
    (authority,) = authorities
    if not isinstance(authority, Host):
        raise KeelsonError(
            f"The authority {authority.name} was not inspected. Make it reachable, and include it in any --limit."
        )
    if not any(Role.CONTROL_PLANE in member.roles for member in own):
        raise KeelsonError(f"The group kube_control_plane has no host for {title(name)}. Add one.")
    hosts = tuple(member for member in own if isinstance(member, Host))
    _check_apart(hosts, [member for member in members if isinstance(member, Host)])
    _check_node_names(hosts)
    if others := [host.name for host in hosts if host.settings.layout is not authority.settings.layout]:
        raise KeelsonError(f"{listed(others)} and the authority differ in `pki_layout`. A cluster has one.")
    # A host with no authority has a mistyped or missing `pki_cluster`, so it could belong to any cluster.
    led = {member.cluster for member in members if Role.AUTHORITY in member.roles}
    unseen = [m.name for m in members if m.cluster not in led or (m.cluster == name and not isinstance(m, Host))]
    return Cluster(name, authority, hosts, tuple(m for m in own if not isinstance(m, Host)), tuple(unseen))


def _check_apart(hosts: Sequence[Host], everyone: Sequence[Host]) -> None:
    by_location: dict[str, list[Host]] = defaultdict(list)
    for host in everyone:
        by_location[host.found.location].append(host)
    for host in hosts:
        sharing = by_location[host.found.location]
        with_leaves = [other for other in sharing if set(other.roles) != {Role.AUTHORITY}]
        if len(with_leaves) > 1 or len({other.cluster for other in sharing}) > 1:
            raise KeelsonError(
                f"The hosts {listed(other.name for other in sharing)} share the folder {host.settings.root} "
                "on one machine. Give each a `pki_root` of its own."
            )


def _check_node_names(hosts: Sequence[Host]) -> None:
    holders: dict[str, str] = {}
    for host in hosts:
        if (name := host.settings.node_name) and holders.setdefault(name, host.name) != host.name:
            raise KeelsonError(
                f"{holders[name]} and {host.name} would both be system:node:{name}. Correct `pki_node_name`."
            )
