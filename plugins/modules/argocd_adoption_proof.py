#!/usr/bin/python
# Copyright (c) The keelson.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: argocd_adoption_proof
short_description: Prove that Argo CD took a running workload over and changed nothing
version_added: 0.1.0
description:
  - Collects evidence from git, Argo CD, the cluster and a public URL, verifies it against a contract, and returns a
    receipt. It reports every failure, and never a value.
  - It never changes a cluster. It sends dry-run patches, which need the C(patch) verb.
  - The clusters are read from the task's host. Everything else, files included, stays on the controller.
author: The keelson.cluster maintainers (!UNKNOWN)
extends_documentation_fragment:
  - keelson.cluster.adoption
  - keelson.cluster.kubernetes
attributes:
  check_mode:
    description: Makes the same proof, and saves no file.
    support: full
  diff_mode:
    description: There is no change to show.
    support: none
options:
  contract:
    description: What is to be proven, as described in C(docs/adoption.md). Give this, O(contract_file) or O(folder).
    type: dict
  contract_file:
    description: The contract as a JSON file, or as YAML if it is named so.
    type: path
  folder:
    description:
      - A folder that M(keelson.cluster.argocd_adoption_rehearsal) has filled, with a subfolder for each Application.
      - Each is proven with its contract and its baseline, and its receipt and its observation are saved beside those.
    type: path
  observation_file:
    description: Verify this saved observation, and contact nothing.
    type: path
  at:
    description: Verify O(observation_file) as if at this RFC 3339 time. The receipt then says C(replayed).
    type: str
  baseline_file:
    description: A baseline from before the sync, to prove that nothing was changed, recreated or rolled out.
    type: path
  take_baseline:
    description:
      - Rehearse the sync and write O(baseline_file), in place of making a proof.
      - The task fails if the sync would change anything, or is not understood.
      - An existing file is brought up to date until a sync has run, and is kept from then on.
    type: bool
    default: false
  save_receipt:
    description: A file for the receipt, verified or not.
    type: path
  save_observation:
    description: A file for the observation.
    type: path
  signing_key:
    description:
      - A secret that signs a collected observation, and that a saved one must have been signed with.
      - It also keys the digests in a baseline, whose proof then needs it too.
    type: str
  fail_unverified:
    description: Whether an unverified proof, or a failed rehearsal, fails the task.
    type: bool
    default: true
  cluster_request:
    description: Private. It carries the controller's request to the task's host.
    type: dict
"""

EXAMPLES = r"""
- name: Before the sync, take a baseline
  keelson.cluster.argocd_adoption_proof:
    contract_file: "{{ evidence }}/contract.json"
    baseline_file: "{{ evidence }}/baseline.json"
    take_baseline: true

- name: A day after the sync, prove the adoption
  keelson.cluster.argocd_adoption_proof:
    contract_file: "{{ evidence }}/contract.json"
    baseline_file: "{{ evidence }}/baseline.json"
    save_observation: "{{ evidence }}/observation.json"
    save_receipt: "{{ evidence }}/receipt.json"
  register: proof

- name: At any later time, replay it
  keelson.cluster.argocd_adoption_proof:
    contract_file: "{{ evidence }}/contract.json"
    observation_file: "{{ evidence }}/observation.json"
    at: "{{ proof.receipt.verified_at }}"
"""

RETURN = r"""
verified:
  description: Whether the adoption is proven, or all those in O(folder) are.
  returned: unless O(take_baseline=true)
  type: bool
safe:
  description: Whether the rehearsed sync would leave every object as it is.
  returned: with O(take_baseline=true), unless a baseline of format 1 is kept
  type: bool
revisions:
  description: The commit or chart version of each source, which the verdict is about.
  returned: with RV(receipt) or RV(safe)
  type: list
  elements: str
receipt:
  description: The verdict, with digests of its evidence, every relaxation, and what it does not cover.
  returned: with RV(verified), without O(folder)
  type: dict
failures:
  description: Everything that stands in the way.
  returned: with RV(receipt) or RV(safe)
  type: list
  elements: dict
  contains:
    code:
      description: A stable code, such as C(DRIFT).
      type: str
    object:
      description: The object, or an empty string.
      type: str
    fields:
      description: JSON pointers into that object, or dotted paths into the observation or the contract.
      type: list
      elements: str
    message:
      description: What is wrong.
      type: str
    fix:
      description: What to do.
      type: str
failures_omitted:
  description: How many were left out of RV(failures) to keep the result small.
  returned: with RV(failures)
  type: int
can_succeed_at:
  description: When the proof can succeed, if only time is missing. Otherwise null.
  returned: with RV(receipt)
  type: str
lines:
  description: The verdicts as a table, with the details below it.
  returned: with O(folder)
  type: list
  elements: str
applications:
  description:
    - A row for each Application, as in M(keelson.cluster.argocd_adoption_rehearsal).
    - Its C(verdict) is C(verified), C(unverified), or C(waiting) if only time is missing.
  returned: with O(folder)
  type: list
  elements: dict
"""

from functools import partial

from ..module_utils.adoption.observe.requests import read_cluster
from ..module_utils.adoption.options import PROOF_CONSTRAINTS, PROOF_OPTIONS, Connections, ProofOptions
from ..module_utils.core.outcomes import Answer
from ..module_utils.module import Task, run_module

OPTIONS = PROOF_OPTIONS


def run(task: Task) -> Answer:
    read = partial(read_cluster, connections=Connections.of(task.params), environ=task.environ)
    if task.params["cluster_request"]:
        return Answer({"cluster": read(task.params["cluster_request"])})
    from ..module_utils.adoption.proof import prove  # without the action plugin, it all happens here

    return prove(ProofOptions.of(task.params), read, check_mode=task.check_mode)


def main() -> None:
    run_module(run, OPTIONS, **PROOF_CONSTRAINTS)


if __name__ == "__main__":
    main()
