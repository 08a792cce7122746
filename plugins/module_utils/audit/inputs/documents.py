"""Gathers what is audited. Whatever cannot be read becomes a problem, and the rest goes on."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...core.document import dig
from ...core.errors import KeelsonError, attempt
from ...core.notices import Notice
from ...core.threads import each
from ...manifests.documents import Document, Problem, children
from ...manifests.kustomizations import NAMES
from ...manifests.reading import Read, open_lists, read_file, read_text
from ...manifests.remote_charts import NotFetchedError
from ..model.subjects import Subject, Workloads
from .files import is_manifest
from .renders import Render

MAX_RENDERS = 5000
_PATCHES = ("patches", "patchesStrategicMerge", "patchesJson6902")


class Gap(NamedTuple):
    """An object that stands for something which the audit has not seen."""

    subject: Subject
    reason: str
    code: str = "NOT_JUDGED"


@dataclass
class Inputs:
    workloads: Workloads
    subjects: list[Subject] = field(default_factory=list)
    texts: list[Subject] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    patches: set[str] = field(default_factory=set)  # A kustomization applies these files as patches.
    gaps: list[Gap] = field(default_factory=list)
    followed: set[Subject] = field(default_factory=set)  # What these deploy is rendered, or is among the gaps.
    warnings: list[Notice] = field(default_factory=list)
    files: int = 0
    renders: int = 0

    def add_files(self, root: Path, names: Iterable[str | Problem], wants_text: Callable[[str], bool]) -> None:
        items: list[Read] = []
        for name in names:
            if isinstance(name, Problem):
                items.append(name)
                continue
            text, read = read_file(root / name, name)
            self.files += 1
            items += read if text is None or is_manifest(Path(name).name) or not wants_text(name) else []
            if text is not None and wants_text(name):
                self.texts.append(Subject(Document(text, name), "paths", "", {}))
        self.patches = _named_by_kustomizations(items, _PATCHES) - _named_by_kustomizations(items, ["resources"])
        self.add(items, "paths", "")

    def add_definitions(self, definitions: Sequence[Any]) -> None:
        """Adds objects, or the text of some, that the task gives inline. They share the files' scope."""
        for position, definition in enumerate(definitions):
            text = definition if isinstance(definition, str) else json.dumps(definition)
            self.add(read_text(text, f"definitions[{position}]", rendered=True), "definitions", "")

    def add_rendered(self, renders: Sequence[Render]) -> None:
        """Gives each render a scope of its own, since overlays repeat one another's names."""
        for render, read in zip(renders, each(lambda render: attempt(render.run), renders)):
            self.renders += 1
            if isinstance(read, NotFetchedError):
                self.gaps.append(Gap(file_subject(render.name), str(read)))
            elif isinstance(read, KeelsonError):
                self.problems.append(failed_render(render, read))
            else:
                nothing = [Problem(render.name, None, "renders no object")]
                self.add(read or nothing, render.source, f"{render.source} {self.renders}", render)

    def add(self, read: Iterable[Read], source: str, scope: str, render: Render | None = None) -> None:
        subjects, problems = self.sort_out(read, source, scope, render)
        self.subjects += subjects
        self.problems += problems

    def sort_out(
        self, read: Iterable[Read], source: str, scope: str, render: Render | None = None
    ) -> tuple[list[Subject], list[Problem]]:
        items = [part for whole in read for part in (open_lists(whole) if isinstance(whole, Document) else [whole])]
        subjects = []
        for document in (item for item in items if isinstance(item, Document)):
            subject = Subject(document, source, scope, self.workloads, is_object=document.file not in self.patches)
            if render:
                subject.namespace, subject.origin = subject.namespace or render.namespace, render.origin
            subjects.append(subject)
        return subjects, [item for item in items if isinstance(item, Problem)]


def check_count(renders: int) -> None:
    if renders > MAX_RENDERS:
        raise KeelsonError(f"The inputs take more than {MAX_RENDERS} renders. Audit them in parts.")


def file_subject(name: str) -> Subject:
    """Stands for a file or a folder in a gap."""
    return Subject(Document({}, name), "paths", "", {})


def failed_render(render: Render, error: KeelsonError) -> Problem:
    return Problem(render.name, None, f"cannot be rendered. {str(error).removesuffix('.')}")


def is_kustomization(file: str) -> bool:
    return file.rpartition("/")[2] in NAMES


def _named_by_kustomizations(read: Iterable[Read], keys: Sequence[str]) -> set[str]:
    files = set()
    for document in (item for item in read if isinstance(item, Document) and is_kustomization(item.file)):
        for entry in (entry for key in keys for _index, entry in children(dig(document.value, key))):
            if isinstance(path := entry if isinstance(entry, str) else dig(entry, "path"), str):
                files.add(os.path.normpath(Path(document.file).parent / path))
    return files
