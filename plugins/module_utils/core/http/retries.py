"""Waits out faults that may pass, and stops asking a server whose faults do not."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

from ..errors import KeelsonError
from ..progress import tell
from ..waiting import Deadline

Reply = TypeVar("Reply")


class PassingError(KeelsonError):
    """A fault that is worth another try, for up to `seconds` after the first and up to `tries` in all."""

    def __init__(self, message: str, *, seconds: float, tries: float = math.inf, retry_after: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds
        self.tries = tries
        self.retry_after = retry_after


def keep_trying(send: Callable[[], Reply]) -> Reply:
    """Calls `send` until it raises no PassingError. A pause that would end too late is not begun."""
    started = time.monotonic()
    pauses = bounded_tries = 0
    while True:
        try:
            return send()
        except PassingError as fault:
            bounded_tries += math.isfinite(fault.tries)
            deadline = Deadline(started + fault.seconds - time.monotonic())
            deadline.pauses = pauses
            tell(f"Still trying. {fault}")
            if bounded_tries >= fault.tries or not deadline.pause(fault.retry_after):
                raise
            pauses += 1


def retry_after(header: str | None) -> float:
    """Reads the seconds of a `Retry-After`, which is a number or a date. Anything else asks for no pause."""
    text = (header or "").strip()
    if text.isdecimal():
        return float(text)
    with suppress(ValueError, TypeError):
        return max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    return 0


class Outage:
    """Ends all requests to a server after several in a row have failed, so that a thousand items do not each wait."""

    def __init__(self, *, after: int) -> None:
        self.cause: str | None = None
        self._after = after
        self._failures = 0

    def note_success(self) -> None:
        self._failures = 0

    def note_failure(self, cause: object) -> None:
        self._failures += 1
        if self._failures >= self._after:
            self.declare(cause)

    def declare(self, cause: object) -> None:
        self.cause = self.cause or str(cause)
