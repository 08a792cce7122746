"""Defines the plan for one host's restarts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional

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
    after: tuple[str, ...] = ()  # These hosts must have finished their turn first.
    is_server: bool = False  # The host runs etcd or an API server.

    def is_turned_off(self, action: str) -> bool:
        """Returns whether the user has given this restart an empty command."""
        return self.commands.get(action) == ()
