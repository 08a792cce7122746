"""Lists every way in which a proof can fail. The codes are stable."""

from __future__ import annotations

from typing import Any, NamedTuple

_RESYNC = "Sync the pinned commit again, by hand, with Apply Only and without prune, force or replace."
_CORRECT = "Correct the contract, or the Application."

# code: what is wrong, and what to do
CODES = {
    "CONTRACT_INVALID": ("The contract is invalid.", "Correct it."),
    "OBSERVATION_MALFORMED": ("The observation is malformed.", "Collect it again."),
    "OBSERVATION_ALTERED": ("The observation's seal does not hold.", "Collect it again, or give its `signing_key`."),
    "OBSERVATION_INSUFFICIENT": ("The observation lacks evidence for this contract.", "Collect it again with it."),
    "OBSERVATION_STALE": ("The observation is too old, or from the future.", "Collect it again, or replay with `at`."),
    "COLLECTION_FAILED": ("The evidence could not be collected.", "Fix that, and run again."),
    "CLOCK_SKEW": ("The cluster was read too long before or after the rest.", "Synchronise both hosts' clocks."),
    "CLUSTER_MISMATCH": ("This is not the contract's cluster.", "Check the connection."),
    "TRACKING_MISMATCH": ("Argo CD's version or tracking is not the contract's.", "Correct the contract."),
    "APPLICATION_MISMATCH": ("The Application is not the contract's.", _CORRECT),
    "SOURCE_MISMATCH": ("The Application's source is not the pinned one.", _CORRECT),
    "IGNORE_RULES_UNDECLARED": ("The Application ignores differences that the contract does not.", _CORRECT),
    "AUTOMATION_ENABLED": ("The Application has a policy for automated sync.", "Remove it until the proof is done."),
    "APPLICATION_NOT_SETTLED": ("The Application is not idle, Synced and Healthy.", "See it in Argo CD."),
    "STATUS_STALE": ("The Application's status is not being kept current.", "Let Argo CD reconcile it."),
    "SYNC_UNFIT": ("The last sync was not a plain, whole, manual apply of the pin.", _RESYNC),
    "PROVING_PERIOD_INCOMPLETE": ("The proving period is not over.", "Wait, and run again."),
    "RESOURCE_SET_MISMATCH": ("Argo CD and the contract disagree on whether it belongs.", _CORRECT),
    "RESOURCE_NOT_SYNCED": ("Argo CD does not call it Synced.", "See its diff in Argo CD."),
    "READY_CHECKS_MISMATCH": ("The observation's ready checks are not the contract's.", "Collect it again."),
    "NOT_READY": ("It is not ready.", "See its conditions."),
    "READINESS_CHANGED": ("Its readiness changed during or after the sync.", "Find out why; then sync and wait again."),
    "ROLLOUT_INCOMPLETE": ("Not all its replicas are current and available.", "See its rollout."),
    "RENDER_MISMATCH": ("The pinned commit does not render the contract's objects and hooks.", "Correct the contract."),
    "RENDER_UNPROVEN": ("The comparison was not made on the contract's render.", "Collect it again."),
    "OBJECT_MISSING": ("It is missing, or being deleted.", _RESYNC),
    "NOT_TRACKED": ("It does not carry this Application's tracking mark.", _RESYNC),
    "DRIFT": ("It differs from the pinned commit.", "Make git and the cluster agree, and sync again."),
    "EXTRA_FIELDS": (
        "It has fields that are not in git.",
        "Add them to git, remove them, or use `ignore_differences`.",
    ),
    "EDITED_AFTER_SYNC": ("Someone else wrote to it after the sync.", "Sync and wait again, or ignore that manager."),
    "RECREATED": ("It was made during or after the sync, not taken over.", "Find out why; it may have lost state."),
    "ROLLED_OUT": ("It was changed or restarted by or after the sync.", "Find out why; then sync and wait again."),
    "BASELINE_UNFIT": ("The baseline is missing, or not of this cluster before the sync.", "Give the right one."),
    "HOOK_PRESENT": ("A hook ran, or its object exists.", "Check what it did; sync with Apply Only."),
    "HEALTH_FAILED": ("The health URL did not itself answer 200.", "Check the service, and any redirect."),
}


class Failure(NamedTuple):
    """Names an object and fields, never a value."""

    code: str
    object: str = ""
    fields: tuple[str, ...] = ()
    detail: str = ""

    def row(self) -> dict[str, Any]:
        problem, fix = CODES[self.code]
        message = " ".join(filter(None, (problem, self.detail)))
        return {"code": self.code, "object": self.object, "fields": list(self.fields), "message": message, "fix": fix}

    def __str__(self) -> str:
        row, fields = self.row(), f" ({', '.join(self.fields[:8])})" if self.fields else ""
        return f"{' '.join(filter(None, (self.code, self.object)))}{fields}: {row['message']} {row['fix']}"
