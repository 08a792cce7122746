#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_adoption_rehearsal
short_description: Ask whether Argo CD could take a workload over without changing it
version_added: 0.2.0
description:
  - Renders an Application's sources, and makes each write of its sync as a dry run, just as Argo CD would make it.
    It names each object and field that the sync would change, create or roll out, and never a value.
  - It never changes a cluster. It sends dry-run patches, which need the C(patch) verb.
  - All of it runs on the task's host.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.adoption
  - keelson.cluster.kubernetes
attributes:
  check_mode:
    description: Gives the same answer, and saves no file.
    support: full
  diff_mode:
    description: There is no change to show.
    support: none
options:
  application:
    description: The Application's name. Without it, all those in O(application_namespace) are rehearsed.
    type: str
  argocd_namespace:
    description: The namespace in which Argo CD runs.
    type: str
    default: argocd
  application_namespace:
    description: The namespace of the Applications, if that is another.
    type: str
  destination_namespace:
    description: Rehearse only the Applications that deploy to this namespace.
    type: str
  destination:
    description:
      - The name or URL by which Applications know the connected cluster. By default, that of Argo CD's own cluster.
      - Applications for other clusters are listed as V(elsewhere).
    type: str
  controller_workload:
    description: The StatefulSet or Deployment whose image gives Argo CD's version.
    type: str
    default: argocd-application-controller
  exclude:
    description: The names of Applications to leave out.
    type: list
    elements: str
  accept_unknown:
    description: The names of things that a rehearsal reports as C(NOT_UNDERSTOOD), and whose effect you have checked.
    type: list
    elements: str
  allow:
    description: The relaxations for the contracts. Of these, C(relabel) also bears on the verdict.
    type: list
    elements: str
  dest:
    description:
      - A folder that gets a subfolder for each safe Application, with its contract and its baseline.
      - M(keelson.cluster.argocd_adoption_proof) takes it as its C(folder).
    type: path
  health_urls:
    description: For the contracts in O(dest), a public URL by the name of each Application that has one.
    type: dict
  minimum_proving_seconds:
    description: For the contracts in O(dest), how long a workload must stay undisturbed after its sync.
    type: int
    default: 86400
  signing_key:
    description: A secret that keys the digests of the baselines in O(dest). Their proofs then need it too.
    type: str
  fail_unsafe:
    description: Whether the task fails unless RV(safe) is true.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Ask which Applications are safe to adopt
  keelson.cluster.argocd_adoption_rehearsal:
  register: rehearsal

- name: Draft the contracts and take the baselines of those that are
  keelson.cluster.argocd_adoption_rehearsal:
    dest: evidence
"""

RETURN = r"""
safe:
  description: Whether this cluster has Applications, and every one of them is safe to sync.
  returned: always
  type: bool
lines:
  description: The answer as a table, with the details below it.
  returned: always
  type: list
  elements: str
applications:
  description: The answer for each Application.
  returned: always
  type: list
  elements: dict
  contains:
    application:
      description: Its name.
      type: str
    verdict:
      description: V(safe), V(unsafe), V(unknown) if not all of its sync is understood, V(elsewhere) or V(excluded).
      type: str
    revisions:
      description: The commit or chart version of each source, which the verdict is about.
      type: list
      elements: str
    objects:
      description: How many objects were tried.
      type: int
    failures:
      description: The first 100 things that the sync would do, as in M(keelson.cluster.argocd_adoption_proof).
      type: list
      elements: dict
    notes:
      description: What was not rehearsed, and what a later proof would refuse.
      type: list
      elements: str
"""

from ..module_utils.adoption.options import DRAFT_OPTIONS, Connections, SurveyOptions
from ..module_utils.adoption.survey import survey
from ..module_utils.core.outcomes import Answer
from ..module_utils.module import Task, run_module

OPTIONS = {
    **DRAFT_OPTIONS,
    "application": {"type": "str"},
    "destination_namespace": {"type": "str"},
    "destination": {"type": "str"},
    "exclude": {"type": "list", "elements": "str"},
    "health_urls": {"type": "dict"},
    "signing_key": {"type": "str", "no_log": True},
    "fail_unsafe": {"type": "bool", "default": True},
}


def run(task: Task) -> Answer:
    options, connections = SurveyOptions.of(task.params), Connections.of(task.params)
    return survey(options, connections, task.environ, check_mode=task.check_mode)


def main() -> None:
    run_module(run, OPTIONS, libraries=("yaml",))


if __name__ == "__main__":
    main()
