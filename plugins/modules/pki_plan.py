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
  phase:
    description: The name of the phase to plan, such as V(bootstrap), V(renew) or V(enter trust).
    type: str
    required: true
  groups:
    description: The inventory's groups, with their hosts.
    type: dict
    required: true
  play_hosts:
    description: The hosts that this run still reaches.
    type: list
    elements: str
    required: true
  hosts:
    description:
      - Every host of the PKI groups, with its C(cluster) and C(address).
      - A host of this run also has its C(settings), its C(fact_names), its C(inspection) and the C(phase) of that.
      - Its C(asked_at) is the controller's time before that inspection.
      - A renewal adds the result of the C(lock), and a rotation the C(rotation_options) and the C(cluster_facts).
    type: dict
    required: true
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
host_plans:
  description: The plan of each host that has files to change.
  returned: success
  type: dict
changes:
  description: A line for each change of each such host.
  returned: success
  type: dict
batches:
  description: Lists of hosts. Those of one list take their turn together, after those of the list before.
  returned: success
  type: list
  elements: list
restart_plans:
  description: What each host needs for its restarts.
  returned: success
  type: dict
health_checks:
  description: The hosts whose servers are checked after the last batch, each with whether they C(must_run).
  returned: success
  type: dict
token_renewals:
  description: The hosts whose pods need new tokens after the last batch, each with the id of the old key.
  returned: success
  type: dict
cluster_plans:
  description: What one control plane of each cluster does through the API at the end.
  returned: success
  type: dict
proxy_batches:
  description: For each such control plane, the batches of hosts that restart their kube-proxy before that.
  returned: success
  type: dict
asked_by:
  description: The control plane in RV(cluster_plans), for each host.
  returned: success
  type: dict
next_stages:
  description: The C(stages) that each authority is to enter, with the C(authority) as the plan saw it.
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
