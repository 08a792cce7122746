"""Decides, with dry runs alone, whether a live object is what git says."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock
from typing import Any

from ...core.document import dig
from ...core.errors import ConflictError
from ...kube.client import APPLY, JSON_PATCH, MERGE, STRATEGIC_MERGE, KubeClient
from ...kube.errors import InvalidError
from ...kube.resources import Object, Resource, annotations_of
from ..contract import Identity
from . import managed_fields as managers
from .patches import (
    Pointer,
    Schema,
    differences,
    format_pointer,
    is_contained,
    parse_pointer,
    three_way_patch,
    with_values_of,
)

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MAX_PATHS = 50
_BOOKKEEPING = (
    *(("metadata", key) for key in ("managedFields", "resourceVersion", "generation")),
    ("metadata", "annotations", LAST_APPLIED),
    ("status",),
)
_FINALIZERS = ("metadata", "finalizers")  # Controllers add these to anything.


@dataclass(frozen=True)
class Verdict:
    method: str
    drift: list[str]
    extra_fields: list[str]
    last_edited_at: str | None  # Edits by Argo CD and Kubernetes do not count.


class Comparer:
    def __init__(self, client: KubeClient, ignore_rules: Sequence[Mapping[str, Any]]) -> None:
        self._client = client
        self._ignore_rules = ignore_rules
        self._definitions: dict[str, Object] = {}
        self._locks: dict[str, Lock] = {}

    def compare(self, resource: Resource, identity: Identity, desired: Object, live: Object) -> Verdict:
        """Raises ConflictError if the object changed after it was read."""
        rules = [rule for rule in self._ignore_rules if _applies(rule, identity)]
        excused = {manager for rule in rules for manager in rule.get("managedFieldsManagers", ())}
        entries = managers.entries_of(live)
        ignored = _ignored_fields(rules, excused, live)
        foreign = [entry for entry in entries if managers.is_foreign(entry) and entry["manager"] not in excused]
        unowned = [*ignored, _FINALIZERS]
        return Verdict(
            "server-side" if managers.is_server_side(live) else "client-side",
            _paths(self._drift(resource, desired, live, ignored)),
            _paths(_outside(self._extras(resource, desired, live, foreign, unowned), unowned)),
            _last_edit(foreign, live, unowned),
        )

    def _drift(self, resource: Resource, desired: Object, live: Object, ignored: Sequence[Pointer]) -> list[Pointer]:
        """Lists the fields that a sync would change. The server refuses a change to an immutable field.
        Unless that field is ignored, the refusal is drift.
        """
        for attempt in (desired, with_values_of(live, desired, ignored[len(_BOOKKEEPING) :])):
            with suppress(InvalidError):
                if managers.is_server_side(live):
                    synced = self._dry_run(resource, live, attempt, APPLY)
                else:
                    synced = self._applied(resource, attempt, live)
                return _outside(differences(_with_annotations(live), _with_annotations(synced)), ignored)
        declared = (p for p in differences(live, desired) if dig(desired, *p) is not None and p != ("stringData",))
        return _outside(declared, ignored) or [()]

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
        tops = _outermost(_outside(owned, [*ignored, *extra_keys]))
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


def _applies(rule: Mapping[str, Any], identity: Identity) -> bool:
    is_kind = rule.get("group", "") in ("*", identity.group) and rule["kind"] in ("*", identity.kind)
    return is_kind and all(
        rule.get(key, getattr(identity, key)) == getattr(identity, key) for key in ("namespace", "name")
    )


def _with_annotations(obj: Object) -> Object:
    """Gives an object empty annotations, so that having none is not taken for a wish to remove everyone else's."""
    metadata = obj.get("metadata") or {}
    return {**obj, "metadata": {**metadata, "annotations": metadata.get("annotations") or {}}}


def _outside(pointers: Iterable[Pointer], ignored: Sequence[Pointer]) -> list[Pointer]:
    prefixes = set(ignored)
    return [p for p in pointers if not any(p[:length] in prefixes for length in range(1, len(p) + 1))]


def _paths(pointers: Iterable[Pointer]) -> list[str]:
    return sorted({format_pointer(pointer) or "/" for pointer in pointers})[:_MAX_PATHS]


def _ignored_fields(rules: Sequence[Mapping[str, Any]], excused: Collection[str], live: Object) -> list[Pointer]:
    ignored: list[Pointer] = list(_BOOKKEEPING)
    for rule in rules:
        ignored += map(parse_pointer, rule.get("jsonPointers", ()))
    for entry in managers.entries_of(live):
        if entry["manager"] in excused:
            ignored += managers.owned(entry, live)
    return ignored


def _last_edit(entries: Sequence[Object], live: Object, ignored: Sequence[Pointer]) -> str | None:
    """Returns when one of these field managers last wrote, if it owns any field that counts."""
    times = [entry["time"] for entry in entries if "time" in entry and _outside(managers.owned(entry, live), ignored)]
    return max(times, default=None)


def _outermost(pointers: Iterable[Pointer]) -> list[Pointer]:
    """Keeps the pointers that lie below no other, with the later items of a list first."""
    found = set(pointers)
    tops = [pointer for pointer in found if not any(pointer[:length] in found for length in range(len(pointer)))]
    return sorted(tops, key=lambda pointer: [key.zfill(9) for key in pointer], reverse=True)
