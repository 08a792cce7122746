"""Names the parts of an object by JSON pointers, and finds where two objects differ."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from ...core.document import dig
from ...kube.resources import Object
from ...manifests.documents import children

Pointer = tuple[str, ...]
MAX_PATHS = 50  # A failure names at most so many fields of one object.
_ABSENT: Any = object()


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


def differs(left: Any, right: Any) -> bool:
    return next(differences(left, right), None) is not None


def leaf_differences(left: Object, right: Object) -> Iterator[Pointer]:
    """Works like `differences`, but names the first label or annotation itself, and not the mapping that appears."""
    return differences(_with_maps(left), _with_maps(right))


def _with_maps(obj: Object) -> Object:
    return {**obj, "metadata": {"labels": {}, "annotations": {}, **(obj.get("metadata") or {})}}


def remove(obj: Object, pointers: Iterable[Pointer]) -> None:
    """Removes those of the parts that exist, in place, and leaves their parents even if they are then empty."""
    for pointer in outermost(filter(None, pointers)):
        parent, key = dig(obj, *pointer[:-1]), pointer[-1]
        if isinstance(parent, dict):
            parent.pop(key, None)
        elif isinstance(parent, list) and key.isdecimal() and int(key) < len(parent):
            del parent[int(key)]


def outermost(pointers: Iterable[Pointer]) -> list[Pointer]:
    """Keeps the pointers that lie below no other, with the later items of a list first."""
    distinct = set(pointers)
    tops = [pointer for pointer in distinct if not any(pointer[:length] in distinct for length in range(len(pointer)))]
    return sorted(tops, key=lambda pointer: [key.zfill(9) for key in pointer], reverse=True)


def paths_of(pointers: Iterable[Pointer]) -> list[str]:
    return format_pointers(pointers)[:MAX_PATHS]
