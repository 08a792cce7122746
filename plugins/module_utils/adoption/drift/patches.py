"""Builds the client-side patch of `kubectl apply`, and compares objects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from ...core.document import dig
from ...kube.resources import Object
from ...manifests.documents import children

Pointer = tuple[str, ...]
_ABSENT: Any = object()


@dataclass(frozen=True)
class Schema:
    """A place in an OpenAPI schema. A custom resource has none, and so no list of its is merged."""

    node: Mapping[str, Any]
    definitions: Mapping[str, Any]

    def __getitem__(self, key: str) -> Schema:
        return Schema(self._resolved().get("properties", {}).get(key, {}), self.definitions)

    @property
    def item(self) -> Schema:
        return Schema(self.node.get("items", {}), self.definitions)

    @property
    def merge_key(self) -> str | None:
        return self.node.get("x-kubernetes-patch-merge-key") if self.has_strategy("merge") else None

    def has_strategy(self, name: str) -> bool:
        return name in self.node.get("x-kubernetes-patch-strategy", "")

    def _resolved(self) -> Mapping[str, Any]:
        reference = (self.node.get("allOf") or [self.node])[0].get("$ref", "")
        return self.definitions.get(reference.rpartition("/")[2], self.node)  # type: ignore[no-any-return]


def three_way_patch(last: Any, desired: Object, schema: Schema, *, retains_keys: bool = False) -> Object:
    """Returns the desired object, and a deletion for each thing that only the last applied one has."""
    last = last if isinstance(last, dict) else {}
    patch: Object = dict.fromkeys(last.keys() - desired.keys())
    for key, value in desired.items():
        part, old = schema[key], last.get(key)
        if isinstance(value, dict):
            patch[key] = three_way_patch(old, value, part, retains_keys=part.has_strategy("retainKeys"))
        elif isinstance(value, list):
            patch.update(_any_list_patch(key, old, value, part))
        else:
            patch[key] = value
    if retains_keys and last and last.keys() != desired.keys():  # A union has switched, and its defaults must go too.
        patch["$retainKeys"] = sorted(key for key, value in desired.items() if value is not None)
    return patch


def _any_list_patch(key: str, old: Any, items: list[Any], schema: Schema) -> Object:
    if _is_keyed(items, schema.merge_key):
        return _list_patch(key, old if _is_keyed(old, schema.merge_key) else [], items, schema)
    if isinstance(old, list) and schema.has_strategy("merge") and not schema.merge_key:
        return {key: items, f"$deleteFromPrimitiveList/{key}": [item for item in old if item not in items]}
    return {key: items}


def _list_patch(name: str, last: list[Object], desired: list[Object], schema: Schema) -> Object:
    key, retains = str(schema.merge_key), schema.has_strategy("retainKeys")
    old, kept = {item[key]: item for item in last}, [item[key] for item in desired]
    items = [three_way_patch(old.get(item[key]), item, schema.item, retains_keys=retains) for item in desired]
    deletions = [{"$patch": "delete", key: value} for value in old if value not in kept]
    if len(set(kept)) < len(kept):  # A merge would fold two such items into one, as with one port for TCP and UDP.
        return {name: [*desired, {"$patch": "replace"}]}
    if not kept:  # The server fails on an empty order.
        return {name: deletions} if deletions else {}
    return {name: items + deletions, f"$setElementOrder/{name}": [{key: value} for value in kept]}


def _is_keyed(items: Any, key: str | None) -> bool:
    return (
        bool(key)
        and isinstance(items, list)
        and all(isinstance(i, dict) and isinstance(i.get(key), (str, int)) for i in items)
    )


def is_contained(desired: Any, live: Any, schema: Schema) -> bool:
    """Returns whether merging it in is sure to change nothing, which spares the dry run."""
    if isinstance(desired, dict):
        return isinstance(live, dict) and all(is_contained(v, live.get(k), schema[k]) for k, v in desired.items())
    if isinstance(desired, list) and isinstance(live, list) and schema.merge_key and len(desired) == len(live):
        return all(is_contained(item, other, schema.item) for item, other in zip(desired, live))
    return not any(True for _pointer in differences(desired, live))


def differences(left: Any, right: Any, at: Pointer = ()) -> Iterator[Pointer]:
    if isinstance(left, dict) and isinstance(right, dict):
        for key in {**left, **right}:
            yield from differences(left.get(key, _ABSENT), right.get(key, _ABSENT), (*at, key))
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for index, (one, other) in enumerate(zip(left, right)):
            yield from differences(one, other, (*at, str(index)))
    elif left != right or isinstance(left, bool) != isinstance(right, bool):
        yield at


def with_values_of(other: Object, obj: Object, pointers: Iterable[Pointer]) -> Object:
    """Returns `obj` with the other's value at each pointer at which it has one of its own."""
    shared = [pointer for pointer in pointers if pointer and dig(obj, *pointer) is not None]
    obj = deepcopy(obj) if shared else obj
    for pointer in shared:
        parent, value = dig(obj, *pointer[:-1]), deepcopy(dig(other, *pointer))
        if isinstance(parent, dict):
            parent[pointer[-1]] = value
        elif value is not None and dig(obj, *pointer) is not None:
            parent[int(pointer[-1])] = value
    return obj


def without(value: Any, pointers: Iterable[Pointer]) -> Any:
    """Returns a value less these parts, and less each mapping or list that they leave empty."""
    below: dict[str, list[Pointer]] = {}
    for pointer in filter(None, pointers):
        below.setdefault(pointer[0], []).append(pointer[1:])
    kept = {}
    for key, child in children(value) if below else ():
        inner = below.get(str(key), [])
        rest = without(child, inner) if inner else child
        if () not in inner and (rest or not child):
            kept[key] = rest
    if not below or not isinstance(value, (dict, list)):
        return value
    return kept if isinstance(value, dict) else list(kept.values())


def outside(pointers: Iterable[Pointer], ignored: Iterable[Pointer]) -> list[Pointer]:
    prefixes = set(ignored)
    return [p for p in pointers if not any(p[:length] in prefixes for length in range(1, len(p) + 1))]


def format_pointers(pointers: Iterable[Pointer]) -> list[str]:
    return sorted({format_pointer(pointer) or "/" for pointer in pointers})


def format_pointer(pointer: Pointer) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in pointer)


def parse_pointer(text: str) -> Pointer:
    return tuple(key.replace("~1", "/").replace("~0", "~") for key in text.split("/")[1:])
