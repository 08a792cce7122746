"""Finds what a Helm chart depends on, and what of that is not yet in its `charts` folder."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from ..core.document import Node
from ..core.errors import KeelsonError
from ..core.files import explain_os_errors
from .documents import Document
from .reading import read_file


def lacks_dependencies(chart: Path) -> bool:
    return bool(missing_dependencies(chart))


def missing_dependencies(chart: Path) -> list[tuple[str, str, str]]:
    """Lists the name, repository and version of each. A lock file settles the version."""
    present = [path.name for path in (chart / "charts").glob("*")]
    locked = entries_of(chart / "Chart.lock", "dependencies") or entries_of(chart / "requirements.lock", "dependencies")
    declared = _dependencies(chart)
    is_in_step = [entry["name"].value for entry in locked] == [entry["name"].value for entry in declared]
    missing = []
    for entry, versioned in zip(declared, locked if is_in_step else declared):
        name, repository = entry["name"].text(), entry.get("repository", "").require(str)
        if repository and not any(re.fullmatch(rf"{re.escape(name)}(-v?\d.*)?", other) for other in present):
            missing.append((name, repository, str(versioned.get("version", "").value)))
    return list(dict.fromkeys(missing))


def remote_repositories(chart: Path) -> list[str]:
    return sorted({url for url in _repositories(chart) if url.startswith(("http://", "https://"))})


def local_dependencies(chart: Path) -> list[Path]:
    """Lists the folders of the charts that this one takes by `file://`, directly or through others."""
    found = [chart.resolve()]
    for folder in found:
        for url in _repositories(folder):
            path = (folder / url.removeprefix("file://")).resolve()
            if url.startswith("file://") and path not in found:
                found.append(path)
    return found[1:]


def copy_with_local_dependencies(chart: Path, scratch: Path) -> Path:
    """Copies each folder to its own path below `scratch`, so that relative addresses still hold."""
    for folder in (chart.resolve(), *local_dependencies(chart)):
        if not (folder / "Chart.yaml").is_file():
            raise KeelsonError(f"The chart's dependency {folder.name} is no chart. Correct its `repository`.")
        with explain_os_errors("copy", folder):
            target = scratch / folder.relative_to(folder.anchor)
            shutil.copytree(folder, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git"))
    return scratch / chart.resolve().relative_to(chart.resolve().anchor)


def repositories_in_config(path: Path) -> list[str]:
    return [entry["url"].text() for entry in entries_of(path, "repositories")]


def _repositories(chart: Path) -> list[str]:
    return [entry.get("repository", "").require(str) for entry in _dependencies(chart)]


def _dependencies(chart: Path) -> list[Node]:
    """Charts of API version 1 list their dependencies in a file of their own."""
    return entries_of(chart / "Chart.yaml", "dependencies") or entries_of(chart / "requirements.yaml", "dependencies")


def entries_of(path: Path, key: str) -> list[Node]:
    documents = [item for item in read_file(path, path.name)[1] if isinstance(item, Document)]
    if not documents:
        return []
    return list(Node(documents[0].value, (path.name,)).get(key, []).elements())
