"""Holds all that is known of one cluster when a phase is scheduled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from ..config.variables import RunOptions
from ..model.layout import APISERVER
from ..model.plans import HostPlan
from ..model.restarts import RestartPlan
from .clusters import Cluster, Host
from .phases import Phase
from .trust_roots import LoadedTrustRoot


@dataclass(frozen=True)
class Situation:
    phase: Phase
    is_dry: bool
    now: datetime  # This is the authority's time, which will date the certificates.
    cluster: Cluster
    roots: Mapping[str, LoadedTrustRoot]
    host_plans: Mapping[str, HostPlan]  # A refused host has none.
    restart_plans: Mapping[str, RestartPlan]

    @property
    def options(self) -> RunOptions:
        return self.cluster.authority.settings.options

    @property
    def hosts(self) -> list[Host]:
        """Returns the hosts that were not refused."""
        return [host for host in self.cluster.hosts if host.name in self.host_plans]

    @property
    def is_whole(self) -> bool:
        return not self.cluster.unseen and len(self.hosts) == len(self.cluster.hosts)

    @property
    def api_servers(self) -> dict[str, str]:
        """Returns each control plane whose API server can be asked, with that server's address."""
        probes = {host: restart_plan.probes.get(APISERVER) for host, restart_plan in self.restart_plans.items()}
        return {host: probe.address for host, probe in probes.items() if probe}

    def due_restarts(self, host: Host) -> list[str]:
        """Returns the restarts that an earlier run left pending, and those that this plan makes due."""
        return sorted({*host.found.pending, *self.host_plans[host.name].actions})
