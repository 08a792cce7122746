"""Finds the files that an Application's Helm settings name, as Argo CD does.

`roots` has the source's own repository under "", and each other one under its `$ref`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..core.errors import KeelsonError
from ..core.text import quoted

_OUTSIDE = "A Helm values file lies outside the pinned sources, so the render cannot be pinned."


def values_files(names: Sequence[str], folder: Path, roots: Mapping[str, Path], *, ignore_missing: bool) -> list[Path]:
    """Lists each file once, in order. A file that is named outright keeps its own place, whatever matches it too."""
    named = {name: source_file(name, folder, roots) for name in names if not re.search(r"[*?\[]", name)}
    files: list[Path] = []
    for name in names:
        if name in named:
            is_missing = not os.path.exists(named[name])  # noqa: PTH110 - Path raises on a name that is too long
            files += [] if is_missing and ignore_missing else [named[name]]
            continue
        matches = _matches(name, folder, roots)
        if not (matches or ignore_missing):
            raise KeelsonError(f"No values file matches {quoted(name)}. Correct it, or set ignoreMissingValueFiles.")
        files += [path for path in matches if path not in named.values()]
    return list(dict.fromkeys(files))


def source_file(name: str, folder: Path, roots: Mapping[str, Path]) -> Path:
    root, relative = _place_of(name, folder, roots)
    return _inside(root / relative, root)


def _matches(pattern: str, folder: Path, roots: Mapping[str, Path]) -> list[Path]:
    # Python's globs and Argo CD's agree on all but these forms.
    if re.search(r"[{\\]|\[\^|[^/]\*\*|\*\*(?!/)", pattern):
        raise KeelsonError(f"The pattern {quoted(pattern)} in valueFiles cannot be reproduced here. Name the files.")
    root, relative = _place_of(pattern, folder, roots)
    # A folder's own files come before those of its subfolders.
    paths = sorted(root.glob(relative), key=lambda path: (path.parent.parts, path.name))
    return [_inside(path, root) for path in paths]


def _place_of(name: str, folder: Path, roots: Mapping[str, Path]) -> tuple[Path, str]:
    """Returns the repository that a name is in, and its path there."""
    ref, slash, rest = name.partition("/")
    if slash and ref.startswith("$") and ref not in roots:
        raise KeelsonError(f"A Helm values file is in {quoted(ref)}, which is no source's `ref`. Correct it.")
    if slash and ref in roots:  # A leading slash stands for the top of the source's own repository.
        root, path = roots[ref], roots[ref] / rest.lstrip("/")
    else:
        root, path = roots[""], folder / name
    relative = os.path.relpath(path, root)
    if "://" in name or relative.split("/")[0] == "..":
        raise KeelsonError(_OUTSIDE)
    return root, relative


def _inside(path: Path, root: Path) -> Path:
    if not path.resolve().is_relative_to(root.resolve()):
        raise KeelsonError(_OUTSIDE)
    return path
