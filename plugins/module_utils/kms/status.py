"""Tells each KMSSecret how its sync went."""

from __future__ import annotations

from collections.abc import Mapping

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Outcome, Ref
from ..core.threads import each_alone
from ..kube.client import KubeClient
from ..kube.resources import Object
from ..kube.status import with_condition, write_status
from .crd import CONDITION, KMS_SECRETS


def report_to_resources(
    client: KubeClient, resources: Mapping[Ref, Object], outcomes: Mapping[Ref, Outcome], *, check_mode: bool
) -> list[Outcome]:
    """Returns an outcome for each status write that its Secret's own change does not already account for."""

    def status_of(resource: Object) -> Object:
        return with_condition(resource, _condition(outcomes[KMS_SECRETS.ref(resource)]))

    def write(ref: Ref) -> bool:
        return check_mode or write_status(client, KMS_SECRETS, resources[ref], status_of)

    stale = [ref for ref in outcomes if status_of(resources[ref]) != resources[ref].get("status")]
    try:
        if not stale or not client.has_status(KMS_SECRETS):
            return []
        results = each_alone(write, stale)
    except KeelsonError as error:
        results = dict.fromkeys(stale, error)
    reported = []
    for ref, result in results.items():
        if isinstance(result, KeelsonError):
            reported.append(Outcome.failure(ref, f"Its status was not written. {result}"))
        elif result and not outcomes[ref].action.is_change:
            verdict = "the failure" if outcomes[ref].action is Action.FAILED else "that it is in sync"
            reported.append(Outcome(ref, Action.UPDATED, (f"its status records {verdict}",)))
    return reported


def _condition(outcome: Outcome) -> dict[str, str]:
    if outcome.action is Action.FAILED:
        return {"type": CONDITION, "status": "False", "reason": "Error", "message": " ".join(outcome.reasons)}
    return {"type": CONDITION, "status": "True", "reason": "OK", "message": f"{outcome.ref} matches the KMS."}
