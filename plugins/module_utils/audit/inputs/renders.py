"""Describes the renders that an audit makes, and runs them without touching the work tree."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ...core.cleanup import scratch_folder
from ...core.document import Node
from ...manifests.applications import Platform
from ...manifests.documents import as_yaml
from ...manifests.kustomizations import (
    NAMES,
    build_flags,
    charts_below,
    copy_kustomization,
    fields_of,
    kustomization_in,
)
from ...manifests.overrides import edited_kustomization
from ...manifests.rendering import Chart, helm, kustomize


@dataclass(frozen=True)
class Render:
    source: str  # This is "kustomize" or "helm".
    folder: Path
    run: Callable[[], bytes]
    namespace: str = ""  # Objects that name none are put here.
    scope: str | None = None  # Without one it gets its own, since overlays repeat one another's names.


def kustomize_render(
    folder: Path, platform: Platform, edits: Mapping[str, Any] | None = None, namespace: str = ""
) -> Render:
    """`edits` are settings as in an Argo CD Application's `kustomize`."""

    def run() -> bytes:
        inflates = bool(charts_below(folder))
        flags = build_flags(f"{platform.kustomize_options} {'--enable-helm' * inflates}", lambda: platform.capabilities)
        if not (inflates or edits):
            return kustomize(folder, flags)
        with scratch_folder() as scratch:  # Kustomize would pull charts into the folder.
            copy = copy_kustomization(folder, scratch)
            edited = edited_kustomization(fields_of(copy), Node(dict(edits or {}), ("kustomize",)))
            (kustomization_in(copy) or copy / NAMES[0]).write_bytes(as_yaml(edited))
            return kustomize(copy, flags)

    return Render("kustomize", folder, run, namespace)


def helm_render(chart: Chart) -> Render:
    return Render("helm", chart.path, partial(helm, chart), chart.namespace)


def post_rendered(raw: bytes, steps: Sequence[Mapping[str, Any]]) -> bytes:
    """Passes rendered objects through kustomize, once for each step's fields."""
    for fields in steps:
        with scratch_folder() as scratch:
            Path(scratch, "all.yaml").write_bytes(raw)
            Path(scratch, NAMES[0]).write_bytes(as_yaml({**fields, "resources": ["all.yaml"]}))
            raw = kustomize(Path(scratch))
    return raw
