#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kms_secret
short_description: Write, generate, rotate, import or delete values in a secret store
version_added: 0.1.0
description:
  - Keeps the named values at one path of luxfi/kms, Vault or OpenBao. Other names there are left alone.
  - No value is ever returned, logged or shown in a diff. The lookup P(keelson.cluster.kms#lookup) reads one.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes
  - keelson.cluster.kubernetes
  - keelson.cluster.kms
  - keelson.cluster.kms.identity
options:
  path:
    description: The path in the store. For Vault it is what C(vault kv get) takes.
    type: str
    required: true
  env:
    description: The environment in luxfi/kms. Vault has none.
    type: str
    default: default
  values:
    description: Names and their texts, of up to 3 MiB each.
    type: dict
  base64_values:
    description: Names and their bytes, in base64. Vault holds only text.
    type: dict
  generate:
    description:
      - Names that get random letters and digits if they have no value yet.
      - Only KV version 2 has a conditional write. With other stores, only one run at a time may generate a name.
    type: list
    elements: str
  rotation:
    description:
      - A label such as C(2026-Q4). The first run with each new label replaces the values in O(generate), in place.
      - The labels that are done are recorded in the store, at C(.keelson-rotations) below O(path).
      - Quote a label that YAML would read as a number, such as C("2026.10").
    type: raw
    version_added: 0.2.0
  env_file:
    description: Path of a C(.env) file to import, on the host that runs the task.
    type: path
    version_added: 0.2.0
  allow_references:
    description: V(true), or the names in O(env_file) whose C(${NAME}) is to be stored as it is written.
    type: raw
    version_added: 0.3.0
  from_secret:
    description:
      - A Secret in the cluster to import. Only this option uses the Kubernetes connection.
      - Once that Secret is synced from a store, only the names that the store lacks are imported.
    type: dict
    version_added: 0.2.0
    suboptions:
      namespace:
        description: The Secret's namespace.
        type: str
        required: true
      name:
        description: Its name.
        type: str
        required: true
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
    description: The names to delete, or the only names to import.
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

- name: Replace a password in Vault, once for this quarter
  keelson.cluster.kms_secret:
    store: vault
    path: secret/shop/cache
    generate: [PASSWORD]
    rotation: 2026-Q4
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

from ..module_utils.core.outcomes import Report
from ..module_utils.kms.stores.options import STORE_OPTIONS, Stores
from ..module_utils.kms.values.desired import DesiredValues
from ..module_utils.kms.values.reconcile import reconcile
from ..module_utils.kube.options import KUBERNETES_OPTIONS
from ..module_utils.module import Task, run_module

SECRET = {"namespace": {"type": "str", "required": True}, "name": {"type": "str", "required": True}}
OPTIONS = {
    **KUBERNETES_OPTIONS,
    **STORE_OPTIONS,
    "path": {"type": "str", "required": True},
    "env": {"type": "str", "default": "default"},
    "values": {"type": "dict", "no_log": True},
    "base64_values": {"type": "dict", "no_log": True},
    "generate": {"type": "list", "elements": "str"},
    "rotation": {"type": "raw"},  # Ansible would turn the number 2026.10 into the label 2026.1.
    "env_file": {"type": "path"},
    "allow_references": {"type": "raw"},
    "from_secret": {"type": "dict", "options": SECRET, "no_log": False},
    "length": {"type": "int", "default": 32},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "keys": {"type": "list", "elements": "str", "no_log": False},
}


def run(task: Task) -> Report:
    scope = Stores.parse(task.params, task.environ).scope(task.params["path"], task.params["env"])
    return reconcile(scope, DesiredValues.parse(task.params, task.environ), check_mode=task.check_mode)


def main() -> None:
    subjects = ("values", "base64_values", "generate", "env_file", "from_secret", "keys")
    run_module(run, OPTIONS, masks=False, required_one_of=[subjects])


if __name__ == "__main__":
    main()
