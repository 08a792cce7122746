"""Renders a contract's pinned sources: kustomize, Helm or plain folders."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.cleanup import scratch_folder
from ...core.document import Node
from ...core.errors import KeelsonError
from ...kube.resources import Object
from ...manifests.applications import Target, render_source
from ...manifests.documents import Document, Problem
from ...manifests.reading import Read, open_lists
from ..contract import ApplicationSource
from .checkout import fetch_source


@dataclass(frozen=True, repr=False)
class RenderedSources:
    objects: list[Object]
    sha256: str  # This is the digest of the raw output.


def render(sources: Sequence[ApplicationSource], target: Target, repositories: Mapping[str, str]) -> RenderedSources:
    digest = hashlib.sha256()
    objects: list[Object] = []
    with scratch_folder() as scratch:
        roots = [fetch_source(source, Path(scratch, str(n)), repositories) for n, source in enumerate(sources)]
        refs = {f"${source.ref}": root for source, root in zip(sources, roots) if source.ref}
        for source, root in zip(sources, roots):
            if source.path or source.chart or not source.ref:
                raw, read = _render_one(source, {**refs, "": root}, target)
                digest.update(raw)
                for whole in read:
                    objects += map(_object, open_lists(whole) if isinstance(whole, Document) else [whole])
    return RenderedSources(objects, digest.hexdigest())


def _render_one(source: ApplicationSource, roots: Mapping[str, Path], target: Target) -> tuple[bytes, list[Read]]:
    folder = roots[""] / source.path
    if not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        raise KeelsonError(f"The commit {source.revision} has no folder {source.path}. Correct source_path.")
    return render_source(folder, source.overrides, roots, target, source.path or source.chart)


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
