"""Translates one ExternalSecret into an entry. A field that the table lacks makes it inexpressible. It is pure."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

from ...core.document import at
from ...core.errors import KeelsonError
from ...core.text import quoted
from ...kube.fields import field, known_fields, required, unknown_fields
from ...kube.resources import Object

FindStore = Callable[[Object], Object]  # It takes a reference, and returns that store's provider `vault`.

_REMOTE = known_fields("key", "property", "version", "decodingStrategy", "conversionStrategy", "metadataPolicy")
_SOURCE = known_fields(storeRef=known_fields("name", "kind"))
# The refresh and deletionPolicy have no effect on what the Secret holds.
_KNOWN = known_fields(
    "refreshInterval",
    "refreshPolicy",
    secretStoreRef=known_fields("name", "kind"),
    data=known_fields("secretKey", remoteRef=_REMOTE, sourceRef=_SOURCE),
    dataFrom=known_fields(
        extract=_REMOTE, sourceRef=_SOURCE, rewrite=known_fields(regexp=known_fields("source", "target"))
    ),
    target=known_fields(
        "name",
        "creationPolicy",
        "deletionPolicy",
        template=known_fields(
            "type", "data", "engineVersion", "mergePolicy", metadata=known_fields("labels", "annotations")
        ),
    ),
)


def target_name(resource: Object) -> str:
    return str(at(resource, "spec.target.name") or resource["metadata"]["name"])


def translate(resource: Object, find_store: FindStore) -> dict[str, Any]:
    spec = required(resource, "spec", dict)
    if unknown := next(unknown_fields("spec", spec, _KNOWN, bool), None):
        raise KeelsonError(f"There is nothing like {quoted(unknown, 200)}.")
    sources = _merged([*_extracts(spec, find_store), *_single_values(spec, find_store)])
    if not sources:
        raise KeelsonError("It reads nothing.")
    entry = {"name": target_name(resource), "namespace": resource["metadata"]["namespace"], "store": "vault"}
    is_plain = len(sources) == 1 and sources[0].keys() <= {"path", "version"}
    return {**entry, **(sources[0] if is_plain else {"sources": sources}), **_target_fields(spec)}


def _extracts(spec: Object, find_store: FindStore) -> Iterator[Object]:
    for item in field(spec, "dataFrom", list) or ():
        remote = required(item, "extract", dict)
        _check_one_of(remote, "decodingStrategy", "None")
        source = _place(remote, find_store(_store_of(item, spec)))
        if name := field(remote, "property", str):
            source.update(keys=[name], split_json=[name])
        if rules := field(item, "rewrite", list):
            patterns = [required(rule, "regexp.source", str) for rule in rules]
            replacements = [field(rule, "regexp.target", str) or "" for rule in rules]
            source["rewrite"] = [{"pattern": one, "replacement": other} for one, other in zip(patterns, replacements)]
        yield source


def _single_values(spec: Object, find_store: FindStore) -> Iterator[Object]:
    for item in field(spec, "data", list) or ():
        remote, key = required(item, "remoteRef", dict), required(item, "secretKey", str)
        _check_one_of(remote, "decodingStrategy", "None", "Base64")
        name = field(remote, "property", str)
        if not name:
            raise KeelsonError(f"{quoted(key)} takes a whole secret of Vault as JSON, since it has no property.")
        source = {**_place(remote, find_store(_store_of(item, spec))), "keys": [name]}
        yield source if name == key else {**source, "rename": {name: key}}


def _merged(sources: list[Object]) -> list[Object]:
    """Joins neighbours that take single values from one path. As in External Secrets, a later source wins."""
    merged: list[Object] = []
    for source in sources:
        if merged and _can_join(merged[-1], source):
            renames = {**merged[-1].get("rename", {}), **source.get("rename", {})}
            merged[-1].update({"keys": merged[-1]["keys"] + source["keys"]}, **({"rename": renames} if renames else {}))
        else:
            merged.append({**source, "override": True} if merged else source)
    return merged


def _can_join(first: Object, second: Object) -> bool:
    are_single_values = all("keys" in source and "split_json" not in source for source in (first, second))
    if not are_single_values or any(first.get(name) != second.get(name) for name in ("path", "version")):
        return False
    return _names_in(first).isdisjoint(_names_in(second))


def _names_in(source: Object) -> set[str]:
    return {*source["keys"], *source.get("rename", {}).values()}


def _store_of(item: Object, spec: Object) -> Object:
    return field(item, "sourceRef.storeRef", dict) or required(spec, "secretStoreRef", dict)


def _place(remote: Object, vault: Object) -> Object:
    _check_one_of(remote, "conversionStrategy", "Default")
    _check_one_of(remote, "metadataPolicy", "None")
    place: Object = {"path": _path(required(remote, "key", str).strip("/"), vault)}
    if version := field(remote, "version", str):
        if not version.isdecimal():
            raise KeelsonError(f"{quoted(version)} is no version of Vault.")
        place["version"] = int(version)
    return place


def _path(key: str, vault: Object) -> str:
    """A key may repeat its store's mount, and may have the /data/ of KV version 2."""
    is_versioned = field(vault, "version", str) != "v1"
    mount = (field(vault, "path", str) or "").strip("/")
    if not mount:
        return key.replace("/data/", "/", 1) if is_versioned else key
    mount = mount.removesuffix("/data") if is_versioned else mount
    if key.startswith(f"{mount}/"):
        key = key.removeprefix(f"{mount}/")
        key = key.removeprefix("data/") if is_versioned else key
    return f"{mount}/{key}"


def _target_fields(spec: Object) -> Object:
    target = field(spec, "target", dict) or {}
    template = field(target, "template", dict) or {}
    _check_one_of(target, "creationPolicy", "Owner", "Orphan", "Merge")
    _check_one_of(template, "engineVersion", "v2")
    metadata = {name: field(template, f"metadata.{name}", dict) for name in ("labels", "annotations")}
    if "{{" in json.dumps(metadata):
        raise KeelsonError("Its labels or annotations are templates.")
    fields = {"type": field(template, "type", str), **metadata, "merge": target.get("creationPolicy") == "Merge"}
    return {name: value for name, value in {**fields, **_template_fields(spec, template)}.items() if value}


def _template_fields(spec: Object, template: Object) -> Object:
    texts = field(template, "data", dict)
    encoded = [
        item["secretKey"] for item in spec.get("data") or () if at(item, "remoteRef.decodingStrategy") == "Base64"
    ]
    if not encoded:
        return {"template": texts, "include_all": bool(texts) and template.get("mergePolicy") == "Merge"}
    if texts:
        raise KeelsonError("It decodes base64 before its template. Use b64dec in that template.")
    return {"template": {key: f"{{{{ index . {json.dumps(key)} | b64dec }}}}" for key in encoded}, "include_all": True}


def _check_one_of(block: Object, name: str, *expressible: str) -> None:
    if (value := field(block, name, str)) and value not in expressible:
        raise KeelsonError(f"There is nothing like the {name} {quoted(value)} here.")
