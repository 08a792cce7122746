#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_plan
short_description: Plan the next rounds of the pki role (private)
version_added: 0.1.0
description:
  - Plans every cluster of the inventory at once, on the controller, from what the hosts have answered so far.
  - It is private to the role C(keelson.cluster.pki), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  job:
    description: What the role was asked to do.
    type: str
    required: true
    choices: [bootstrap, renew, rotate, backup, restore, join, signer]
"""

EXAMPLES = r"""
- name: Use the role, which calls this action
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
itineraries:
  description: For each host, the task files that it includes next, each with the C(number) and C(title) of a round.
  returned: success
  type: dict
loop_variable:
  description: A name for the loop over those, which no enclosing loop has.
  returned: success
  type: str
"""
