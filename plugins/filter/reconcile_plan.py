# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: reconcile_plan
short_description: Choose the steps of a reconcile for one cluster (private)
version_added: 0.2.0
description:
  - Reads which steps the variables and tags ask for, and finds misspelt variables.
  - It is private to the collection's own playbooks and roles, and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
options:
  _input:
    description: The names of the host's variables.
    type: list
    elements: str
    required: true
  switched_on:
    description: The values of the variables that switch a step on.
    type: dict
  clusters:
    description: The hosts of the group C(clusters).
    type: list
    elements: str
  run_tags:
    description: The tags to run.
    type: list
    elements: str
  skip_tags:
    description: The tags to skip.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Use a playbook of the collection, which calls this
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""

RETURN = r"""
_value:
  description: The plan, for P(keelson.cluster.ready_steps#filter) and the report.
  type: dict
"""

from collections.abc import Callable
from pathlib import Path

from ansible.module_utils.common.yaml import yaml_load

from ..module_utils.core import records
from ..module_utils.fleet.gate import Configuration, Tags, plan_steps
from ..module_utils.fleet.variables import near_misses


def reconcile_plan(
    names: list[str], switched_on: dict[str, bool], clusters: list[str], run_tags: list[str], skip_tags: list[str]
) -> object:
    configuration = Configuration(
        variables=frozenset(names),
        switched_on=frozenset(name for name, is_on in switched_on.items() if is_on),
        cluster_count=len(clusters),
    )
    misspelt = near_misses(names, role_variables())
    return records.dump(plan_steps(configuration, Tags(run_tags, skip_tags), misspelt))


def role_variables() -> set[str]:
    """Reads the names of every role's variables from its argument spec."""
    names: set[str] = set()
    for file in Path(__file__).parents[2].glob("roles/*/meta/argument_specs.yml"):
        for entry_point in yaml_load(file.read_text())["argument_specs"].values():
            names.update(entry_point["options"])
    return names


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"reconcile_plan": reconcile_plan}
