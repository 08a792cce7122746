#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_plan
short_description: The plan of the pki role (private)
version_added: 0.1.0
description:
  - Plans every cluster of the inventory at once, on the controller, from the hosts' variables and inspections.
  - It reports a refused host and does not fail, so that the role can fail that host alone.
  - This action is private to the role C(keelson.cluster.pki), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
options:
  survey:
    description: Tells this round of inspections from earlier ones of the run.
    type: str
    default: ""
  restarts:
    description: Plan a renewal or rotation, which restarts components and makes no CA.
    type: bool
    default: false
  stage:
    description: The stage that rotations are to enter.
    type: str
attributes:
  check_mode:
    description: Makes no change in any mode.
    support: full
  diff_mode:
    description: The role lists each host's changes instead.
    support: none
"""

EXAMPLES = r"""
- name: Use the role, which calls this action
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
orders:
  description: The order of each host that has work to do.
  returned: success
  type: dict
duties:
  description: What each host needs for its restarts.
  returned: success
  type: dict
turns:
  description: The place of each server in its cluster's rolling restart.
  returned: success
  type: dict
moves:
  description: The stages that each authority is to enter.
  returned: success
  type: dict
actions:
  description: The actions that each host is to run.
  returned: success
  type: dict
refusals:
  description: Why each refused host is left untouched.
  returned: success
  type: dict
outcomes:
  description: What became of each file, as in the public modules.
  returned: success
  type: list
  elements: dict
"""
