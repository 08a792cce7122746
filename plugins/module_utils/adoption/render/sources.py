"""Renders a contract's pinned sources: kustomize, Helm or plain folders."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from ...core.cleanup import scratch_folder
from ...core.document import Node
from ...core.errors import KeelsonError
from ...kube.resources import Object
from ...manifests.applications import Platform, Target, render_source
from ...manifests.documents import Document, Problem
from ...manifests.reading import Read, open_lists, without_ambiguities
from ...manifests.variables import build_variables
from ..contract import ApplicationSource
from ..model import Manifests
from .checkout import fetch_source


@dataclass(frozen=True)
class RenderedFor:
    """The Application, as far as a render depends on it."""

    application: str
    instance: str
    namespace: str
    project: str
    platform: Callable[[], Platform]


@dataclass(frozen=True, repr=False)
class RenderedSources:
    objects: list[Object]
    sha256: str  # This is the digest of the raw output.
    has_submodules: bool

    def manifests(self, current_revisions: list[str | None]) -> Manifests:
        return Manifests(self.objects, current_revisions, self.has_submodules)


def render(sources: Sequence[ApplicationSource], owner: RenderedFor, clones: Mapping[str, str]) -> RenderedSources:
    digest = hashlib.sha256()
    objects: list[Object] = []
    with scratch_folder() as scratch:
        roots = [fetch_source(source, scratch / str(number), clones) for number, source in enumerate(sources)]
        refs = {f"${source.ref}": root for source, root in zip(sources, roots) if source.ref}
        for source, root in zip(sources, roots):
            if source.path or source.chart or not source.ref:
                raw, read = _render_one(source, {**refs, "": root}, owner)
                digest.update(raw)
                objects += map(_object, _single_objects(read))
        has_submodules = any((root / ".gitmodules").is_file() for root in roots)
    return RenderedSources(objects, digest.hexdigest(), has_submodules)


def _render_one(source: ApplicationSource, roots: Mapping[str, Path], owner: RenderedFor) -> tuple[bytes, list[Read]]:
    folder = roots[""] / source.path
    if not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        raise KeelsonError(f"The commit {source.revision} has no folder {source.path}. Correct source_path.")
    variables = build_variables(owner.instance, owner.namespace, owner.project, source.as_observed(), source.revision)
    target = Target(owner.application, owner.namespace, owner.platform, variables)
    return render_source(folder, source.overrides, roots, target, source.path or source.chart)


def _single_objects(read: Sequence[Read]) -> list[Read]:
    """Opens each List. Argo CD reads as kubectl does, so it takes the last of a repeated key."""
    opened = (open_lists(whole) if isinstance(whole, Document) else [whole] for whole in read)
    return without_ambiguities(chain.from_iterable(opened))


def _object(item: Read) -> Object:
    if isinstance(item, Problem):
        raise KeelsonError(f"{item.file}{f':{item.line}' if item.line else ''} {item.message}. Correct it in git.")
    obj = Node(item.value, (item.file,))
    for text in (
        obj["apiVersion"],
        obj["kind"],
        obj["metadata"].get("name", obj["metadata"].get("generateName").value),
    ):
        text.text()
    obj["metadata"].get("namespace", "").require(str)
    for key in ("labels", "annotations"):
        obj["metadata"].get(key, {}).require(dict)
    return obj.require(dict)
