#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_targets
short_description: Choose the hosts that a playbook acts on (private)
version_added: 0.2.0
description:
  - Fails on an inventory that would mislead the playbook, and names the clusters that it leaves out.
  - It is private to the collection's own playbooks and roles, and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  kind:
    description: What the playbook acts on, as for P(keelson.cluster.hosts_for#filter), or V(prepare).
    type: str
    required: true
  groups:
    description: Ansible's C(groups).
    type: dict
    required: true
  play_hosts:
    description: The hosts of this run.
    type: list
    elements: str
    required: true
  hosts:
    description: Each host's C(pki_cluster) as C(cluster), and the C(path) and C(reason) of its emergency.
    type: dict
    required: true
  connected:
    description: The hosts that set C(cluster_connection).
    type: list
    elements: str
    required: true
  emergency:
    description: The C(path) and C(reason) of an emergency run.
    type: dict
"""

EXAMPLES = r"""
- name: Use a playbook of the collection, which calls this
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""
