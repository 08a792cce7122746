"""Lets a long wait say what it is waiting for. Only a job that runs in Ansible's own worker has a listener."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from .text import printable

QUIET_SECONDS = 10


@dataclass
class _Listener:
    show: Callable[[str], None]
    last_heard: float = field(default_factory=time.monotonic)


_listeners: list[_Listener] = []


@contextmanager
def shown_by(show: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(_Listener(show))
    try:
        yield
    finally:
        _listeners.pop()


def tell(text: str) -> None:
    """Call this in each round of a wait. A short wait stays silent, and a long one gives a line now and then."""
    for listener in _listeners:
        if time.monotonic() - listener.last_heard >= QUIET_SECONDS:
            listener.last_heard = time.monotonic()
            listener.show(printable(text))
