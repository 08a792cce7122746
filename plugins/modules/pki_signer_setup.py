#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pki_signer_setup
short_description: Prepare the authority to run a cfssl signer (private)
version_added: 0.2.0
description:
  - Finds the files that the signer reads, and keeps its token.
  - It is private to the role C(keelson.cluster.pki), and can change in any release.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.cluster.attributes
options:
  settings:
    description: The host's variables.
    type: dict
    required: true
  token:
    description: The signer's token.
    type: str
  token_file:
    description: Where the signer reads its token.
    type: path
    required: true
  generate:
    description: Make a token if there is none.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Use the role, which calls this
  ansible.builtin.import_role:
    name: keelson.cluster.pki
"""

RETURN = r"""
files:
  description: The paths of the signer's files.
  returned: success
  type: dict
ca_pin:
  description: The fingerprint by which a joining host knows the CA.
  returned: success
  type: str
"""

from pathlib import Path

from ..module_utils.core.outcomes import Report
from ..module_utils.module import Task, run_module
from ..module_utils.pki.cfssl.server import prepare_signer
from ..module_utils.pki.config.settings import parse_settings

OPTIONS = {
    "settings": {"type": "dict", "required": True},
    "token": {"type": "str", "no_log": True},
    "token_file": {"type": "path", "required": True},
    "generate": {"type": "bool", "default": True},
}


def run(task: Task) -> Report:
    return prepare_signer(
        parse_settings(task.params["settings"]),
        Path(task.params["token_file"]),
        task.params["token"],
        generate=task.params["generate"],
        check_mode=task.check_mode,
    )


def main() -> None:
    run_module(run, OPTIONS, libraries=("cryptography", "yaml"))


if __name__ == "__main__":
    main()
