"""Finds what a Helm chart depends on, and what of that is not yet in its `charts` folder."""

from __future__ import annotations

import shutil
from pathlib import Path

from ..core.document import Node
from ..core.errors import KeelsonError
from ..core.files import explain_os_errors
from .documents import Document
from .reading import read_file


def lacks_dependencies(chart: Path) -> bool:
    present = [path.name for path in (chart / "charts").glob("*")]
    wanted = [entry["name"].text() for entry in _dependencies(chart) if entry.get("repository").value]
    return not all(any(name == one or name.startswith(f"{one}-") for name in present) for one in wanted)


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
    return [entry["url"].text() for entry in _entries(path, "repositories")]


def _repositories(chart: Path) -> list[str]:
    return [entry.get("repository", "").require(str) for entry in _dependencies(chart)]


def _dependencies(chart: Path) -> list[Node]:
    """Charts of API version 1 list their dependencies in a file of their own."""
    return _entries(chart / "Chart.yaml", "dependencies") or _entries(chart / "requirements.yaml", "dependencies")


def _entries(path: Path, key: str) -> list[Node]:
    documents = [item for item in read_file(path, path.name)[1] if isinstance(item, Document)]
    if not documents:
        return []
    return list(Node(documents[0].value, (path.name,)).get(key, []).elements())
