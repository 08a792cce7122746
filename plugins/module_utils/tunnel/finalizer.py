"""The opt-in finalizer, by which deleting a resource tears its tunnel down on the next run."""

from __future__ import annotations

from collections.abc import Mapping

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Outcome, Ref
from ..kube.client import KubeClient
from ..kube.resources import CRDS, Object
from ..kube.steps import Step, converge
from .crd import TUNNELS

FINALIZER = "keelson.cluster/tunnel"


def is_deleted(resource: Object) -> bool:
    return bool(resource["metadata"].get("deletionTimestamp"))


def is_held(resource: Object) -> bool:
    return FINALIZER in resource["metadata"].get("finalizers", ())


def postponed_teardowns(
    client: KubeClient, resources: Mapping[Ref, Object], *, enabled: bool, limit: int
) -> dict[Ref, Outcome]:
    """The deleted resources that this run must leave as they are. Call it after listing them."""
    deleted = {ref: obj for ref, obj in resources.items() if is_deleted(obj)}
    due = sorted(
        filter(lambda ref: is_held(deleted[ref]), deleted), key=lambda r: deleted[r]["metadata"]["deletionTimestamp"]
    )
    postponed = {ref: _waiting(ref, "it is being deleted") for ref in deleted if ref not in due}
    if not enabled or not due:
        return {**postponed, **{ref: _waiting(ref, "it waits for a run with `finalizer` set") for ref in due}}
    try:
        crd = client.get(CRDS, "", TUNNELS.full_name)
        if crd is None or is_deleted(crd):
            raise KeelsonError(
                "The CRD itself is being deleted, so no tunnel is torn down. "
                "Run with `finalizer: false` to let the resources go and keep what is at Cloudflare."
            )
    except KeelsonError as error:
        return {**postponed, **{ref: Outcome.failure(ref, error) for ref in due}}
    return {
        **postponed,
        **{
            ref: _waiting(ref, f"it waits for a later run, as `max_teardowns` is {limit}")
            for ref in due[max(limit, 0) :]
        },
    }


def set_finalizer(client: KubeClient, resource: Object, *, held: bool, check_mode: bool) -> list[Outcome]:
    if is_held(resource) == held:
        return []
    ref = TUNNELS.ref(resource)
    action = Action.DELETED if is_deleted(resource) else Action.UPDATED
    outcome = Outcome(ref, action, (f"our finalizer is {'added' if held else 'removed'}",))

    def plan(live: Object | None) -> Step:
        if live is None or live["metadata"]["uid"] != resource["metadata"]["uid"] or is_held(live) == held:
            return Step(Outcome(ref, Action.UNCHANGED))
        others = [name for name in live["metadata"].get("finalizers", ()) if name != FINALIZER]
        body = {**live, "metadata": {**live["metadata"], "finalizers": [*others, *[FINALIZER] * held]}}
        return Step(Outcome(ref, Action.UPDATED), body)

    written = converge(client, TUNNELS, ref, plan, check_mode=check_mode).outcome
    return [outcome if written.action.is_change else written]


def _waiting(ref: Ref, reason: str) -> Outcome:
    return Outcome(ref, Action.UNCHANGED, (reason,))
