"""Checks that imports point one way: modules, jobs, clients, core; and that only the bridge knows Ansible."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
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


def main() -> None:
    found = [violation for path in sorted(UTILS.glob("*/**/*.py")) for violation in violations(path)]
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
