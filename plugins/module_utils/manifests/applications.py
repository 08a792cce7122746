"""Renders one source of an Argo CD Application from a folder, as Argo CD would: kustomize, Helm or plain files."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ..core.document import Node
from ..core.errors import KeelsonError
from .dependencies import lacks_dependencies, local_dependencies
from .documents import Document
from .kustomizations import build_flags, kustomization_in, refuse_outside_files
from .overrides import (
    capabilities_of,
    chart_of,
    edited_kustomization,
    mapping_in,
    merged,
    refuse_unknown,
    without_defaults,
)
from .reading import Read, read_file, read_text
from .rendering import Capabilities, helm, kustomize

_NOT_OVERRIDES = ("repoURL", "path", "targetRevision", "chart", "ref", "name")


@dataclass(frozen=True)
class Platform:
    """What a render takes from the cluster and from Argo CD's settings."""

    capabilities: Capabilities
    kustomize_options: str


@dataclass(frozen=True)
class Target:
    """The Application that a source is rendered for. The platform is asked only if the source needs it."""

    application: str
    namespace: str
    platform: Callable[[], Platform]


def overrides_of(source: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a source's settings for Helm, kustomize, a plain folder or a plugin."""
    return dict(without_defaults({key: value for key, value in source.items() if key not in _NOT_OVERRIDES}))


def render_source(
    folder: Path, overrides: Mapping[str, Any], roots: Mapping[str, Path], target: Target, name: str
) -> tuple[bytes, list[Read]]:
    """Returns the raw output and its documents. Settings for kustomize are written into the folder, as Argo CD does.

    `roots` has this source's repository under "", and each other one under its `$ref`.
    """
    settings = settings_in(folder, overrides, target.application)
    kustomization = kustomization_in(folder)
    if "directory" in settings or not (kustomization or (folder / "Chart.yaml").is_file()):
        return _read_folder(folder, settings.get("directory", {}))
    if kustomization and "helm" not in settings:
        raw = _kustomize(kustomization, settings.get("kustomize", {}), roots[""], target)
    else:
        raw = _helm(folder, settings.get("helm", {}), roots, target)
    return raw, read_text(raw.decode(errors="replace"), name, rendered=True)


def settings_in(folder: Path, overrides: Any, application: str) -> Node:
    """Adds the settings that the source's own files hold."""
    for name in (".argocd-source.yaml", f".argocd-source-{application}.yaml"):
        if (folder / name).is_file():
            overrides = merged(overrides, mapping_in((folder / name).read_text("utf-8-sig"), name))
    settings = Node(without_defaults(overrides), ("overrides",))
    refuse_unknown(settings, ("helm", "kustomize", "directory"))
    return settings


def _kustomize(kustomization: Path, settings: Node, root: Path, target: Target) -> bytes:
    if settings.value:
        own = mapping_in(kustomization.read_text("utf-8-sig"), kustomization.name)
        kustomization.write_text(json.dumps(edited_kustomization(own, settings)))
    platform = target.platform()
    flags = build_flags(platform.kustomize_options, lambda: capabilities_of(settings, platform.capabilities))
    if any(flag.startswith("--load-restrictor") for flag in flags):
        refuse_outside_files(kustomization.parent, root)
    return kustomize(kustomization.parent, flags)


def _helm(folder: Path, settings: Node, roots: Mapping[str, Path], target: Target) -> bytes:
    if not all(path.is_relative_to(roots[""].resolve()) for path in local_dependencies(folder)) and lacks_dependencies(
        folder
    ):
        raise KeelsonError("The chart depends on a folder outside its repository. Move that into it.")
    namespace = target.namespace or "default"
    return helm(chart_of(folder, settings, target.application, namespace, roots, target.platform().capabilities))


def _read_folder(folder: Path, settings: Node) -> tuple[bytes, list[Read]]:
    raw, read = b"", []
    for path, name in _chosen_files(folder, settings):
        if path.suffix == ".jsonnet":
            raise KeelsonError(f"{name} is Jsonnet, which cannot be rendered here.")
        if path.suffix in (".yaml", ".yml", ".json") and not re.match(r"\.git/|\.argocd-source", name):
            text, found = read_file(path, name)
            if "+argocd:skip-file-rendering" not in (text or ""):
                raw += path.read_bytes()
                read += [item for item in found if not isinstance(item, Document) or _has_kind(item)]
    return raw, read


def _chosen_files(folder: Path, settings: Node) -> Iterator[tuple[Path, str]]:
    """Yields the files that an Application's `directory` settings select, each with its name below the folder."""
    refuse_unknown(settings, ("recurse", "include", "exclude"))
    include = settings.get("include", "").require(str) or "*"
    exclude = settings.get("exclude", "").require(str)
    for path in sorted(folder.glob("**/*" if settings.get("recurse").value else "*")):
        name = str(path.relative_to(folder))
        if path.is_file() and _matches(name, include) and not _matches(name, exclude):
            yield path, name


def _has_kind(document: Document) -> bool:
    return isinstance(document.value, dict) and "kind" in document.value


def _matches(name: str, pattern: str) -> bool:
    return any(fnmatchcase(name, one) for one in (pattern[1:-1].split(",") if pattern.startswith("{") else [pattern]))
