"""Finds the commonest reasons for which the API server refuses a CustomResourceDefinition itself."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...core.document import at, dig
from ...manifests.documents import Key, children
from .go_patterns import translated
from .validation import Validator, Violation

Keys = tuple[Key, ...]
_NEEDS_NO_TYPE = ("x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields")


def definition_refusals(crd: Any) -> Iterator[Violation]:
    if at(crd, "metadata.name") != f"{at(crd, 'spec.names.plural')}.{at(crd, 'spec.group')}":
        yield _invalid(("metadata", "name"), "must be spec.names.plural, a dot and spec.group")
    if "." not in str(at(crd, "spec.group")):
        yield _invalid(("spec", "group"), "must have a dot")
    versions = [version for _index, version in children(at(crd, "spec.versions"))]
    if sum(dig(version, "storage") is True for version in versions) != 1:
        yield _invalid(("spec", "versions"), "must have exactly one version with storage: true")
    for index, version in enumerate(versions):
        keys, schema = ("spec", "versions", index, "schema", "openAPIV3Schema"), at(version, "schema.openAPIV3Schema")
        if dig(schema, "type") != "object" and not dig(schema, "x-kubernetes-preserve-unknown-fields"):
            yield _invalid(keys, "must be a schema of the type object")
        else:
            yield from _structure(schema, keys)


def _structure(schema: Any, keys: Keys) -> Iterator[Violation]:
    if not isinstance(schema, dict):
        return
    for key, problem in (*_problems(schema), *_problems_of_list(schema)):
        yield _invalid((*keys, key), problem)
    for name, member in children(schema.get("properties")):
        yield from _structure(member, (*keys, "properties", name))
    for key in ("items", "additionalProperties"):
        yield from _structure(schema.get(key), (*keys, key))


def _problems(schema: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if not (schema.get("type") or any(map(schema.get, _NEEDS_NO_TYPE))):
        yield "type", "is missing"
    if schema.get("properties") and schema.get("additionalProperties") not in (None, True):
        yield "additionalProperties", "cannot stand beside properties"
    if schema.get("$ref"):
        yield "$ref", "is not supported"
    if isinstance(schema.get("pattern"), str) and not _is_a_pattern(schema["pattern"]):
        yield "pattern", "is no Go regular expression"


def _problems_of_list(schema: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if schema.get("type") == "array" and schema.get("items") is None:
        yield "items", "is missing"
    if schema.get("uniqueItems"):
        yield "uniqueItems", "is not supported; use x-kubernetes-list-type: set"
    if schema.get("x-kubernetes-list-type") == "map":
        names = [str(name) for _index, name in children(schema.get("x-kubernetes-list-map-keys"))]
        required = [name for _index, name in children(at(schema, "items.required"))]
        are_set = (
            name in required or dig(schema, "items", "properties", name, "default") is not None for name in names
        )
        if not (names and all(are_set)):
            yield "x-kubernetes-list-map-keys", "must name fields of the items that are required or have a default"


def _is_a_pattern(pattern: str) -> bool:
    try:
        Validator({"pattern": translated(pattern)})
    except ValueError:
        return False
    return True


def _invalid(keys: Keys, problem: str) -> Violation:
    return Violation("SCHEMA_INVALID", keys, problem)
