"""Gathers the inventory for the PKI planner, which runs here on the controller."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.core import records
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.outcomes import Report, listed
from ..module_utils.core.results import render, warnings_of
from ..module_utils.pki.identities import Role
from ..module_utils.pki.inventory import Host, Member
from ..module_utils.pki.messages import Inspection, Order
from ..module_utils.pki.plan import Plan, plan
from ..module_utils.pki.settings import parse_settings


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        members: list[Member] = []
        refusals = dict.fromkeys(task_vars["ansible_play_batch"], f"It is in none of the groups {listed(Role)}.")
        for member, variables in _inventory(task_vars):
            try:
                members.append(_inspected(member, variables) if refusals.pop(member.name, None) else member)
            except KeelsonError as error:
                members.append(member)
                refusals[member.name] = str(error)
        whole = plan(members) | Plan(refusals=refusals)
        report = Report(whole.outcomes, whole.warnings)
        for warning in warnings_of(report):
            Display().warning(warning)
        result = render(report, with_diff=False)
        result.pop("msg", None)
        orders = {host: records.dump(order) for host, order in whole.orders.items() if _has_work(order)}
        return {**result, "failed": False, "orders": orders, "refusals": whole.refusals}


def _inventory(task_vars: Mapping[str, Any]) -> Iterator[tuple[Member, Mapping[str, Any]]]:
    groups = {role: dict.fromkeys(task_vars["groups"].get(role.value, ())) for role in Role}
    for name in dict.fromkeys(name for names in groups.values() for name in names):
        variables = task_vars["hostvars"][name]
        roles = tuple(role for role in Role if name in groups[role])
        yield Member(name, str(variables.get("pki_cluster") or ""), roles), variables


def _inspected(member: Member, variables: Mapping[str, Any]) -> Host:
    # Facts outrank the inventory, and a host writes its own. They must not choose what the authority signs.
    if planted := [name for name in variables.get("ansible_facts", ()) if name.startswith("pki_")]:
        raise KeelsonError(f"Its facts set {listed(planted)}. Clear them, and set these in the inventory alone.")
    if "pki_inspection" not in variables:
        raise KeelsonError("It was not inspected before the plan. Run the role with the linear strategy.")
    settings = variables["pki_host_settings"]
    found = records.load(Inspection, variables["pki_inspection"].get("message"))
    return Host(member.name, str(settings["cluster"] or ""), member.roles, parse_settings(settings), found)


def _has_work(order: Order) -> bool:
    return any(change.action.is_change for change in order.changes)
