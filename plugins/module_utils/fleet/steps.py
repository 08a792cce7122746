"""Lists the steps that `reconcile` can take on a cluster. The gate and the report know them only from this table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from . import summaries


@dataclass(frozen=True)
class Step:
    """One step. Its name is also its tag."""

    name: str
    summarise: Callable[[Sequence[summaries.Result]], str]  # This words the results of a step that passed.
    results: tuple[str, ...] = ()  # Its tasks register these variables.
    variables: tuple[str, ...] = ()  # It runs if one of these is defined,
    switches: tuple[str, ...] = ()  # or if one of these is true,
    is_default: bool = False  # or, with this, on every cluster.
    writes: bool = False  # It then waits for the audit to pass, and its changes count as drift.
    runs_in_emergency: bool = False


CONNECTION = Step(
    name="connection",
    summarise=summaries.connection,
    results=("cluster_identity",),
    variables=("cluster_uid",),
    switches=("cluster_require_uid",),
    runs_in_emergency=True,
)
AUDIT = Step(
    name="audit",
    summarise=summaries.audit,
    results=("audit_result",),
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
SECRETS = Step(
    name="secrets",
    summarise=summaries.changes,
    results=("kms_result",),
    is_default=True,
    writes=True,
    runs_in_emergency=True,
)
TUNNELS = Step(
    name="tunnels",
    summarise=summaries.changes,
    results=("tunnel_result", "tunnel_resources_result"),
    variables=("tunnel_name",),
    switches=("tunnel_resources",),
    writes=True,
)
# This one runs on the PKI hosts, in a play of its own.
CERTIFICATES = Step(name="certificates", summarise=summaries.certificates)
ADOPTION = Step(
    name="adoption",
    summarise=summaries.adoption,
    results=("adoption_result", "adoption_results"),
    variables=("adoption_contract", "adoption_contract_file", "adoption_proofs"),
)

STEPS = (CONNECTION, AUDIT, SECRETS, TUNNELS, CERTIFICATES, ADOPTION)
