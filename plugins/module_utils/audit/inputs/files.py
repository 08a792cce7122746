"""Finds the files that `paths` names."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ...manifests.documents import Problem
from ..model import wildcards

_SUFFIXES = (".yaml", ".yml", ".json")


def find_files(root: Path, patterns: Sequence[str], exclude: Sequence[str]) -> Iterator[str | Problem]:
    """Finds each matching file once, by its path from the root. A pattern that gives no file is a problem."""
    excluded = exclusions(exclude)
    seen = set()
    for pattern in dict.fromkeys(patterns):
        found = [item for path in _expanded(root, pattern) for item in _below(path, root)]
        if not found:
            yield Problem(os.path.normpath(pattern), None, "matches no file")
        for item in found:
            name = item.file if isinstance(item, Problem) else item
            if name not in seen and not excluded.fullmatch(name):
                seen.add(name)
                yield item


def name_of(path: Path | str, root: Path) -> str:
    return os.path.relpath(path, root)


def _expanded(root: Path, pattern: str) -> list[Path]:
    literal = root / os.path.expanduser(pattern)  # noqa: PTH111  (Path's raises on a name such as ~draft.yml)
    if os.path.lexists(literal):
        return [literal]
    matches = sorted(_matching(root, pattern))
    names_any_file = pattern.endswith("*")
    return [path for path in matches if not names_any_file or path.is_dir() or is_manifest(path.name)]


def _matching(root: Path, pattern: str) -> list[Path]:
    """Expands a glob one segment at a time, since Python's own ** follows links that loop for ever."""
    paths = [root]
    for segment in Path(pattern).parts:
        if segment == "**":
            paths = list(dict.fromkeys(folder for path in paths for folder, _files in walk(path)))
        else:
            found = (glob.glob(os.path.join(glob.escape(str(path)), segment)) for path in paths)  # noqa: PTH118, PTH207
            paths = [Path(name) for names in found for name in names]
    return paths


def walk(top: Path, onerror: Callable[[OSError], None] | None = None) -> Iterator[tuple[Path, list[str]]]:
    """Yields each folder that is not hidden once, with its files, however links lead to it."""
    visited = set()
    for folder, folders, files in os.walk(top, onerror=onerror, followlinks=True):
        is_new = os.path.realpath(folder) not in visited
        visited.add(os.path.realpath(folder))
        folders[:] = sorted(name for name in folders if is_new and not name.startswith("."))
        if is_new:
            yield Path(folder), sorted(files)


def exclusions(exclude: Sequence[str]) -> re.Pattern[str]:
    return wildcards.any_of([form for name in exclude for form in (name, f"{name.rstrip('/')}/**")], are_files=True)


def _below(path: Path, root: Path) -> list[str | Problem]:
    if not path.is_dir():
        return [name_of(path, root)]
    found: list[str | Problem] = []

    def note(error: OSError) -> None:
        found.append(Problem(name_of(error.filename, root), None, f"cannot be read: {error.strerror}"))

    for folder, files in walk(path, note):
        found += [name_of(folder / name, root) for name in files if is_manifest(name)]
    return found


def is_manifest(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".")
