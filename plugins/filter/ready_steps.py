# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: ready_steps
short_description: List the steps of a reconcile that may run now (private)
version_added: 0.2.0
description:
  - A step is ready once every step that guards it has passed.
  - It is private to the collection's own playbooks and roles, and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
positional: passed
options:
  _input:
    description: The result of P(keelson.cluster.reconcile_plan#filter).
    type: dict
    required: true
  passed:
    description: The steps that have passed so far.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Use a playbook of the collection, which calls this
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""

RETURN = r"""
_value:
  description: The names of the steps.
  type: list
"""

from collections.abc import Callable

from ..module_utils.core import records
from ..module_utils.core.values import plain
from ..module_utils.fleet.gate import StepPlan


def ready_steps(plan: dict[str, object], passed: list[str]) -> list[str]:
    return records.load(StepPlan, plain(plan)).ready(passed)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"ready_steps": ready_steps}
