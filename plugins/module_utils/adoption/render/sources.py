"""Renders a contract's pinned sources: kustomize, Helm or plain folders."""

from __future__ import annotations

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ...core.document import Node
from ...core.errors import KeelsonError
from ...kube.resources import Object
from ...manifests.documents import Document, Problem
from ...manifests.reading import Read, open_lists, read_file, read_text
from ...manifests.rendering import helm, kustomize
from ..contract import Source
from .checkout import fetch_source
from .overrides import chart_of, edited_kustomization, mapping_in, merged, refuse_unknown

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


@dataclass(frozen=True, repr=False)
class Render:
    objects: list[Object]
    sha256: str  # This is the digest of the raw output.


def render(sources: Sequence[Source], application: str, namespace: str, repositories: Mapping[str, str]) -> Render:
    digest, objects = hashlib.sha256(), []
    with tempfile.TemporaryDirectory() as scratch:
        roots = [fetch_source(source, Path(scratch, str(n)), repositories) for n, source in enumerate(sources)]
        refs = {f"${source.ref}": root for source, root in zip(sources, roots) if source.ref}
        for source, root in zip(sources, roots):
            if source.path or source.chart or not source.ref:
                raw, read = _render_one(source, {**refs, "": root}, application, namespace or "default")
                digest.update(raw)
                objects += [
                    _object(item)
                    for whole in read
                    for item in (open_lists(whole) if isinstance(whole, Document) else [whole])
                ]
    return Render(objects, digest.hexdigest())


def _render_one(
    source: Source, roots: Mapping[str, Path], application: str, namespace: str
) -> tuple[bytes, list[Read]]:
    folder, overrides = roots[""] / source.path, dict(source.overrides)
    if not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        raise KeelsonError(f"The commit {source.revision} has no folder {source.path}. Correct source_path.")
    for name in (".argocd-source.yaml", f".argocd-source-{application}.yaml"):
        if (folder / name).is_file():
            overrides = merged(overrides, mapping_in((folder / name).read_text("utf-8-sig"), name))
    settings = Node(overrides, ("overrides",))
    refuse_unknown(settings, ("helm", "kustomize", "directory"))
    kustomization = next((folder / name for name in _KUSTOMIZATIONS if (folder / name).is_file()), None)
    if "directory" in overrides or not (kustomization or (folder / "Chart.yaml").is_file()):
        return _read_folder(folder, settings.get("directory", {}))
    if kustomization and "helm" not in overrides:
        if overrides.get("kustomize"):
            own = mapping_in(kustomization.read_text("utf-8-sig"), kustomization.name)
            kustomization.write_text(json.dumps(edited_kustomization(own, settings["kustomize"])))
        raw = kustomize(folder)
    else:
        raw = helm(chart_of(folder, settings.get("helm", {}), application, namespace, roots))
    return raw, read_text(raw.decode(errors="replace"), source.path or source.chart, rendered=True)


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
    known = ["recurse", "include", "exclude"]
    if not settings.get("jsonnet").value:  # Argo CD writes an empty one by itself.
        known.append("jsonnet")
    refuse_unknown(settings, known)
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
