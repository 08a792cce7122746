#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_step
short_description: One step of the pki role on one host (private)
version_added: 0.1.0
description:
  - This module is private to the role C(keelson.cluster.pki), and its options and results can change in any release.
  - The steps share one module because Ansible packs each module anew for every run.
author: The keelson.cluster maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: Predicts the changes and makes none.
    support: partial
    details: Only V(inspect) runs in check mode. The role stops at the plan.
  diff_mode:
    description: Shows each change.
    support: full
requirements:
  - cryptography >= 38
  - PyYAML
options:
  step:
    description: What to do. V(sign) runs on the authority, the others on the host. V(all) is for the authority itself.
    type: str
    required: true
    choices: [inspect, request, sign, install, all]
  settings:
    description: The host's variables, for each step but V(request) and V(sign).
    type: dict
  thorough:
    description: Also look at files that are not ours, for a rotation.
    type: bool
    default: false
  host_plan:
    description: The host's share of the plan, from M(keelson.cluster.pki_plan).
    type: dict
  restart_plan:
    description: The host's restart plan. With it, health is noted and the old files are kept before any is replaced.
    type: dict
  previous:
    description: The RV(message) of the step before, for V(sign) and V(install).
    type: dict
"""

EXAMPLES = r"""
- name: Use the role, which calls this module
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
message:
  description: Public facts for the next step. Shared keys in it are encrypted to their receiver.
  returned: from every step but V(install)
  type: dict
outcomes:
  description: What became of each file, as in the public modules.
  returned: success
  type: list
  elements: dict
"""

# A packed module compiles all that it imports, on each call. So what only some steps need is imported where it is used.
from dataclasses import replace

from ..module_utils.core import records
from ..module_utils.core.outcomes import Report
from ..module_utils.module import Task, run_module
from ..module_utils.pki.config.settings import parse_settings
from ..module_utils.pki.host.inspect import inspect
from ..module_utils.pki.model.plans import HostPlan, SignedBundle, SigningRequest
from ..module_utils.pki.model.restarts import RestartPlan

OPTIONS = {
    "step": {"type": "str", "required": True, "choices": ["inspect", "request", "sign", "install", "all"]},
    "thorough": {"type": "bool", "default": False},
    "settings": {"type": "dict"},
    "host_plan": {"type": "dict"},
    "restart_plan": {"type": "dict"},
    "previous": {"type": "dict"},
}


def run(task: Task) -> Report:
    if task.params["step"] == "inspect":
        return _passing_on(inspect(parse_settings(task.params["settings"]), thorough=task.params["thorough"]))
    task.refuse_check_mode()
    return _change(task)


def _change(task: Task) -> Report:
    from ..module_utils.pki.authority.sign import sign
    from ..module_utils.pki.host.request import request

    step, previous = task.params["step"], task.params["previous"]
    host_plan = records.load(HostPlan, task.params["host_plan"])
    if step == "all":
        return _install(task, host_plan, sign(host_plan, request(host_plan)))
    if step == "request":
        return _passing_on(request(host_plan))
    if step == "sign":
        return _passing_on(sign(host_plan, records.load(SigningRequest, previous)))
    return _install(task, host_plan, records.load(SignedBundle, previous))


def _install(task: Task, host_plan: HostPlan, signed: SignedBundle) -> Report:
    from ..module_utils.pki.host.install import install

    if host_plan.variables:
        host_plan = replace(host_plan, variables=parse_settings(task.params["settings"]).persisted_variables)
    if task.params["restart_plan"]:
        from ..module_utils.pki.restart.restarts import HostRestarts

        HostRestarts(records.load(RestartPlan, task.params["restart_plan"])).before_change(host_plan)
    return install(host_plan, signed)


def _passing_on(message: object) -> Report:
    return Report(values={"message": records.dump(message)})


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
