"""Holds all that is known of one cluster when a phase is scheduled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from ..config.variables import RunOptions
from ..model.layout import APISERVER, KUBELET
from ..model.plans import HostPlan
from ..model.restarts import NodeChoice, RestartPlan
from ..model.stored import Rotation, Stage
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

    @property
    def nodes(self) -> NodeChoice:
        probes = [restart_plan.probes.get(KUBELET) for restart_plan in self.restart_plans.values()]
        return NodeChoice(tuple(probe.node for probe in probes if probe), self.options.ignore_nodes.patterns)

    @property
    def api_services(self) -> tuple[str, ...]:
        """Returns the aggregated API servers that were seen to work, in this run or earlier in a rotation."""
        names = {name for host in self.hosts if host.dependants for name in host.dependants.api_services}
        names.update(*(root.rotation.api_services for root in self.roots.values() if root.rotation))
        return tuple(name for name in sorted(names) if not self.options.accept.covers(f"apiservice/{name}"))

    def rotations_at(self, stage: Stage) -> dict[str, Rotation]:
        """Returns those of the rotations that the user names which are at this stage."""
        named = {name: root.rotation for name, root in self.roots.items() if name in self.options.trust_roots}
        return {name: rotation for name, rotation in named.items() if rotation and rotation.stage is stage}

    def signs_without_chain(self, name: str) -> bool:
        """Returns whether a CA's successor is about to sign, and the CA cannot vouch for it."""
        root = self.roots[name]
        is_trusted = root.rotation is not None and root.rotation.stage is Stage.TRUSTED
        return is_trusted and root.certificate is not None and not root.certificate.may_certify_a_ca

    def awaits_consent_to_sign(self, name: str) -> bool:
        return self.signs_without_chain(name) and not self.options.accept.covers(f"no-chain:{name}")

    @property
    def behind(self) -> list[str]:
        """Returns the hosts that have yet to finish the current stage."""
        return [host.name for host in self.hosts if self.host_plans[host.name].has_work or host.found.pending]
