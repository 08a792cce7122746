#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kms_secret
short_description: Write, generate or delete values in a KMS
version_added: 0.1.0
description:
  - Keeps the named values at one path of a luxfi/kms server. Other names there are left alone.
  - No value is ever returned, logged or shown in a diff. The lookup P(keelson.cluster.kms#lookup) reads one.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes
  - keelson.cluster.kms
  - keelson.cluster.kms.identity
options:
  path:
    description: The path in the KMS, sent as written.
    type: str
    required: true
  env:
    description: The environment in the KMS.
    type: str
    default: default
  values:
    description: Names and their texts, of up to 3 MiB each.
    type: dict
  base64_values:
    description: Names and their bytes, in base64.
    type: dict
  generate:
    description:
      - Names that get random letters and digits if they have no value yet.
      - The KMS has no conditional write, so only one run at a time may generate a name. Use C(run_once).
    type: list
    elements: str
  length:
    description: The characters in a generated value, from 16 to 4096.
    type: int
    default: 32
  state:
    description: V(absent) deletes O(keys), or without it every name in the other options.
    type: str
    choices: [present, absent]
    default: present
  keys:
    description: The names to delete.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Store a user name, and generate its password once
  keelson.cluster.kms_secret:
    endpoint: 127.0.0.1:9999
    path: shop/cache
    env: prod
    values: {USERNAME: cache-client}
    generate: [PASSWORD]

- name: Delete a value
  keelson.cluster.kms_secret:
    endpoint: 127.0.0.1:9999
    path: shop/cache
    env: prod
    keys: [OLD_PASSWORD]
    state: absent
"""

RETURN = r"""
outcomes:
  description: What became of each object, failures first and changes next. At most 1000 are listed.
  returned: unless the task failed before it had a plan
  type: list
  elements: dict
  contains:
    kind:
      description: The object's kind.
      type: str
    namespace:
      description: Its namespace, or an empty string.
      type: str
    name:
      description: Its name.
      type: str
    action:
      description: What was done, or in check mode would be.
      type: str
      choices: [created, updated, deleted, unchanged, failed]
    reasons:
      description: Why, in words for people.
      type: list
      elements: str
outcomes_omitted:
  description: How many outcomes were left out of RV(outcomes) to keep the result small.
  returned: with RV(outcomes)
  type: int
summary:
  description: The count of each action, omitted outcomes included.
  returned: with RV(outcomes)
  type: dict
  sample: {created: 1, updated: 0, deleted: 0, unchanged: 2, failed: 0}
"""

from contextlib import closing

from ..module_utils.core.outcomes import Report
from ..module_utils.kms.entries import Wishes, reconcile
from ..module_utils.module import Task, run_module
from ..module_utils.zap.client import ZapClient
from ..module_utils.zap.dialing import KMS_OPTIONS, one_server

OPTIONS = {
    **KMS_OPTIONS,
    "path": {"type": "str", "required": True},
    "env": {"type": "str", "default": "default"},
    "values": {"type": "dict", "no_log": True},
    "base64_values": {"type": "dict", "no_log": True},
    "generate": {"type": "list", "elements": "str"},
    "length": {"type": "int", "default": 32},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "keys": {"type": "list", "elements": "str", "no_log": False},
}


def run(task: Task) -> Report:
    wishes = Wishes.parse(task.params)
    with closing(ZapClient(*one_server(task.params, task.environ))) as client:
        return reconcile(client, wishes, check_mode=task.check_mode)


def main() -> None:
    run_module(run, OPTIONS, masks=False, required_one_of=[("values", "base64_values", "generate", "keys")])


if __name__ == "__main__":
    main()
