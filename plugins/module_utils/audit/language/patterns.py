"""Gives the patterns in rules a deadline, since one that backtracks can run for years.

A linear engine would lack look-arounds and back-references, which policies use. Python's own engine checks for signals,
so a timer on CPU time stops it. Ansible's `timeout` uses another timer.
"""

from __future__ import annotations

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from ...core.text import quoted
from .values import EvaluationError

SECONDS = 2
_overdue: set[re.Pattern[str]] = set()


class _DeadlineError(Exception):
    pass


@contextmanager
def pattern_deadlines() -> Iterator[None]:
    def interrupt(_number: int, _frame: object) -> None:
        raise _DeadlineError

    _overdue.clear()
    previous = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGVTALRM, previous)


def search(pattern: re.Pattern[str], text: str) -> bool:
    """Call it under `pattern_deadlines`. An overdue pattern is not tried again, so that waits never add up."""
    if pattern not in _overdue:
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
            found = pattern.search(text)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except _DeadlineError:
            _overdue.add(pattern)
        else:
            return found is not None
    raise EvaluationError(f"the pattern {quoted(pattern.pattern)} took over {SECONDS} s on one value; rewrite it")
