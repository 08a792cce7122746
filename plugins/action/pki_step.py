"""Makes one host's call of a round. It reads the host's variables, and lends the PKI the host's connection."""

from __future__ import annotations

import os
from typing import Any

from ansible.utils.display import Display

from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.text import listed
from ..module_utils.core.values import plain
from ..module_utils.fleet.durable import check_durable, check_remote
from ..module_utils.pki.authority.lock import our_lease
from ..module_utils.pki.config.variables import FOR_ONE_RUN, ON_CONTROLLER, STORED
from ..module_utils.pki.run.carrier import Carrier, Link
from ..plugin_utils.in_process import load_module, run_job
from ..plugin_utils.private_action import PrivateAction
from .pki_plan import journal_of_this_run

load_module("pki_step")  # Ansible loads this file before it forks, so no worker has to import the module again.


class ActionModule(PrivateAction):
    def work(self, arguments: dict[str, Any]) -> dict[str, Any]:
        host = plain(self._task_vars["inventory_hostname"])
        # Facts outrank the inventory, and a host writes its own. They must not choose what the authority signs.
        if planted := [name for name in self._task_vars.get("ansible_facts", ()) if name.startswith("pki_")]:
            raise KeelsonError(f"Its facts set {listed(planted)}. Clear them, and set these in the inventory alone.")
        variables = {name: self._variable(f"pki_{name}") for name in (*STORED, *FOR_ONE_RUN, *ON_CONTROLLER)}
        variables["backup_passphrase"] = variables["backup_passphrase"] or os.environ.get("KEELSON_BACKUP_PASSPHRASE")
        if "awx_job_id" in self._task_vars and "pki_authority" in self._task_vars["group_names"]:
            check_remote(host, self._variable("ansible_connection") or "")
            check_durable([variables["backup_dir"]], self._variable("keelson_volume"))
        link = Link(self._send, lambda text: Display().display(f"{host}: {text}"), our_lease(), self._task.check_mode)
        return Carrier(journal_of_this_run(), host, variables, link).carry(int(arguments["round"]))

    def _variable(self, name: str) -> Any:
        """Returns None for one that is unset or empty, since ansible-core 2.16 turns a templated None into ""."""
        value = plain(self._templar.template(self._task_vars[name])) if name in self._task_vars else None
        return None if value == "" and name != "pki_cluster" else value

    def _send(self, options: dict[str, Any]) -> dict[str, Any]:
        options = {name: value for name, value in options.items() if value is not None}
        return run_job(self, "pki_step", options, self._task_vars)
