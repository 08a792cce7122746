# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: hosts_for
short_description: List the hosts that a kind of playbook acts on (private)
version_added: 0.2.0
description:
  - Holds the names of the inventory groups in one place.
  - It is private to the collection's own playbooks and roles, and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
positional: kind
options:
  _input:
    description: Ansible's C(groups).
    type: dict
    required: true
  kind:
    description: One of V(clusters), V(pki), V(authorities), V(members) and V(control_planes).
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Use a playbook of the collection, which calls this
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""

RETURN = r"""
_value:
  description: The hosts, in the order of the inventory.
  type: list
"""

from collections.abc import Callable

from ..module_utils.fleet.targets import hosts_for


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"hosts_for": hosts_for}
