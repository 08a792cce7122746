#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_keys_transfer
short_description: Send or receive the keys of a cluster's authority (private)
version_added: 0.2.0
description:
  - This is the authority's end of M(keelson.cluster.pki_keys_backup). Keys travel only encrypted.
  - It is private to the role C(keelson.cluster.pki), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  step:
    description: V(export) sends the keys. V(offer) makes a one-time key, and V(restore) takes keys encrypted to it.
    type: str
    required: true
    choices: [export, offer, restore]
  settings:
    description: The host's variables.
    type: dict
    required: true
  receiver:
    description: The controller's public key, for V(export).
    type: str
  sealed:
    description: The encrypted keys, for V(restore).
    type: str
  host:
    description: The authority's name, for V(restore).
    type: str
"""

EXAMPLES = r"""
- name: Use the role, which calls this
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
message:
  description: The encrypted keys, or the public part of the one-time key.
  returned: success
  type: str
"""

from ..module_utils.core.outcomes import Report
from ..module_utils.module import Task, run_module
from ..module_utils.pki.authority.backup import export_sealed, offer_transport_key, restore_sealed
from ..module_utils.pki.config.settings import parse_settings

OPTIONS = {
    "step": {"type": "str", "required": True, "choices": ["export", "offer", "restore"]},
    "settings": {"type": "dict", "required": True},
    "receiver": {"type": "str"},
    "sealed": {"type": "str"},
    "host": {"type": "str"},
}


def run(task: Task) -> Report:
    settings = parse_settings(task.params["settings"])
    if task.params["step"] == "export":
        return Report(values={"message": export_sealed(settings, task.params["receiver"])})
    task.refuse_check_mode()
    if task.params["step"] == "offer":
        return Report(values={"message": offer_transport_key(settings)})
    return Report(tuple(restore_sealed(settings, task.params["sealed"], task.params["host"])))


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
