#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_adoption_contract
short_description: Draft an adoption contract from a live Application
version_added: 0.1.0
description:
  - Pins the commit that a sync would use now, renders it, and lists its objects, hooks and ready checks,
    for M(keelson.cluster.argocd_adoption_proof). Review the draft before you rely on it.
  - The Application's Helm values and other source settings are copied into it. All of it runs on the task's host.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.adoption
  - keelson.cluster.kubernetes
attributes:
  check_mode:
    description: Returns the same draft, and saves no file.
    support: full
  diff_mode:
    description: There is no change to show.
    support: none
options:
  application:
    description: The Application's name.
    type: str
    required: true
  argocd_namespace:
    description: The namespace in which Argo CD runs.
    type: str
    default: argocd
  application_namespace:
    description: The Application's namespace, if that is another.
    type: str
  controller_workload:
    description: The StatefulSet or Deployment whose image gives Argo CD's version.
    type: str
    default: argocd-application-controller
  health_url:
    description: A public URL that answers 200 while the workload is well. Without one, the draft needs none.
    type: str
  minimum_proving_seconds:
    description: How long the workload must stay undisturbed after the sync.
    type: int
    default: 86400
  allow:
    description: The relaxations to put into the contract.
    type: list
    elements: str
  accept_unknown:
    description: The names of things that a rehearsal reports as C(NOT_UNDERSTOOD), and whose effect you have checked.
    type: list
    elements: str
  dest:
    description:
      - A file for the contract, as JSON.
      - An existing file is kept. The task fails if that is about another cluster, commit or set of objects.
    type: path
"""

EXAMPLES = r"""
- name: Draft the contract
  keelson.cluster.argocd_adoption_contract:
    application: shop
    health_url: https://shop.example.com/healthz
    dest: "{{ evidence }}/contract.json"
"""

RETURN = r"""
contract:
  description: The draft.
  returned: success
  type: dict
"""

from ..module_utils.adoption.draft import draft
from ..module_utils.adoption.options import DRAFT_OPTIONS, Connections, DraftOptions
from ..module_utils.core.outcomes import Answer
from ..module_utils.module import Task, run_module

OPTIONS = {**DRAFT_OPTIONS, "application": {"type": "str", "required": True}, "health_url": {"type": "str"}}


def run(task: Task) -> Answer:
    options, connections = DraftOptions.of(task.params), Connections.of(task.params)
    return draft(task.params["application"], options, connections, task.environ, check_mode=task.check_mode)


def main() -> None:
    run_module(run, OPTIONS, libraries=("yaml",))


if __name__ == "__main__":
    main()
