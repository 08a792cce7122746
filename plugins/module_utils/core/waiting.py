"""Provides deadlines and bounded retries."""

from __future__ import annotations

import random
import time
from collections.abc import Callable

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0


class Deadline:
    """A point in time, and the growing pauses between attempts to get something done before it."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
        self.pauses = 0

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def pause(self, at_least: float = 0.0) -> bool:
        """Sleeps before the next attempt. Returns False at once if that attempt would come too late."""
        backoff = min(_LONGEST_PAUSE, _FIRST_PAUSE * 2 ** min(self.pauses, 10))
        seconds = max(at_least, backoff * random.uniform(0.5, 1.0))
        if seconds >= self.remaining:
            return False
        self.pauses += 1
        time.sleep(seconds)
        return True


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    """Tries the condition again and again, and returns whether it held within that time."""
    deadline = Deadline(seconds)
    while not condition():
        if not deadline.pause():
            return False
    return True
