"""Builds the patch that a client-side `kubectl apply` sends. It does no I/O."""

from __future__ import annotations

import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from ...kube.resources import Object, annotations_of
from .pointers import differs
from .schemas import Schema

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def apply_patch(manifest: Object, live: Object, schema: Schema, *, records_itself: bool) -> Object:
    """Returns kubectl's patch. With `records_itself` it also writes the last-applied annotation, as a real one does."""
    annotations = {name: value for name, value in annotations_of(manifest).items() if name != LAST_APPLIED}
    manifest = with_annotations(manifest, annotations)
    if records_itself:
        manifest = with_annotations(manifest, {**annotations, LAST_APPLIED: _as_go_writes(manifest)})
    last = None
    with suppress(ValueError):
        last = json.loads(annotations_of(live).get(LAST_APPLIED, ""))
    return three_way_patch(last, manifest, with_annotations(live, annotations_of(live)), schema)


def with_annotations(obj: Object, annotations: Object) -> Object:
    return {**obj, "metadata": {**(obj.get("metadata") or {}), "annotations": annotations}}


def _as_go_writes(manifest: Object) -> str:
    """The length matters, since an object's annotations may have only 256 KiB."""
    text = json.dumps(manifest, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return re.sub("[<>&\u2028\u2029]", lambda character: f"\\u{ord(character[0]):04x}", text) + "\n"


def three_way_patch(last: Any, desired: Object, live: Object, schema: Schema, *, is_union: bool = False) -> Object:
    """Returns what is desired and not live, and a deletion for each thing that only the last applied object has."""
    last = last if isinstance(last, dict) else {}
    patch: Object = dict.fromkeys(last.keys() - desired.keys())
    for key in desired:
        patch.update(_field_patch(key, last, desired[key], live, schema))
    if is_union:  # In a union, such as a volume or a strategy, all that is not desired goes, whoever wrote it.
        retained = sorted(key for key, value in desired.items() if value is not None)
        if retained and (patch or live.keys() - desired.keys()):
            patch["$retainKeys"] = retained
    return patch


def _field_patch(key: str, last: Object, desired: Any, live: Object, parent: Schema) -> Object:
    schema, current = parent[key], live.get(key)
    if desired is None:
        return {} if current is None or _is_repeated_null(key, last, parent) else {key: None}
    if type(desired) is not type(current) or schema.has_strategy("replace"):
        return {key: desired}
    if isinstance(desired, dict):
        is_union = schema.has_strategy("retainKeys")
        patch = three_way_patch(last.get(key), desired, live[key], schema, is_union=is_union)
        return {key: patch} if patch else {}
    if isinstance(desired, list) and schema.has_strategy("merge"):
        return _merged_list_patch(key, last.get(key), desired, live[key], schema)
    return {key: desired} if differs(desired, current) else {}


def _is_repeated_null(key: str, last: Object, schema: Schema) -> bool:
    """To a custom resource, kubectl sends a null only the first time."""
    return not schema.is_strategic and key in last and last[key] is None


def _merged_list_patch(name: str, last: Any, desired: list[Any], live: list[Any], schema: Schema) -> Object:
    key = schema.merge_key
    if key is None:
        parts = _set_patch(name, last if isinstance(last, list) else [], desired, live)
    elif is_keyed(desired, key):
        parts = _keyed_list_patch(name, last if is_keyed(last, key) else [], desired, live, schema)
    else:
        parts = {name: desired}  # The server refuses an item with no key, and says so.
    return {directive: items for directive, items in parts.items() if items}


def _set_patch(name: str, last: list[Any], desired: list[Any], live: list[Any]) -> Object:
    additions = [item for item in desired if item not in live]
    deletions = [item for item in last if item not in desired]
    order = desired if deletions or desired != live else []
    return {name: additions, f"$deleteFromPrimitiveList/{name}": deletions, f"$setElementOrder/{name}": order}


def _keyed_list_patch(
    name: str, last: list[Object], desired: list[Object], live: list[Object], schema: Schema
) -> Object:
    key, is_union = str(schema.merge_key), schema.has_strategy("retainKeys")
    last_items, desired_items, live_items = (_by_key(items, key) for items in (last, desired, live))
    changes = []
    for place, item in desired_items.items():
        if place not in live_items:
            changes.append(item)
        elif patch := three_way_patch(last_items.get(place), item, live_items[place], schema.item, is_union=is_union):
            changes.append({**patch, key: item[key]})
    changes += [
        {"$patch": "delete", key: item[key]} for place, item in last_items.items() if place not in desired_items
    ]
    if not changes and list(desired_items) == list(live_items):
        return {}
    return {name: changes, f"$setElementOrder/{name}": [{key: item[key]} for item in desired]}


def _by_key(items: list[Object], key: str) -> dict[tuple[object, int], Object]:
    """A key can repeat, as with one port for TCP and UDP. Such items are paired in their order."""
    seen: Counter[object] = Counter()
    numbered = {}
    for item in items:
        seen[item.get(key)] += 1
        numbered[item.get(key), seen[item.get(key)]] = item
    return numbered


def is_keyed(items: Any, key: str | None) -> bool:
    if not key or not isinstance(items, list):
        return False
    return all(isinstance(item, dict) and isinstance(item.get(key), (str, int)) for item in items)
