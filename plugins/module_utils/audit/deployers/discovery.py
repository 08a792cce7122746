"""Finds what a repository deploys: its charts, its top kustomizations and its plain manifests, each once."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ...core.document import dig
from ...core.errors import KeelsonError, attempt
from ...manifests.dependencies import local_dependencies
from ...manifests.documents import Document, Problem
from ...manifests.kustomizations import NAMES, Build, kustomization_in
from ...manifests.reading import MAX_FILE_BYTES, Read, read_file
from ...manifests.rendering import Chart
from ..inputs.documents import Gap, Inputs, check_count, file_subject
from ..inputs.files import exclusions, is_manifest, name_of, walk
from ..inputs.renders import Render, Renders
from ..inputs.sources import Sources
from .context import Repository
from .following import Follower

_LOOKS_LIKE_AN_OBJECT = re.compile(r"""(?:^|[{,])[ \t]*["']?apiVersion["']?\s*:""", re.MULTILINE | re.IGNORECASE)
_MAY_DEPLOY = re.compile(r"kustomize\.toolkit\.fluxcd\.io/v|kind\W+Application")
_OTHER_TOOLS = re.compile(r".*\.jsonnet|helmfile\.ya?ml(\.gotmpl)?")
_MAX_ROUNDS = 3
_CHART_FOLDERS = ("templates", "charts", "crds", "files", "ci", "tests")


@dataclass(frozen=True)
class Tree:
    charts: list[Path]
    kustomizations: list[Path]
    files: list[Path]
    of_other_tools: list[Path]


def discover(inputs: Inputs, sources: Sources, renders: Renders, named: Sequence[Render]) -> None:
    """Renders the `named` charts and kustomizations too, with the task's settings and not with their defaults."""
    root = renders.root
    tops = _existing(inputs, root, sources.discover)
    scanner = _Scanner(inputs, root, sources.exclude)
    tree = scanner.scan(tops)
    builds = {folder: Build(folder) for folder in tree.kustomizations}
    taken = {path for render in named for path in render.reads}
    guesses = {folder: builds[folder] for folder in _tops(builds) if folder not in taken}
    charts = [chart for chart in _top_charts(tree.charts, builds.values()) if chart not in taken]
    check_count(len(named) + len(guesses) + len(charts))
    inputs.add_rendered(named)

    follower = Follower(inputs, renders, Repository.around([*tops, root]), scanner.is_excluded)
    built = taken.union(*(build.files for build in builds.values()))
    follower.add_files(_plain_files(inputs, root, [path for path in tree.files if path not in built]))
    _follow(follower, renders, guesses, charts)
    for path in tree.of_other_tools:
        inputs.gaps.append(Gap(file_subject(name_of(path, root)), "The audit renders neither Jsonnet nor a helmfile."))


def _existing(inputs: Inputs, root: Path, names: Sequence[str]) -> list[Path]:
    inputs.problems += [Problem(name, None, "is no folder") for name in names if not (root / name).is_dir()]
    return [(root / name).resolve() for name in names if (root / name).is_dir()]


def _follow(follower: Follower, renders: Renders, builds: Mapping[Path, Build], charts: Sequence[Path]) -> None:
    """Guesses that may deploy others go first, which spares those others a render that would only be dropped."""

    def render_of(folder: Path) -> Render:
        return renders.of_kustomization(builds[folder]) if folder in builds else _default_render(renders, folder)

    def guess(folders: Iterable[Path]) -> None:
        follower.add_guesses({path: render_of(path) for path in follower.uncovered(folders)})

    may_deploy = cache(_may_deploy)
    follower.follow()
    guess(folder for folder, build in builds.items() if any(map(may_deploy, build.files)))
    follower.follow()
    guess(chart for chart in charts if any(map(may_deploy, chart.glob("templates/**/*.y*ml"))))
    follower.follow()
    guess(builds)
    follower.follow(is_last=True)
    for _round in range(_MAX_ROUNDS):  # What only a dropped guess had deployed is a guess again.
        guess([*builds, *charts])
        follower.follow(is_last=True)
    follower.finish([*builds, *charts])


def _may_deploy(file: Path) -> bool:
    is_readable = file.is_file() and file.stat().st_size <= MAX_FILE_BYTES and os.access(file, os.R_OK)
    return is_readable and bool(_MAY_DEPLOY.search(file.read_text(errors="replace")))


def _tops(builds: Mapping[Path, Build]) -> list[Path]:
    """Returns those that no other builds on. Of several that name one another, it returns one, whose build fails."""
    tops: list[Path] = []
    reached: set[Path] = set()
    for folder, build in sorted(builds.items(), key=lambda pair: -len(pair[1].fields)):
        if folder not in reached and build.fields[folder].get("kind") != "Component":
            tops.append(folder)
            reached.update(build.fields)
    return sorted(tops)


def _top_charts(charts: Sequence[Path], builds: Iterable[Build]) -> list[Path]:
    """Returns the charts that can be installed, and that neither a kustomization nor another chart takes in."""
    taken = {place for build in builds for place, _entry in build.charts()}
    taken.update(path for chart in charts for path in _dependencies(chart))
    return [chart for chart in charts if chart not in taken and not _is_library(chart)]


class _Scanner:
    """Sorts what lies below folders into charts, kustomizations and other files. It visits no folder twice."""

    def __init__(self, inputs: Inputs, root: Path, exclude: Sequence[str]) -> None:
        self._inputs, self._root = inputs, root
        self._excluded = exclusions(exclude)
        self._parts_of_charts: set[Path] = set()
        self._seen: set[Path] = set()

    def scan(self, tops: Sequence[Path]) -> Tree:
        tree = Tree([], [], [], [])
        for place, files in (entry for top in tops for entry in walk(top, self._note)):
            folder = place.resolve()
            if folder in self._seen or self.is_excluded(place) or self._parts_of_charts & {folder, *folder.parents}:
                continue
            self._seen.add(folder)
            self._sort(folder, [name for name in files if not self.is_excluded(place / name)], tree)
        return tree

    def _sort(self, folder: Path, files: Sequence[str], tree: Tree) -> None:
        names = [name for name in files if is_manifest(name) and name not in NAMES]
        if (folder / "Chart.yaml").is_file():
            tree.charts.append(folder)
            self._parts_of_charts.update(folder / name for name in _CHART_FOLDERS)
            names = [name for name in names if not name.startswith(("Chart.", "values"))]
        elif kustomization_in(folder):
            tree.kustomizations.append(folder)
        tree.of_other_tools.extend(folder / name for name in files if _OTHER_TOOLS.fullmatch(name))
        tree.files.extend((folder / name).resolve() for name in names)

    def is_excluded(self, path: Path) -> bool:
        return bool(self._excluded.fullmatch(name_of(path, self._root)))

    def _note(self, error: OSError) -> None:
        name = name_of(error.filename, self._root)
        self._inputs.problems.append(Problem(name, None, f"cannot be read: {error.strerror}"))


def _plain_files(inputs: Inputs, root: Path, paths: Sequence[Path]) -> dict[Path, list[Read]]:
    """A repository also holds values, settings and workflows. Only what looks like an object is read as one."""
    known = {subject.document.file for subject in inputs.subjects}
    files = {}
    for path in dict.fromkeys(paths):
        name = name_of(path, root)
        text, read = read_file(path, name) if name not in known else ("", [])
        objects = [item for item in read if isinstance(item, Document) and _claims_to_be_an_object(item.value)]
        is_broken = any(isinstance(item, Problem) for item in read)
        if objects or text is None or (is_broken and _LOOKS_LIKE_AN_OBJECT.search(text)):
            inputs.files += 1
            files[path] = read
    return files


def _claims_to_be_an_object(value: Any) -> bool:
    keys = {key.lower() for key in value} if isinstance(value, dict) else set()
    return len(keys & {"apiversion", "kind", "metadata"}) >= 2


def _dependencies(chart: Path) -> list[Path]:
    place = attempt(local_dependencies, chart)
    return [] if isinstance(place, KeelsonError) else place  # The chart's own render reports what is wrong with it.


def _is_library(chart: Path) -> bool:
    documents = (item for item in read_file(chart / "Chart.yaml", "")[1] if isinstance(item, Document))
    return any(dig(document.value, "type") == "library" for document in documents)


def _default_render(renders: Renders, chart: Path) -> Render:
    flags = ["--include-crds", "--skip-tests", *renders.platform.capabilities.flags()]
    return renders.of_chart(Chart(chart, flags=flags))
