"""Matches names against patterns as Argo CD's settings have them."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from ..core.errors import KeelsonError

_INNERMOST_CHOICE = re.compile(r"\{([^{}]*)\}")
_MAX_ALTERNATIVES = 1000


def matches_glob(name: str, pattern: str) -> bool:
    """Returns whether the whole name matches. A `*` also matches slashes, and `{a,b}` is a choice."""
    patterns = [pattern]
    for current in patterns:
        choice = _INNERMOST_CHOICE.search(current)
        if choice:
            start, end = current[: choice.start()], current[choice.end() :]
            patterns += [start + alternative + end for alternative in choice[1].split(",")]
        elif fnmatchcase(name, current):
            return True
        if len(patterns) > _MAX_ALTERNATIVES:
            raise KeelsonError(f"A pattern has more than {_MAX_ALTERNATIVES} alternatives. Simplify it.")
    return False
