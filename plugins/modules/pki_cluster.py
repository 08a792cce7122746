#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_cluster
short_description: Update and check a running cluster (private)
version_added: 0.2.0
description:
  - On a control plane, it publishes the trusted CAs, restarts pods, and sees that the cluster works.
  - It is private to the collection's own playbooks and roles, and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  cluster_plan:
    description: The host's entry in RV(keelson.cluster.pki_plan#module:cluster_plans).
    type: dict
    required: true
  settings:
    description: The host's variables.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Use a playbook of the collection, which calls this
  ansible.builtin.import_playbook: keelson.cluster.pki_renew
"""

from ..module_utils.core import records
from ..module_utils.core.outcomes import Report
from ..module_utils.module import Task, run_module
from ..module_utils.pki.config.settings import parse_settings
from ..module_utils.pki.model.restarts import ClusterPlan
from ..module_utils.pki.restart.cluster_work import finish_roll

OPTIONS = {
    "cluster_plan": {"type": "dict", "required": True},
    "settings": {"type": "dict", "required": True},
}


def run(task: Task) -> Report:
    task.refuse_check_mode()
    return finish_roll(records.load(ClusterPlan, task.params["cluster_plan"]), parse_settings(task.params["settings"]))


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
