"""The vocabulary in which every job says what it did, or would do."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any


class Action(str, Enum):
    CREATED = "created"
    UPDATED = "updated"
    DELETED = "deleted"
    UNCHANGED = "unchanged"
    FAILED = "failed"

    @property
    def is_change(self) -> bool:
        return self not in (Action.UNCHANGED, Action.FAILED)


@dataclass(frozen=True, order=True)
class Ref:
    """Names an object. The namespace is empty where the object has none."""

    kind: str
    namespace: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.path}"


@dataclass(frozen=True)
class Diff:
    """Lines that describe an object before and after. They name secret keys, never their values."""

    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcome:
    ref: Ref
    action: Action
    reasons: tuple[str, ...] = ()
    diff: Diff | None = None

    @classmethod
    def failure(cls, ref: Ref, cause: object) -> Outcome:
        return cls(ref, Action.FAILED, (str(cause),))


@dataclass(frozen=True)
class Report:
    """All that a module has to say. `values` are its return values beside the common ones."""

    outcomes: tuple[Outcome, ...] = ()
    warnings: tuple[str, ...] = ()
    values: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    """What a module that only reads has to say. With `failure`, the task fails with that message."""

    values: Mapping[str, Any]
    warnings: tuple[str, ...] = ()
    failure: str | None = None
    changed: bool = False


def listed(names: Iterable[str], limit: int = 8) -> str:
    """Joins names for a sentence, which stays short however many there are."""
    ordered = sorted(names)
    rest = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return ", ".join(ordered[:limit]) + rest


def quoted(text: object, limit: int = 80) -> str:
    """Shows untrusted text on one line, with control characters escaped."""
    whole = str(text)
    return repr(whole if len(whole) <= limit else whole[:limit] + "...")
