"""Fails on a function with too many branches. Unlike ruff's rule, radon also counts `and`, `or` and comprehensions."""

from __future__ import annotations

import sys
from pathlib import Path

from radon.complexity import cc_visit

PLUGINS = Path(__file__).resolve().parent.parent / "plugins"
LIMIT = 12


def main() -> None:
    found = []
    for path in sorted(PLUGINS.rglob("*.py")):
        for block in cc_visit(path.read_text()):
            is_class = block.letter == "C"
            if block.complexity > LIMIT and not is_class:
                found.append(f"{path}:{block.lineno}: {block.fullname} has complexity {block.complexity}. Unfold it.")
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
