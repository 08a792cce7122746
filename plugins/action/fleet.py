"""Does the small jobs that our playbooks share, such as choosing the hosts before they act."""

from __future__ import annotations

import os
from typing import Any

from ..module_utils.core.errors import KeelsonError, attempt
from ..module_utils.fleet.agent.settings import carried_over
from ..module_utils.fleet.roles import ROLES
from ..module_utils.fleet.targets import PREFIXES, choose_targets
from ..plugin_utils.failures import noted_failures
from ..plugin_utils.fleet_hosts import FleetHosts
from ..plugin_utils.host_variables import HostVariables
from ..plugin_utils.in_process import load_module
from ..plugin_utils.private_action import PrivateAction


class ActionModule(PrivateAction):
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments["do"] == "choose":
            return self._choose(arguments["kind"], arguments.get("role"))
        return self._publish() if arguments["do"] == "publish" else self._settings()

    def _choose(self, kind: str, role: str | None) -> dict[str, Any]:
        hosts = FleetHosts(self, self._task_vars)
        targets = choose_targets(hosts.inventory(), "clusters" if kind == "resources" else kind)
        for host in (*targets.hosts, *targets.clusters):
            if error := attempt(hosts.of(host).check, [ROLES[role]] if role else [], PREFIXES[kind]):
                raise KeelsonError(f"{host}: {error}")
        return {"hosts": list(targets.hosts), "clusters": list(targets.clusters), "warnings": list(targets.warnings)}

    def _publish(self) -> dict[str, Any]:
        artifact = {"keelson_failures": noted_failures()}
        return {"ansible_stats": {"data": artifact, "per_host": False, "aggregate": False}}

    def _settings(self) -> dict[str, Any]:
        kms, tunnel = load_module("kms_secret_sync"), load_module("cloudflare_tunnel")
        variables = HostVariables(self, self._task_vars)
        return {"variables": carried_over(variables, kms.OPTIONS, tunnel.OPTIONS, os.environ)}
