"""Kubernetes quantities, such as 500m and 1Gi."""

from __future__ import annotations

import re
from fractions import Fraction
from functools import lru_cache

_SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), start=-3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", start=1)},
}
_QUANTITY = re.compile(
    r"([-+]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))(?:([eE][-+]?\d{1,3})|([numkMGTPE]|[KMGTPE]i))?", re.ASCII
)


def parse_quantity(value: object) -> Fraction | None:
    """Reads a Kubernetes quantity such as 500m, or returns None if the value is none."""
    return _parse(str(value)) if isinstance(value, (str, int, float)) else None


@lru_cache(maxsize=1024)
def _parse(text: str) -> Fraction | None:
    found = _QUANTITY.fullmatch(text)
    return Fraction(found[1] + (found[2] or "")) * _SUFFIXES[found[3] or ""] if found else None
