"""Defines the one exception family."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .notices import Notice

Value = TypeVar("Value")


class KeelsonError(Exception):
    """A failure whose message is safe to show: it names the object, the cause and the next step, never a secret.

    The message of any other exception is withheld from the user, since a library may quote its input.
    """

    warnings: tuple[Notice, ...] = ()  # What the user must still hear, although the job ends here.


class ConflictError(KeelsonError):
    """What was read no longer holds, so read and plan again.

    If `maybe_ours`, a write of ours whose answer was lost may be why.
    """

    def __init__(self, message: str, *, maybe_ours: bool = False) -> None:
        super().__init__(message)
        self.maybe_ours = maybe_ours


class AlteredError(KeelsonError):
    """A write took effect, but the server's reply does not hold what was sent."""


def or_raise(result: Value | KeelsonError) -> Value:
    """Unpacks one result of a batch in which items fail alone."""
    if isinstance(result, KeelsonError):
        raise result.with_traceback(None)
    return result


def attempt(work: Callable[..., Value], *arguments: object) -> Value | KeelsonError:
    """Makes one such result."""
    try:
        return work(*arguments)
    except KeelsonError as error:
        return error
