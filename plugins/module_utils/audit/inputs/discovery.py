"""Finds what a repository deploys: its charts, its top kustomizations and its plain manifests, each once."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.document import dig
from ...core.errors import KeelsonError, attempt
from ...core.threads import each
from ...manifests.applications import Platform
from ...manifests.dependencies import local_dependencies
from ...manifests.documents import Document, Problem
from ...manifests.kustomizations import NAMES, charts_below, fields_of, files_below, folders_below, kustomization_in
from ...manifests.reading import read_file
from ...manifests.rendering import Chart
from .deployers import Deployers, Repository, is_deployer
from .documents import Inputs
from .files import exclusions, is_manifest, name_of, walk
from .renders import Render, helm_render, kustomize_render
from .subjects import Subject

_LOOKS_LIKE_AN_OBJECT = re.compile(r"""(?:^|[{,])[ \t]*["']?apiVersion["']?\s*:""", re.MULTILINE | re.IGNORECASE)
_MAX_RENDERS = 5000


@dataclass(frozen=True)
class Tree:
    charts: list[Path]
    kustomizations: list[Path]
    files: list[Path]

    def plain_files(self) -> list[Path]:
        built = {path for folder in self.kustomizations for path in files_below(folder)}
        return [path for path in self.files if path not in built]

    def top_charts(self) -> list[Path]:
        """Returns the charts that can be installed, and that neither a kustomization nor another chart takes in."""
        built = {chart for folder in self.kustomizations for chart in charts_below(folder)}
        built.update(path for chart in self.charts for path in _dependencies(chart))
        return [chart for chart in self.charts if chart not in built and _is_installable(chart)]


def discover(
    inputs: Inputs,
    root: Path,
    folders: Sequence[str],
    exclude: Sequence[str],
    platform: Platform,
    named: Sequence[Path],
) -> None:
    """Leaves out the `named` charts and kustomizations, which the task renders with settings of its own."""
    root, tops = root.resolve(), []
    for name in folders:
        if (root / name).is_dir():
            tops.append((root / name).resolve())
        else:
            inputs.problems.append(Problem(name, None, "is no folder"))
    tree = _scan(inputs, tops, root, exclude)
    skipped = {base for folder in named for base in folders_below(folder)}
    _add_plain_files(inputs, root, tree.plain_files())
    follower = _Follower(inputs, root, Repository.around([*tops, root]), platform)
    follower.add([kustomize_render(folder, platform) for folder in _tops(tree.kustomizations) if folder not in skipped])
    follower.add([_default_render(chart, platform) for chart in tree.top_charts() if chart not in skipped])


def _tops(kustomizations: Sequence[Path]) -> list[Path]:
    """Returns those that no other builds on. Of several that name one another, it returns one, whose build fails."""
    below = {folder: folders_below(folder) for folder in kustomizations if fields_of(folder).get("kind") != "Component"}
    tops: list[Path] = []
    reached: set[Path] = set()
    for folder in sorted(below, key=lambda folder: -len(below[folder])):
        if folder not in reached:
            tops.append(folder)
            reached.update(below[folder])
    return sorted(tops)


class _Follower:
    """Renders what each Application or release deploys, and a folder with its defaults only if nothing deploys it."""

    def __init__(self, inputs: Inputs, root: Path, repository: Repository, platform: Platform) -> None:
        self._inputs, self._root = inputs, root
        self._deployers = Deployers(repository, platform, self._find)
        self._followed: dict[str, Subject] = {}
        self._deployed: set[Path] = set()
        self._defaults: dict[Path, tuple[list[Subject], list[Problem]]] = {}
        self._index: dict[tuple[str, str], list[Subject]] = {}

    def add(self, defaults: Sequence[Render]) -> None:
        self._follow()
        renders = [render for render in defaults if render.folder not in self._deployed]
        for render, output in zip(renders, each(lambda render: attempt(render.run), renders)):
            subjects, problems = len(self._inputs.subjects), len(self._inputs.problems)
            self._inputs.add_output(self._root, render, output, may_be_empty=True)
            self._defaults[render.folder] = self._inputs.subjects[subjects:], self._inputs.problems[problems:]
        self._follow()

    def _follow(self) -> None:
        while renders := self._next_renders():
            if self._inputs.renders + len(renders) > _MAX_RENDERS:
                raise KeelsonError(f"The repository takes more than {_MAX_RENDERS} renders. Audit it in parts.")
            self._deployed.update(render.folder for render in renders)
            self._drop_defaults()
            self._inputs.add_rendered(self._root, renders, may_be_empty=True)

    def _next_renders(self) -> list[Render]:
        """An Application that manages its own folder is met again in its own output, and is followed only once."""
        self._index = {}
        for subject in self._inputs.subjects:
            self._index.setdefault((subject.kind, subject.name), []).append(subject)
        renders = []
        for subject in filter(is_deployer, self._inputs.subjects):
            first = self._followed.setdefault(
                json.dumps([subject.kind, subject.name, subject.value.get("spec")]), subject
            )
            is_repeat = first is not subject and (subject.kind != "HelmRelease" or first.scope == subject.scope)
            if subject not in self._inputs.deployed:
                self._inputs.deployed.add(subject)
                found = [] if is_repeat else self._deployers.renders_of(subject)
                renders += [one for one in found if isinstance(one, Render)]
                self._inputs.not_judged.update((subject, str(one)) for one in found if not isinstance(one, Render))
        return renders

    def _drop_defaults(self) -> None:
        for folder in self._deployed & self._defaults.keys():
            subjects, problems = self._defaults.pop(folder)
            scopes = {subject.scope for subject in subjects}  # A release's objects share the scope of its HelmRelease.
            self._inputs.subjects = [one for one in self._inputs.subjects if one.scope not in scopes]
            self._inputs.problems = [one for one in self._inputs.problems if one not in problems]

    def _find(self, kind: str, name: str, near: Subject) -> Any:
        found = self._index.get((kind, name), [])
        best = max(
            found, key=lambda other: (other.scope == near.scope, other.namespace == near.namespace), default=None
        )
        return best.value if best else None


def _scan(inputs: Inputs, tops: Sequence[Path], root: Path, exclude: Sequence[str]) -> Tree:
    def note(error: OSError) -> None:
        inputs.problems.append(Problem(name_of(error.filename, root), None, f"cannot be read: {error.strerror}"))

    tree, excluded, seen = Tree([], [], []), exclusions(exclude), set()
    for found, files in (entry for top in tops for entry in walk(top, note)):
        folder = found.resolve()
        if (
            folder in seen
            or excluded.fullmatch(name_of(found, root))
            or not set(tree.charts).isdisjoint(folder.parents)
        ):
            continue
        seen.add(folder)
        if "Chart.yaml" in files:
            tree.charts.append(folder)
            continue
        if kustomization_in(folder):
            tree.kustomizations.append(folder)
        names = [name for name in files if is_manifest(name) and name not in NAMES]
        tree.files.extend(
            (folder / name).resolve() for name in names if not excluded.fullmatch(name_of(found / name, root))
        )
    return tree


def _add_plain_files(inputs: Inputs, root: Path, paths: Sequence[Path]) -> None:
    """A repository also holds values, settings and workflows. Only what looks like an object is read as one."""
    known = {subject.document.file for subject in inputs.subjects}
    for path in dict.fromkeys(paths):
        name = name_of(path, root)
        text, read = read_file(path, name) if name not in known else ("", [])
        objects = [item for item in read if isinstance(item, Document) and _claims_to_be_an_object(item.value)]
        if (
            objects
            or text is None
            or (_LOOKS_LIKE_AN_OBJECT.search(text) and any(isinstance(item, Problem) for item in read))
        ):
            inputs.files += 1
            inputs.add(read, "paths", "")


def _claims_to_be_an_object(value: Any) -> bool:
    keys = {key.lower() for key in value} if isinstance(value, dict) else set()
    return len(keys & {"apiversion", "kind", "metadata"}) >= 2


def _dependencies(chart: Path) -> list[Path]:
    found = attempt(local_dependencies, chart)
    return [] if isinstance(found, KeelsonError) else found  # The chart's own render reports what is wrong with it.


def _is_installable(chart: Path) -> bool:
    documents = [item for item in read_file(chart / "Chart.yaml", "")[1] if isinstance(item, Document)]
    return not any(dig(document.value, "type") == "library" for document in documents)


def _default_render(chart: Path, platform: Platform) -> Render:
    return helm_render(Chart(chart, flags=["--include-crds", "--skip-tests", *platform.capabilities.flags()]))
