"""Checks the inventory before a playbook acts on it, and returns the hosts to act on."""

from __future__ import annotations

from typing import Any

from ..module_utils.fleet.gate import check_emergency
from ..module_utils.fleet.targets import FleetInventory, choose_targets
from ..plugin_utils.private_action import PrivateAction


class ActionModule(PrivateAction):
    _requires_connection = False

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        hosts = arguments["hosts"]
        inventory = FleetInventory(
            groups=arguments["groups"],
            play_hosts=set(arguments["play_hosts"]),
            connected=list(dict.fromkeys(arguments["connected"])),
            cluster_of={host: str(hosts[host]["cluster"]) for host in hosts if hosts[host].get("cluster")},
        )
        targets = choose_targets(inventory, arguments["kind"])
        for emergency in (arguments["emergency"], *(hosts[host] for host in targets.clusters)):
            check_emergency({**arguments["emergency"], **emergency})
        return {"hosts": list(targets.hosts), "clusters": list(targets.clusters), "warnings": list(targets.warnings)}
