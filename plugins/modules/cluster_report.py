#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_report
short_description: The report of the playbook reconcile (private)
version_added: 0.1.0
description: This action is private to the playbook C(keelson.cluster.reconcile), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: Writes its page in a dry run too.
    support: full
  diff_mode:
    description: There is no change to show.
    support: none
options:
  clusters:
    description: The progress and the registered results of each cluster.
    type: dict
  host:
    description: The cluster whose problems to return.
    type: str
  is_first:
    description: Whether this call shows the summary and writes the files.
    type: bool
  identities:
    description: The pin and the first task's result of every cluster.
    type: dict
  play_hosts:
    description: The clusters of this run.
    type: list
    elements: str
  metrics:
    description: Where to write the Prometheus text, on the controller.
    type: path
  in_awx:
    description: Whether files must lie below O(volume).
    type: bool
  volume:
    description: The folder that outlives an AWX job.
    type: path
  pki_hosts:
    description: The C(cluster) of each PKI host, and the C(result) of looking at its certificates.
    type: dict
  groups:
    description: Ansible's C(groups).
    type: dict
  dest:
    description: Where to write the page, on the controller.
    type: path
  fail_on_drift:
    description: Count a dry run's changes among the problems.
    type: bool
"""

EXAMPLES = r"""
- name: Use the playbook, which calls this action
  ansible.builtin.import_playbook: keelson.cluster.reconcile
"""

RETURN = r"""
lines:
  description: The summary.
  returned: success
  type: list
  elements: str
artifact:
  description: The summary as data.
  returned: success
  type: dict
problems:
  description: Why this cluster fails the play.
  returned: success
  type: list
  elements: str
"""
