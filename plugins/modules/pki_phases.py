#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_phases
short_description: List the phases of a rotation (private)
version_added: 0.2.0
description:
  - Fails if the hosts do not agree on the kind of run.
  - It is private to the role C(keelson.cluster.pki), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  drop_old:
    description: Each host's C(pki_drop_old).
    type: list
    elements: bool
    required: true
"""

EXAMPLES = r"""
- name: Use the role, which calls this
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
phases:
  description: What the role loops over.
  returned: success
  type: list
"""
