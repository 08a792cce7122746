"""Lists the steps that `reconcile` can take on a cluster. The gate and the report know them only from this table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from . import calls, summaries
from .roles import ADOPTION_ROLE, AUDIT_ROLE, KMS_ROLE, TUNNEL_ROLE, Role


@dataclass(frozen=True, eq=False)
class ReconcileStep:
    """One step. Its name is also its tag."""

    name: str
    summarise: Callable[[Sequence[summaries.Result]], str]  # This words the results of a step that passed.
    role: Role | None = None
    calls: Callable[[calls.Variables], Iterable[calls.Call]] = lambda _variables: ()
    variables: tuple[str, ...] = ()  # It runs if one of these is defined,
    switches: tuple[str, ...] = ()  # or if one of these is true,
    is_default: bool = False  # or, with this, on every cluster.
    writes: bool = False  # It then waits for the audit to pass, and its changes count as drift.
    runs_in_emergency: bool = False


CONNECTION = ReconcileStep("connection", summaries.connection)
AUDIT = ReconcileStep(
    "audit",
    summaries.audit,
    AUDIT_ROLE,
    calls.audit_calls,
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
    "secrets", summaries.changes, KMS_ROLE, calls.secrets_calls, is_default=True, writes=True, runs_in_emergency=True
)
TUNNELS = ReconcileStep(
    "tunnels",
    summaries.changes,
    TUNNEL_ROLE,
    calls.tunnel_calls,
    variables=("tunnel_name", "tunnel_list"),
    switches=("tunnel_resources",),
    writes=True,
)
ADOPTION = ReconcileStep(
    "adoption",
    summaries.adoption,
    ADOPTION_ROLE,
    calls.adoption_calls,
    variables=("adoption_contract", "adoption_contract_file", "adoption_folder", "adoption_proofs"),
)
CERTIFICATES = ReconcileStep("certificates", summaries.certificates)  # This one runs on the PKI hosts, beforehand.

STEPS = (CONNECTION, AUDIT, SECRETS, TUNNELS, CERTIFICATES, ADOPTION)
BY_NAME = {step.name: step for step in STEPS}
