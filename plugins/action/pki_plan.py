"""Gathers the inventory for the PKI planner, which runs here on the controller."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.core import records
from ..module_utils.core.consent import Consent
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.outcomes import Report, listed
from ..module_utils.core.results import render, warnings_of
from ..module_utils.core.values import as_list
from ..module_utils.pki.identities import Role
from ..module_utils.pki.inventory import Host, Member
from ..module_utils.pki.leases import check_free
from ..module_utils.pki.messages import Census, Inspection, Stage
from ..module_utils.pki.plan import Plan, Purpose, plan
from ..module_utils.pki.rotation import Goal
from ..module_utils.pki.settings import parse_settings

Inventory = list[tuple[Member, Mapping[str, Any]]]

_SERVERS = {Role.CONTROL_PLANE, Role.ETCD}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments, inventory = self._task.args, list(_inventory(task_vars))
        members: list[Member] = []
        refusals = dict.fromkeys(task_vars["ansible_play_batch"], f"It is in none of the groups {listed(Role)}.")
        for member, variables in inventory:
            try:
                is_in_play = refusals.pop(member.name, None)
                members.append(self._inspected(member, variables) if is_in_play else member)
            except KeelsonError as error:
                members.append(member)
                refusals[member.name] = str(error)
        addresses = {
            m.name: str(v["pki_address"]) for m, v in inventory if _SERVERS & set(m.roles) and "pki_address" in v
        }
        stage, is_dry = arguments.get("stage"), bool(self._task.check_mode)
        inspected = {member.name for member in members if isinstance(member, Host) and Role.AUTHORITY in member.roles}
        censuses = _censuses(inventory) if stage else {}
        goals = {
            m.name: _goal(v["pki_wish"], stage, censuses, is_dry) for m, v in inventory if stage and m.name in inspected
        }
        whole = plan(members, Purpose(bool(arguments.get("restarts")), goals, addresses))
        whole |= Plan(refusals={**refusals, **_locked_out(inventory)})
        report = Report(whole.outcomes, whole.warnings)
        for warning in warnings_of(report):
            Display().warning(warning)
        result = render(report, with_diff=False)
        result.pop("msg", None)
        servers = {member.name for member in members if _SERVERS & set(member.roles)}
        return {
            **result,
            "failed": False,
            "orders": {host: records.dump(order) for host, order in whole.orders.items() if order.has_work},
            "refusals": whole.refusals,
            "duties": {host: records.dump(duty) for host, duty in whole.duties.items()},
            "turns": {host: len(duty.after) for host, duty in whole.duties.items() if host in servers},
            "actions": {host: names for host, names in whole.actions.items() if names},
            "moves": {
                host: {
                    "authority": records.dump(whole.orders[host].authority),
                    "moves": {k: int(v) for k, v in moves.items()},
                }
                for host, moves in whole.moves.items()
            },
        }

    def _inspected(self, member: Member, variables: Mapping[str, Any]) -> Host:
        # Facts outrank the inventory, and a host writes its own. They must not choose what the authority signs.
        if planted := [name for name in variables.get("ansible_facts", ()) if name.startswith("pki_")]:
            raise KeelsonError(f"Its facts set {listed(planted)}. Clear them, and set these in the inventory alone.")
        is_fresh = variables.get("pki_surveyed") == self._task.args.get("survey", "")
        if not (is_fresh and "message" in variables.get("pki_inspection", ())):
            raise KeelsonError("It was not inspected before the plan. Run the role with the linear strategy.")
        settings = variables["pki_host_settings"]
        found = records.load(Inspection, variables["pki_inspection"]["message"])
        if not self._task.check_mode:
            check_free(found.lease)
        return Host(member.name, str(settings["cluster"] or ""), member.roles, parse_settings(settings), found)


def _inventory(task_vars: Mapping[str, Any]) -> Iterator[tuple[Member, Mapping[str, Any]]]:
    groups = {role: dict.fromkeys(task_vars["groups"].get(role.value, ())) for role in Role}
    for name in dict.fromkeys(name for names in groups.values() for name in names):
        variables = task_vars["hostvars"][name]
        roles = tuple(role for role in Role if name in groups[role])
        yield Member(name, str(variables.get("pki_cluster") or ""), roles), variables


def _censuses(inventory: Inventory) -> dict[str, Census]:
    taken = {member.name: variables.get("pki_census", {}).get("message") for member, variables in inventory}
    return {host: records.load(Census, census) for host, census in taken.items() if census}


def _goal(wish: Mapping[str, Any], stage: str, censuses: Mapping[str, Census], is_dry: bool) -> Goal:
    """From an authority's own variables, so that one cluster's consent never serves another."""
    return Goal(
        anchors=tuple(map(str, as_list(wish["anchors"]))),
        stage=Stage[stage.upper()],
        censuses=censuses,
        ignore_nodes=Consent.parse("pki_ignore_nodes", wish["ignore_nodes"]),
        ignore_pods=Consent.parse("pki_ignore_pods", wish["ignore_pods"]),
        is_dry=is_dry,
    )


def _locked_out(inventory: Inventory) -> dict[str, str]:
    causes = {member.cluster: lock["msg"] for member, v in inventory if (lock := v.get("pki_lock", {})).get("failed")}
    return {member.name: causes[member.cluster] for member, _variables in inventory if member.cluster in causes}
