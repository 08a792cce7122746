#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_prepare
short_description: Ready a running cluster for this collection
version_added: 0.1.0
description:
  - Installs this collection's CRDs, and waits until they are served.
  - A CRD that someone else installed or edited is never replaced, since a narrower schema would prune users' fields.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.attributes
  - keelson.cluster.kubernetes
options:
  bind_admins:
    description:
      - Also bind C(kubeadm:cluster-admins), the group of C(admin.conf), to C(cluster-admin), as C(kubeadm init) does.
      - On a new cluster only C(super-admin.conf) may do this.
    type: bool
    default: false
  accounts:
    description: The jobs that get a service account C(keelson-JOB) in C(keelson-system), with just their rights.
    type: list
    elements: str
    choices: [secrets, tunnels, audit, proof, reconcile, drift]
    default: []
  proof_namespaces:
    description: Where the account of V(proof) may read workloads and make dry runs. Needs Kubernetes 1.30.
    type: list
    elements: str
    default: []
  nixos_rbac:
    description: Give flannel, the addon manager and the API server the rights that they need in NixOS's PKI layout.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Install the CRDs in the current context's cluster
  keelson.cluster.cluster_prepare:

- name: Also give admin.conf its rights
  keelson.cluster.cluster_prepare:
    kubeconfig: /etc/kubernetes/super-admin.conf
    bind_admins: true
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
from ..module_utils.kms.declare.crd import KMS_SECRET_VERSIONS, KMS_SECRETS
from ..module_utils.kube.client import connect
from ..module_utils.kube.options import KUBERNETES_OPTIONS
from ..module_utils.module import Task, run_module
from ..module_utils.prepare.accounts import job_chains, nixos_chains
from ..module_utils.prepare.crds import Definition
from ..module_utils.prepare.rights import JOBS
from ..module_utils.prepare.run import prepare
from ..module_utils.tunnel.crd.schema import TUNNEL_VERSIONS, TUNNELS

OPTIONS = {
    **KUBERNETES_OPTIONS,
    "bind_admins": {"type": "bool", "default": False},
    "accounts": {"type": "list", "elements": "str", "choices": list(JOBS), "default": []},
    "proof_namespaces": {"type": "list", "elements": "str", "default": []},
    "nixos_rbac": {"type": "bool", "default": False},
}
DEFINITIONS = (Definition(KMS_SECRETS, KMS_SECRET_VERSIONS), Definition(TUNNELS, TUNNEL_VERSIONS))


def run(task: Task) -> Report:
    params = task.params
    chains = [
        *job_chains(params["accounts"], params["proof_namespaces"]),
        *(nixos_chains() if params["nixos_rbac"] else ()),
    ]
    # This module also runs on a control plane, which has only its distribution's Python.
    with connect(task.params, task.environ, read_only=task.check_mode, may_lack_libraries=True) as client:
        return prepare(client, DEFINITIONS, chains, bind_admins=task.params["bind_admins"], check_mode=task.check_mode)


def main() -> None:
    run_module(run, OPTIONS)


if __name__ == "__main__":
    main()
