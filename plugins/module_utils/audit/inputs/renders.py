"""Describes the renders that an audit makes. None of them touches the work tree."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from ...manifests.applications import Platform
from ...manifests.documents import Document
from ...manifests.kustomizations import Build, build_flags
from ...manifests.reading import Read, read_text
from ...manifests.renderer import Renderer
from ...manifests.rendering import Chart
from ..model.subjects import Origin
from .files import name_of
from .origins import HelmOrigins, KustomizeOrigins, named_objects


@dataclass(frozen=True, repr=False)
class Render:
    source: str  # This is one of the sources that a rule can match.
    name: str  # Messages call it so.
    run: Callable[[], Sequence[Read]]
    origin: Origin | None = None
    reads: Collection[Path] = ()  # These are its folders and files in the repository.
    namespace: str = ""  # Objects that name none are put here.
    is_remote: bool = False
    unknown_values: list[str] = field(default_factory=list)  # It says here what it had to do without.


@dataclass(frozen=True)
class Renders:
    root: Path
    platform: Platform
    renderer: Renderer

    @cached_property
    def _objects_in(self) -> Callable[[Path], list[Document]]:
        """Many overlays share a base, whose files are read once."""
        return cache(partial(named_objects, self.root))

    def of_kustomization(self, build: Build) -> Render:
        return self.of_build(build, lambda: self.renderer.kustomize(build, self.flags_for(build), is_edited=False))

    def of_build(self, build: Build, output: Callable[[], bytes], namespace: str = "") -> Render:
        name = name_of(build.folder, self.root)
        reads = [*build.fields, *build.files, *(place for place, _entry in build.charts())]
        origin = KustomizeOrigins(build, self.root, self._objects_in)
        return Render("kustomize", name, lambda: objects_in(output(), name), origin, reads, namespace)

    def of_chart(self, chart: Chart, output: Callable[[], bytes] | None = None) -> Render:
        name = name_of(chart.path, self.root)
        render = output or (lambda: self.renderer.helm(chart, is_private=bool(chart.values)))  # A task's may be secret.
        origin = HelmOrigins(chart.path, self.root)
        return Render("helm", name, lambda: objects_in(render(), name), origin, [chart.path], chart.namespace)

    def flags_for(self, build: Build, platform: Platform | None = None) -> list[str]:
        own = platform or self.platform
        inflates = "--enable-helm" if any(build.charts()) else ""
        return build_flags(f"{own.kustomize_options} {inflates}", lambda: own.capabilities)


def objects_in(output: bytes, name: str) -> list[Read]:
    return read_text(output.decode(errors="replace"), name, rendered=True)


def only_set(fields: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: fields[key] for key in keys if fields.get(key)}
