"""Works out what a server-side sync removes after it has inherited the fields of a client-side owner. It does no I/O.

Argo CD first rewrites the object's field managers, and then applies. Dry runs cannot build on one another, so we apply
without that rewrite, and take from the reply what the API server would then have pruned.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ...core.document import dig
from ...kube.resources import Object
from .managed_fields import steps
from .patches import LAST_APPLIED
from .pointers import Pointer
from .schemas import Schema

DEFAULT_MANAGER = "kubectl-client-side-apply"
_ITSELF = "."


def inherited_entries(obj: Object, manager: str) -> list[Object]:
    """Lists the field managers that become Argo CD: the named one, and any that owns the last-applied annotation.

    The latter is the work of the kubectl inside Argo CD, which no sync option turns off.
    """
    entries = obj["metadata"].get("managedFields") or ()
    updates = [entry for entry in entries if entry["operation"] == "Update" and not entry.get("subresource")]
    annotation = ("fieldsV1", "f:metadata", "f:annotations", f"f:{LAST_APPLIED}")
    names = {manager, *(entry["manager"] for entry in updates if dig(entry, *annotation) is not None)}
    return [entry for entry in updates if entry["manager"] in names]


def pruned_fields(applied: Object, inherited: list[Object], schema: Schema) -> list[Pointer]:
    """Lists the inherited fields that neither the manifest nor another manager holds on to."""
    others = [entry for entry in applied["metadata"]["managedFields"] if entry not in inherited]
    return list(_unclaimed(_union(inherited), _union(others), applied, schema, ()))


def _unclaimed(inherited: Object, claimed: Object, value: Any, schema: Schema, at: Pointer) -> Iterator[Pointer]:
    for step, key, below in steps(inherited, value):
        place, is_field = (*at, str(key)), step.startswith("f:")
        # To own a part of a structure's field is to own that field. A list's item or a free key is owned by itself.
        is_declared = is_field and (at == ("metadata",) or schema.declares(key))
        is_owned = is_declared or _ITSELF in below
        is_claimed = step in claimed and (is_declared or _ITSELF in claimed[step])
        if is_owned and not is_claimed and place != ("metadata",):
            yield place
        else:
            part = schema[key] if is_field else schema.item
            yield from _unclaimed(below, claimed.get(step, {}), value[key], part, place)


def _union(entries: Iterable[Object]) -> Object:
    """Joins the managers' sets of fields. In the result, each part that is owned by itself has the key `.`."""

    def add(union: Object, fields: Object) -> None:
        for step, below in fields.items():
            add(union.setdefault(step, {}), below or ({} if step == _ITSELF else {_ITSELF: {}}))

    union: Object = {}
    for entry in entries:
        add(union, entry.get("fieldsV1") or {})
    return union
