"""Copies live values into a manifest, as Argo CD 3.5 does under RespectIgnoreDifferences=true. It sends nothing.

Argo CD strips the ignored fields from both objects, and lays what the live one lost over what is left of the manifest.
That is not the same as leaving those fields alone: the manifest can still write them by another route.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from ...kube.resources import Object
from ..model import Identity
from . import managed_fields as managers
from .ignored import IgnoreRules
from .patches import is_keyed
from .pointers import Pointer, differs, remove
from .schemas import Schema


def with_live_values(
    identity: Identity, manifest: Object, live: Object, rules: IgnoreRules, schema: Schema, spared: Sequence[Pointer]
) -> Object:
    """Returns the manifest that is sent. `spared` are live fields that Argo CD copies in with no rule."""
    contested = list(managers.contested(live, manifest, rules.excused_managers(identity)))
    source = {key: value for key, value in live.items() if key != "status"}
    source["metadata"] = {key: value for key, value in live["metadata"].items() if key != "managedFields"}
    bare_live, bare_manifest = deepcopy(source), deepcopy(manifest)
    remove(bare_live, [*spared, *(in_live for in_live, _in_manifest in contested)])
    remove(bare_manifest, [in_manifest for _in_live, in_manifest in contested])
    rules.strip(identity, bare_live)
    rules.strip(identity, bare_manifest)
    return _restored(_overlaid(bare_manifest, bare_live, source, schema), manifest, bare_manifest, bare_live)


def _overlaid(target: Any, bare: Any, live: Any, schema: Schema) -> Any:
    """Returns the target with all that `live` has beyond `bare`. A list with no merge key is copied as a whole."""
    if is_keyed(live, schema.merge_key):
        return _overlaid_items(target, bare, live, schema)
    if not isinstance(live, dict) or schema.has_strategy("replace"):
        return live
    overlaid = dict(target) if isinstance(target, dict) else {}
    bare = bare if isinstance(bare, dict) else {}
    for key, value in live.items():
        if key not in bare or differs(bare[key], value):
            overlaid[key] = _overlaid(overlaid.get(key), bare.get(key), value, schema[key])
    return overlaid


def _overlaid_items(target: Any, bare: Any, live: list[Object], schema: Schema) -> list[Object]:
    key = str(schema.merge_key)
    own, stripped = ({item[key]: item for item in items} if is_keyed(items, key) else {} for items in (target, bare))
    if len({item[key] for item in live}) < len(live):
        return live  # Keys repeat, as with one port for TCP and UDP.
    items = dict(own)
    for item in live:
        name = item[key]
        if differs(stripped.get(name), item):
            items[name] = {key: name, **_overlaid(own.get(name), stripped.get(name), item, schema.item)}
    return [items[name] for name in _merged_order(list(own), [item[key] for item in live if item[key] in items])]


def _merged_order(own: list[object], live: list[object]) -> list[object]:
    """Orders keys as a strategic patch does: in the live order, with each other one before what followed it."""
    waiting = [name for name in own if name not in live]
    order = []
    for name in live:
        while waiting and name in own and own.index(waiting[0]) < own.index(name):
            order.append(waiting.pop(0))
        order.append(name)
    return order + waiting


def _restored(overlaid: Object, manifest: Object, bare_manifest: Object, bare_live: Any) -> Object:
    """Takes back what the overlay did to parts in which nothing was ignored. It does not look inside lists."""
    live_keys = bare_live if isinstance(bare_live, dict) else {}
    restored = {key: value for key, value in overlaid.items() if key in manifest or key not in live_keys}
    for key, value in manifest.items():
        if all(isinstance(part.get(key), dict) for part in (overlaid, manifest, bare_manifest)):
            restored[key] = _restored(overlaid[key], value, bare_manifest[key], live_keys.get(key))
        elif key in bare_manifest and not differs(bare_manifest[key], value):
            restored[key] = value
    return restored
