"""Finds our Secrets and ConfigMaps whose source is gone.

Gone means absent from a whole listing, whatever `label_selector` leaves out of the sync. The targets are listed first,
so that one which a concurrent run has just made is never seen without its source.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Outcome, Ref
from ..core.text import listed
from ..kube.client import KubeClient
from ..kube.resources import Object, annotations_of
from .declare.entries import named_target
from .declare.resources import named_by, origin_of
from .declare.selectors import NamespaceSelectors
from .declare.sources import TARGETS, Origin
from .read import list_resources, served_kind
from .settings import SyncSettings
from .targets import marks
from .targets.plan import TargetStep, plan_deletion

OutcomesBySource = Mapping["Origin | None", Sequence[Outcome]]  # Those of `secrets` are under None.


def plan_pruning(
    client: KubeClient, settings: SyncSettings, outcomes: OutcomesBySource, as_synced: Mapping[Origin, Object]
) -> dict[Ref, TargetStep]:
    """`as_synced` holds the resources as they were read for the sync, since one may have been edited meanwhile."""
    ours = _list_ours(client, settings.namespace, f"{marks.FORMAT_LABEL}=1")
    groups = {group for group in settings.api_groups if settings.resources and served_kind(client, group)}
    resources = list_resources(client, settings, "") if groups else []
    named = _named_by_entries(client, settings, ours).union(*map(named_by, resources))
    unsynced = _unsynced(resources, outcomes) | _edited(resources, as_synced)

    def would_have_seen_source(obj: Object) -> bool:
        origin = marks.recorded_origin(obj)
        if origin in unsynced:
            return False
        if origin is None:
            return bool(settings.set_name) and marks.inline_set(obj) == settings.set_name
        return origin.group in groups and settings.namespace in ("", origin.ref.namespace)

    return {
        ref: plan_deletion(ref, obj, _why_pruned(obj))
        for ref, obj in ours.items()
        if ref not in named and settings.prune.covers(ref.path) and would_have_seen_source(obj)
    }


def warn_of_stale_copies(client: KubeClient, settings: SyncSettings, pruned: Collection[Ref]) -> tuple[str, ...]:
    """Warns of copies in namespaces that their selector has ceased to match, which no run updates any more."""
    entries = [entry for entry in settings.inline if entry["namespace_selector"]]
    selectors = {(named_target(entry, settings), entry["namespace_selector"]) for entry in entries}
    if not selectors:
        return ()
    try:
        copies = _list_ours(client, "", marks.SELECTED_LABEL, {target.kind for target, _selector in selectors})
        named = _named_by_entries(client, settings, {})
    except KeelsonError as error:
        return (f"Whether a copy was left in a namespace that no longer matches is unknown. {error}",)
    unnamed = {ref: obj for ref, obj in copies.items() if ref not in named and ref not in pruned}
    return tuple(_stale_copy_warnings(unnamed, selectors, settings.set_name))


def _stale_copy_warnings(
    copies: Mapping[Ref, Object], selectors: Collection[tuple[Ref, str]], set_name: str
) -> Iterator[str]:
    targets = {target for target, _selector in selectors}
    of_this_set, of_another_set = [], []
    for ref, obj in copies.items():
        target = replace(ref, namespace="*")
        if target in targets and marks.inline_set(obj) == set_name:
            of_this_set.append(ref.path)
        elif (target, marks.selector_of(obj)) in selectors:
            of_another_set.append(ref.path)
    stale = "No longer updated, since `namespace_selector` does not match there any more"
    if of_this_set:
        yield f"{stale}: {listed(of_this_set)}. Delete them, or have them pruned with `prune` and a `set_name`."
    if of_another_set:
        yield f"{stale}: {listed(of_another_set)}. They were written under another `set_name` or none, so delete them."


def _list_ours(
    client: KubeClient, namespace: str, selector: str, kinds: Collection[str] = TARGETS
) -> dict[Ref, Object]:
    """Lists the objects that we wrote, and not the copies that others made of them."""
    found = {}
    for kind in kinds:
        for obj in client.list_all(TARGETS[kind], namespace, selector):
            ref = TARGETS[kind].ref(obj)
            if annotations_of(obj).get(marks.TARGET_ANNOTATION) == ref.path:
                found[ref] = obj
    return found


def _named_by_entries(client: KubeClient, settings: SyncSettings, ours: Mapping[Ref, Object]) -> set[Ref]:
    selectors = NamespaceSelectors(client)
    named: set[Ref] = set()
    for entry in settings.inline:
        target = named_target(entry, settings)
        namespaces = selectors.matches(entry, with_terminating=True)
        if namespaces is None:
            named.add(target)
        elif namespaces:
            named.update(replace(target, namespace=namespace) for namespace in namespaces)
        else:  # A selector that was edited and now matches nothing is likelier a typing error than a wish.
            copies = (ref for ref in ours if replace(ref, namespace="*") == target)
            named.update(ref for ref in copies if marks.selector_of(ours[ref]) != entry["namespace_selector"])
    return named


def _unsynced(resources: Sequence[Object], outcomes: OutcomesBySource) -> set[Origin | None]:
    """Lists the sources that did not sync. What one has ceased to name may be all there is, until its new
    target is written.
    """
    unsynced: set[Origin | None] = {origin for origin in map(origin_of, resources) if origin not in outcomes}
    for origin, some in outcomes.items():
        if any(outcome.action is Action.FAILED for outcome in some):
            unsynced.add(origin)
    return unsynced


def _edited(resources: Sequence[Object], as_synced: Mapping[Origin, Object]) -> set[Origin]:
    return {origin_of(obj) for obj in resources if obj.get("spec") != as_synced.get(origin_of(obj), obj).get("spec")}


def _why_pruned(obj: Object) -> str:
    if marks.selector_of(obj):
        return "pruned, since no entry selects its namespace any more"
    return "pruned, since its source is gone"
