"""Follows the PKI role's tasks in this process: its modules and planner, with a clock and a umask for each host."""

import json
import time

from ansible_collections.keelson.cluster.plugins.module_utils.core import records
from ansible_collections.keelson.cluster.plugins.module_utils.module import Task, result_of
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.facts import CaDependants, ClusterFacts
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.inventory import (
    Inventory,
    instructions,
    plan_inventory,
)
from ansible_collections.keelson.cluster.plugins.modules import pki_restart, pki_rotation, pki_step
from tests.support.schedules import clock, umask

CONTROLLER = "the controller"
IDLE_CLUSTER = {"message": records.dump(ClusterFacts((), CaDependants((), {})))}
NO_CONSENT = dict.fromkeys(("ignore_nodes", "ignore_pods", "ignore_tokens", "restart_pods"), False)


class HostFailedError(Exception):
    pass


class Play:
    """No server runs on these hosts, so nothing is restarted and the cluster is not asked."""

    def __init__(self, fleet, trust_roots=()):
        self.hosts = fleet.hosts
        self.clocks, self.umasks = {}, {}
        self._rotation = {**NO_CONSENT, "trust_roots": list(trust_roots), "restart_batch": 1}
        self._failures = {}

    def run(self, phases):
        """Returns why each host failed. As in Ansible, a host that has failed takes no further task."""
        self._failures = {}
        for phase in phases:
            planned = self._plan(phase)
            self._failures.update(planned["refusals"])
            for host, stages in planned["next_stages"].items():
                self._attempt(host, self._call, host, pki_rotation, enter=stages)
            for batch in planned["batches"] if phase.restarts else [list(planned["host_plans"])]:
                for host in batch:
                    self._attempt(host, self._take_turn, host, planned)
        return self._failures

    def _attempt(self, name, work, *arguments, **options):
        try:
            return None if name in self._failures else work(*arguments, **options)
        except HostFailedError as error:
            self._failures[name] = str(error)
            return None

    def _plan(self, phase):
        inputs, groups = {}, {}
        for host, settings in self.hosts.items():
            asked_at = self._controllers_time()
            inspect = {"step": "inspect", "settings": settings, "thorough": phase.enters is not None}
            inputs[host] = {
                "settings": settings,
                "phase": phase.name,
                "asked_at": asked_at,
                "inspection": self._attempt(host, self._call, host, pki_step, **inspect),
                "rotation_options": self._rotation,
                "cluster_facts": IDLE_CLUSTER,
            }
            for group in settings["groups"]:
                groups.setdefault(group, []).append(host)
        inventory = Inventory(groups, inputs, self.hosts.keys() - self._failures.keys(), self._controllers_time())
        with clock(self.clocks.get(CONTROLLER)):
            return instructions(plan_inventory(inventory, phase.name, lambda lease: None, is_dry=False), phase.name)

    def _controllers_time(self):
        return time.time() + self.clocks.get(CONTROLLER, 0)

    def _take_turn(self, host, planned):
        restart_plan = planned["restart_plans"].get(host)
        if restart_plan and self._failures.keys() & set(restart_plan["after"]):
            raise HostFailedError("An earlier server has failed.")
        if host_plan := planned["host_plans"].get(host):
            request = self._call(host, pki_step, step="request", host_plan=host_plan)["message"]
            authority = host_plan["authority"]["host"]
            signed = self._call(authority, pki_step, step="sign", host_plan=host_plan, previous=request)["message"]
            given = {"host_plan": host_plan, "restart_plan": restart_plan, "settings": self.hosts[host]}
            self._call(host, pki_step, step="install", previous=signed, **given)
        if restart_plan:
            self._call(
                host, pki_restart, step="restart", restart_plan=restart_plan, commands=self.hosts[host]["actions"]
            )

    def _call(self, host, module, **arguments):
        defaults = {name: option.get("default") for name, option in module.OPTIONS.items()}
        task = Task(json.loads(json.dumps({**defaults, **arguments})), {}, check_mode=False)
        with clock(self.clocks.get(host)), umask(self.umasks.get(host, 0o022)):
            result, _warnings = result_of(module.run, task, with_diff=False)
        if result.get("failed"):
            raise HostFailedError(result["msg"])
        return result
