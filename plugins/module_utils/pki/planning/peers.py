"""Gives each server the peers whose health it must mind before it restarts."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ...core.names import host_port
from ..model.layout import APISERVER, COMPONENTS, ETCD
from ..model.restarts import Probe, RestartPlan
from .clusters import Cluster, Host, Member

_NEED_PEERS = (ETCD, APISERVER)


def plan_restarts(cluster: Cluster, admitted: Collection[str], addresses: Mapping[str, str]) -> dict[str, RestartPlan]:
    """Completes each admitted host's restart plan. `addresses` are those of the servers outside this run."""
    servers = [member for member in (*cluster.hosts, *cluster.absent) if member.is_server]
    plans = {}
    for host in cluster.hosts:
        if host.name in admitted:
            probes = _probes_with_peers(host, servers, addresses)
            plans[host.name] = replace(host.settings.restart_plan, host=host.name, probes=probes)
    return plans


def _probes_with_peers(host: Host, servers: Collection[Member], addresses: Mapping[str, str]) -> dict[str, Probe]:
    probes = dict(host.settings.restart_plan.probes)
    others = [member for member in servers if member is not host]
    for component in probes.keys() & _NEED_PEERS:
        probe = probes[component]
        peers = [member for member in others if set(COMPONENTS[component]) & set(member.groups)]
        probes[component] = replace(
            probe, peers=tuple(_address(peer, component, probe.port, addresses) for peer in peers)
        )
    return probes


def _address(peer: Member, component: str, usual_port: int, addresses: Mapping[str, str]) -> str:
    """Returns where a peer's server listens, or an empty string if that is unknown."""
    if isinstance(peer, Host):
        probe = peer.settings.restart_plan.probes.get(component)
        return probe.address if probe else ""
    return host_port(addresses[peer.name], usual_port) if peer.name in addresses else ""
