#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_install
short_description: Run the sync of KMSSecrets and CloudflareTunnels inside the cluster
version_added: 0.3.0
description:
  - Installs the CRDs, and in C(keelson-system) the Deployment C(keelson-sync) with its account and its settings.
  - The task waits until the pod has taken its first pass.
  - The playbook C(keelson.cluster.install) calls this with the inventory's C(kms_) and C(tunnel_) variables.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes
  - keelson.cluster.kubernetes
options:
  image:
    description: The image that you have built from the collection's C(Containerfile). Required unless O(state=absent).
    type: str
  state:
    description: V(absent) removes the Deployment and its account, and leaves the CRDs, the resources and the Secrets.
    type: str
    choices: [present, absent]
    default: present
  cluster:
    description: The cluster's name in the log and the metrics.
    type: str
    default: local
  variables:
    description:
      - The variables of the roles C(kms) and C(tunnel) with which each pass runs. They must hold no secret.
      - The files of C(kms_vault_ca_cert) and C(kms_ca_cert) are copied into the cluster.
    type: dict
    default: {}
  interval:
    description: Seconds between the starts of two regular passes.
    type: int
    default: 60
  environment_secret:
    description: A Secret in C(keelson-system) whose keys become the pod's environment, such as C(KEELSON_KMS_MNEMONIC).
    type: str
  pull_secret:
    description: A pull secret in C(keelson-system), for a private image.
    type: str
  wait_timeout:
    description: Seconds to wait for the first pass.
    type: float
    default: 300
"""

EXAMPLES = r"""
- name: Take the sync out of the cluster, and keep its Secrets
  keelson.cluster.cluster_install:
    state: absent
"""

RETURN = r"""
outcomes:
  description: What became of each object, as for M(keelson.cluster.cluster_prepare).
  returned: unless the task failed before it had a plan
  type: list
  elements: dict
outcomes_omitted:
  description: How many outcomes were left out of RV(outcomes).
  returned: with RV(outcomes)
  type: int
summary:
  description: The count of each action.
  returned: with RV(outcomes)
  type: dict
"""

from collections.abc import Mapping
from typing import Any

from ..module_utils.core.errors import KeelsonError
from ..module_utils.core.outcomes import Report
from ..module_utils.core.text import listed
from ..module_utils.kms.declare.crd import KMS_SECRET_VERSIONS, KMS_SECRETS
from ..module_utils.kube.client import connect
from ..module_utils.kube.options import KUBERNETES_OPTIONS
from ..module_utils.module import Task, run_module
from ..module_utils.prepare.agent import AgentOptions, agent_objects
from ..module_utils.prepare.crds import Definition
from ..module_utils.prepare.install import install, read_ca, uninstall
from ..module_utils.tunnel.crd.schema import TUNNEL_VERSIONS, TUNNELS

OPTIONS: dict[str, dict[str, Any]] = {
    **KUBERNETES_OPTIONS,
    "image": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "cluster": {"type": "str", "default": "local"},
    "variables": {"type": "dict", "default": {}},
    "interval": {"type": "int", "default": 60},
    "environment_secret": {"type": "str", "no_log": False},
    "pull_secret": {"type": "str", "no_log": False},
    "wait_timeout": {"type": "float", "default": 300},
}
DEFINITIONS = (Definition(KMS_SECRETS, KMS_SECRET_VERSIONS), Definition(TUNNELS, TUNNEL_VERSIONS))
_SECRET_VARIABLES = ("kms_secrets", "kms_mnemonic", "kms_vault_token", "kms_vault_secret_id", "kms_vault_jwt")


def run(task: Task) -> Report:
    params = task.params
    with connect(params, task.environ, read_only=task.check_mode) as client:
        if params["state"] == "absent":
            return uninstall(client, agent_objects(AgentOptions()), check_mode=task.check_mode)
        objects = agent_objects(_options(params))
        return install(client, DEFINITIONS, objects, params["wait_timeout"], check_mode=task.check_mode)


def _options(params: Mapping[str, Any]) -> AgentOptions:
    variables = params["variables"]
    if not params["image"]:
        raise KeelsonError(
            "Set `image` (install_image) to one that you have built from the collection's Containerfile."
        )
    if params["interval"] < 1:
        raise KeelsonError("`interval` must be at least 1 second.")
    if secret := variables.keys() & {*_SECRET_VARIABLES, "tunnel_api_token", "tunnel_secret"}:
        raise KeelsonError(f"{listed(secret)} would be readable in a ConfigMap. Use `environment_secret`.")
    certificates = {
        name: read_ca(variables[name]) for name in ("kms_vault_ca_cert", "kms_ca_cert") if variables.get(name)
    }
    names = ("image", "cluster", "interval", "variables", "environment_secret", "pull_secret")
    return AgentOptions(**{name: params[name] for name in names}, certificates=certificates)


def main() -> None:
    run_module(run, OPTIONS)


if __name__ == "__main__":
    main()
