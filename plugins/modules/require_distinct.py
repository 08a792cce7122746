#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: require_distinct
short_description: Refuse two hosts that reach one cluster (private)
version_added: 0.2.0
description:
  - Fails if another host has answered with, or is pinned to, this cluster's UID.
  - It is private to the collection's own playbooks and roles, and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  uid:
    description: The UID of this host's cluster.
    type: str
    required: true
  hosts:
    description: Each host's C(cluster_uid) and C(cluster_identity), as C(pin) and C(identity).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Use a playbook of the collection, which calls this
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""
