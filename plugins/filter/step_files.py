# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: step_files
short_description: List the task files of one cluster's reconcile (private)
version_added: 0.2.0
description: It is private to the playbook C(keelson.cluster.reconcile), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
positional: identities
options:
  _input:
    description: What the cluster's tasks have registered so far.
    type: dict
    required: true
  identities:
    description: The pin and the first task's result of every cluster.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Use the playbook, which calls this filter
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""

RETURN = r"""
_value:
  description: The files, in order. There are none for a cluster that may be the wrong one.
  type: list
  elements: str
"""

from collections.abc import Callable, Mapping
from typing import Any

from ..module_utils.core.values import plain
from ..module_utils.fleet.progress import Progress
from ..module_utils.fleet.targets import uids_of


def step_files(variables: Mapping[str, Any], identities: Mapping[str, Any]) -> list[str]:
    return Progress.of(plain(variables), uids_of(identities)).files()


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"step_files": step_files}
