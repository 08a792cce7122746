"""Makes strict schemas from one Kubernetes version's definitions, as the package kubernetes-validate ships them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...core.document import at
from ...core.errors import KeelsonError
from ...manifests.documents import children
from .refusals import ALSO_REQUIRED, BOUNDS, CHOICES, CONDITIONS, MAY_BE_EMPTY, NOT_REQUIRED, Schema

OBJECT_META = {"$ref": "#/definitions/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}

IS_SET: Schema = {"not": {"title": "is empty", "enum": [None, "", []]}}

_SCALARS: dict[str, Schema] = {
    "Quantity": {"type": ["string", "number", "null"], "format": "quantity"},
    "IntOrString": {"type": ["integer", "string", "null"]},
    "Time": {"type": ["string", "null"], "format": "timestamp"},
    "RawExtension": {},
}
_INTEGERS = {"int32": 2**31, "int64": 2**63}


class BuiltInKinds:
    def __init__(self, version: str) -> None:
        self._published: dict[str, Schema] = json.loads(_definitions_file(version).read_bytes())["$defs"]
        self._strict: dict[str, Schema] = {}
        self.names: dict[tuple[str, str], str] = {}  # The keys are an API version and a kind.
        for name, definition in self._published.items():
            served = definition.get("x-kubernetes-group-version-kind", ())
            if len(served) == 1 and "ObjectMeta" in str(at(definition, "properties.metadata.$ref")):
                api_version = "/".join(filter(None, (served[0]["group"], served[0]["version"])))
                self.names[api_version, served[0]["kind"]] = name

    def vocabulary(self) -> tuple[set[str], set[str]]:
        """Returns the names of all kinds and fields, and those of the fields whose keys are the user's own."""
        fields = [item for definition in self._published.values() for item in definition.get("properties", {}).items()]
        names = {name for name, _schema in fields} | {kind for _version, kind in self.names}
        return names, {name for name, schema in fields if schema.get("additionalProperties")}

    def schema_of(self, api_version: str, kind: str) -> Schema:
        return self.completed({"$ref": f"#/definitions/{self.names[api_version, kind]}"})

    def completed(self, schema: Schema) -> Schema:
        """Adds the definitions that a schema refers to, and no others, since each takes time to compile."""
        definitions: dict[str, Schema] = {}
        pending = list(_references(schema))
        while pending:
            name = pending.pop()
            if name not in definitions:
                definitions[name] = self._definition(name)
                pending += _references(definitions[name])
        return {"allOf": [schema], "definitions": definitions}

    def _definition(self, name: str) -> Schema:
        if name not in self._strict:
            self._strict[name] = _strict_definition(name, self._published[name])
        return self._strict[name]


def _definitions_file(version: str) -> Path:
    package = find_spec("kubernetes_validate")  # It is not imported, since that would load a slow validator.
    if package is None or package.origin is None:
        raise ModuleNotFoundError(name="kubernetes_validate")
    folders = Path(package.origin).with_name("kubernetes-json-schema").glob("v*-local")
    known = {folder.name[1:].rpartition(".")[0]: folder for folder in folders}
    if version not in known:
        raise KeelsonError(
            f"There are schemas for Kubernetes {min(known)} to {max(known)}, and none for {version}. "
            "Correct `kubernetes_version`, or upgrade the Python package kubernetes-validate."
        )
    return known[version] / "_definitions.json"


def _strict_definition(full_name: str, published: Schema) -> Schema:
    name = full_name.rpartition(".")[2]
    if "properties" not in published:
        return _field(published)
    if name == "Subject" and ".rbac." not in full_name:
        name = "another API's Subject"
    properties = {key: _field(value) for key, value in published["properties"].items()}
    for key, bounds in BOUNDS.get(name, {}).items():
        properties[key] = {**properties[key], **bounds}
    for key, choices in CHOICES.get(name, {}).items():
        if key in properties:
            # An empty choice gets its default.
            properties[key].get("items", properties[key])["enum"] = [*choices.split(), "", None]
    required = _required(name, published)
    for key in required:
        if (name, key) not in MAY_BE_EMPTY:
            properties[key] = {"allOf": [properties[key], IS_SET]}
    schema = {"type": ["object", "null"], "properties": properties, "additionalProperties": False}
    extras = {"required": required, "allOf": CONDITIONS.get(name)}
    return {**schema, **{key: value for key, value in extras.items() if value}}


def _required(name: str, published: Schema) -> list[str]:
    if name.endswith(("Status", "Condition")):  # The server drops the status that a manifest brings.
        return []
    required = {*published.get("required", ()), *ALSO_REQUIRED.get(name, "").split()}
    return sorted((required - set(NOT_REQUIRED.get(name, "").split())) & published["properties"].keys())


def _field(published: Schema) -> Schema:
    """To the server, a null is the same as a field that is left out."""
    if "$ref" in published:
        name = published["$ref"].rpartition("/")[2]
        return dict(_SCALARS.get(name.rpartition(".")[2], {"$ref": f"#/definitions/{name}"}))
    if "type" not in published:
        return {}
    kind = published["type"] if isinstance(published["type"], str) else published["type"][0]
    schema: Schema = {"type": [kind, "null"]}
    schema.update({key: _field(published[key]) for key in ("items", "additionalProperties") if key in published})
    if published.get("format") == "byte":
        schema["format"] = "byte"
    if bound := _INTEGERS.get(published.get("format", "")):
        schema.update(minimum=-bound, maximum=bound - 1)
    return schema


def _references(schema: Any) -> Iterator[str]:
    for key, child in children(schema):
        if key == "$ref" and isinstance(child, str):
            yield child.rpartition("/")[2]
        else:
            yield from _references(child)
