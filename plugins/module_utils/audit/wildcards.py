"""Wildcards for names and file paths."""

from __future__ import annotations

import re
from collections.abc import Sequence

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def any_of(patterns: Sequence[str]) -> re.Pattern[str]:
    """For `fullmatch`. A `*` stays within a folder, and `**` does not."""
    return re.compile("|".join(_translated(pattern.removeprefix("./")) for pattern in patterns) or "(?!)", re.DOTALL)


def _translated(pattern: str) -> str:
    return "".join(_WILDCARDS.get(part) or re.escape(part) for part in re.split(r"(\*\*/|\*\*|\*|\?)", pattern))
