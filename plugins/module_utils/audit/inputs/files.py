"""Finds the files that `paths` names."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...manifests.documents import Problem
from ..language import wildcards

_SUFFIXES = (".yaml", ".yml", ".json")


def find_files(root: Path, patterns: Sequence[str], exclude: Sequence[str]) -> Iterator[str | Problem]:
    """Finds each matching file once, by its path from the root. A pattern that gives no file is a problem."""
    excluded = wildcards.any_of(
        [form for pattern in exclude for form in (pattern, f"{pattern.rstrip('/')}/**")], are_files=True
    )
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
    # Path.glob takes no absolute pattern.
    matches = map(Path, sorted(glob.glob(str(Path(glob.escape(str(root)), pattern)), recursive=True)))  # noqa: PTH207
    names_any_file = pattern.endswith("*")
    return [path for path in matches if not names_any_file or path.is_dir() or is_manifest(path.name)]


def _below(path: Path, root: Path) -> list[str | Problem]:
    if not path.is_dir():
        return [name_of(path, root)]
    found: list[str | Problem] = []
    visited = set()

    def note(error: OSError) -> None:
        found.append(Problem(name_of(error.filename, root), None, f"cannot be read: {error.strerror}"))

    for folder, folders, files in os.walk(path, onerror=note, followlinks=True):
        is_new = os.path.realpath(folder) not in visited  # Links can form a loop.
        visited.add(os.path.realpath(folder))
        folders[:] = sorted(name for name in folders if is_new and not name.startswith("."))
        found += [name_of(Path(folder, name), root) for name in sorted(files) if is_new and is_manifest(name)]
    return found


def is_manifest(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".")
