"""Tells each KMSSecret how its sync went."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Outcome
from ..core.text import listed
from ..core.threads import map_catching_errors
from ..kube.client import KubeClient
from ..kube.resources import Object
from ..kube.status import with_condition, write_status
from .declare.crd import READY
from .declare.resources import origin_of
from .declare.sources import Origin

_MAX_MESSAGE = 2000


def report_to_resources(
    client: KubeClient,
    resources: Mapping[Origin, Object],
    outcomes: Mapping[Origin, Sequence[Outcome]],
    *,
    check_mode: bool,
) -> list[Outcome]:
    """Returns an outcome for each status write that its targets' own change does not already account for."""

    def status_of(resource: Object) -> Object:
        origin = origin_of(resource)
        return with_condition(resource, {"type": f"{origin.group}/{READY}", **_verdict(outcomes[origin])})

    def write(origin: Origin) -> bool:
        kind = origin.resource
        return client.has_status(kind) and (check_mode or write_status(client, kind, resources[origin], status_of))

    stale = [origin for origin in outcomes if status_of(resources[origin]) != resources[origin].get("status")]
    reported = []
    for origin, result in map_catching_errors(write, stale).items():
        if isinstance(result, KeelsonError):
            reported.append(Outcome.failure(origin.ref, f"Its status was not written. {result}"))
        elif result and not any(outcome.action.is_change for outcome in outcomes[origin]):
            verdict = "that it is in sync" if _verdict(outcomes[origin])["reason"] == "OK" else "the failure"
            reported.append(
                Outcome(origin.ref, Action.UPDATED, (f"its status records {verdict}",), is_status_only=True)
            )
    return reported


def _verdict(outcomes: Sequence[Outcome]) -> dict[str, str]:
    if failures := [f"{o.ref}: {' '.join(o.reasons)}" for o in outcomes if o.action is Action.FAILED]:
        return {"status": "False", "reason": "Error", "message": " ".join(failures)[:_MAX_MESSAGE]}
    return {
        "status": "True",
        "reason": "OK",
        "message": f"In sync with the KMS: {listed(str(o.ref) for o in outcomes)}.",
    }
