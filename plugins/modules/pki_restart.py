#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_restart
short_description: Restart or check one host's components (private)
version_added: 0.2.0
description:
  - Runs the restarts that are pending on the host, or checks the health and the certificates of its servers.
  - It is private to the role C(keelson.cluster.pki), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [restart, check]
  restart_plan:
    description: The host's entry in RV(keelson.cluster.pki_plan#module:restart_plans).
    type: dict
    required: true
  must_run:
    description: Fail a V(check) where a server does not listen at all.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Use the role, which calls this
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

from ..module_utils.core import records
from ..module_utils.core.outcomes import Report
from ..module_utils.module import Task, run_module
from ..module_utils.pki.model.restarts import RestartPlan
from ..module_utils.pki.restart.health import check_servers
from ..module_utils.pki.restart.restarts import Restarts

OPTIONS = {
    "step": {"type": "str", "required": True, "choices": ["restart", "check"]},
    "restart_plan": {"type": "dict", "required": True},
    "must_run": {"type": "bool", "default": False},
}


def run(task: Task) -> Report:
    restart_plan = records.load(RestartPlan, task.params["restart_plan"])
    if task.params["step"] == "check":
        return check_servers(restart_plan, must_run=task.params["must_run"])
    task.refuse_check_mode()
    return Restarts(restart_plan).run()


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
