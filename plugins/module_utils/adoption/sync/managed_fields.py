"""Reads what an object's `managedFields` say about who wrote what. It does no I/O."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import Any

from ...core.document import dig
from ...kube.resources import Object
from .pointers import Pointer, differs

ARGO = "argocd-controller"
# Argo CD writes RBAC objects with `kubectl auth reconcile`, which takes the name of the running program.
_ARGO_MANAGERS = (ARGO, "argocd-application-controller")
_KUBERNETES = (
    "kube-controller-manager",
    "kube-apiserver",
    "kube-scheduler",
    "clusterrole-aggregation-controller",
    "k3s",
)


def entries_of(live: Object) -> list[Object]:
    return [entry for entry in live["metadata"].get("managedFields") or () if entry.get("subresource") != "status"]


def is_server_side(live: Object) -> bool:
    return any((entry["manager"], entry["operation"]) == (ARGO, "Apply") for entry in entries_of(live))


def was_written_by_argo(live: Object) -> bool:
    return any(entry["manager"] in _ARGO_MANAGERS for entry in entries_of(live))


def is_foreign(entry: Object) -> bool:
    """Returns whether a field manager is someone other than Argo CD, Kubernetes itself or an autoscaler."""
    return entry["manager"] not in _ARGO_MANAGERS and not _is_automatic(entry)


def last_foreign_write(live: Object) -> str | None:
    """Returns when a foreign manager last wrote, whatever it owns. A sync can take its fields, but not that time."""
    return max((entry["time"] for entry in entries_of(live) if is_foreign(entry) and "time" in entry), default=None)


def is_autoscaled(live: Object) -> bool:
    return any(map(_is_autoscaler, entries_of(live)))


def is_held_by_another(pointer: Pointer, live: Object) -> bool:
    """Returns whether someone other than Argo CD owns this field or a part of it, and so wrote its present value."""
    for entry in entries_of(live):
        for held in () if entry["manager"] in _ARGO_MANAGERS else owned(entry, live):
            if held[: len(pointer)] == pointer or (pointer[: len(held)] == held and _is_atomic(held, live)):
                return True
    return False


def contested(live: Object, manifest: Object, names: Collection[str]) -> Iterator[tuple[Pointer, Pointer]]:
    """Yields each field of these managers that the manifest has with another value, as a pointer into both."""

    def walk(fields: Object, ours: Any, theirs: Any, at: Pointer, there: Pointer) -> Iterator[tuple[Pointer, Pointer]]:
        for step, key, below in steps(fields, ours):
            their_key = _locate(step, theirs)
            if their_key is None:
                continue
            places = (*at, str(key)), (*there, str(their_key))
            if below:
                yield from walk(below, ours[key], theirs[their_key], *places)
            elif differs(ours[key], theirs[their_key]) and _is_atomic(places[0], live):
                yield places

    for entry in entries_of(live):
        if entry["manager"] in names:
            yield from walk(entry.get("fieldsV1") or {}, live, manifest, (), ())


def kept_by_kubernetes(live: Object) -> list[Pointer]:
    """Lists the fields that Kubernetes itself or an autoscaler wrote last."""
    return [pointer for entry in entries_of(live) if _is_automatic(entry) for pointer in owned(entry, live)]


def taken_by_argo(live: Object) -> set[Pointer]:
    """Lists the fields that Argo CD owns alone. It gets a field that someone else owned only by changing its value."""
    ours: set[Pointer] = set()
    theirs: set[Pointer] = set()
    for entry in entries_of(live):
        (ours if entry["manager"] in _ARGO_MANAGERS else theirs).update(owned(entry, live))
    shared = {pointer[:length] for pointer in theirs for length in range(1, len(pointer) + 1)}
    return {pointer for pointer in ours - shared if dig(live, *pointer) != {}}


def _is_automatic(entry: Object) -> bool:
    return entry["manager"] in _KUBERNETES or _is_autoscaler(entry)


def _is_autoscaler(entry: Object) -> bool:
    return entry.get("subresource") == "scale" and not entry["manager"].startswith("kubectl")


def owned(entry: Object, live: Object) -> Iterator[Pointer]:
    return _leaves(entry.get("fieldsV1") or {}, live, ())


def owned_beyond(entry: Object, live: Object, desired: Object) -> Iterator[Pointer]:
    """Returns the parts that this manager owns and the desired object lacks, each at its highest point."""
    return _beyond(entry.get("fieldsV1") or {}, live, desired, (), live)


def _leaves(fields: Object, live: Any, at: Pointer) -> Iterator[Pointer]:
    for _step, key, below in steps(fields, live):
        yield from _leaves(below, live[key], (*at, str(key))) if below.keys() - {"."} else [(*at, str(key))]


def _beyond(fields: Object, live: Any, desired: Any, at: Pointer, whole: Object) -> Iterator[Pointer]:
    for step, key, below in steps(fields, live):
        own_key = _locate(step, desired)
        counterpart = None if own_key is None else desired[own_key]
        if counterpart is None and (not below or "." in below):
            yield (*at, str(key))
        elif not below and isinstance(counterpart, dict) and isinstance(live[key], dict):
            yield from _surplus_keys(live[key], counterpart, (*at, str(key)), whole)
        else:
            yield from _beyond(below, live[key], counterpart, (*at, str(key)), whole)


def _surplus_keys(live: Object, desired: Object, at: Pointer, whole: Object) -> list[Pointer]:
    surplus = [(*at, name) for name in live if name not in desired]
    return surplus if surplus and _is_atomic(at, whole) else []


def _is_atomic(at: Pointer, live: Object) -> bool:
    """Returns whether a part is owned only as a whole, as a selector is."""
    return not any(pointer[:-1][: len(at)] == at for entry in entries_of(live) for pointer in owned(entry, live))


def steps(fields: Object, live: Any) -> Iterator[tuple[str, Any, Object]]:
    """Yields each step of a set of fields that exists in the value, with its key there and the steps below it."""
    return ((step, key, below) for step, below in fields.items() if (key := _locate(step, live)) is not None)


def _locate(step: str, value: Any) -> Any:
    """Returns the key or index that a step names. An item in git may leave out a key that has a default, such
    as `protocol`.
    """
    kind, _colon, text = step.partition(":")
    if kind == "f":
        return text if isinstance(value, dict) and text in value else None
    if kind not in ("k", "v") or not isinstance(value, list):
        return None
    key = json.loads(text)
    if kind == "v":
        return value.index(key) if key in value else None
    return _index_of_item(key, value)


def _index_of_item(key: Object, items: list[Any]) -> int | None:
    """Returns the item that agrees with the most parts of a key, and disagrees with none."""
    agreement = {}
    for index, item in enumerate(items):
        shared = item.keys() & key.keys() if isinstance(item, dict) else ()
        if shared and all(item[name] == key[name] for name in shared):
            agreement[index] = len(shared)
    return max(agreement, key=agreement.__getitem__, default=None)
