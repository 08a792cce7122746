#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: reconcile_start
short_description: Begin one cluster's reconcile (private)
version_added: 0.2.0
description:
  - Fixes the plan, and identifies the cluster if the plan asks for that.
  - It is private to the playbook C(keelson.cluster.reconcile), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes.read_only
  - keelson.cluster.kubernetes
options:
  plan:
    description: The steps that the cluster is to get.
    type: dict
  cluster:
    description: The cluster's name in the inventory.
    type: str
  only:
    description: If it is given, the clusters that are to get any step.
    type: raw
  pin:
    description: The UID that the cluster must have.
    type: str
  require_pin:
    description: Whether O(pin) must be given.
    type: bool
  emergency:
    description: The path and the reason of an emergency run.
    type: dict
"""

EXAMPLES = r"""
- name: Use the playbook, which calls this action
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""
