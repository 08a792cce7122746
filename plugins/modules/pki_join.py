#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_join
short_description: Get a host's certificates from a cfssl signer (private)
version_added: 0.1.0
description:
  - It also installs the program that renews them.
  - It is private to the role C(keelson.cluster.pki), and its options and results can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  name:
    description: The host's inventory name.
    type: str
    required: true
  settings:
    description: The host's variables.
    type: dict
    required: true
  url:
    description: The signer's URL.
    type: str
    required: true
  token:
    description: The signer's token.
    type: str
    required: true
  label:
    description: The signer's label.
    type: str
    default: ""
  profile:
    description: One profile for every certificate.
    type: str
    default: ""
  pins:
    description: The CAs to accept.
    type: list
    elements: str
    default: []
  trust_on_first_use:
    description: Accept any CA on a host that has none.
    type: bool
    default: false
  renewer:
    description: Where to install the program.
    type: path
"""

EXAMPLES = r"""
- name: Use the role, which calls this
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
ca_pin:
  description: The pin of the signer's CA.
  returned: success
  type: str
python:
  description: The interpreter that can run the program.
  returned: success
  type: str
records:
  description: The folder to give the program.
  returned: success
  type: str
outcomes:
  description: What became of each file, as in the public modules.
  returned: success
  type: list
  elements: dict
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from ..module_utils.core.outcomes import Report
from ..module_utils.module import Task, run_module
from ..module_utils.pki.cfssl.join import Trust, join
from ..module_utils.pki.cfssl.renewer import install_renewer
from ..module_utils.pki.config.settings import parse_settings
from ..module_utils.pki.model.stored import JoinState, SignerEndpoint

OPTIONS = {
    "name": {"type": "str", "required": True},
    "settings": {"type": "dict", "required": True},
    "url": {"type": "str", "required": True},
    "token": {"type": "str", "required": True, "no_log": True},
    "label": {"type": "str", "default": ""},
    "profile": {"type": "str", "default": ""},
    "pins": {"type": "list", "elements": "str", "default": []},
    "trust_on_first_use": {"type": "bool", "default": False},
    "renewer": {"type": "path"},
}


def run(task: Task) -> Report:
    params, folder_spec = task.params, parse_settings(task.params["settings"]).folder_spec
    signer = SignerEndpoint(params["url"], params["label"], params["profile"], int(params["settings"]["timeout"]))
    join_state = JoinState(params["name"], json.dumps(params["settings"], sort_keys=True), signer)
    trust = Trust(tuple(params["pins"]), params["trust_on_first_use"])
    report = join(join_state, params["token"], trust, check_mode=task.check_mode)
    outcomes = report.outcomes
    if params["renewer"]:
        outcomes += (install_renewer(Path(params["renewer"]), params["name"], check_mode=task.check_mode),)
    values = {**report.values, "records": str(Path(folder_spec.root, folder_spec.prefix)), "python": sys.executable}
    return replace(report, outcomes=outcomes, values=values)


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
