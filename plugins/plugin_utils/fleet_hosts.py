"""Gives an action the variables of every host in the inventory. Private."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.core.errors import KeelsonError, attempt
from ..module_utils.fleet.targets import FleetInventory
from .host_variables import HostVariables


class FleetHosts:
    def __init__(self, action: ActionBase, task_vars: Any) -> None:
        self._action = action
        self._task_vars = task_vars
        self._variables: dict[str, HostVariables] = {}

    def of(self, host: str) -> HostVariables:
        if host not in self._variables:
            self._variables[host] = HostVariables.of_host(self._action, self._task_vars, host)
        return self._variables[host]

    def inventory(self) -> FleetInventory:
        groups = self._task_vars["groups"]
        hosts = {host: self.of(host) for host in (*groups["all"], "localhost")}
        # A connection is not evaluated here, since that of a host outside --limit may lack its credentials.
        connected = [host for host, own in hosts.items() if "cluster_connection" in own.written]
        names = {host: attempt(own.get, "pki_cluster") for host, own in hosts.items()}
        cluster_of = {host: str(name) for host, name in names.items() if name and not isinstance(name, KeelsonError)}
        return FleetInventory(groups, set(self._task_vars["ansible_play_hosts_all"]), connected, cluster_of)
