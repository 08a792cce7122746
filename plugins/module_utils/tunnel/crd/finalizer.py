"""Keeps the opt-in finalizer, by which deleting a resource tears its tunnel down on the next run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ...core.consent import Consent
from ...core.errors import KeelsonError
from ...core.outcomes import Action, Outcome, Ref
from ...kube.client import KubeClient
from ...kube.resources import CRDS, Object
from ...kube.steps import Step, converge
from .schema import TUNNELS

FINALIZER = "keelson.cluster/tunnel"


def is_deleted(resource: Object) -> bool:
    return bool(resource["metadata"].get("deletionTimestamp"))


def is_held(resource: Object) -> bool:
    return FINALIZER in resource["metadata"].get("finalizers", ())


def is_orphaning(resource: Object, objects: Iterable[Object | None]) -> bool:
    """Returns whether a resource was deleted with `--cascade=orphan`. The garbage collector strips the owner
    references, and then its own finalizer.
    """
    left = [obj["metadata"].get("ownerReferences", ()) for obj in objects if obj]
    is_disowned = bool(left) and not any(ref["uid"] == resource["metadata"]["uid"] for refs in left for ref in refs)
    return is_deleted(resource) and (is_disowned or "orphan" in resource["metadata"]["finalizers"])


def barred_teardowns(client: KubeClient, resources: Mapping[Ref, Object], *, enabled: bool) -> dict[Ref, Outcome]:
    """Returns the deleted resources that this run must leave as they are. Call it after listing them."""
    deleted = {ref: obj for ref, obj in resources.items() if is_deleted(obj)}
    barred = {ref: Outcome(ref, Action.UNCHANGED, ("it is being deleted",)) for ref in deleted}
    due = [ref for ref, obj in deleted.items() if is_held(obj)]
    try:
        if due:
            _check_may_tear_down(client, enabled=enabled)
    except KeelsonError as error:
        return {**barred, **{ref: Outcome.failure(ref, error) for ref in due}}
    return {ref: outcome for ref, outcome in barred.items() if ref not in due}


def _check_may_tear_down(client: KubeClient, *, enabled: bool) -> None:
    keep = "Run with `finalizer: false` to let the resources go and keep what is at Cloudflare."
    if not enabled:
        raise KeelsonError(f"It was deleted, and stays published until a run has `finalizer: true`. {keep}")
    crd = client.get(CRDS, "", TUNNELS.full_name)
    if crd is None or is_deleted(crd):
        raise KeelsonError(f"The CRD itself is being deleted, so no tunnel is torn down. {keep}")


def teardowns_over(limit: int, ready: Iterable[Object], consent: Consent) -> dict[Ref, Outcome]:
    """Fails the teardowns above the limit. The oldest go first. Only those that can be done count, or a
    few that are stuck would block the rest.
    """
    due = sorted(filter(is_deleted, ready), key=lambda obj: obj["metadata"]["deletionTimestamp"])
    counted = [ref for ref in map(TUNNELS.ref, due) if not consent.covers(ref.path)]
    cause = (
        f"More resources were deleted than `max_teardowns` ({limit}) lets one run tear down. "
        "Run again, or add them to `allow_removal`. To keep their tunnels, run with `finalizer: false`."
    )
    return {ref: Outcome.failure(ref, cause) for ref in counted[max(limit, 0) :]}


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
