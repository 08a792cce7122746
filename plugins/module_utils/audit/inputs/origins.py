"""Finds the file and the line from which a part of a rendered object came, so that a finding can point at it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ...core.document import at, dig
from ...manifests.documents import Document, Key, children
from ...manifests.kustomizations import Build, kustomization_in
from ...manifests.reading import open_lists, read_file
from ..model.subjects import Subject
from .files import is_manifest, name_of


class KustomizeOrigins:
    """Matches a rendered object with the documents that a kustomization reads, by kind and name."""

    def __init__(self, build: Build, root: Path, objects_in: Callable[[Path], list[Document]]) -> None:
        self._build, self._objects_in = build, objects_in
        self._name = name_of(kustomization_in(build.folder) or build.folder, root)
        self._matches: Callable[[str, str], list[Document]] = cache(self._find)

    def __call__(self, subject: Subject, keys: tuple[Key, ...]) -> tuple[str, int | None]:
        """Of a base and its patches, takes the one that has most of the path, and the outermost among equals."""
        if not (sources := self._matches(subject.kind, subject.name)):
            return self._name, None
        source = max(sources, key=lambda source: len(_shared_keys(subject.value, source.value, keys)))
        return source.file, source.line_of(_shared_keys(subject.value, source.value, keys))

    def _find(self, kind: str, name: str) -> list[Document]:
        """Kustomize can put a prefix and a suffix around a name, so the longest one within it counts."""
        by_name = self._sources.get(kind, {})
        own = name if name in by_name else max((other for other in by_name if other in name), key=len, default="")
        return by_name.get(own, [])

    @cached_property
    def _sources(self) -> dict[str, dict[str, list[Document]]]:
        sources: dict[str, dict[str, list[Document]]] = {}
        for document in (document for path in self._build.files for document in self._objects_in(path)):
            kind, name = document.value["kind"], document.value["metadata"]["name"]
            sources.setdefault(kind, {}).setdefault(name, []).append(document)
        return sources


def named_objects(root: Path, path: Path) -> list[Document]:
    read = read_file(path, name_of(path, root))[1] if is_manifest(path.name) else ()
    items = (part for whole in read if isinstance(whole, Document) for part in open_lists(whole))
    return [item for item in items if isinstance(item, Document) and _is_named(item.value)]


def _is_named(value: Any) -> bool:
    return isinstance(dig(value, "kind"), str) and isinstance(at(value, "metadata.name"), str)


class HelmOrigins:
    """Helm names each document's template. The line is found by following the path's keys through its text."""

    def __init__(self, chart: Path, root: Path) -> None:
        self._chart, self._root = chart, root

    def __call__(self, subject: Subject, keys: tuple[Key, ...]) -> tuple[str, int | None]:
        path = self._root / subject.document.file
        if not path.is_file():  # It is in a packed chart.
            fallback = self._chart / "Chart.yaml"
            return name_of(fallback, self._root) if fallback.is_file() else subject.document.file, None
        lines = path.read_text("utf-8-sig", errors="replace").split("\n")
        starts = [
            number for number, line in enumerate(lines) if re.match(rf"kind: *[\"']?{re.escape(subject.kind)}\b", line)
        ]
        if len(starts) != 1:
            return subject.document.file, None
        return subject.document.file, _line_in_template(lines, starts[0], subject.value, keys) + 1


def _line_in_template(lines: Sequence[str], position: int, value: Any, keys: Sequence[Key]) -> int:
    """Returns the line of the deepest key that the template spells out. What lies below it comes from values."""
    indent = -1
    for key in keys:
        value = dig(value, str(key))
        if isinstance(key, int):
            name = dig(value, "name")
            word = rf"name: *[\"']?{re.escape(name)}[\"']?\s*$" if isinstance(name, str) else None
        else:
            word = rf"[\"']?{re.escape(key)}[\"']?:"
        found = _next_line(lines, position, indent, word) if word else None
        if found is None and isinstance(key, str):
            break
        if found is not None:
            position = found
            indent = _indent(lines[found]) - isinstance(key, int)  # An item's name has the indent of its other keys.
    return position


def _next_line(lines: Sequence[str], start: int, indent: int, word: str) -> int | None:
    """Finds the least indented match within the block that starts at a line."""
    matches = []
    for number in range(start + 1, len(lines)):
        text = lines[number].strip()
        if text == "---" or (text and not text.startswith(("{{", "#")) and _indent(lines[number]) <= indent):
            break
        if re.match(word, text.removeprefix("- ")):
            matches.append(number)
    return min(matches, key=lambda number: _indent(lines[number]), default=None)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" -"))


def _shared_keys(rendered: Any, source: Any, keys: Sequence[Key]) -> list[Key]:
    """Follows a path through a source for as long as it has it. A list's items are matched by name."""
    own: list[Key] = []
    for key in keys:
        rendered, step = dig(rendered, str(key)), key
        if isinstance(key, int) and dig(rendered, "name") is not None:
            step = next((index for index, item in children(source) if dig(item, "name") == rendered["name"]), "")
        if step not in dict(children(source)):
            break
        own.append(step)
        source = source[step]
    return own
