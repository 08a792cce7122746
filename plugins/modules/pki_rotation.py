#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_rotation
short_description: Prepare or record the next stage of a rotation (private)
version_added: 0.2.0
description:
  - On a server, it asks the running cluster a question. On the authority, it enters a stage.
  - It is private to the role C(keelson.cluster.pki), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  question:
    description: What to ask the cluster.
    type: str
    choices: [health, dependants, heartbeats]
  settings:
    description: The host's variables, for a question.
    type: dict
  enter:
    description: The authority's entry in RV(keelson.cluster.pki_plan#module:next_stages).
    type: dict
"""

EXAMPLES = r"""
- name: Use the role, which calls this
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
message:
  description: The cluster's answer, if it gave one.
  returned: success
  type: dict
"""

from collections.abc import Mapping
from typing import Any

from ..module_utils.core import records
from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.outcomes import Report
from ..module_utils.module import Task, run_module
from ..module_utils.pki.authority.rotation_state import enter_stages
from ..module_utils.pki.config.settings import parse_settings
from ..module_utils.pki.model.plans import Authority
from ..module_utils.pki.model.stored import Stage
from ..module_utils.pki.planning.phases import Question
from ..module_utils.pki.restart.cluster_work import ask_cluster

OPTIONS = {
    "question": {"type": "str", "choices": ["health", "dependants", "heartbeats"]},
    "settings": {"type": "dict"},
    "enter": {"type": "dict"},
}


def run(task: Task) -> Report:
    if task.params["question"]:
        return _ask(Question(task.params["question"]), task.params["settings"])
    task.refuse_check_mode()
    authority = records.load(Authority, task.params["enter"]["authority"])
    stages = {name: Stage[label.upper()] for name, label in task.params["enter"]["stages"].items()}
    return Report(tuple(enter_stages(authority, stages)))


def _ask(question: Question, variables: Mapping[str, Any]) -> Report:
    settings = parse_settings(variables)
    try:
        return Report(values={"message": records.dump(ask_cluster(question, settings))})
    except KeelsonError as error:  # Another control plane may answer.
        return Report(warnings=(str(error),))


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
