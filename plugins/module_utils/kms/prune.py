"""Finds our Secrets and ConfigMaps whose source is gone.

Gone means absent from a whole listing, whatever `label_selector` leaves out of the sync. The targets are listed first,
so that one which a concurrent run has just made is never seen without its source.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..core.errors import KeelsonError, attempt
from ..core.outcomes import Action, Outcome, Ref
from ..kube.client import KubeClient
from ..kube.resources import Object, annotations_of
from . import marks
from .inline import inline_target
from .plan import TargetStep, plan_deletion
from .read import list_resources, served_kind
from .resources import origin_of, targets_of
from .settings import Settings
from .sources import TARGETS, Origin


def plan_pruning(
    client: KubeClient, settings: Settings, outcomes: Mapping[Origin | None, Sequence[Outcome]]
) -> dict[Ref, TargetStep]:
    """`outcomes` are this run's, by resource, and under None those of `secrets`."""
    ours = {
        ref: obj
        for resource in TARGETS.values()
        for obj in client.list_all(resource, settings.namespace, f"{marks.FORMAT_LABEL}=1")
        if (ref := resource.ref(obj)).path == annotations_of(obj).get(marks.TARGET_ANNOTATION)
        and settings.prune.covers(ref.path)
    }
    groups = {group for group in settings.api_groups if settings.resources and served_kind(client, group)}
    resources = list_resources(client, settings, "") if groups else []
    readable = [some for resource in resources if not isinstance(some := attempt(targets_of, resource), KeelsonError)]
    named = {ref for some in readable for ref, _block in some} | {inline_target(e, settings) for e in settings.inline}
    # What a source has ceased to name may be all there is, until what it names now has been written.
    unsynced: set[Origin | None] = {origin for origin in map(origin_of, resources) if origin not in outcomes}
    unsynced |= {origin for origin, some in outcomes.items() if any(o.action is Action.FAILED for o in some)}

    def is_in_sight(obj: Object) -> bool:
        """Whether this run would have seen its source."""
        origin = marks.recorded_origin(obj)
        if origin in unsynced:
            return False
        if origin is None:
            return bool(settings.set_name) and marks.inline_set(obj) == settings.set_name
        return origin.group in groups and settings.namespace in ("", origin.ref.namespace)

    orphans = {ref: obj for ref, obj in ours.items() if ref not in named and is_in_sight(obj)}
    return {ref: plan_deletion(ref, obj, "pruned, since its source is gone") for ref, obj in orphans.items()}
