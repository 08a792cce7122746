"""Defines the vocabulary in which every job says what it did, or would do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .notices import Notice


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
    is_status_only: bool = False  # Only a custom resource's status changes, which is no drift.

    @classmethod
    def failure(cls, ref: Ref, cause: object) -> Outcome:
        return cls(ref, Action.FAILED, (str(cause),))


@dataclass(frozen=True)
class Report:
    """All that a module has to say. `values` are its return values beside the common ones."""

    outcomes: tuple[Outcome, ...] = ()
    warnings: tuple[Notice, ...] = ()
    values: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    """What a module that only reads has to say. With `failure`, the task fails with that message."""

    values: Mapping[str, Any]
    warnings: tuple[Notice, ...] = ()
    failure: str | None = None
    changed: bool = False
