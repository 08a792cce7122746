#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: require_durable
short_description: Refuse to keep files in an AWX job's pod (private)
version_added: 0.2.0
description:
  - Fails if a file, or a PKI's authority, would be lost when the job ends.
  - It is private to the collection's own playbooks and roles, and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  files:
    description: Paths on the controller. Empty ones are ignored.
    type: list
    elements: str
    required: true
  proofs:
    description: Adoption proofs, whose evidence files count too.
    type: list
    elements: dict
  take_baseline:
    description: Whether the proofs write their baselines.
    type: bool
  volume:
    description: Where the lasting volume is mounted.
    type: path
  authority:
    description: The name of a PKI's authority.
    type: str
  connection:
    description: How Ansible reaches O(authority).
    type: str
"""

EXAMPLES = r"""
- name: Use a playbook of the collection, which calls this
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""
