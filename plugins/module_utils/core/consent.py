"""Options by which a user allows something that is refused by default."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase

from .errors import KeelsonError

_WORDS = {"true": ("*",), "yes": ("*",), "false": (), "no": ()}


@dataclass(frozen=True)
class Consent:
    """Given for everything, for nothing, or for the names that match a pattern."""

    patterns: tuple[str, ...] = ()

    @classmethod
    def parse(cls, option: str, value: object) -> Consent:
        if value is None:
            return cls()
        if isinstance(value, (bool, str)):  # `-e name=value` gives a string
            return cls(_WORDS.get(str(value).lower(), tuple(part.strip() for part in str(value).split(","))))
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return cls(tuple(value))
        raise KeelsonError(f"`{option}` must be true, false or a list of names.")

    def covers(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.patterns)
