#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kms_identity_info
short_description: Tell the NodeID of a KMS identity
version_added: 0.1.0
description: Derives the public name under which a signed KMS enrols an identity. It contacts nothing.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes.read_only
  - keelson.cluster.kms.identity
"""

EXAMPLES = r"""
- name: Find the NodeID to enrol
  keelson.cluster.kms_identity_info:
    mnemonic: "{{ kms_mnemonic }}"
    service_path: platform/awx
  register: identity
"""

RETURN = r"""
node:
  description: The NodeID.
  returned: success
  type: str
  sample: NodeID-6MHbbHVyQULbQiY45LKq4FSe4eDAJXYFt
"""

from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.outcomes import Answer
from ..module_utils.module import Task, run_module
from ..module_utils.zap.dialing import IDENTITY_OPTIONS, identity_of


def run(task: Task) -> Answer:
    identity = identity_of(task.params, task.environ)
    if identity is None:
        raise KeelsonError("No identity is set. Set `mnemonic` or KEELSON_KMS_MNEMONIC, and a service path.")
    return Answer({"node": identity.node})


def main() -> None:
    run_module(run, IDENTITY_OPTIONS)


if __name__ == "__main__":
    main()
