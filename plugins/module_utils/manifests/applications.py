"""Renders one source of an Argo CD Application from a folder, as Argo CD would: kustomize, Helm or plain files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.document import Node
from ..core.errors import KeelsonError
from .dependencies import lacks_dependencies, local_dependencies
from .documents import Document, as_yaml
from .globs import matches_glob
from .kustomizations import build_flags, kustomization_in, refuse_outside_files
from .overrides import (
    capabilities_of,
    chart_of,
    edited_kustomization,
    mapping_in_file,
    merged,
    refuse_unknown,
    without_defaults,
)
from .reading import Read, read_file, read_text
from .rendering import Capabilities, helm, kustomize
from .variables import with_variables

_NOT_OVERRIDES = ("repoURL", "path", "targetRevision", "chart", "ref", "name")
_TOOLS = ("helm", "kustomize", "directory")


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
    variables: Mapping[str, str] = field(default_factory=dict)  # See `build_variables`.

    @property
    def instance(self) -> str:
        return self.variables.get("ARGOCD_APP_NAME", self.application)


def overrides_of(source: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a source's settings for Helm, kustomize, a plain folder or a plugin."""
    return dict(without_defaults({key: value for key, value in source.items() if key not in _NOT_OVERRIDES}))


def render_source(
    folder: Path, overrides: Mapping[str, Any], roots: Mapping[str, Path], target: Target, name: str
) -> tuple[bytes, list[Read]]:
    """Returns the raw output and its documents. Settings for kustomize are written into the folder, as Argo CD does.

    `roots` has this source's repository under "", and each other one under its `$ref`.
    """
    settings = settings_in(folder, overrides, target.instance, target.variables)
    tool = tool_for(folder, settings)
    if tool == "directory":
        return _read_folder(folder, settings.get(tool, {}))
    if tool == "kustomize":
        raw = _kustomize(folder, settings.get(tool, {}), roots[""], target)
    else:
        raw = _helm(folder, settings.get(tool, {}), roots, target)
    return raw, read_text(raw.decode(errors="replace"), name, rendered=True)


def settings_in(folder: Path, overrides: Any, instance: str, variables: Mapping[str, str] | None = None) -> Node:
    """Returns a source's settings as they take effect: with those of its own files, and with variables filled in."""
    for name in (".argocd-source.yaml", f".argocd-source-{instance}.yaml"):
        if os.path.isfile(folder / name):  # noqa: PTH113 - Path raises on a name that is too long
            overrides = merged(overrides, mapping_in_file(folder / name))
    settings = Node(overrides_of(overrides), ("overrides",))
    refuse_unknown(settings)
    settings = with_variables(settings, variables or {"ARGOCD_APP_NAME": instance})
    edits = settings.get("kustomize", {})
    if edits.get("ignoreMissingComponents").value:
        components = edits.get("components", []).texts()
        edits.value["components"] = [name for name in components if os.path.exists(folder / name)]  # noqa: PTH110
    return settings


def tool_for(folder: Path, settings: Node) -> str:
    """Returns helm, kustomize or directory. The settings decide, and without any the folder's files do."""
    chosen = [tool for tool in _TOOLS if tool in settings]
    if len(chosen) > 1:
        raise KeelsonError(f"The source has settings for {' and '.join(chosen)}, which Argo CD refuses. Keep one.")
    if chosen:
        return chosen[0]
    if kustomization_in(folder):
        return "kustomize"
    return "helm" if (folder / "Chart.yaml").is_file() else "directory"


def directory_files(folder: Path, settings: Node) -> Iterator[tuple[Path, str]]:
    """Yields the manifests that an Application's `directory` settings select, each with its name below the folder."""
    include = settings.get("include", "").require(str) or "*"
    exclude = settings.get("exclude", "").require(str)
    for path in sorted(folder.glob("**/*" if settings.get("recurse").value else "*")):
        name = str(path.relative_to(folder))
        is_chosen = matches_glob(name, include) and not matches_glob(name, exclude)
        if not (is_chosen and path.is_file()) or re.match(r"\.git/|\.argocd-source", name):
            continue
        if name.endswith(".jsonnet"):
            raise KeelsonError(f"{name} is Jsonnet, which cannot be rendered here.")
        if name.endswith((".yaml", ".yml", ".json")):
            yield path, name


def _kustomize(folder: Path, settings: Node, root: Path, target: Target) -> bytes:
    kustomization = kustomization_in(folder)
    if kustomization is None:
        raise KeelsonError("The source has settings for kustomize, but its folder has no kustomization. Correct it.")
    if settings.value:
        own = mapping_in_file(kustomization)
        kustomization.write_bytes(as_yaml(edited_kustomization(own, settings)))
    platform = target.platform()
    flags = build_flags(platform.kustomize_options, lambda: capabilities_of(settings, platform.capabilities))
    if any(flag.startswith("--load-restrictor") for flag in flags):
        refuse_outside_files(folder, root)
    return kustomize(folder, flags)


def _helm(folder: Path, settings: Node, roots: Mapping[str, Path], target: Target) -> bytes:
    stays_inside = all(path.is_relative_to(roots[""].resolve()) for path in local_dependencies(folder))
    if not stays_inside and lacks_dependencies(folder):
        raise KeelsonError("The chart depends on a folder outside its repository. Move that into it.")
    namespace = target.namespace or "default"
    return helm(chart_of(folder, settings, target.application, namespace, roots, target.platform().capabilities))


def _read_folder(folder: Path, settings: Node) -> tuple[bytes, list[Read]]:
    raw, read = b"", []
    for path, name in directory_files(folder, settings):
        text, items = read_file(path, name)
        if "+argocd:skip-file-rendering" not in (text or ""):
            raw += path.read_bytes()
            read += [item for item in items if not isinstance(item, Document) or _has_kind(item)]
    return raw, read


def _has_kind(document: Document) -> bool:
    return isinstance(document.value, dict) and "kind" in document.value
