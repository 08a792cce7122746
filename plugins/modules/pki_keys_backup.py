#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_keys_backup
short_description: Back up or restore the keys of a cluster's authority (private)
version_added: 0.2.0
description:
  - These steps need both the controller and the authority. The passphrase stays on the controller.
  - It is private to the role C(keelson.cluster.pki), and its options and results can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [save, restore]
  settings:
    description: The host's variables.
    type: dict
    required: true
  host:
    description: The authority's name, for the outcomes of a restore.
    type: str
  folder:
    description: Where the backups are, on the controller.
    type: path
  file:
    description: The backup to restore, in place of the newest.
    type: path
  passphrase:
    description: What encrypts the backups.
    type: str
"""

EXAMPLES = r"""
- name: Use the role, which calls this
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
outcomes:
  description: What became of each file, as in the public modules.
  returned: success
  type: list
  elements: dict
"""
