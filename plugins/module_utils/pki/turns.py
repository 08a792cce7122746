"""Gives each host its place in a rolling restart, and the peers whose health it must mind. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ..core.names import host_port
from .identities import APISERVER, COMPONENTS, ETCD
from .inventory import Cluster, Host, Member
from .messages import Duty, Probe

_QUORATE = (ETCD, APISERVER)


def duties_of(cluster: Cluster, admitted: Collection[str], addresses: Mapping[str, str]) -> dict[str, Duty]:
    """Servers go one at a time, and then all others together. `addresses` are those of hosts outside the run."""
    hosts = [host for host in cluster.hosts if host.name in admitted]
    servers = [host.name for host in hosts if any(_runs(host, component) for component in _QUORATE)]

    def with_peers(host: Host, component: str, probe: Probe) -> Probe:
        peers = [m for m in (*cluster.hosts, *cluster.absent) if m is not host and _runs(m, component)]
        return replace(probe, peers=tuple(_where(peer, component, probe.port, addresses) for peer in peers))

    return {
        host.name: replace(
            host.settings.duty,
            host=host.name,
            probes={c: with_peers(host, c, p) if c in _QUORATE else p for c, p in host.settings.duty.probes.items()},
            after=tuple(servers[: servers.index(host.name)] if host.name in servers else servers),
        )
        for host in hosts
    }


def _runs(member: Member, component: str) -> bool:
    return bool(set(COMPONENTS[component]) & set(member.roles))


def _where(peer: Member, component: str, usual_port: int, addresses: Mapping[str, str]) -> str:
    if isinstance(peer, Host):
        probe = peer.settings.duty.probes.get(component)
        return host_port(probe.host, probe.port) if probe else ""
    return host_port(addresses[peer.name], usual_port) if peer.name in addresses else ""
