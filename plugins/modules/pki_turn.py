#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_turn
short_description: Stop a rolling restart after a server that failed (private)
version_added: 0.2.0
description:
  - Fails unless each server before this host has finished its turn.
  - It is private to the role C(keelson.cluster.pki), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  phase:
    description: The name of the current phase.
    type: str
    required: true
  earlier:
    description: The servers before this host, each with the last phase that it C(finished).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Use the role, which calls this
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""
