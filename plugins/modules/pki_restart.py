#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_restart
short_description: Restart or check one host's components (private)
version_added: 0.2.0
description:
  - Runs the restarts that are pending on the host, renews its pods' tokens, or checks its servers.
  - It is private to the role C(keelson.cluster.pki), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [restart, tokens, proxy, check]
  restart_plan:
    description: The host's entry in RV(keelson.cluster.pki_plan#module:restart_plans).
    type: dict
    required: true
  commands:
    description: The host's C(pki_actions).
    type: dict
    default: {}
  pod_restarts:
    description: For V(proxy), the part of the cluster's plan that says which pods are too old.
    type: dict
  old_key_id:
    description: For V(tokens), the key whose tokens the kubelet is to replace.
    type: str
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

from dataclasses import replace

from ..module_utils.core import records
from ..module_utils.core.outcomes import Report
from ..module_utils.module import Task, run_module
from ..module_utils.pki.cluster.kube_proxy import restart_kube_proxy
from ..module_utils.pki.config.components import commands_of
from ..module_utils.pki.model.restarts import PodRestarts, RestartPlan
from ..module_utils.pki.restart.health import check_servers
from ..module_utils.pki.restart.restarts import HostRestarts
from ..module_utils.pki.restart.tokens import renew_tokens

OPTIONS = {
    "step": {"type": "str", "required": True, "choices": ["restart", "tokens", "proxy", "check"]},
    "pod_restarts": {"type": "dict"},
    "commands": {"type": "dict", "default": {}},
    "old_key_id": {"type": "str", "no_log": False},
    "restart_plan": {"type": "dict", "required": True},
    "must_run": {"type": "bool", "default": False},
}


def run(task: Task) -> Report:
    restart_plan = records.load(RestartPlan, task.params["restart_plan"])
    if task.params["step"] == "check":
        return check_servers(restart_plan, must_run=task.params["must_run"])
    task.refuse_check_mode()
    if task.params["step"] == "proxy":
        return restart_kube_proxy(restart_plan, records.load(PodRestarts, task.params["pod_restarts"]))
    restart_plan = replace(restart_plan, commands=commands_of({"actions": task.params["commands"]}))
    if task.params["step"] == "tokens":
        return renew_tokens(restart_plan, task.params["old_key_id"])
    return HostRestarts(restart_plan).run()


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
