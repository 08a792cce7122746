# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: ready_steps
short_description: List the steps of a reconcile that may run now (private)
version_added: 0.2.0
description: It is private to the playbook C(keelson.cluster.reconcile), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
options:
  _input:
    description: What the cluster's tasks have registered so far.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Use the playbook, which calls this filter
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""

RETURN = r"""
_value:
  description: The steps' names.
  type: list
  elements: str
"""

from collections.abc import Callable, Mapping
from typing import Any

from ..module_utils.core.values import plain
from ..module_utils.fleet.progress import Progress


def ready_steps(variables: Mapping[str, Any]) -> list[str]:
    return Progress.of(plain(variables)).ready()


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"ready_steps": ready_steps}
