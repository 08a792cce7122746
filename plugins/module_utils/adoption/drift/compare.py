"""Decides, with dry runs alone, whether a live object is what git says."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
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
_FINALIZERS = ("metadata", "finalizers")  # controllers add these to anything


@dataclass(frozen=True)
class Verdict:
    method: str
    drift: list[str]
    extra_fields: list[str]
    last_edited_at: str | None  # by anyone but Argo CD and Kubernetes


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
        ignored = [
            *_BOOKKEEPING,
            *(parse_pointer(text) for rule in rules for text in rule.get("jsonPointers", ())),
            *(pointer for entry in entries if entry["manager"] in excused for pointer in managers.owned(entry, live)),
        ]
        foreign = [entry for entry in entries if managers.is_foreign(entry) and entry["manager"] not in excused]
        unowned = [*ignored, _FINALIZERS]
        edits = [
            entry["time"] for entry in foreign if "time" in entry and _outside(managers.owned(entry, live), unowned)
        ]
        return Verdict(
            "server-side" if managers.is_server_side(live) else "client-side",
            _paths(self._drift(resource, desired, live, ignored)),
            _paths(_outside(self._extras(resource, desired, live, foreign, unowned), unowned)),
            max(edits, default=None),
        )

    def _drift(self, resource: Resource, desired: Object, live: Object, ignored: Sequence[Pointer]) -> list[Pointer]:
        """The server refuses a change to an immutable field. Unless that field is ignored, the refusal is drift."""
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
        """An earlier owner also owns the defaults that it was given. Those come back when removed; the rest do not."""
        desired = _with_annotations(desired)
        extras: list[Pointer] = []
        if (resource.group, resource.kind) == ("", "Secret"):
            desired = {**desired, "data": {**(desired.get("data") or {}), **(desired.get("stringData") or {})}}
            extras = [("data", key) for key in live.get("data") or () if key not in desired["data"]]
        found = set(
            _outside((p for entry in foreign for p in managers.owned_beyond(entry, live, desired)), [*ignored, *extras])
        )
        tops = [pointer for pointer in found if not any(pointer[:length] in found for length in range(len(pointer)))]
        if not tops:
            return extras
        tops.sort(key=lambda pointer: [key.zfill(9) for key in pointer], reverse=True)  # later list items go first
        items = [pointer for pointer in tops if isinstance(dig(live, *pointer[:-1]), list)]
        try:
            # Items stay in place here, so that the indexes in the other pointers still hold. None is a default.
            fields = [pointer for pointer in tops if pointer not in items]
            removals = [{"op": "remove", "path": format_pointer(pointer)} for pointer in fields]
            bare = self._dry_run(resource, live, removals, JSON_PATCH) if removals else live
        except InvalidError:
            return extras + tops
        return extras + items + [p for top in fields for p in differences(dig(live, *top), dig(bare, *top), top)]

    def _dry_run(self, resource: Resource, live: Object, patch: object, kind: str) -> Object:
        answer = self._client.dry_run_patch(resource, live, patch, kind, managers.ARGO)
        if answer["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"]:
            raise ConflictError(f"{resource.ref(live)} keeps changing while it is compared. Run again.")
        return answer

    def _schema(self, resource: Resource) -> Schema:
        """Only Kubernetes's own types take a strategic patch. A CRD in one of its groups is named otherwise."""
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
    """So that having none is not taken for a wish to remove everyone else's."""
    metadata = obj.get("metadata") or {}
    return {**obj, "metadata": {**metadata, "annotations": metadata.get("annotations") or {}}}


def _outside(pointers: Iterable[Pointer], ignored: Sequence[Pointer]) -> list[Pointer]:
    prefixes = set(ignored)
    return [p for p in pointers if not any(p[:length] in prefixes for length in range(1, len(p) + 1))]


def _paths(pointers: Iterable[Pointer]) -> list[str]:
    return sorted({format_pointer(pointer) or "/" for pointer in pointers})[:_MAX_PATHS]
