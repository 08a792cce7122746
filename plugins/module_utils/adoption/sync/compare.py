"""Decides, with dry runs alone, whether a synced object is still what git says."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...core.document import dig
from ...kube.client import JSON_PATCH
from ...kube.errors import InvalidError
from ...kube.resources import MANAGED_BY, Object, Resource, annotations_of
from ...manifests.overrides import merged
from ..model import Identity
from . import managed_fields as managers
from .ignored import IgnoreRules
from .patches import with_annotations
from .pointers import (
    Pointer,
    differences,
    format_pointer,
    leaf_differences,
    outermost,
    outside,
    paths_of,
    with_values_of,
)
from .writes import LAST_APPLIED_FIELD, DryRuns

# Every write changes these.
WRITE_RECORDS = (*(("metadata", key) for key in ("managedFields", "resourceVersion", "generation")), LAST_APPLIED_FIELD)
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
class Comparer:
    """Compares under a contract's ignore rules. Its methods raise ConflictError if an object changed since its read."""

    dry_runs: DryRuns
    ignore_rules: IgnoreRules
    disregarded: Sequence[Pointer]  # Argo CD ignores these fields with no rule.

    def compare(self, resource: Resource, identity: Identity, desired: Object, live: Object) -> Comparison:
        ignored = [*self.ignore_rules.fields(identity, live), *self.disregarded]
        unowned = [*ignored, *bookkeeping(live), _FINALIZERS]
        return Comparison(
            "server-side" if managers.is_server_side(live) else "client-side",
            paths_of(self._drift(resource, desired, live, ignored)),
            paths_of(self.extra_fields(resource, identity, desired, live)),
            _last_edit(self._foreign_entries(identity, live), live, unowned),
        )

    def extra_fields(self, resource: Resource, identity: Identity, desired: Object, live: Object) -> list[Pointer]:
        """Lists the fields that the live object has beyond git, which no diff shows."""
        ignored = [*self.ignore_rules.fields(identity, live), *self.disregarded, *bookkeeping(live), _FINALIZERS]
        desired = _with_leftovers(desired, live)
        desired = with_annotations(desired, annotations_of(desired))
        extra_keys: list[Pointer] = []
        if (resource.group, resource.kind) == ("", "Secret"):
            desired = {**desired, "data": {**(desired.get("data") or {}), **(desired.get("stringData") or {})}}
            extra_keys = [("data", key) for key in live.get("data") or () if key not in desired["data"]]
        entries = self._foreign_entries(identity, live)
        owned = (pointer for entry in entries for pointer in managers.owned_beyond(entry, live, desired))
        tops = outermost(outside(owned, [*ignored, *extra_keys]))
        return outside(extra_keys + self._without_defaults(resource, live, tops), ignored)

    def _foreign_entries(self, identity: Identity, live: Object) -> list[Object]:
        excused = self.ignore_rules.excused_managers(identity)
        entries = managers.entries_of(live)
        return [entry for entry in entries if managers.is_foreign(entry) and entry["manager"] not in excused]

    def _drift(self, resource: Resource, desired: Object, live: Object, ignored: Sequence[Pointer]) -> list[Pointer]:
        """Lists the fields in which git differs, by applying it the way that the object was synced.

        The server refuses a change to an immutable field. Unless that field is ignored, the refusal counts as drift.
        """
        hidden = [*ignored, *bookkeeping(live)]
        # Git's value for an ignored field could change others, as a Service's type does. An index into a live list
        # may be another item's in git, so such fields get their live values only as a last resort.
        unlisted = [pointer for pointer in ignored if not any(map(str.isdecimal, pointer))]
        for manifest in (with_values_of(live, desired, unlisted), with_values_of(live, desired, ignored)):
            with suppress(InvalidError):
                if managers.is_server_side(live):
                    applied = self.dry_runs.server_side(resource, manifest, live)
                else:
                    applied = self.dry_runs.client_side(resource, manifest, live, records_itself=False)
                return outside(leaf_differences(live, applied), hidden)
        declared = (pointer for pointer in differences(live, desired) if dig(desired, *pointer) is not None)
        return outside(declared, [*hidden, ("stringData",)]) or [()]

    def _without_defaults(self, resource: Resource, live: Object, pointers: list[Pointer]) -> list[Pointer]:
        """Drops the defaults that an earlier owner was given. Those come back when a dry run removes them."""
        # A list's item is never a default. It stays in place, so that the indexes in the other pointers still hold.
        items = [pointer for pointer in pointers if isinstance(dig(live, *pointer[:-1]), list)]
        fields = [pointer for pointer in pointers if pointer not in items]
        if not fields:
            return items
        removals = [{"op": "remove", "path": format_pointer(pointer)} for pointer in fields]
        try:
            bare = self.dry_runs.patch(resource, live, removals, JSON_PATCH)
        except InvalidError:
            return pointers
        return items + [pointer for top in fields for pointer in differences(dig(live, *top), dig(bare, *top), top)]


def free_fields(rules: IgnoreRules, identity: Identity, live: Object) -> list[Pointer]:
    """Lists the fields that others may change while the adoption is being proven."""
    return [*rules.fields(identity, live), _FINALIZERS, *managers.kept_by_kubernetes(live)]


def bookkeeping(live: Object) -> list[Pointer]:
    """Lists the fields that say nothing of an object's content."""
    return [*WRITE_RECORDS, ("status",), *aggregated_rules(live)]


def aggregated_rules(obj: Object) -> list[Pointer]:
    """Lists the rules of an aggregated ClusterRole, which Kubernetes fills in again after each write."""
    return [("rules",)] if obj["kind"] == "ClusterRole" and "aggregationRule" in obj else []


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
