"""Reads an entry of the option `secrets`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...core.errors import KeelsonError
from ...core.names import is_dns_name
from ...core.outcomes import Ref
from ...core.text import quoted
from ...kube.resources import MANAGER, SECRETS
from ...zap.identity import ServiceIdentity
from ..settings import SyncSettings
from ..stores.base import Scope, Store
from ..stores.given import LABEL, GivenValues
from ..stores.zap import ZapStore
from .registry import PULL_SECRET_KEY, PULL_SECRET_TYPE, Registry
from .rewrites import parse_rewrites
from .sources import (
    Input,
    KeyMapping,
    Source,
    checked_key,
    checked_keys,
    checked_ref,
    checked_type,
    parse_templates,
    reads_within,
)

Entry = Mapping[str, Any]

_LABEL_PART = re.compile(r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
# These options describe one path, and have these values when they are left out.
_OF_ONE_PATH = {"path": "/", "keys": None, "version": None, "recursive": False, "values": False}


def named_target(entry: Entry, settings: SyncSettings) -> Ref:
    """Returns the entry's target. With a `namespace_selector` it stands for all its copies."""
    namespace = "*" if entry["namespace_selector"] is not None else entry["namespace"] or settings.namespace
    return Ref(entry["kind"], namespace, entry["name"])


def paths_of(entry: Entry) -> list[str]:
    return [one["path"] for one in _in_stores(entry)]


def entry_reads_within(entry: Entry, top: str) -> bool:
    return any(reads_within(one["path"], top, recursive=one["recursive"]) for one in _in_stores(entry))


def _in_stores(entry: Entry) -> list[Entry]:
    """Lists the parts of an entry that name a path."""
    return [one for one in entry["sources"] or [entry] if one["values"] is False and one["path"] is not None]


def from_entry(entry: Entry, namespaces: list[str] | None, settings: SyncSettings) -> list[Source]:
    """Returns a source for each of the `namespaces` that the entry's selector matches, or for its own namespace."""
    named = named_target(entry, settings)
    if not named.namespace:
        raise KeelsonError("It has no namespace. Set `namespace` on the entry or on the task.")
    if entry["merge"]:
        _check_merge(entry)
    mapping = _key_mapping(entry)
    source = Source(
        origin=None,
        target=named,
        type=_secret_type(entry),
        inputs=_inputs(entry, mapping, settings),
        mapping=mapping,
        labels=_metadata(entry, "labels"),
        annotations=_metadata(entry, "annotations"),
        namespace_selector=entry["namespace_selector"] or "",
        merge=entry["merge"],
        absent=entry["state"] == "absent",
        place=entry.get("place", ""),
    )
    targets = [named] if namespaces is None else [replace(named, namespace=namespace) for namespace in namespaces]
    return [replace(source, target=checked_ref(target)) for target in targets]


def _check_merge(entry: Entry) -> None:
    if entry["labels"] or entry["annotations"]:
        raise KeelsonError("`merge` changes only keys, so it takes no `labels` or `annotations`. Remove them.")
    if entry["namespace_selector"] is not None:
        raise KeelsonError(
            "`merge` cannot go with `namespace_selector`, since merged keys are never pruned from a namespace that "
            "stops matching. Write an entry for each namespace."
        )


def _key_mapping(entry: Entry) -> KeyMapping:
    templates = parse_templates(entry["template"])
    registry = None if entry["registry"] is None else Registry.parse(entry["registry"])
    if registry and any(template.key == PULL_SECRET_KEY for template in templates):
        raise KeelsonError(f"Both `registry` and a template make {PULL_SECRET_KEY}. Keep one.")
    return KeyMapping(
        templates=templates,
        include_all=entry["include_all"] or not (templates or registry),
        rename=_renames(entry),
        split_json=tuple(entry["split_json"] or ()),
        registry=registry,
        rewrites=parse_rewrites(entry["rewrite"]),
    )


def _secret_type(entry: Entry) -> str:
    secret_type = checked_type(entry["type"] or "Opaque")
    if entry["registry"] is None:
        return secret_type
    if entry["kind"] != SECRETS.kind or secret_type not in ("Opaque", PULL_SECRET_TYPE):
        raise KeelsonError(f"`registry` makes a Secret of type {PULL_SECRET_TYPE}. Remove `kind` and `type`.")
    return PULL_SECRET_TYPE


def _inputs(entry: Entry, mapping: KeyMapping, settings: SyncSettings) -> tuple[Input, ...]:
    if entry["state"] == "absent" and not entry["merge"]:
        return ()
    if entry["sources"] is None:
        return (Input(mapping.narrow(_scope(entry, entry, settings))),)
    if not entry["sources"]:
        raise KeelsonError("`sources` is empty. Name a path in it, or use `path`.")
    for name, unset in _OF_ONE_PATH.items():
        if entry[name] != unset:
            raise KeelsonError(f"It has both `sources` and `{name}`. Move `{name}` into an item of `sources`.")
    return tuple(
        Input(
            _scope(one, entry, settings),
            _renames(one),
            tuple(one["split_json"] or ()),
            parse_rewrites(one["rewrite"]),
            one["override"],
        )
        for one in entry["sources"]
    )


def _scope(one: Entry, entry: Entry, settings: SyncSettings) -> Scope:
    """Returns the scope of one path, which is the entry's own or an item of its `sources`."""
    if one["values"] is not False:
        return _given_scope(one)
    if one["path"] is None:
        raise KeelsonError("An item of `sources` has neither `path` nor `values`. Give it one.")
    store = _with_own_identity(settings.stores.named(one["store"] or entry["store"]), entry)
    env = entry["env"] if one["env"] is None else one["env"]
    return store.checked(Scope(store, one["path"], env, checked_keys(one["keys"]), one["recursive"], one["version"]))


def _given_scope(one: Entry) -> Scope:
    if one["path"] not in (None, "/") or one["store"] or one["version"] is not None or one["recursive"]:
        raise KeelsonError("`values` takes the place of `path`, `store`, `version` and `recursive`. Keep one side.")
    return Scope(GivenValues.parse(one["values"]), LABEL, "", checked_keys(one["keys"]))


def _with_own_identity(store: Store, entry: Entry) -> Store:
    if not isinstance(store, ZapStore) or (entry["mnemonic"] is None and entry["service_path"] is None):
        return store
    usual = store.dialing.identity
    mnemonic = entry["mnemonic"]
    if mnemonic is None:
        if usual is None:
            raise KeelsonError("It has a `service_path` but no mnemonic. Set `mnemonic` on the entry or on the task.")
        mnemonic = usual.mnemonic
    service_path = entry["service_path"] or (usual.service_path if usual else "")
    return replace(store, dialing=replace(store.dialing, identity=ServiceIdentity.parse(mnemonic, service_path)))


def _renames(options: Entry) -> dict[str, str]:
    return {str(name): checked_key(key) for name, key in (options["rename"] or {}).items()}


def _metadata(entry: Entry, option: str) -> dict[str, str]:
    """Checks labels or annotations here, so that a dry run refuses what the API server would."""
    given = entry[option] or {}
    for key, value in given.items():
        prefix, slash, name = key.rpartition("/")
        if not _LABEL_PART.fullmatch(name) or (slash and not is_dns_name(prefix)):
            raise KeelsonError(f"{quoted(key)} cannot be a key of `{option}`. Write a name, or example.com/name.")
        if prefix == MANAGER:
            raise KeelsonError(f"`{option}` has {quoted(key)}, and that prefix is for our own marks. Remove it.")
        if not isinstance(value, str):
            raise KeelsonError(f"The value of {quoted(key)} in `{option}` is not a string. Quote it.")
        if option == "labels" and value and not _LABEL_PART.fullmatch(value):
            raise KeelsonError(f"The label {quoted(key)} takes up to 63 letters, digits, '-', '_' and '.'. Correct it.")
    return dict(given)
