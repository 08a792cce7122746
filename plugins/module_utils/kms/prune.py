"""Finds our Secrets and ConfigMaps whose source is gone.

Gone means absent from a whole listing, whatever `label_selector` leaves out of the sync. The targets are listed first,
so that one which a concurrent run has just made is never seen without its source.
"""

from __future__ import annotations

from ..core.errors import KeelsonError, attempt
from ..core.outcomes import Ref
from ..kube.client import KubeClient
from ..kube.resources import Object
from . import marks
from .inline import inline_target
from .plan import TargetStep, plan_deletion
from .read import list_resources, served_kind
from .resources import origin_of, targets_of
from .settings import Settings
from .sources import TARGETS


def plan_pruning(client: KubeClient, settings: Settings) -> dict[Ref, TargetStep]:
    ours = {
        resource.ref(obj): obj
        for resource in TARGETS.values()
        for obj in client.list_all(resource, settings.namespace, f"{marks.FORMAT_LABEL}=1")
        if settings.prune.covers(resource.ref(obj).path)
    }
    named = {inline_target(entry, settings) for entry in settings.inline}
    unreadable = set()
    groups = {group for group in settings.api_groups if settings.resources and served_kind(client, group)}
    for resource in list_resources(client, settings, "") if groups else ():
        if isinstance(targets := attempt(targets_of, resource), KeelsonError):
            unreadable.add(origin_of(resource))
        else:
            named.update(dict(targets))

    def is_in_sight(obj: Object) -> bool:
        """Whether this run would have seen its source."""
        origin = marks.recorded_origin(obj)
        if origin is None:
            return bool(settings.set_name) and marks.inline_set(obj) == settings.set_name
        return origin.group in groups and origin not in unreadable and settings.namespace in ("", origin.ref.namespace)

    orphans = {ref: obj for ref, obj in ours.items() if ref not in named and is_in_sight(obj)}
    return {ref: plan_deletion(ref, obj, "pruned, since its source is gone") for ref, obj in orphans.items()}
