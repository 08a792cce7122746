"""Makes strict schemas from CustomResourceDefinitions."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ...core.document import Node, at, dig
from ...manifests.documents import Key, children
from .built_in import OBJECT_META
from .formats import FORMATS
from .go_patterns import translated
from .refusals import Schema
from .validation import Violation

# A CRD is input like any other. These are all the keywords that pass, so that none can make the validator fetch a URL.
_BOUNDS = (
    *("enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
)
_ENVELOPE = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": OBJECT_META}


def custom_schemas(objects: Iterable[Any]) -> dict[tuple[str, str], Any]:
    """Maps each served API version and kind to its CRD's schema. The last CRD for a kind wins."""
    found = {}
    for crd in objects:
        if (dig(crd, "apiVersion"), dig(crd, "kind")) != ("apiextensions.k8s.io/v1", "CustomResourceDefinition"):
            continue
        group, kind, versions = at(crd, "spec.group"), at(crd, "spec.names.kind"), at(crd, "spec.versions")
        for version in versions if isinstance(versions, list) and isinstance(kind, str) else ():
            if dig(version, "served"):
                found[f"{group}/{dig(version, 'name')}", kind] = _without_status(version)
    return found


def strict_schema(published: Any) -> Schema:
    """Raises MalformedError if the CRD is itself invalid."""
    return _structural(Node(published, ("openAPIV3Schema",)), is_object=True)


def _without_status(version: Any) -> Any:
    """The server drops the status that a manifest brings, if the kind has that subresource."""
    schema = at(version, "schema.openAPIV3Schema")
    if at(version, "subresources.status") is None or not isinstance(dig(schema, "properties"), dict):
        return schema
    return {**schema, "properties": {**schema["properties"], "status": {"x-kubernetes-preserve-unknown-fields": True}}}


def _structural(node: Node, *, is_object: bool = False) -> Schema:
    schema = _constraints(node)
    if node.get("x-kubernetes-int-or-string").value:
        schema["type"] = ["integer", "string", "null"]
    elif "type" in node:
        schema["type"] = [node["type"].text(), "null"]  # The server drops a null before it validates.
    if "enum" in schema:
        schema["enum"] = [*node["enum"].require(list), None]
    if "items" in node:
        schema["items"] = _structural(node["items"])
    if node.get("type").value == "object":
        schema.update(_fields(node, is_object=is_object or bool(node.get("x-kubernetes-embedded-resource").value)))
    return schema


def _fields(node: Node, *, is_object: bool) -> Schema:
    members = node.get("properties", {}).members()
    properties = {name: _structural(member) for name, member in members.items()}
    required = [
        name for name in node.get("required", []).texts() if name not in members or "default" not in members[name]
    ]
    for name in required:
        if name in members and not members[name].get("nullable").value:
            properties[name] = {"allOf": [properties[name], {"not": {"title": "is empty", "enum": [None]}}]}
    others = node.get("additionalProperties")
    is_open = others.value is True or bool(node.get("x-kubernetes-preserve-unknown-fields").value)
    return {
        "properties": {**properties, **(_ENVELOPE if is_object else {})},
        "additionalProperties": _structural(others) if isinstance(others.value, dict) else is_open,
        **({"required": required} if required else {}),
    }


def _constraints(node: Node) -> Schema:
    schema = {key: node[key].value for key in _BOUNDS if key in node}
    schema.update(_form(node))
    for key in ("allOf", "anyOf", "oneOf"):
        if key in node and not node.get("x-kubernetes-int-or-string").value:
            schema[key] = [_alternative(part) for part in node[key].elements()]
    if "not" in node:
        schema["not"] = _alternative(node["not"])
    # A null stands for a field that is left out, which no alternative judges.
    combined = {key: schema.pop(key) for key in ("allOf", "anyOf", "oneOf", "not") if key in schema}
    return {**schema, "anyOf": [{"type": "null"}, combined]} if combined else schema


def _form(node: Node) -> Schema:
    """The server passes over a format that it does not know."""
    schema: Schema = {}
    if pattern := node.get("pattern", "").require(str):
        schema.update(pattern=translated(pattern), goPattern=pattern)
    name = node.get("format", "").require(str)
    if f"crd-{name.replace('-', '')}" in FORMATS:
        schema["format"] = f"crd-{name.replace('-', '')}"
    return schema


def _alternative(node: Node) -> Schema:
    """An alternative only adds demands. It never says which fields exist."""
    schema = _constraints(node)
    if node.get("required").value:
        schema["required"] = node["required"].texts()
    if "items" in node:
        schema["items"] = _alternative(node["items"])
    return {
        **schema,
        "properties": {name: _alternative(part) for name, part in node.get("properties", {}).members().items()},
    }


def with_defaults(value: Any, published: Any) -> Any:
    """Returns the value as the server validates it: with its defaults, and without the nulls that may not be there."""
    if isinstance(value, list):
        return [with_defaults(item, dig(published, "items")) for item in value]
    if not isinstance(value, dict) or not isinstance(published, dict):
        return value
    properties = dict(children(published.get("properties")))
    given = {
        key: child
        for key, child in value.items()
        if child is not None or key not in properties or dig(properties[key], "nullable")
    }
    defaults = {key: member["default"] for key, member in properties.items() if dig(member, "default") is not None}
    return {key: with_defaults(child, _member_of(published, key)) for key, child in {**defaults, **given}.items()}


def repeated_items(value: Any, published: Any, keys: tuple[Key, ...] = ()) -> Iterator[Violation]:
    """Finds the repeats in lists that are sets or maps."""
    list_type = dig(published, "x-kubernetes-list-type")
    names = [str(name) for _index, name in children(dig(published, "x-kubernetes-list-map-keys"))]
    seen = set()
    for key, child in children(value) if published else ():
        if isinstance(key, int) and list_type in ("set", "map"):
            identity = json.dumps([dig(child, name) for name in names] if list_type == "map" else child, sort_keys=True)
            if identity in seen:
                same = f"has the {' and '.join(names)} of" if list_type == "map" else "repeats"
                yield Violation("SCHEMA_INVALID", (*keys, key), f"{same} an earlier item")
            seen.add(identity)
        yield from repeated_items(child, _member_of(published, key), (*keys, key))


def count_cel_rules(published: Any) -> int:
    own = dig(published, "x-kubernetes-validations")
    return len(own if isinstance(own, list) else ()) + sum(
        count_cel_rules(child) for _key, child in children(published)
    )


def _member_of(published: Any, key: Key) -> Any:
    if isinstance(key, int):
        return dig(published, "items")
    return dig(published, "properties", key) or dig(published, "additionalProperties")
