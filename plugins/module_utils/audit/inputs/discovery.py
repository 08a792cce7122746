"""Finds what a repository deploys: its charts, its top kustomizations and its plain manifests, each once."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.document import MalformedError, dig
from ...core.errors import KeelsonError, attempt
from ...manifests.applications import Platform
from ...manifests.dependencies import local_dependencies
from ...manifests.documents import Document, Problem
from ...manifests.kustomizations import NAMES, charts_below, fields_of, files_below, folders_below, kustomization_in
from ...manifests.reading import read_file
from ...manifests.rendering import Chart
from ..model.subjects import Subject
from .deployers import Deployers, Repository, is_deployer
from .documents import Inputs
from .files import exclusions, is_manifest, name_of, walk
from .renders import Render, helm_render, kustomize_render
from .sources import Sources

_LOOKS_LIKE_AN_OBJECT = re.compile(r"""(?:^|[{,])[ \t]*["']?apiVersion["']?\s*:""", re.MULTILINE | re.IGNORECASE)
_CHART_FOLDERS = ("templates", "charts", "crds", "files", "ci", "tests")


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
        return [chart for chart in self.charts if chart not in built and not _is_library(chart)]


def discover(inputs: Inputs, sources: Sources, named: Sequence[Path]) -> None:
    """Leaves out the `named` charts and kustomizations, which the task renders with settings of its own."""
    root, platform, tops = sources.root.resolve(), sources.platform, []
    for name in sources.discover:
        if (root / name).is_dir():
            tops.append((root / name).resolve())
        else:
            inputs.problems.append(Problem(name, None, "is no folder"))
    skipped = {base for folder in named for base in folders_below(folder)}
    scanner = _Scanner(inputs, root, sources.exclude)
    follower = _Follower(inputs, root, Repository.around([*tops, root]), platform)
    while tops:
        tree = scanner.scan(tops)
        _add_plain_files(inputs, root, tree.plain_files())
        kustomizations = [folder for folder in _tops(tree.kustomizations) if folder not in skipped]
        charts = [chart for chart in tree.top_charts() if chart not in skipped]
        inputs.check_room_for(len(kustomizations) + len(charts) + len(named))
        follower.add([kustomize_render(folder, platform) for folder in kustomizations])
        follower.add([_default_render(chart, platform) for chart in charts])
        # An Application can deploy plain manifests from a folder that was not asked for.
        tops = sorted(follower.plain_folders - scanner.seen)
        follower.plain_folders.clear()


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
        self.plain_folders: set[Path] = set()
        self._deployed: set[Path] = set()
        self._defaults: dict[Path, tuple[list[Subject], list[Problem]]] = {}
        self._index: dict[tuple[str, str], list[Subject]] = {}

    def add(self, defaults: Sequence[Render]) -> None:
        self._follow()
        renders = [render for render in defaults if render.folder not in self._deployed]
        for render, output in zip(renders, self._inputs.outputs_of(renders)):
            subjects, problems = len(self._inputs.subjects), len(self._inputs.problems)
            self._inputs.add_output(self._root, render, output, may_be_empty=True)
            self._defaults[render.folder] = self._inputs.subjects[subjects:], self._inputs.problems[problems:]
        self._follow()

    def _follow(self) -> None:
        while renders := self._next_renders():
            self._deployed.update(render.folder for render in renders)
            self._drop_defaults()
            self._inputs.add_rendered(self._root, renders, may_be_empty=True)

    def _next_renders(self) -> list[Render]:
        """An Application that manages its own folder is met again in its own output, and is followed only once."""
        self._index = {}
        for subject in self._inputs.subjects:
            self._index.setdefault((subject.kind, subject.name), []).append(subject)
        renders: list[Render] = []
        for subject in filter(is_deployer, self._inputs.subjects):
            if subject in self._inputs.deployed:
                continue
            self._inputs.deployed.add(subject)
            first = self._followed.setdefault(_identity(subject), subject)
            if first is subject:
                renders += self._renders_of(subject)
            elif first in self._inputs.not_judged:  # The first may be dropped with its folder's defaults.
                self._inputs.not_judged[subject] = self._inputs.not_judged[first]
        return renders

    def _renders_of(self, subject: Subject) -> Iterator[Render]:
        # Releases of one name in the folders of several clusters must not be taken to define their objects twice.
        namesakes = self._index[subject.kind, subject.name]
        is_alone = sum((one.scope, one.namespace) == (subject.scope, subject.namespace) for one in namesakes) == 1
        for found in self._deployers.renders_of(subject):
            if isinstance(found, Render):
                yield found if is_alone else replace(found, scope=None)
            elif isinstance(found, Path):
                self.plain_folders.add(found)
            elif isinstance(found, MalformedError):
                cause = (
                    f"has the {subject.kind} {subject.name}, which cannot be rendered. {str(found).removesuffix('.')}"
                )
                self._inputs.problems.append(Problem(subject.document.file, subject.document.line_of(), cause))
            else:
                self._inputs.not_judged[subject] = str(found)

    def _drop_defaults(self) -> None:
        for folder in self._deployed & self._defaults.keys():
            subjects, problems = self._defaults.pop(folder)
            scopes = {subject.scope for subject in subjects}  # A release's objects share the scope of its HelmRelease.
            self._inputs.subjects = [one for one in self._inputs.subjects if one.scope not in scopes]
            self._inputs.problems = [one for one in self._inputs.problems if one not in problems]

    def _find(self, kind: str, name: str, near: Subject) -> Any:
        def closeness(other: Subject) -> tuple[bool, bool, int]:
            shared_folders = set(Path(other.document.file).parents) & set(Path(near.document.file).parents)
            is_beside = other.document.file == near.document.file
            return other.scope == near.scope, other.namespace == near.namespace, len(shared_folders) + is_beside

        best = max(self._index.get((kind, name), []), key=closeness, default=None)
        return best.value if best else None


def _identity(deployer: Subject) -> str:
    """A HelmRelease takes values from the objects around it, so its place counts as well as its spec."""
    place = [deployer.scope, deployer.namespace, deployer.document.file] if deployer.kind == "HelmRelease" else []
    return json.dumps([deployer.kind, deployer.name, deployer.value.get("spec"), *place])


class _Scanner:
    """Sorts what lies below folders into charts, kustomizations and other files. It visits no folder twice."""

    def __init__(self, inputs: Inputs, root: Path, exclude: Sequence[str]) -> None:
        self._inputs, self._root = inputs, root
        self._excluded = exclusions(exclude)
        self._parts_of_charts: set[Path] = set()
        self.seen: set[Path] = set()

    def scan(self, tops: Sequence[Path]) -> Tree:
        tree = Tree([], [], [])
        for found, files in (entry for top in tops for entry in walk(top, self._note)):
            folder = found.resolve()
            if folder in self.seen or self._is_excluded(found) or self._parts_of_charts & {folder, *folder.parents}:
                continue
            self.seen.add(folder)
            self._sort(folder, [name for name in files if not self._is_excluded(found / name)], tree)
        return tree

    def _sort(self, folder: Path, files: Sequence[str], tree: Tree) -> None:
        names = [name for name in files if is_manifest(name) and name not in NAMES]
        if (folder / "Chart.yaml").is_file():
            tree.charts.append(folder)
            self._parts_of_charts.update(folder / name for name in _CHART_FOLDERS)
            names = [name for name in names if not name.startswith(("Chart.", "values"))]
        elif kustomization_in(folder):
            tree.kustomizations.append(folder)
        tree.files.extend((folder / name).resolve() for name in names)

    def _is_excluded(self, path: Path) -> bool:
        return bool(self._excluded.fullmatch(name_of(path, self._root)))

    def _note(self, error: OSError) -> None:
        name = name_of(error.filename, self._root)
        self._inputs.problems.append(Problem(name, None, f"cannot be read: {error.strerror}"))


def _add_plain_files(inputs: Inputs, root: Path, paths: Sequence[Path]) -> None:
    """A repository also holds values, settings and workflows. Only what looks like an object is read as one."""
    known = {subject.document.file for subject in inputs.subjects}
    for path in dict.fromkeys(paths):
        name = name_of(path, root)
        text, read = read_file(path, name) if name not in known else ("", [])
        objects = [item for item in read if isinstance(item, Document) and _claims_to_be_an_object(item.value)]
        is_broken = any(isinstance(item, Problem) for item in read)
        if objects or text is None or (is_broken and _LOOKS_LIKE_AN_OBJECT.search(text)):
            inputs.files += 1
            inputs.add(read, "paths", "")


def _claims_to_be_an_object(value: Any) -> bool:
    keys = {key.lower() for key in value} if isinstance(value, dict) else set()
    return len(keys & {"apiversion", "kind", "metadata"}) >= 2


def _dependencies(chart: Path) -> list[Path]:
    found = attempt(local_dependencies, chart)
    return [] if isinstance(found, KeelsonError) else found  # The chart's own render reports what is wrong with it.


def _is_library(chart: Path) -> bool:
    documents = (item for item in read_file(chart / "Chart.yaml", "")[1] if isinstance(item, Document))
    return any(dig(document.value, "type") == "library" for document in documents)


def _default_render(chart: Path, platform: Platform) -> Render:
    return helm_render(Chart(chart, flags=["--include-crds", "--skip-tests", *platform.capabilities.flags()]))
