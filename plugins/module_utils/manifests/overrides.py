"""Applies an Application's Helm and kustomize settings as Argo CD does, and refuses any that it does not know."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.document import MalformedError, Node
from ..core.errors import KeelsonError
from ..core.text import listed
from .application_fields import SOURCE_FIELDS
from .documents import Document
from .field_tables import is_unset, unjudged_fields
from .parameters import Parameter
from .reading import Read, read_file, read_text, without_ambiguities
from .rendering import Capabilities, Chart
from .values_files import source_file, values_files

_VERBATIM = ("valuesObject", "commonLabels", "commonAnnotations")
_FEATURES = {"plugin": "a config management plugin", "directory.jsonnet": "Jsonnet"}


def refuse_unknown(settings: Node, tool: str = "") -> None:
    """Checks a source's settings against the table, or only those below `helm` or `kustomize`."""
    if unknown := list(unjudged_fields(settings.require(dict), SOURCE_FIELDS, tool)):
        names = [_FEATURES.get(path, path) for path in unknown]
        raise KeelsonError(f"The source uses {listed(names)}, which cannot be reproduced here.")


def without_defaults(settings: Any) -> Any:
    """Drops what Argo CD drops whenever it rewrites an Application: false, and everything that is empty."""
    if isinstance(settings, list):
        return list(map(without_defaults, settings))
    if not isinstance(settings, dict):
        return settings
    kept = {key: value if key in _VERBATIM else without_defaults(value) for key, value in settings.items()}
    return {key: value for key, value in kept.items() if (key == "plugin" and value is not None) or not is_unset(value)}


def mapping_in(text: str, name: str) -> dict[str, Any]:
    """Reads settings or values as Go's programs do, which take the last of a repeated key."""
    return _first_mapping(read_text(text, name), name)


def mapping_in_file(path: Path) -> dict[str, Any]:
    return _first_mapping(read_file(path, path.name)[1], path.name)


def _first_mapping(read: list[Read], name: str) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for item in without_ambiguities(read):
        if not (isinstance(item, Document) and isinstance(item.value, dict)):
            raise MalformedError(name, "is not a YAML mapping. Correct it")
        mapping = mapping or item.value
    return mapping


def merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return {**base, **{key: merged(base.get(key), value) for key, value in over.items()}}
    return over


def capabilities_of(settings: Node, cluster: Capabilities) -> Capabilities:
    return cluster.overridden(settings.get("kubeVersion", "").require(str), settings.get("apiVersions", []).texts())


def chart_of(
    folder: Path, settings: Node, release: str, namespace: str, roots: Mapping[str, Path], cluster: Capabilities
) -> Chart:
    """Applies an Application's Helm settings to a chart. `roots` has this source's root under "", and each
    other one under its `$ref`.
    """
    refuse_unknown(settings, "helm")
    ignore_missing = bool(settings.get("ignoreMissingValueFiles").value)
    return Chart(
        path=folder,
        release=settings.get("releaseName", release).text(),
        namespace=settings.get("namespace", namespace).text(),
        values_files=values_files(settings.get("valueFiles", []).texts(), folder, roots, ignore_missing=ignore_missing),
        values=settings.get("valuesObject", {}).require(dict) or settings.get("values", "").require(str),
        flags=[
            *([] if settings.get("skipCrds").value else ["--include-crds"]),
            *(["--skip-tests"] if settings.get("skipTests").value else []),
            *(["--skip-schema-validation"] if settings.get("skipSchemaValidation").value else []),
            *capabilities_of(settings, cluster).flags(),
        ],
        parameters=_parameters(settings, folder, roots),
    )


def _parameters(settings: Node, folder: Path, roots: Mapping[str, Path]) -> list[Parameter]:
    """Lists the parameters in Helm's order: plain ones, forced strings, files. In each, the last of a name counts."""
    plain: dict[str, Parameter] = {}
    strings: dict[str, Parameter] = {}
    for entry in settings.get("parameters", []).elements():
        name, is_text = entry["name"].text(), bool(entry.get("forceString").value)
        (strings if is_text else plain)[name] = Parameter(name, entry.get("value", "").require(str), is_text)
    files = [
        Parameter(entry["name"].text(), source_file(entry["path"].text(), folder, roots))
        for entry in settings.get("fileParameters", []).elements()
    ]
    return [*(parameter for name, parameter in plain.items() if name not in strings), *strings.values(), *files]


def edited_kustomization(kustomization: dict[str, Any], settings: Node) -> dict[str, Any]:
    """Does to a kustomization what Argo CD's `kustomize edit` commands do."""
    refuse_unknown(settings, "kustomize")

    def own(key: str, empty: object) -> Node:
        return Node(kustomization.get(key) or empty, (f"The kustomization's {key}",))

    edits: dict[str, Any] = {}
    for key, setting in settings.members().items():
        if key in ("namePrefix", "nameSuffix", "namespace"):
            edits[key] = setting.require(str)
        elif key in ("patches", "components"):
            edits[key] = [*own(key, []).require(list), *setting.require(list)]
        elif key == "images":
            edits[key] = _with_images(_by_name(own(key, [])), setting.texts())
        elif key == "replicas":
            edits[key] = list({**_by_name(own(key, [])), **dict(map(_replica_count, setting.elements()))}.values())
        elif key == "commonLabels" and settings.get("labelWithoutSelector").value:
            in_templates = bool(settings.get("labelIncludeTemplates").value)
            labels = {"pairs": setting.require(dict), "includeTemplates": in_templates}
            edits["labels"] = [*own("labels", []).require(list), labels]
        elif key in ("commonLabels", "commonAnnotations"):
            edits[key] = {**own(key, {}).require(dict), **setting.require(dict)}
    return {**kustomization, **edits}


def _by_name(entries: Node) -> dict[str, Any]:
    return {entry["name"].text(): entry.value for entry in entries.elements()}


def _with_images(images: dict[str, Any], settings: list[str]) -> list[Any]:
    """Each setting is `[OLD=]NAME[:TAG][@DIGEST]`, where a `*` keeps that part of the kustomization's own entry."""
    for setting in settings:
        old_name, _equals, new = setting.rpartition("=")
        name, tag, digest = re.findall(r"^(.*?)(?::([^:/@]+))?(?:@(.+))?$", new, re.DOTALL)[0]
        own = images.get(old_name or name, {})
        parts = {"name": old_name or name, "newName": old_name and name, "newTag": tag, "digest": digest}
        parts = {key: own.get(key) if value == "*" else value for key, value in parts.items()}
        images[old_name or name] = {key: value for key, value in parts.items() if value}
    return [images[name] for name in sorted(images)]


def _replica_count(entry: Node) -> tuple[str, dict[str, Any]]:
    if not str(entry["count"].value).isdecimal():
        raise entry["count"].error("must be a whole number")
    return entry["name"].text(), {"name": entry["name"].text(), "count": int(entry["count"].value)}
