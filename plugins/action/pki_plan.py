"""Has the PKI's next rounds planned on the controller, and says which task files each host includes for them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleUndefinedVariable
from ansible.utils.display import Display
from jinja2 import Undefined, UndefinedError

from ..module_utils.core.outcomes import Report
from ..module_utils.core.results import warnings_of
from ..module_utils.core.values import plain
from ..module_utils.fleet.targets import hosts_for
from ..module_utils.pki.authority.lock import our_lease
from ..module_utils.pki.run.conductor import JOBS_WITH_PHASES, Conductor, Leg, begin
from ..module_utils.pki.run.journal import Journal
from ..plugin_utils.private_action import PrivateAction


def journal_of_this_run() -> Journal:
    return Journal(Path(constants.DEFAULT_LOCAL_TMP, "keelson-pki"))  # type: ignore[attr-defined]


class ActionModule(PrivateAction):
    _requires_connection = False

    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        variables, journal, job = self._task_vars, journal_of_this_run(), plain(arguments["job"])
        # Only a plan that an earlier one has included is within that one's loop.
        if variables.get("pki_planned", {}).get("loop_variable", "") not in variables:
            hosts = {
                plain(host): _basics(variables["hostvars"][host]) for host in hosts_for(variables["groups"], "pki")
            }
            begin(journal, job, variables["groups"], hosts)
        live = plain(variables["ansible_play_batch"])
        leg = Conductor(journal, set(live), our_lease(), is_dry=bool(self._task.check_mode)).next_leg()
        for warning in warnings_of(Report(warnings=leg.warnings)):
            Display().warning(warning)
        authorities = set(variables["groups"].get("pki_authority", ())) if job in JOBS_WITH_PHASES else set()
        first = variables["inventory_hostname"]
        itineraries = {host: _itinerary(host, leg, authorities, is_first=host == first) for host in live}
        return {"itineraries": itineraries, "loop_variable": f"pki_leg_{leg.rounds[0].number}"}


def _itinerary(host: str, leg: Leg, authorities: Collection[str], *, is_first: bool) -> list[dict[str, Any]]:
    """Ansible runs includes in the order in which it first hears of them. So the first host asks for every round."""
    rounds = [of_leg for of_leg in leg.rounds if is_first or host in of_leg.hosts]
    stops: list[dict[str, Any]] = [{"file": "round", "number": own.number, "title": own.title} for own in rounds]
    if leg.is_last:
        stops[-1]["file"] = "finish_authority" if host in authorities else "finish"
    else:
        stops.append({"file": "plan", "title": "Plan"})
    return stops


def _basics(variables: Mapping[str, Any]) -> dict[str, str]:
    """Reads what a plan must know also of a host outside this run, whose variables may refer to facts that it lacks."""
    basics = dict.fromkeys(("cluster", "address"), "")
    for name in basics:
        with suppress(KeyError, UndefinedError, AnsibleUndefinedVariable):
            value = variables[f"pki_{name}"]
            basics[name] = "" if isinstance(value, Undefined) else plain(str(value or ""))
    return basics
