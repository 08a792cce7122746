"""Lists every way in which a proof can fail. The codes are stable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...core.results import within
from ..model import Failure

_RESYNC = "Sync the pinned commit again, by hand, with Apply Only and without prune, force or replace."
_REDRAFT = "Draft the contract again, or change the Application back."
_START_OVER = (
    "That cannot be undone. Repair what it broke; then delete the baseline, take a new one, sync again and wait. "
    "The receipt will say that it does not cover the earlier sync."
)
_AGREE = "Put the live value into git and draft the contract again, or make this change yourself first."
_FAILURE_BYTES = 500_000
_FAILURES_IN_MESSAGE = 20

# Each code has what is wrong, and what to do.
CODES = {
    "CONTRACT_INVALID": ("The contract is invalid.", "Correct it."),
    "OBSERVATION_MALFORMED": ("The observation is malformed.", "Collect it again."),
    "OBSERVATION_ALTERED": ("The observation's seal does not hold.", "Collect it again, or give its `signing_key`."),
    "OBSERVATION_INSUFFICIENT": ("The observation lacks evidence for this contract.", "Collect it again with it."),
    "OBSERVATION_STALE": ("The observation is too old, or from the future.", "Collect it again, or replay with `at`."),
    "COLLECTION_FAILED": ("The evidence could not be collected.", "Fix that, and run again."),
    "CLOCK_SKEW": ("The cluster was read too long before or after the rest.", "Synchronise both hosts' clocks."),
    "CLUSTER_MISMATCH": ("This is not the contract's cluster.", "Check the connection."),
    "TRACKING_MISMATCH": (
        "Argo CD's version or tracking is not the contract's.",
        "Draft the contract again. If the tracking has changed, also sync again.",
    ),
    "APPLICATION_MISMATCH": ("The Application is not the contract's.", _REDRAFT),
    "SOURCE_MISMATCH": (
        "The Application's source is not the pinned one.",
        "Set its source to the contract's, with the commit id as `targetRevision`, and sync again if that differs.",
    ),
    "IGNORE_RULES_UNDECLARED": ("The Application ignores differences that the contract does not.", _REDRAFT),
    "AUTOMATION_ENABLED": ("The Application has a policy for automated sync.", "Remove it until the proof is done."),
    "APPLICATION_NOT_SETTLED": ("The Application is not idle, Synced and Healthy.", "See it in Argo CD."),
    "STATUS_STALE": ("The Application's status is not being kept current.", "Let Argo CD reconcile it."),
    "SYNC_UNFIT": (
        "The last sync was not a plain, whole, manual apply of the pin.",
        f"Remove any Replace=true or Force=true from the Application and its objects. {_RESYNC}",
    ),
    "PROVING_PERIOD_INCOMPLETE": ("The proving period is not over.", "Wait, and run again."),
    "RESOURCE_SET_MISMATCH": (
        "Argo CD and the contract disagree on whether it belongs.",
        "Draft the contract again. If git no longer has the object, delete it or remove its tracking mark.",
    ),
    "RESOURCE_NOT_SYNCED": ("Argo CD does not call it Synced.", "See its diff in Argo CD."),
    "READY_CHECKS_MISMATCH": ("The observation's ready checks are not the contract's.", "Collect it again."),
    "NOT_READY": ("It is not ready.", "See its conditions."),
    "READINESS_CHANGED": ("Its readiness changed during or after the sync.", "Find out why; then sync and wait again."),
    "ROLLOUT_INCOMPLETE": ("Not all its replicas are current and available.", "See its rollout."),
    "RENDER_MISMATCH": (
        "The pinned commit does not render the contract's objects and hooks.",
        "Draft the contract again.",
    ),
    "RENDER_UNPROVEN": ("The comparison was not made on the contract's render.", "Collect it again."),
    "OBJECT_MISSING": ("It is missing, or being deleted.", f"Sync, to make it again. {_START_OVER}"),
    "NOT_TRACKED": (
        "It does not carry this Application's tracking mark.",
        f"Remove ApplyOutOfSyncOnly=true if the Application has it. {_RESYNC}",
    ),
    "DRIFT": (
        "It differs from the pinned commit.",
        "Make git and the cluster agree. Then take a new baseline, if you use one, and sync again.",
    ),
    "EXTRA_FIELDS": (
        "It has fields that are not in git.",
        "List them in the contract's `ignore_differences`, or add them to git and start again with a new contract.",
    ),
    "EDITED_AFTER_SYNC": (
        "Someone else wrote to it after the sync.",
        "Sync and wait again, or list that writer in the contract's `ignore_differences`.",
    ),
    "RECREATED": ("It was made during or after the sync, not taken over, and may have lost state.", _START_OVER),
    "ROLLED_OUT": ("It was changed or restarted by or after the sync.", _START_OVER),
    "CHANGED": ("It was changed after the baseline, by the sync or by someone else.", _START_OVER),
    "BASELINE_UNFIT": (
        "The baseline is missing, or is not of this cluster and commit before the sync.",
        "Give the right one; or take a new one, sync again and wait.",
    ),
    "REHEARSAL_FAILED": ("A sync has run, although the baseline's rehearsal had failed.", _START_OVER),
    "HOOK_PRESENT": (
        "A hook ran, or its object exists.",
        "Check what it did, and sync with Apply Only. Delete its object, or add older_hooks to the contract's `allow`.",
    ),
    "HEALTH_FAILED": ("The health URL did not itself answer 200.", "Check the service, and any redirect."),
    "WOULD_CREATE": (
        "It does not exist, so the sync would create it.",
        "Check the names in git, and a chart's `releaseName`; or create it yourself first.",
    ),
    "WOULD_CHANGE": (
        "The sync would change it.",
        f"{_AGREE} RespectIgnoreDifferences=true spares most fields in `ignoreDifferences`, but not a Secret's "
        "stringData, nor a manager's field that git lacks. For the tracking label, see `relabel` in the manual.",
    ),
    "WOULD_ROLL_OUT": ("The sync would replace its pods.", _AGREE),
    "WOULD_REPLACE": (
        "The sync would replace it as a whole.",
        "Remove Replace=true and Force=true for this sync, and give a binding's whole roleRef, with its apiGroup.",
    ),
    "WOULD_FAIL": (
        "The sync would fail at it, after it may have written other objects.",
        "Correct it in git. An object too large for the last-applied annotation needs ServerSideApply=true.",
    ),
    "WOULD_DELETE": (
        "Git lacks it, so it waits to be pruned.",
        "Add it to git, delete it, or remove its tracking mark.",
    ),
    "TRACKED_ELSEWHERE": (
        "Another Application tracks it.",
        "Remove it from that Application without pruning, and remove its tracking annotation or label.",
    ),
    "NOT_UNDERSTOOD": (
        "This bears on the sync in a way that is not modelled, so the sync is unknown.",
        "Remove it for this sync. Or check its effect yourself, and add its name to `accept_unknown`.",
    ),
}


def failure_row(failure: Failure) -> dict[str, Any]:
    problem, fix = CODES[failure.code]
    message = " ".join(filter(None, (problem, failure.detail)))
    return {
        "code": failure.code,
        "object": failure.object,
        "fields": list(failure.fields),
        "message": message,
        "fix": fix,
    }


def failure_line(failure: Failure) -> str:
    row = failure_row(failure)
    subject = " ".join(filter(None, (failure.code, failure.object)))
    fields = f" ({', '.join(failure.fields[:8])})" if failure.fields else ""
    return f"{subject}{fields}: {row['message']} {row['fix']}"


def failure_values(failures: Sequence[Failure]) -> dict[str, Any]:
    shown = within(_FAILURE_BYTES, map(failure_row, failures))
    return {"failures": shown, "failures_omitted": len(failures) - len(shown)}


def summarise(headline: str, failures: Sequence[Failure]) -> str | None:
    """Returns the message of a failed task, or None if nothing failed."""
    lines = [failure_line(failure) for failure in failures[:_FAILURES_IN_MESSAGE]]
    if len(failures) > len(lines):
        lines.append(f"{len(failures) - len(lines)} more are in `failures`.")
    return "\n".join([headline, *lines]) if lines else None
