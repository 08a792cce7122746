"""Gathers what is audited. Whatever cannot be read becomes a problem, and the rest goes on."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.document import dig
from ...core.errors import KeelsonError, attempt
from ...core.notices import Notice
from ...core.threads import each
from ...manifests.documents import Document, Problem, children
from ...manifests.kustomizations import NAMES
from ...manifests.reading import Read, open_lists, read_file, read_text
from ..model.subjects import Subject, Workloads
from .files import is_manifest, name_of
from .origins import HelmOrigins, KustomizeOrigins
from .renders import Render

MAX_RENDERS = 5000
_PATCHES = ("patches", "patchesStrategicMerge", "patchesJson6902")


@dataclass
class Inputs:
    workloads: Workloads
    subjects: list[Subject] = field(default_factory=list)
    texts: list[Subject] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    patches: set[str] = field(default_factory=set)  # A kustomization applies these files as patches.
    not_judged: dict[Subject, str] = field(default_factory=dict)  # Each has the reason why what it deploys is unseen.
    deployed: set[Subject] = field(default_factory=set)  # What these deploy has been rendered.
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

    def check_room_for(self, renders: int) -> None:
        if self.renders + renders > MAX_RENDERS:
            raise KeelsonError(f"The inputs take more than {MAX_RENDERS} renders. Audit them in parts.")

    def outputs_of(self, renders: Sequence[Render]) -> Sequence[bytes | KeelsonError]:
        self.check_room_for(len(renders))
        return each(lambda render: attempt(render.run), renders)

    def add_rendered(self, root: Path, renders: Sequence[Render], *, may_be_empty: bool = False) -> None:
        for render, output in zip(renders, self.outputs_of(renders)):
            self.add_output(root, render, output, may_be_empty=may_be_empty)

    def add_output(self, root: Path, render: Render, output: bytes | KeelsonError, *, may_be_empty: bool) -> None:
        name = name_of(render.folder, root)
        if isinstance(output, KeelsonError):
            read: list[Read] = [Problem(name, None, f"cannot be rendered. {str(output).removesuffix('.')}")]
        else:
            read = read_text(output.decode(errors="replace"), name, rendered=True)
        if not (read or may_be_empty):
            read = [Problem(name, None, "renders no object")]
        first = len(self.subjects)
        self.renders += 1
        self.add(read, render.source, f"{render.source} {self.renders}" if render.scope is None else render.scope)
        origin = (HelmOrigins if render.source == "helm" else KustomizeOrigins)(render.folder, root)
        for subject in self.subjects[first:]:
            subject.namespace = subject.namespace or render.namespace
            subject.origin = origin

    def add(self, read: Iterable[Read], source: str, scope: str) -> None:
        for item in (
            part for whole in read for part in (open_lists(whole) if isinstance(whole, Document) else [whole])
        ):
            if isinstance(item, Problem):
                self.problems.append(item)
            else:
                self.subjects.append(
                    Subject(item, source, scope, self.workloads, is_object=item.file not in self.patches)
                )


def is_kustomization(file: str) -> bool:
    return file.rpartition("/")[2] in NAMES


def _named_by_kustomizations(read: Iterable[Read], keys: Sequence[str]) -> set[str]:
    files = set()
    for document in (item for item in read if isinstance(item, Document) and is_kustomization(item.file)):
        for entry in (entry for key in keys for _index, entry in children(dig(document.value, key))):
            if isinstance(path := entry if isinstance(entry, str) else dig(entry, "path"), str):
                files.add(os.path.normpath(Path(document.file).parent / path))
    return files
