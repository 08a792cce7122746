#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet
short_description: Do a small job that the playbooks share (private)
version_added: 0.3.0
description:
  - It is private to the collection's own playbooks, and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  do:
    description:
      - V(choose) checks the inventory and returns the hosts to act on.
      - V(publish) makes an artifact of the failures so far.
      - V(settings) returns the variables for a sync in the cluster.
    type: str
    choices: [choose, publish, settings]
    required: true
  kind:
    description: What the playbook acts on, as for P(keelson.cluster.hosts_for#filter), or V(prepare) or V(resources).
    type: str
  role:
    description: The role that it runs, whose options must not be set without their prefix.
    type: str
"""

EXAMPLES = r"""
- name: Use a playbook of the collection, which calls this
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""
