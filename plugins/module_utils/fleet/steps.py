"""Lists the steps that `reconcile` can take on a cluster. The gate and the report know them only from this table."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from . import summaries


@dataclass(frozen=True)
class ReconcileStep:
    """One step. Its name is also its tag."""

    name: str
    summarise: Callable[[Sequence[summaries.Result]], str]  # This words the results of a step that passed.
    results: tuple[str, ...] = ()  # Its tasks register these variables.
    variables: tuple[str, ...] = ()  # It runs if one of these is defined,
    switches: tuple[str, ...] = ()  # or if one of these is true,
    is_default: bool = False  # or, with this, on every cluster.
    writes: bool = False  # It then waits for the audit to pass, and its changes count as drift.
    runs_in_emergency: bool = False
    # This names its files in playbooks/steps, given the variables that are defined and the switches that are true.
    files: Callable[[Collection[str], Collection[str]], Sequence[str]] = lambda _defined, _on: ()


def _tunnel_files(defined: Collection[str], on: Collection[str]) -> list[str]:
    declared = ["tunnels"] if "tunnel_name" in defined or "tunnel_list" in defined else []
    return [*declared, *(["tunnel_resources"] if "tunnel_resources" in on else [])]


def _adoption_files(defined: Collection[str], _on: Collection[str]) -> list[str]:
    guard = ["durable_evidence"] if "awx_job_id" in defined else []
    return [*guard, "proofs" if "adoption_proofs" in defined else "proof"]


CONNECTION = ReconcileStep(
    name="connection",
    summarise=summaries.connection,
    results=("reconcile_start",),
    variables=("cluster_uid",),
    switches=("cluster_require_uid",),
    runs_in_emergency=True,
)
AUDIT = ReconcileStep(
    name="audit",
    summarise=summaries.audit,
    results=("audit_result",),
    files=lambda _defined, _on: ["audit"],
    variables=(
        "audit_paths",
        "audit_discover",
        "audit_kustomize",
        "audit_helm",
        "audit_definitions",
        "audit_live",
        "audit_packs",
        "audit_policies",
        "audit_rules",
    ),
)
SECRETS = ReconcileStep(
    name="secrets",
    summarise=summaries.changes,
    results=("kms_result",),
    files=lambda _defined, _on: ["secrets"],
    is_default=True,
    writes=True,
    runs_in_emergency=True,
)
TUNNELS = ReconcileStep(
    name="tunnels",
    summarise=summaries.changes,
    results=("tunnel_result", "tunnel_resources_result"),
    variables=("tunnel_name", "tunnel_list"),
    switches=("tunnel_resources",),
    files=_tunnel_files,
    writes=True,
)
# This one runs on the PKI hosts, in the first play.
CERTIFICATES = ReconcileStep(name="certificates", summarise=summaries.certificates)
ADOPTION = ReconcileStep(
    name="adoption",
    summarise=summaries.adoption,
    results=("adoption_result", "adoption_results"),
    files=_adoption_files,
    variables=("adoption_contract", "adoption_contract_file", "adoption_proofs"),
)

STEPS = (CONNECTION, AUDIT, SECRETS, TUNNELS, CERTIFICATES, ADOPTION)
