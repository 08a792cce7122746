"""Sorts an inventory's hosts into clusters, each with one authority."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...core.errors import KeelsonError
from ...core.text import listed
from ..config.settings import Settings
from ..config.variables import RunOptions
from ..model.facts import CaDependants, HostDependants, Inspection
from ..model.layout import KUBELET, SERVER_GROUPS, HostGroup, Layout, title


@dataclass(frozen=True)
class Member:
    """A host of the inventory, whether or not this run reached it."""

    name: str
    cluster: str
    groups: tuple[HostGroup, ...]

    @property
    def is_authority(self) -> bool:
        return HostGroup.AUTHORITY in self.groups

    @property
    def is_server(self) -> bool:
        """Returns whether the host runs etcd or an API server."""
        return not SERVER_GROUPS.isdisjoint(self.groups)


@dataclass(frozen=True)
class Host(Member):
    """A member that was inspected."""

    settings: Settings
    found: Inspection
    clock_offset: int = 0  # Its clock is at least this many seconds ahead of the controller's, or behind if negative.
    seconds_since: int = 0  # So long ago it was inspected.
    dependants: CaDependants | None = None  # Its API server gave this answer.
    searched: HostDependants = field(default_factory=HostDependants)
    was_down: bool = False  # Its API server did not work when the run began.
    may_rejoin: bool = False  # Its files of an earlier CA may then be replaced.


@dataclass(frozen=True)
class Cluster:
    """The members that share one `pki_cluster`."""

    name: str
    authority: Host
    hosts: tuple[Host, ...]
    absent: tuple[Member, ...]  # These members were not inspected.
    unseen: tuple[str, ...]  # These hosts may hold this cluster's files, but were not inspected as its members.

    @property
    def layout(self) -> Layout:
        return self.authority.settings.layout

    def __str__(self) -> str:
        return title(self.name)


def assemble(name: str, members: Sequence[Member], *, is_bootstrap: bool) -> Cluster:
    """Gathers one cluster from all members of the inventory, and refuses it if the inventory is unsound."""
    own = [member for member in members if member.cluster == name]
    options = _only_authority(name, own).settings.options
    # A worker that is away can be left out by its name. A bootstrap must see it, since it may make CAs.
    away = set() if is_bootstrap else _excused(own, options)
    own = [_with_consents(member, options) for member in own if member.name not in away]
    cluster = Cluster(
        name=name,
        authority=_only_authority(name, own),
        hosts=tuple(member for member in own if isinstance(member, Host)),
        absent=tuple(member for member in own if not isinstance(member, Host)),
        unseen=tuple(host for host in _unseen(name, members) if host not in away),
    )
    _check_has_control_plane(name, own)
    _check_sound(cluster, members)
    return cluster


def _check_sound(cluster: Cluster, members: Sequence[Member]) -> None:
    inspected = [member for member in members if isinstance(member, Host)]
    _check_apart(cluster.hosts, inspected)
    _check_node_names(cluster.hosts)
    _check_one_layout(cluster)
    _check_own_keys(cluster, inspected)


def _only_authority(cluster: str, members: Sequence[Member]) -> Host:
    authorities = [member for member in members if member.is_authority]
    if len(authorities) != 1:
        found = listed(member.name for member in authorities) or "none"
        raise KeelsonError(
            f"The group pki_authority needs exactly one host for {title(cluster)}, and has {found}. "
            "Give each cluster one authority, with the same `pki_cluster` as its hosts."
        )
    (authority,) = authorities
    if not isinstance(authority, Host):
        raise KeelsonError(
            f"The authority {authority.name} was not inspected. Make it reachable, and include it in any --limit."
        )
    return authority


def _excused(members: Sequence[Member], options: RunOptions) -> set[str]:
    absent_workers = [member.name for member in members if not (isinstance(member, Host) or member.is_server)]
    return set(filter(options.names_node, absent_workers))


def _with_consents(member: Member, options: RunOptions) -> Member:
    """Notes whether `pki_rejoin` names a host, and takes its kubelet's check away if `pki_ignore_nodes` does."""
    if not isinstance(member, Host):
        return member
    host = replace(member, may_rejoin=options.rejoin.covers(member.name) and not member.is_authority)
    if not options.names_node(host.settings.node_name):
        return host
    restart_plan = host.settings.restart_plan
    probes = {name: probe for name, probe in restart_plan.probes.items() if name != KUBELET}
    return replace(host, settings=replace(host.settings, restart_plan=replace(restart_plan, probes=probes)))


def _unseen(cluster: str, members: Sequence[Member]) -> tuple[str, ...]:
    with_authority = {member.cluster for member in members if member.is_authority}
    unseen = []
    for member in members:
        # A host with no authority has a mistyped or missing `pki_cluster`, so it could belong to any cluster.
        is_stray = member.cluster not in with_authority
        is_absent = member.cluster == cluster and not isinstance(member, Host)
        if is_stray or is_absent:
            unseen.append(member.name)
    return tuple(unseen)


def _check_has_control_plane(cluster: str, members: Sequence[Member]) -> None:
    if not any(HostGroup.CONTROL_PLANE in member.groups for member in members):
        raise KeelsonError(f"The group kube_control_plane has no host for {title(cluster)}. Add one.")


def _check_one_layout(cluster: Cluster) -> None:
    if others := [host.name for host in cluster.hosts if host.settings.layout.name != cluster.layout.name]:
        raise KeelsonError(f"{listed(others)} and the authority differ in `pki_layout`. A cluster has one.")


def _check_own_keys(cluster: Cluster, everyone: Sequence[Host]) -> None:
    """Refuses a key that two clusters trust, since it lets the credentials of one into the other."""
    own = _trust_root_keys(cluster.authority)
    for other in everyone:
        if other.is_authority and other.cluster != cluster.name and own & _trust_root_keys(other):
            raise KeelsonError(
                f"The authorities of {cluster} and {title(other.cluster)} hold the same key. "
                "Give each cluster CAs and a service-account key of its own."
            )


def _trust_root_keys(authority: Host) -> set[str]:
    found = (authority.found.files.get(stored.pair.key) for stored in authority.settings.authority_files.values())
    return {facts.key_id for facts in found if facts and facts.key_id}


def _check_apart(hosts: Sequence[Host], everyone: Sequence[Host]) -> None:
    by_location: dict[str, list[Host]] = defaultdict(list)
    for host in everyone:
        by_location[host.found.location].append(host)
    for host in hosts:
        sharing = by_location[host.found.location]
        with_leaves = [other for other in sharing if set(other.groups) != {HostGroup.AUTHORITY}]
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
