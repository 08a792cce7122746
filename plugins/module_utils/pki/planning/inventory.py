"""Turns the arguments of the action `pki_plan` into a plan, and the plan into what the role's tasks loop over."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from ...core import records
from ...core.consent import Consent
from ...core.errors import KeelsonError
from ...core.text import listed
from ...core.values import as_list
from ..config.settings import parse_settings
from ..model.facts import ClusterFacts, Inspection
from ..model.layout import KUBELET, HostGroup
from ..model.plans import HostPlan
from ..model.restarts import ClusterPlan
from ..model.stored import Lease, Stage
from .clocks import clock_offset
from .clusters import Host, Member
from .phases import PHASES, Phase
from .plan import Plan, PlanOptions, plan
from .rotation_guards import RotationTarget

Variables = Mapping[str, Any]


@dataclass(frozen=True)
class Inventory:
    """All that the role hands to the planner. The module `pki_plan` documents the keys of a host's variables."""

    groups: Mapping[str, Sequence[str]]
    hosts: Mapping[str, Variables]
    play_hosts: Collection[str]
    now: float  # This is the controller's time, after every inspection.

    def members(self) -> list[Member]:
        in_group = {group: set(self.groups.get(group.value, ())) for group in HostGroup}
        members = []
        for name, variables in self.hosts.items():
            groups = tuple(group for group in HostGroup if name in in_group[group])
            members.append(Member(name, str(variables.get("cluster") or ""), groups))
        return members


def plan_inventory(
    inventory: Inventory, phase_name: str, check_lease: Callable[[Lease | None], None], *, is_dry: bool
) -> Plan:
    """Plans one phase. `check_lease` refuses a host whose cluster another run holds."""
    phase = PHASES[phase_name]
    outside = f"It is in none of the groups {listed(HostGroup)}."
    refusals = {name: outside for name in inventory.play_hosts if name not in inventory.hosts}
    members = []
    for member in inventory.members():
        try:
            if member.name in inventory.play_hosts:
                host = _inspected(member, inventory.hosts[member.name], phase, inventory.now)
                if not is_dry:
                    check_lease(host.found.lease)
                member = host
        except KeelsonError as error:
            refusals[member.name] = str(error)
        members.append(member)
    members = [_without_ignored_kubelet(member, members, inventory) for member in members]
    options = PlanOptions(phase, _targets(members, inventory, phase, is_dry=is_dry), _addresses(members, inventory))
    return plan(members, options) | Plan(refusals=refusals | _locked_out(members, inventory))


def instructions(planned: Plan, phase_name: str) -> dict[str, Any]:
    """Returns the plan as the role's tasks read it. The module `pki_plan` documents the keys.

    Ansible can print it, and the user's commands can hold secrets. So each host adds its own again.
    """
    busy = {host: host_plan for host, host_plan in planned.host_plans.items() if host_plan.has_work}
    return {
        "refusals": planned.refusals,
        "host_plans": {host: records.dump(_without_variables(host_plan)) for host, host_plan in busy.items()},
        "changes": {host: _change_lines(host_plan) for host, host_plan in busy.items()},
        "batches": [list(batch) for batch in planned.batches],
        "restart_plans": {host: records.dump(replace(one, commands={})) for host, one in planned.restart_plans.items()},
        "token_renewals": planned.token_renewals,
        "cluster_plans": {host: records.dump(cluster_plan) for host, cluster_plan in planned.cluster_plans.items()},
        "proxy_batches": {host: _proxy_batches(one, planned) for host, one in planned.cluster_plans.items()},
        "asked_by": {host: asked for asked, one in planned.cluster_plans.items() for host in one.hosts},
        "actions": planned.actions,
        "health_checks": _health_checks(planned, PHASES[phase_name]),
        "next_stages": {host: _next_stages(planned, host) for host in planned.next_stages},
    }


def _without_variables(host_plan: HostPlan) -> HostPlan:
    return replace(host_plan, variables="withheld" if host_plan.variables else "")


def _inspected(member: Member, variables: Variables, phase: Phase, now: float) -> Host:
    # Facts outrank the inventory, and a host writes its own. They must not choose what the authority signs.
    if planted := [name for name in variables.get("fact_names", ()) if name.startswith("pki_")]:
        raise KeelsonError(f"Its facts set {listed(planted)}. Clear them, and set these in the inventory alone.")
    if variables.get("phase") != phase.name or "message" not in variables.get("inspection", ()):
        raise KeelsonError("It was not inspected before the plan. Run the role with the linear strategy.")
    settings = variables["settings"]
    found = records.load(Inspection, variables["inspection"]["message"])
    offset = clock_offset(found.now, float(variables["asked_at"]), now)
    return Host(member.name, str(settings["cluster"] or ""), member.groups, parse_settings(settings), found, offset)


def _without_ignored_kubelet(member: Member, members: Sequence[Member], inventory: Inventory) -> Member:
    """Takes the kubelet's check from a host that its authority's `pki_ignore_nodes` names. `true` names none."""
    authorities = [other.name for other in members if other.is_authority and other.cluster == member.cluster]
    options = inventory.hosts[authorities[0]].get("rotation_options") if authorities else None
    if not options or not isinstance(member, Host):
        return member
    patterns = Consent.parse("pki_ignore_nodes", options["ignore_nodes"]).patterns
    if not Consent(tuple(pattern for pattern in patterns if pattern != "*")).covers(member.settings.node_name):
        return member
    restart_plan = member.settings.restart_plan
    probes = {name: probe for name, probe in restart_plan.probes.items() if name != KUBELET}
    return replace(member, settings=replace(member.settings, restart_plan=replace(restart_plan, probes=probes)))


def _addresses(members: Sequence[Member], inventory: Inventory) -> dict[str, str]:
    addresses = {member.name: inventory.hosts[member.name].get("address") for member in members if member.is_server}
    return {name: str(address) for name, address in addresses.items() if address}


def _targets(
    members: Sequence[Member], inventory: Inventory, phase: Phase, *, is_dry: bool
) -> dict[str, RotationTarget]:
    """Reads each cluster's target from its authority's variables, so that one's consent never serves another."""
    if phase.enters is None and not phase.restarts_pods:
        return {}
    cluster_facts = _cluster_facts(inventory)
    targets = {}
    for member in members:
        if isinstance(member, Host) and member.is_authority:
            options = inventory.hosts[member.name]["rotation_options"]
            targets[member.name] = RotationTarget(
                trust_roots=tuple(map(str, as_list(options["trust_roots"]))),
                stage=phase.enters or Stage.TRUSTED,
                cluster_facts=cluster_facts,
                ignore_nodes=Consent.parse("pki_ignore_nodes", options["ignore_nodes"]),
                ignore_pods=Consent.parse("pki_ignore_pods", options["ignore_pods"]),
                is_dry=is_dry,
                ignore_tokens=Consent.parse("pki_ignore_tokens", options["ignore_tokens"]),
                restart_pods=Consent.parse("pki_restart_pods", options["restart_pods"]),
                restart_batch=max(1, int(options["restart_batch"])),
            )
    return targets


def _cluster_facts(inventory: Inventory) -> dict[str, ClusterFacts]:
    facts = {}
    for name, variables in inventory.hosts.items():
        if message := variables.get("cluster_facts", {}).get("message"):
            facts[name] = records.load(ClusterFacts, message)
    return facts


def _locked_out(members: Sequence[Member], inventory: Inventory) -> dict[str, str]:
    """Refuses every host of a cluster whose authority could not take the lock."""
    causes = {}
    for member in members:
        lock = inventory.hosts[member.name].get("lock", {})
        if lock.get("failed"):
            causes[member.cluster] = lock["msg"]
    return {member.name: causes[member.cluster] for member in members if member.cluster in causes}


def _change_lines(host_plan: HostPlan) -> list[str]:
    changes = [change for change in host_plan.changes if change.action.is_change]
    return [f"{change.file}: {'; '.join(change.reasons)}" for change in changes]


def _health_checks(planned: Plan, phase: Phase) -> dict[str, dict[str, bool]]:
    """Lists the hosts whose servers are checked after the last batch."""
    checks = {}
    for host in chain.from_iterable(planned.batches):
        restart_plan = planned.restart_plans[host]
        if restart_plan.probes:
            checks[host] = {"must_run": phase.servers_must_run and restart_plan.is_server}
    return checks


def _proxy_batches(cluster_plan: ClusterPlan, planned: Plan) -> list[list[str]]:
    if cluster_plan.pod_restarts is None:
        return []
    hosts = [host for host in cluster_plan.hosts if KUBELET in planned.restart_plans[host].probes]
    size = cluster_plan.pod_restarts.batch
    return [hosts[first : first + size] for first in range(0, len(hosts), size)]


def _next_stages(planned: Plan, host: str) -> dict[str, Any]:
    stages = {name: stage.label for name, stage in planned.next_stages[host].items()}
    return {
        "authority": records.dump(planned.host_plans[host].authority),
        "stages": stages,
        "lines": [*(f"{name} enters its stage {label}" for name, label in stages.items()), *planned.outlooks[host]],
    }
