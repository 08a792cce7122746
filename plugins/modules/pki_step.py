#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_step
short_description: Make one host's call of a round of the pki role (private)
version_added: 0.1.0
description:
  - A task gives O(round). The action finds the host's call in that round, and sends the other options to the host.
  - It is private to the role C(keelson.cluster.pki), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
requirements:
  - cryptography >= 38
  - PyYAML
options:
  round:
    description: The number of the round, from M(keelson.cluster.pki_plan).
    type: int
  step:
    description: What to do.
    type: str
  host:
    description: The host's inventory name.
    type: str
  settings:
    description: The host's variables.
    type: dict
  content:
    description: What the step needs.
    type: dict
  asks_servers:
    description: Whether an inspection also asks the host's servers how they are.
    type: bool
  token:
    description: The token of a cfssl signer.
    type: str
"""

EXAMPLES = r"""
- name: Use the role, which calls this module
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
outcomes:
  description: What became of each file, as in the public modules.
  returned: success
  type: list
  elements: dict
"""

from ..module_utils.core.outcomes import Report
from ..module_utils.module import Task, run_module
from ..module_utils.pki.run.steps import perform

OPTIONS = {
    "round": {"type": "int"},
    "step": {"type": "str"},
    "host": {"type": "str"},
    "settings": {"type": "dict"},
    "content": {"type": "dict"},
    "asks_servers": {"type": "bool"},
    "token": {"type": "str", "no_log": True},
}


def run(task: Task) -> Report:
    return perform(task.params, is_dry=task.check_mode)


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
