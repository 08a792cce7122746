"""Defines the plan for one host's restarts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from ...core.consent import Consent
from ...core.names import host_port
from .layout import Pair
from .plans import FolderSpec


@dataclass(frozen=True)
class Probe:
    """The way to check the health of one of a host's servers."""

    host: str
    port: int
    serves: str = ""  # The server should present the certificate in this file.
    client: Optional[Pair] = None
    peers: tuple[str, ...] = ()  # These are the other servers of its kind, as host:port. An unknown one is empty.
    kubeconfig: str = ""  # A kubelet is healthy only if the login in this file renews its Lease.
    node: str = ""

    @property
    def address(self) -> str:
        return host_port(self.host, self.port)


@dataclass(frozen=True)
class RestartPlan:
    """What a host needs in order to restart its components safely."""

    host: str
    folder_spec: FolderSpec
    probes: dict[str, Probe]
    commands: dict[str, tuple[str, ...]]
    timeout: int
    allow_downtime: bool
    kubelet_dir: str = ""
    node: str = ""

    def is_turned_off(self, action: str) -> bool:
        """Returns whether the user has given this restart an empty command."""
        return self.commands.get(action) == ()


@dataclass(frozen=True)
class Moment:
    """A time on the authority's clock, to be compared with times that the Nodes' own clocks gave."""

    time: int
    leads: dict[str, int] = field(default_factory=dict)  # Each of these Nodes is so many seconds ahead, or behind.

    def on(self, node: str) -> int:
        """Returns what that Node's clock read at this moment."""
        return self.time + self.leads.get(node, 0)


@dataclass(frozen=True)
class NodeChoice:
    """The Nodes that count. One whose kubelet the run checks always does, whatever `pki_ignore_nodes` matches."""

    checked: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()

    def counts(self, node: str) -> bool:
        return not Consent(self.ignored).covers(node) or node in self.checked


@dataclass(frozen=True)
class PodRestarts:
    """The pods to restart because they may hold what was replaced."""

    started_before: Moment  # A pod that has a token, and started before this, may know only the old keys.
    wanted: tuple[str, ...]  # These are patterns of namespace/name. kube-proxy is restarted in any case.
    ignored: tuple[str, ...]
    batch: int
    nodes: NodeChoice = field(default_factory=NodeChoice)
    written_at: dict[str, dict[str, int]] = field(default_factory=dict)  # On each Node, these paths changed then.
    rejoined: tuple[str, ...] = ()  # The old keys have ended, so every stale pod of these Nodes restarts.


@dataclass(frozen=True)
class ClusterPlan:
    """What one control plane does and checks through the API, once every host of its cluster has had its turn."""

    nodes: tuple[str, ...]
    leaders: tuple[str, ...]  # These components must hold their Lease.
    trusted: tuple[str, ...] = ()  # The cluster is to publish these CAs.
    signing_file: str = ""  # kubeadm's configuration is to name this file while several CAs are trusted.
    pod_restarts: Optional[PodRestarts] = None
    api_servers: tuple[str, ...] = ()  # The first that listens is asked. This control plane's own comes first.
    client_cas: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Each flag of the API server has these CAs.
    api_services: tuple[str, ...] = ()  # These aggregated API servers must still work.
