#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_reconcile
short_description: Take the steps of a reconcile on one cluster (private)
version_added: 0.3.0
description:
  - It reads the host's variables, and sets C(kms_result) and the other steps' results.
  - It is private to the collection's own playbooks, and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  do:
    description: V(begin) and V(sum_up) are about the whole fleet, and surround each cluster's V(steps).
    type: str
    choices: [begin, steps, sum_up]
    required: true
"""

EXAMPLES = r"""
- name: Use a playbook of the collection, which calls this
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""
