"""Finds our Secrets and ConfigMaps whose source is gone, or whose namespace has stopped matching a selector.

Gone means absent from a whole listing, whatever `label_selector` leaves out of the sync. The targets are listed first,
so that one which a concurrent run has just made is never seen without its source.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ...core.errors import KeelsonError
from ...core.outcomes import Action, Outcome, Ref
from ...kube.client import KubeClient
from ...kube.resources import Object
from ..declare.entries import Entry, named_target
from ..declare.resources import named_by, origin_of
from ..declare.selectors import NamespaceSelectors
from ..declare.sources import TARGETS, Origin
from ..read import OurObjects, list_resources, served_kind
from ..settings import SyncSettings
from ..targets import marks

OutcomesBySource = Mapping["Origin | None", Sequence[Outcome]]  # Those of `secrets` are under None.


@dataclass(frozen=True, repr=False)
class Orphan:
    ref: Ref
    live: Object
    reason: str
    group: str  # It words what the object is one of, such as a set.
    members: frozenset[Ref]  # These are all of that group.
    doubt: str = ""  # With this, only a person can tell whether it should go.


class Orphans:
    def __init__(self, client: KubeClient, ours: OurObjects, settings: SyncSettings) -> None:
        self._client = client
        self._ours = ours
        self._settings = settings
        self._selectors = NamespaceSelectors(client)

    def without_source(self, outcomes: OutcomesBySource, as_synced: Mapping[Origin, Object]) -> Iterator[Orphan]:
        """`as_synced` holds the resources as they were read for the sync, since one may have been edited meanwhile."""
        settings = self._settings
        objects = self._ours.written(TARGETS, settings.namespace)
        api_groups = {group for group in settings.api_groups if settings.resources and served_kind(self._client, group)}
        resources = list_resources(self._client, settings, "") if api_groups else []
        named = {ref for entry in settings.inline for ref in self._named_by(entry)}.union(*map(named_by, resources))
        unsynced = _unsynced(resources, outcomes) | _edited(resources, as_synced)

        for group, members in self._by_group(objects, api_groups).items():
            refs = frozenset(members)
            for ref, obj in members.items():
                is_synced = marks.recorded_origin(obj) not in unsynced
                if ref not in named and is_synced and settings.prune.covers(ref.path):
                    yield Orphan(ref, obj, "pruned, since its source is gone", group, refs)

    def stale_copies(self) -> Iterator[Orphan]:
        """Finds the copies in namespaces that no entry selects any more."""
        entries = [entry for entry in self._settings.inline if entry["namespace_selector"]]
        if not entries or self._settings.unread_files:
            return
        copies = self._ours.written({entry["kind"] for entry in entries}, "", marks.SELECTED_LABEL)
        named: set[Ref] = set()
        selecting = []
        for entry in self._settings.inline:
            with suppress(KeelsonError):  # The entry has failed for that already.
                named.update(self._named_by(entry))
                selecting += [entry] if entry["namespace_selector"] else []
        for entry in selecting:
            yield from (orphan for orphan in self._copies_of(entry, copies) if orphan.ref not in named)

    def _copies_of(self, entry: Entry, copies: Mapping[Ref, Object]) -> Iterator[Orphan]:
        target, selector = named_target(entry, self._settings), entry["namespace_selector"]
        own = {
            ref: obj
            for ref, obj in copies.items()
            if replace(ref, namespace="*") == target
            and (marks.selector_of(obj) == selector or marks.inline_set(obj) == self._settings.set_name)
        }
        refs = frozenset(own)
        for ref, obj in own.items():
            doubt = "" if marks.selector_of(obj) == selector else self._doubt_of_edited_selector(entry)
            reason = "no entry selects its namespace any more"
            yield Orphan(ref, obj, reason, f"the copies of {target.name}", refs, doubt)

    def _doubt_of_edited_selector(self, entry: Entry) -> str:
        if not self._named_by(entry):
            return "its entry's `namespace_selector` was edited and now matches nothing, which may be a typing error."
        if not self._settings.set_name:
            return "another selector placed it, and only a `set_name` for each task tells whether that is in use."
        return ""

    def _named_by(self, entry: Entry) -> list[Ref]:
        target = named_target(entry, self._settings)
        namespaces = self._selectors.matches(entry, with_terminating=True)
        return [target] if namespaces is None else [replace(target, namespace=namespace) for namespace in namespaces]

    def _by_group(self, objects: Mapping[Ref, Object], api_groups: set[str]) -> dict[str, dict[Ref, Object]]:
        """Sorts out the objects whose source this run would have seen."""
        settings = self._settings
        of_set, of_resources = {}, {}
        for ref, obj in objects.items():
            origin = marks.recorded_origin(obj)
            if origin is None and settings.set_name and marks.inline_set(obj) == settings.set_name:
                of_set[ref] = obj
            elif origin and origin.group in api_groups and settings.namespace in ("", origin.ref.namespace):
                of_resources[ref] = obj
        return {f"the set {settings.set_name}": of_set, "the KMSSecrets' targets": of_resources}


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
