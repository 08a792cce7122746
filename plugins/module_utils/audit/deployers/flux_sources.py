"""Holds what Flux's Kustomizations and HelmReleases share: their sources, patches and common metadata."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.document import Node, at
from ...manifests.documents import Document, as_yaml
from ...manifests.field_tables import FieldTable, unjudged_fields
from ...manifests.reading import Read
from ..inputs.renders import Render
from ..model import wildcards
from .context import Context, NotHereError, refuse_fields
from .flux_fields import FORMER_FIELDS

# Flux leaves these out of a source that has no `ignore` of its own.
_IGNORED_BY_DEFAULT = (
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml"),
    *("codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
)


def checked_spec(obj: Any, table: FieldTable) -> Node:
    is_beta = "beta" in str(obj.get("apiVersion"))
    spec = Node(obj)["spec"]
    refuse_fields(list(unjudged_fields(spec.require(dict), {**table, **FORMER_FIELDS} if is_beta else table, "spec")))
    return spec


def git_source(context: Context, reference: Node, path: str) -> tuple[Path, Any]:
    """Returns the top of the source in this repository, and its spec if that is here too."""
    if reference.get("kind").value != "GitRepository":
        raise NotHereError("Its source is not in this repository.")
    name, namespace = reference["name"].text(), reference.get("namespace", "").require(str)
    # `flux bootstrap` makes this one, for the repository itself, and often no manifest has it.
    source = replace(context, may_wait=context.may_wait and name != "flux-system").find(
        "GitRepository", name, namespace
    )
    spec = at(source and source.value, "spec")
    if at(spec, "include"):
        raise NotHereError("Its source includes other repositories.")
    return context.repository.top_with(at(spec, "url"), path), spec


def ignored_by(top: Path, source_spec: Any) -> Callable[[Path], bool]:
    """Reads .sourceignore files and a source's `ignore`, which have the syntax of .gitignore."""
    own = at(source_spec, "ignore")

    def is_ignored(path: Path) -> bool:
        rules = [] if isinstance(own, str) else list(_rules(top, _IGNORED_BY_DEFAULT))
        for folder in reversed([folder for folder in path.parents if folder.is_relative_to(top)]):
            if (folder / ".sourceignore").is_file():
                rules += _rules(folder, (folder / ".sourceignore").read_text("utf-8-sig", "replace").splitlines())
        rules += _rules(top, own.splitlines() if isinstance(own, str) else ())
        verdicts = [ignores for folder, pattern, ignores in rules if pattern.fullmatch(str(path.relative_to(folder)))]
        return bool(verdicts and verdicts[-1])

    return is_ignored


def _rules(folder: Path, lines: Sequence[str]) -> Iterator[tuple[Path, re.Pattern[str], bool]]:
    for line in (line.strip() for line in lines if line.strip() and not line.startswith("#")):
        name = line.removeprefix("!").rstrip("/")
        name = name.lstrip("/") if "/" in name else f"**/{name}"
        forms = [f"{name}/**"] if line.endswith("/") else [name, f"{name}/**"]
        yield folder, wildcards.any_of(forms, are_files=True), not line.startswith("!")


def patches_of(holder: Node) -> list[Any]:
    """The beta versions have two more lists of patches."""
    merges = [{"patch": as_yaml(patch.value).decode()} for patch in holder.get("patchesStrategicMerge", []).elements()]
    operations = [
        {"target": patch["target"].value, "patch": as_yaml(patch["patch"].value).decode()}
        for patch in holder.get("patchesJson6902", []).elements()
    ]
    return [*merges, *holder.get("patches", []).require(list), *operations]


def with_common_metadata(render: Render, spec: Node) -> Render:
    common = {key: spec.get("commonMetadata", {}).get(key, {}).require(dict) for key in ("labels", "annotations")}

    def run() -> Sequence[Read]:
        read = render.run()
        for metadata in (at(item.value, "metadata") for item in read if isinstance(item, Document)):
            for key, added in common.items():
                if added and isinstance(metadata, dict) and isinstance(metadata.get(key) or {}, dict):
                    metadata[key] = {**(metadata.get(key) or {}), **added}
        return read

    return replace(render, run=run)


def documents_of(output: bytes) -> list[bytes]:
    return re.split(rb"^---[ \t]*\n", output, flags=re.MULTILINE)
