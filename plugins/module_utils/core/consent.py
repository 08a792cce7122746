"""Options by which a user allows something that is refused by default."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase

from .errors import KeelsonError
from .values import as_boolean, as_list


@dataclass(frozen=True)
class Consent:
    """Given for everything, for nothing, or for the names that match a pattern."""

    patterns: tuple[str, ...] = ()

    @classmethod
    def parse(cls, option: str, value: object) -> Consent:
        if (answer := as_boolean(value)) is not None:
            return cls(("*",) if answer else ())
        if all(isinstance(item, str) for item in as_list(value)):
            return cls(tuple(as_list(value)))
        raise KeelsonError(f"`{option}` must be true, false or a list of names.")

    def covers(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.patterns)
