"""Builds a Flux Kustomization as kustomize-controller does."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.document import Node, dig
from ...core.text import listed
from ...manifests.documents import Document
from ...manifests.kustomizations import Build, kustomization_in
from ...manifests.overrides import mapping_in
from ..inputs.renders import objects_in, only_set
from .context import Context, Deployed, NotHereError, texts_in
from .flux_fields import KUSTOMIZATION_FIELDS
from .flux_sources import checked_spec, documents_of, git_source, ignored_by, patches_of, with_common_metadata
from .substitution import Variables

_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"


def kustomization_renders(context: Context) -> Iterator[Deployed]:
    spec = checked_spec(context.deployer.value, KUSTOMIZATION_FIELDS)
    path = spec.get("path", "").require(str).lstrip("/") or "."
    top, source = git_source(context, spec["sourceRef"], path)
    folder = (top / path).resolve()
    if context.is_excluded(folder):
        return
    variables = _variables(context, spec.get("postBuild", {}))
    is_ignored = ignored_by(top, source)
    own = _own_fields(folder, lambda file: is_ignored(file) or context.is_excluded(file))
    build = Build(folder, edited(own, spec, folder))
    if any(build.charts()):
        raise NotHereError("Its kustomization has `helmCharts`, which Flux does not build.")
    unknown_values: list[str] = []

    def output() -> bytes:
        build.refuse_outside_files(top)
        if not any(build.fields[folder].values()):
            return b""
        flags = ["--load-restrictor=LoadRestrictionsNone"]
        built = context.renders.renderer.kustomize(build, flags, is_edited=True, is_private=context.is_private)
        filled_in = substituted(built, variables) if variables else built
        if variables and variables.unknown:
            unknown_values.append(f"The value of ${{{listed(variables.unknown)}}} cannot be read from this repository.")
        return filled_in

    render = replace(context.renders.of_build(build, output), unknown_values=unknown_values)
    yield with_common_metadata(render, spec)


def takes_a_secret(spec: Any) -> bool:
    references = (dig(spec, "valuesFrom"), dig(spec, "postBuild", "substituteFrom"))
    return any(
        dig(entry, "kind") == "Secret" for entries in references if isinstance(entries, list) for entry in entries
    )


def _own_fields(folder: Path, is_left_out: Callable[[Path], bool]) -> dict[str, Any]:
    if kustomization := kustomization_in(folder):
        return mapping_in(kustomization.read_text("utf-8-sig", "replace"), kustomization.name)
    return {"resources": [f"./{path.relative_to(folder)}" for path in _manifests_below(folder, is_left_out)]}


def _manifests_below(folder: Path, is_left_out: Callable[[Path], bool]) -> Iterator[Path]:
    """Lists what Flux puts into the kustomization that it generates. A folder with one of its own is taken whole."""
    if not folder.is_dir():
        raise NotHereError("Its path is no folder.")
    for path in sorted(folder.iterdir()):
        if path.is_symlink() or path.name == ".git":  # Flux's archive of a source has neither.
            continue
        if path.is_dir() and not kustomization_in(path):
            yield from _manifests_below(path, is_left_out)
        elif (path.is_dir() or path.suffix in (".yaml", ".yml")) and not is_left_out(kustomization_in(path) or path):
            yield path


def edited(own: dict[str, Any], spec: Node, folder: Path) -> dict[str, Any]:
    fields = Node(own, ("The kustomization",))
    components = spec.get("components", []).texts()
    if spec.get("ignoreMissingComponents").value:
        components = [name for name in components if os.path.exists(folder / name)]  # noqa: PTH110
    edits = {
        "namespace": spec.get("targetNamespace").value,
        "patches": [*fields.get("patches", []).require(list), *patches_of(spec)],
        "components": [*fields.get("components", []).require(list), *components],
        "images": _images(fields.get("images", []), spec.get("images", [])),
    }
    return {**own, **only_set(edits, *edits), **only_set(spec.value, "namePrefix", "nameSuffix", "buildMetadata")}


def _images(own: Node, given: Node) -> list[Any]:
    """An entry for a name that the kustomization has changes only what it sets. A tag and a digest go together."""
    images = [dict(image.require(dict)) for image in own.elements()]
    for image in given.elements():
        known = next((other for other in images if other.get("name") == image["name"].text()), None)
        if known is None:
            images.append(only_set(image.value, "name", "newName", "newTag", "digest"))
            continue
        if only_set(image.value, "newTag", "digest"):
            known.update(newTag="", digest="")
        known.update(only_set(image.value, "newName", "newTag", "digest"))
    return images


def _variables(context: Context, post_build: Node) -> Variables | None:
    values: dict[str, str | None] = {}
    is_complete = True
    for entry in post_build.get("substituteFrom", []).elements():
        is_optional = bool(entry.get("optional").value)
        holder = context.find(entry["kind"].text(), entry["name"].text(), is_optional=is_optional)
        if holder:
            values.update(texts_in(holder))
        elif not is_optional:  # A controller makes it, or a person. It may have any name, but is taken to add to these.
            is_complete = False
    values.update({name: value.require(str) for name, value in post_build.get("substitute", {}).members().items()})
    if is_complete and not values and post_build.get("substituteStrategy").value != "Always":
        return None
    return Variables({name: value and value.replace("\n", "") for name, value in values.items()}, is_complete)


def substituted(output: bytes, variables: Variables) -> bytes:
    """Works on each object's YAML, so that a value such as 3 or true takes on its type."""
    documents = documents_of(output)
    for position, text in enumerate(documents):
        if b"$" in text and not _is_switched_off(text):
            documents[position] = variables.fill_in(text.decode(errors="replace")).encode()
    return b"---\n".join(documents)


def _is_switched_off(text: bytes) -> bool:
    read = objects_in(text, "") if _SWITCH.encode() in text else ()
    values = (item.value for item in read if isinstance(item, Document))
    return any(
        dig(value, "metadata", key, _SWITCH) == "disabled" for value in values for key in ("labels", "annotations")
    )
