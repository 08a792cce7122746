"""Applies an Application's Helm and kustomize settings as Argo CD does, and refuses any that it does not know."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ..core.document import MalformedError, Node
from ..core.errors import KeelsonError
from ..core.text import listed
from .documents import Document
from .reading import read_text
from .rendering import Capabilities, Chart

_HELM_KEYS = (
    *("releaseName", "namespace", "valueFiles", "ignoreMissingValueFiles", "values", "valuesObject", "parameters"),
    *("skipCrds", "skipTests", "kubeVersion", "apiVersions", "passCredentials", "version", "skipSchemaValidation"),
)
_KUSTOMIZE_KEYS: dict[str, type[Any]] = {
    **dict.fromkeys(("namePrefix", "nameSuffix", "namespace"), str),
    **dict.fromkeys(("commonLabels", "commonAnnotations"), dict),
    **dict.fromkeys(("images", "replicas", "patches", "components"), list),
}


_VERBATIM = ("valuesObject", "commonLabels", "commonAnnotations")
_FEATURES = {"plugin": "a config management plugin", "jsonnet": "Jsonnet"}


def refuse_unknown(settings: Node, known: Collection[str]) -> None:
    if unknown := settings.require(dict).keys() - set(known):
        names = [_FEATURES.get(key, str(key)) for key in unknown]
        raise KeelsonError(f"The source uses {listed(names)}, which cannot be reproduced here.")


def without_defaults(settings: Any) -> Any:
    """Drops what Argo CD drops whenever it rewrites an Application: false, and everything that is empty."""
    if isinstance(settings, list):
        return list(map(without_defaults, settings))
    if not isinstance(settings, dict):
        return settings
    kept = {key: value if key in _VERBATIM else without_defaults(value) for key, value in settings.items()}
    return {
        key: value
        for key, value in kept.items()
        if key == "plugin" or not (value is False or value in (None, "", [], {}))
    }


def mapping_in(text: str, name: str) -> dict[str, Any]:
    read = read_text(text, name)
    if not all(isinstance(item, Document) and isinstance(item.value, dict) for item in read):
        raise MalformedError(name, "is not a YAML mapping. Correct it")
    return next((dict(item.value) for item in read if isinstance(item, Document)), {})


def capabilities_of(settings: Node, cluster: Capabilities) -> Capabilities:
    return cluster.overridden(settings.get("kubeVersion", "").require(str), settings.get("apiVersions", []).texts())


def chart_of(
    folder: Path, settings: Node, release: str, namespace: str, roots: Mapping[str, Path], cluster: Capabilities
) -> Chart:
    """Applies an Application's Helm settings to a chart. `roots` has this source's root under "", and each
    other one under its `$ref`.
    """
    refuse_unknown(settings, _HELM_KEYS)
    files = [_values_file(name, folder, roots) for name in settings.get("valueFiles", []).texts()]
    if settings.get("ignoreMissingValueFiles").value:
        files = [path for path in files if path.exists()]
    values = settings.get("valuesObject", {}).require(dict) or mapping_in(
        settings.get("values", "").require(str), "helm.values"
    )
    for parameter in settings.get("parameters", []).elements():
        values = merged(values, parameter_values(parameter))
    flags = [
        *([] if settings.get("skipCrds").value else ["--include-crds"]),
        *(["--skip-tests"] if settings.get("skipTests").value else []),
        *(["--skip-schema-validation"] if settings.get("skipSchemaValidation").value else []),
        *capabilities_of(settings, cluster).flags(),
    ]
    release, namespace = settings.get("releaseName", release).text(), settings.get("namespace", namespace).text()
    return Chart(folder, release, namespace, files, values, flags)


def edited_kustomization(kustomization: dict[str, Any], settings: Node) -> dict[str, Any]:
    refuse_unknown(settings, (*_KUSTOMIZE_KEYS, "kubeVersion", "apiVersions"))
    edited = dict(kustomization)
    for key in settings.require(dict).keys() & _KUSTOMIZE_KEYS.keys():
        kind = _KUSTOMIZE_KEYS[key]
        old = Node(kustomization.get(key) or kind(), (f"The kustomization's {key}",))
        value = settings[key].require(kind)
        if key in ("images", "replicas"):
            new = [_image(item.text()) if key == "images" else _replicas(item) for item in settings[key].elements()]
            by_name = {entry["name"].text(): entry.value for entry in old.elements()}
            edited[key] = list({**by_name, **{entry["name"]: entry for entry in new}}.values())
        elif isinstance(value, dict):
            edited[key] = {**old.require(dict), **value}
        else:
            edited[key] = [*old.require(list), *value] if isinstance(value, list) else value
    return edited


def merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return {**base, **{key: merged(base.get(key), value) for key, value in over.items()}}
    return over


def _values_file(name: str, folder: Path, roots: Mapping[str, Path]) -> Path:
    ref, _slash, rest = name.partition("/")
    root, path = (roots[ref], roots[ref] / rest) if ref in roots else (roots[""], folder / name)
    if name.startswith("/"):  # Argo CD reads this from the top of the repository.
        path = root / name.lstrip("/")
    if "://" in name or not path.resolve().is_relative_to(root.resolve()):
        raise KeelsonError("A Helm values file lies outside the pinned sources, so the render cannot be pinned.")
    return path


def parameter_values(parameter: Node) -> Any:
    """Turns a Helm parameter into values, since `--set` would show it in the process list."""
    name, text = parameter["name"].text(), parameter.get("value", "").require(str)
    if "[" in name or text.startswith("{") or "$" in text:
        raise KeelsonError("A Helm parameter has a list or a variable, which cannot be reproduced. Use valuesObject.")
    value: Any = text
    if not parameter.get("forceString").value:
        words = {"true": True, "false": False, "null": None}
        value = int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) else words.get(text.lower(), text)
    for key in reversed(re.split(r"(?<!\\)\.", name)):
        value = {key.replace("\\.", "."): value}
    return value


def _image(text: str) -> dict[str, Any]:
    old, _equals, new = text.rpartition("=")
    name, tag, digest = re.findall(r"^(.*?)(?::([^:/@]+))?(?:@(.+))?$", new)[0]
    fields = {"name": old or name, "newName": old and name, "newTag": tag, "digest": digest}
    return {key: value for key, value in fields.items() if value}


def _replicas(entry: Node) -> dict[str, Any]:
    if not str(entry["count"].value).isdecimal():
        raise entry["count"].error("must be a whole number")
    return {"name": entry["name"].text(), "count": int(entry["count"].value)}
