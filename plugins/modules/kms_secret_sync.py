#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kms_secret_sync
short_description: Keep Kubernetes Secrets equal to paths in a KMS
version_added: 0.1.0
description:
  - Reads values from a luxfi/kms server over ZAP and writes them to Secrets, only where they differ.
  - With only connection options it syncs every KMSSecret resource. O(secrets) declares Secrets with no CRD.
  - A Secret is written whole or not at all. A failed read or an empty path fails that item and leaves its Secret
    untouched; the other items finish, and then the task fails.
  - No value is ever returned, logged or shown in a diff, so the task needs no C(no_log).
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes
  - keelson.cluster.kubernetes
options:
  secrets:
    description: Secrets to sync, in place of the KMSSecret resources. An empty list syncs none; null counts as unset.
    type: list
    elements: dict
    suboptions:
      name:
        description: The Secret's name.
        type: str
        required: true
      namespace:
        description: Its namespace. Defaults to O(namespace).
        type: str
      path:
        description: The path in the KMS, sent as written. To older servers C(app) and C(/app) are two paths.
        type: str
        default: /
      env:
        description: The environment in the KMS.
        type: str
        default: default
      keys:
        description: The names to sync, which must all exist. By default, every name at the path.
        type: list
        elements: str
      type:
        description: The Secret's type.
        type: str
        default: Opaque
  resources:
    description: Whether to sync the KMSSecret resources. By default, only when O(secrets) is not given.
    type: bool
  namespace:
    description: Sync only the resources in this namespace. Also the default for O(secrets[].namespace).
    type: str
  label_selector:
    description: Sync only the resources that match, such as C(team=shop,tier!=test).
    type: str
  endpoint:
    description:
      - The KMS as C(host:port), or C(https://host:port) for TLS. It overrides every resource's C(hostAPI), for runs
        from outside the cluster.
      - Without it, O(secrets) and resources with no C(hostAPI) use C(zap.kms.svc.cluster.local).
    type: str
  zap_port:
    description:
      - The ZAP port of every C(hostAPI), like the operator's C(ZAP_PORT).
      - By default it is the port in C(hostAPI), or 9999 if that has none or the web's own (80 or 443).
    type: int
  kms_ca_cert:
    description: Path of the CA that verifies an C(https) KMS. By default, the system's CAs.
    type: path
  kms_timeout:
    description: Seconds to wait for a connection to the KMS, and for each of its replies.
    type: float
    default: 5
  node_id:
    description: The name to give a KMS that has an ACL. By default each connection has a random one.
    type: str
  take_over:
    description:
      - Replace the data of a Secret that neither this module nor the original operator wrote.
      - V(true), or a list of the Secrets as C(namespace/name), with C(*) as a wildcard.
    type: raw
  allow_cross_namespace:
    description:
      - Let a resource write a Secret in another namespace than its own.
      - V(true), or a list of the Secrets as for O(take_over).
    type: raw
  allow_key_loss:
    description:
      - Let a Secret lose three or more keys that are over half of it, which is how a half-restored KMS looks.
      - V(true), or a list of the Secrets as for O(take_over).
    type: raw
"""

EXAMPLES = r"""
- name: Sync every KMSSecret resource, through a forwarded port
  keelson.cluster.kms_secret_sync:
    endpoint: 127.0.0.1:9999

- name: Sync two Secrets with no CRD
  keelson.cluster.kms_secret_sync:
    endpoint: 127.0.0.1:9999
    namespace: shop
    secrets:
      - name: database-copy
        path: shop/database
        env: prod
      - name: payments-key
        path: shop/payments
        env: prod
        keys: [API_KEY]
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
from ..module_utils.kms.settings import Settings
from ..module_utils.kms.sync import sync
from ..module_utils.kube.client import connect
from ..module_utils.kube.options import KUBERNETES_OPTIONS
from ..module_utils.module import Task, run_module

SECRET = {
    "name": {"type": "str", "required": True},
    "namespace": {"type": "str"},
    "path": {"type": "str", "default": "/"},
    "env": {"type": "str", "default": "default"},
    "keys": {"type": "list", "elements": "str", "no_log": False},
    "type": {"type": "str", "default": "Opaque"},
}
OPTIONS = {
    **KUBERNETES_OPTIONS,
    "secrets": {"type": "list", "elements": "dict", "options": SECRET, "no_log": False},
    "resources": {"type": "bool"},
    "namespace": {"type": "str"},
    "label_selector": {"type": "str"},
    "endpoint": {"type": "str"},
    "zap_port": {"type": "int"},
    "kms_ca_cert": {"type": "path"},
    "kms_timeout": {"type": "float", "default": 5},
    "node_id": {"type": "str"},
    "take_over": {"type": "raw"},
    "allow_cross_namespace": {"type": "raw"},
    "allow_key_loss": {"type": "raw", "no_log": False},
}


def run(task: Task) -> Report:
    settings = Settings.parse(task.params)
    with connect(task.params, task.environ, read_only=task.check_mode) as client:
        return sync(client, settings, check_mode=task.check_mode)


def main() -> None:
    run_module(run, OPTIONS)


if __name__ == "__main__":
    main()
