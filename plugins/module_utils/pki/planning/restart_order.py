"""Gives each host its place in a rolling restart, and the peers whose health it must mind."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ...core.errors import KeelsonError
from ...core.names import host_port
from ..model.layout import APISERVER, COMPONENTS, ETCD
from ..model.restarts import Probe, RestartPlan
from .clusters import Cluster, Host, Member

_NEED_PEERS = (ETCD, APISERVER)


def batches_of(cluster: Cluster, admitted: Collection[str], busy: Collection[str]) -> tuple[tuple[str, ...], ...]:
    """Puts each server into a batch of its own, and then all other hosts that have work into one.

    A server gets its turn even with no work, since it may still present a certificate that an earlier run replaced.
    """
    servers = _servers(cluster, admitted)
    others = tuple(host.name for host in cluster.hosts if host.name in busy and host.name not in servers)
    batches: list[tuple[str, ...]] = [(server,) for server in servers]
    if others:
        batches.append(others)
    return tuple(batches)


def plan_restarts(cluster: Cluster, admitted: Collection[str], addresses: Mapping[str, str]) -> dict[str, RestartPlan]:
    """Completes each admitted host's restart plan. `addresses` are those of the servers outside this run."""
    servers = _servers(cluster, admitted)
    plans = {}
    for host in cluster.hosts:
        if host.name in admitted:
            earlier = servers[: servers.index(host.name)] if host.name in servers else servers
            probes = _probes_with_peers(host, cluster, addresses)
            plans[host.name] = replace(
                host.settings.restart_plan,
                host=host.name,
                probes=probes,
                after=tuple(earlier),
                is_server=host.is_server,
            )
    return plans


def check_earlier_turns(finished_phases: Mapping[str, str | None], phase: str) -> None:
    """Refuses a host's turn unless each server before it has finished its own turn in this phase."""
    for host, finished in finished_phases.items():
        if finished != phase:
            raise KeelsonError(
                f"Left as it was, since {host} did not finish. Mend that host, or leave it out with --limit."
            )


def _servers(cluster: Cluster, admitted: Collection[str]) -> list[str]:
    return [host.name for host in cluster.hosts if host.name in admitted and host.is_server]


def _probes_with_peers(host: Host, cluster: Cluster, addresses: Mapping[str, str]) -> dict[str, Probe]:
    probes = dict(host.settings.restart_plan.probes)
    others = [member for member in (*cluster.hosts, *cluster.absent) if member is not host]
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
