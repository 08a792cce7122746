#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_lock
short_description: Hold a cluster for one run (private)
version_added: 0.2.0
description:
  - Takes or releases the lease that the cluster's authority keeps.
  - It is private to the role C(keelson.cluster.pki), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  state:
    description: Whether this run should hold the lease.
    type: str
    required: true
    choices: [held, released]
  settings:
    description: The host's variables.
    type: dict
    required: true
  break_lock:
    description: Take the lease from a run that may still be alive.
    type: bool
    default: false
  lease:
    description: This run. The action plugin sets it.
    type: dict
  dead:
    description: A run from which the lease may be taken. The action plugin sets it.
    type: dict
"""

EXAMPLES = r"""
- name: Use the role, which calls this
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
holder:
  description: The run that holds the lease afterwards.
  returned: success
  type: dict
"""

from ..module_utils.core import records
from ..module_utils.core.outcomes import Report
from ..module_utils.module import Task, run_module
from ..module_utils.pki.authority.lock import release_lease, take_lease
from ..module_utils.pki.config.settings import parse_settings
from ..module_utils.pki.model.stored import Lease

OPTIONS = {
    "state": {"type": "str", "required": True, "choices": ["held", "released"]},
    "settings": {"type": "dict", "required": True},
    "break_lock": {"type": "bool", "default": False},
    "lease": {"type": "dict"},
    "dead": {"type": "dict"},
}


def run(task: Task) -> Report:
    task.refuse_check_mode()
    folder_spec = parse_settings(task.params["settings"]).folder_spec
    ours = records.load(Lease, task.params["lease"])
    if task.params["state"] == "released":
        release_lease(folder_spec, ours)
        return Report()
    dead = records.load(Lease, task.params["dead"]) if task.params["dead"] else None
    return Report(values={"holder": records.dump(take_lease(folder_spec, ours, dead))})


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
