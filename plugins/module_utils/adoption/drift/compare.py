"""Decides, with dry runs alone, whether a live object is what git says."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock

from ...core.document import dig
from ...core.errors import ConflictError
from ...kube.client import APPLY, JSON_PATCH, MERGE, STRATEGIC_MERGE, KubeClient
from ...kube.errors import InvalidError
from ...kube.resources import MANAGED_BY, Object, Resource, annotations_of
from ...manifests.overrides import merged
from ..model import Identity
from . import managed_fields as managers
from .content import leaf_differences
from .ignored import IgnoreRules
from .patches import (
    Pointer,
    Schema,
    differences,
    format_pointer,
    format_pointers,
    is_contained,
    outside,
    three_way_patch,
    with_values_of,
)

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
MAX_PATHS = 50
_BOOKKEEPING = (
    *(("metadata", key) for key in ("managedFields", "resourceVersion", "generation")),
    ("metadata", "annotations", LAST_APPLIED),
    ("status",),
)
_FINALIZERS = ("metadata", "finalizers")  # Controllers add these to anything.
# Helm and a restart leave these behind. Removing a restart's mark would restart the pods again.
_LEFTOVERS = (
    ("metadata", "annotations", "meta.helm.sh/release-name"),
    ("metadata", "annotations", "meta.helm.sh/release-namespace"),
    ("metadata", "labels", MANAGED_BY),
    *(
        ("spec", "template", "metadata", "annotations", name)
        for name in ("kubectl.kubernetes.io/restartedAt", "keelson.cluster/kms-revision")
    ),
    ("metadata", "annotations", "keelson.cluster/kms-seen"),
)


@dataclass(frozen=True)
class Comparison:
    method: str
    drift: list[str]
    extra_fields: list[str]
    last_edited_at: str | None  # Edits by Argo CD and Kubernetes do not count.


@dataclass(frozen=True)
class Rehearsed:
    changes: list[Pointer]
    taken: set[Pointer]  # Argo CD would own these alone.
    is_refused: bool = False


class Comparer:
    def __init__(self, client: KubeClient, ignore_rules: IgnoreRules) -> None:
        self._client = client
        self._ignore_rules = ignore_rules
        self._definitions: dict[str, Object] = {}
        self._locks: dict[str, Lock] = {}

    def compare(self, resource: Resource, identity: Identity, desired: Object, live: Object) -> Comparison:
        """Raises ConflictError if the object changed after it was read."""
        excused = self._ignore_rules.excused_managers(identity)
        ignored = self._ignore_rules.fields(identity, live)
        entries = managers.entries_of(live)
        foreign = [entry for entry in entries if managers.is_foreign(entry) and entry["manager"] not in excused]
        unowned = [*ignored, *bookkeeping(live), _FINALIZERS]
        is_server_side = managers.is_server_side(live)
        extras = self._extras(resource, _with_leftovers(desired, live), live, foreign, unowned)
        return Comparison(
            "server-side" if is_server_side else "client-side",
            _paths(self.try_sync(resource, desired, live, ignored, server_side=is_server_side).changes),
            _paths(outside(extras, unowned)),
            _last_edit(foreign, live, unowned),
        )

    def free_fields(self, identity: Identity, live: Object) -> list[Pointer]:
        """Lists the fields that may change while the adoption is being proven."""
        ignored = self._ignore_rules.fields(identity, live)
        return [*ignored, *bookkeeping(live), _FINALIZERS, *managers.kept_by_kubernetes(live)]

    def try_sync(
        self, resource: Resource, desired: Object, live: Object, spared: Sequence[Pointer], *, server_side: bool
    ) -> Rehearsed:
        """Lists the fields that a sync would change, other than the spared ones.

        The server refuses a change to an immutable field. Unless that field is spared, the refusal counts as a change.
        """
        ignored = [*spared, *bookkeeping(live)]
        for attempt in (desired, with_values_of(live, desired, spared)):
            with suppress(InvalidError):
                if server_side:
                    synced = self._dry_run(resource, live, attempt, APPLY)
                else:
                    synced = self._applied(resource, attempt, live)
                changes = outside(leaf_differences(live, synced), ignored)
                return Rehearsed(changes, set() if synced is live else managers.taken_by_argo(synced))
        declared = (p for p in differences(live, desired) if dig(desired, *p) is not None and p != ("stringData",))
        return Rehearsed(outside(declared, ignored) or [()], set(), is_refused=True)

    def _applied(self, resource: Resource, desired: Object, live: Object) -> Object:
        last = None
        with suppress(ValueError):
            last = json.loads(annotations_of(live).get(LAST_APPLIED, ""))
        schema = self._schema(resource)
        desired = _with_annotations(desired)
        patch = three_way_patch(_with_annotations(last) if isinstance(last, dict) else None, desired, schema)
        if patch == three_way_patch(None, desired, schema) and is_contained(desired, _with_annotations(live), schema):
            return live
        return self._dry_run(resource, live, patch, STRATEGIC_MERGE if schema.node else MERGE)

    def _extras(
        self, resource: Resource, desired: Object, live: Object, foreign: Sequence[Object], ignored: Sequence[Pointer]
    ) -> list[Pointer]:
        """Lists the fields that the live object has beyond git, which a sync would leave in place."""
        desired = _with_annotations(desired)
        extra_keys: list[Pointer] = []
        if (resource.group, resource.kind) == ("", "Secret"):
            desired = {**desired, "data": {**(desired.get("data") or {}), **(desired.get("stringData") or {})}}
            extra_keys = [("data", key) for key in live.get("data") or () if key not in desired["data"]]
        owned = (pointer for entry in foreign for pointer in managers.owned_beyond(entry, live, desired))
        tops = _outermost(outside(owned, [*ignored, *extra_keys]))
        return extra_keys + self._without_defaults(resource, live, tops)

    def _without_defaults(self, resource: Resource, live: Object, pointers: list[Pointer]) -> list[Pointer]:
        """Drops the defaults that an earlier owner was given. Those come back when a dry run removes them."""
        # A list's item is never a default. It stays in place, so that the indexes in the other pointers still hold.
        items = [pointer for pointer in pointers if isinstance(dig(live, *pointer[:-1]), list)]
        fields = [pointer for pointer in pointers if pointer not in items]
        if not fields:
            return items
        removals = [{"op": "remove", "path": format_pointer(pointer)} for pointer in fields]
        try:
            bare = self._dry_run(resource, live, removals, JSON_PATCH)
        except InvalidError:
            return pointers
        return items + [pointer for top in fields for pointer in differences(dig(live, *top), dig(bare, *top), top)]

    def _dry_run(self, resource: Resource, live: Object, patch: object, kind: str) -> Object:
        answer = self._client.dry_run_patch(resource, live, patch, kind, managers.ARGO)
        if answer["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"]:
            raise ConflictError(f"{resource.ref(live)} keeps changing while it is compared. Run again.")
        return answer

    def _schema(self, resource: Resource) -> Schema:
        """Finds the schema that guides a patch. Only Kubernetes's own types take a strategic patch. A CRD in
        one of its groups is named otherwise.
        """
        if "." in resource.group and not resource.group.endswith(".k8s.io"):
            return Schema({}, {})
        with self._locks.setdefault(resource.root, Lock()):
            if resource.root not in self._definitions:
                self._definitions[resource.root] = self._client.schemas(resource)
        definitions, suffix = self._definitions[resource.root], f".{resource.version}.{resource.kind}"
        built_in = ("io.k8s.api.", "io.k8s.apiextensions-apiserver.", "io.k8s.kube-aggregator.")
        return Schema(
            next((d for name, d in definitions.items() if name.endswith(suffix) and name.startswith(built_in)), {}),
            definitions,
        )


def bookkeeping(live: Object) -> list[Pointer]:
    """Lists the fields that say nothing of an object's content. Kubernetes fills in an aggregated role's rules."""
    is_aggregated = live["kind"] == "ClusterRole" and "aggregationRule" in live
    return [*_BOOKKEEPING, ("rules",)] if is_aggregated else list(_BOOKKEEPING)


def _with_annotations(obj: Object) -> Object:
    """Gives an object empty annotations, so that having none is not taken for a wish to remove everyone else's."""
    metadata = obj.get("metadata") or {}
    return {**obj, "metadata": {**metadata, "annotations": metadata.get("annotations") or {}}}


def _paths(pointers: Iterable[Pointer]) -> list[str]:
    return format_pointers(pointers)[:MAX_PATHS]


def _with_leftovers(desired: Object, live: Object) -> Object:
    for pointer in _LEFTOVERS:
        addition = dig(live, *pointer)
        if addition is not None and dig(desired, *pointer) is None:
            for key in reversed(pointer):
                addition = {key: addition}
            desired = merged(desired, addition)
    return desired


def _last_edit(entries: Sequence[Object], live: Object, ignored: Sequence[Pointer]) -> str | None:
    """Returns when one of these field managers last wrote, if it owns any field that counts."""
    times = [entry["time"] for entry in entries if "time" in entry and outside(managers.owned(entry, live), ignored)]
    return max(times, default=None)


def _outermost(pointers: Iterable[Pointer]) -> list[Pointer]:
    """Keeps the pointers that lie below no other, with the later items of a list first."""
    found = set(pointers)
    tops = [pointer for pointer in found if not any(pointer[:length] in found for length in range(len(pointer)))]
    return sorted(tops, key=lambda pointer: [key.zfill(9) for key in pointer], reverse=True)
