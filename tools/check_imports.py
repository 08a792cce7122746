"""Checks that imports point one way, and that only the bridge knows Ansible.

They go from modules to jobs, clients and core. The files and folders within a folder never import in a circle.
"""

from __future__ import annotations

import ast
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

UTILS = Path(__file__).resolve().parent.parent / "plugins/module_utils"
LAYERS = {"core": 0, "kube": 1, "zap": 1, "vault": 1, "cloudflare": 1, "manifests": 1}
JOB = 2  # Every other package is a job, and no job imports another.


def violations(path: Path) -> Iterator[str]:
    package = path.relative_to(UTILS).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names, leaves_package = [alias.name for alias in node.names], False
        elif isinstance(node, ast.ImportFrom):
            names, leaves_package = [node.module or ""], node.level > len(package)
        else:
            continue
        for name in names:
            top = name.partition(".")[0]
            if top == "ansible" or (leaves_package and LAYERS.get(top, JOB) >= LAYERS.get(package[0], JOB)):
                yield f"{path}:{node.lineno}: {package[0]} may not import {name}"


def imports_of(path: Path) -> Iterator[Path]:
    """Yields the files and folders of ours that a file imports, without their suffix."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            yield from (source / alias.name if source.is_dir() else source for alias in node.names)


def circles(paths: list[Path]) -> Iterator[str]:
    needs: dict[Path, set[Path]] = defaultdict(set)
    for path in paths:
        for imported in imports_of(path):
            shared = Path(os.path.commonpath([path, imported]))
            user, used = (shared / end.relative_to(shared).parts[0] for end in (path.with_suffix(""), imported))
            needs[user].add(used)
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        names = [str(part.relative_to(UTILS)) for part in reversed(error.args[1])]
        yield f"These import each other in a circle: {' -> '.join(names)}"


def main() -> None:
    paths = sorted(UTILS.glob("*/**/*.py"))
    found = [violation for path in paths for violation in violations(path)]
    found += circles(paths)
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
