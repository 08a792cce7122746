"""Wildcards for names and file paths."""

from __future__ import annotations

import re
from collections.abc import Sequence

_IN_FILES = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_IN_NAMES = {"**/": ".*/", "**": ".*", "*": ".*", "?": "."}


def any_of(patterns: Sequence[str], *, are_files: bool) -> re.Pattern[str]:
    """Compiles wildcards for `fullmatch`. In a file's path, `*` stays within a folder and `**` does not."""
    wildcards = _IN_FILES if are_files else _IN_NAMES

    def translated(pattern: str) -> str:
        parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern.removeprefix("./"))
        return "".join(wildcards.get(part) or re.escape(part) for part in parts)

    return re.compile("|".join(map(translated, patterns)) or "(?!)", re.DOTALL)
