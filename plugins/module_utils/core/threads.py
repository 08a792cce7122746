"""Runs the small thread pool that batches share.

Its threads never keep a run alive. When Ansible's `timeout` or Ctrl-C interrupts the caller, they start
nothing more, and what they are waiting for is left to end with the process.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from threading import Event, Thread
from typing import TypeVar

from .errors import KeelsonError, attempt

WORKERS = 8

Item = TypeVar("Item")
Result = TypeVar("Result")

_interruption: ContextVar[Event] = ContextVar("interruption")


class Interrupted(BaseException):
    """Nobody waits for this thread's work any more. It is no `Exception`, so that no handler carries on."""


def stop_if_interrupted() -> None:
    """Ends the current thread's work if its caller was interrupted. Long loops call this between requests."""
    interruption = _interruption.get(None)
    if interruption is not None and interruption.is_set():
        raise Interrupted


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Does the work for several items at once, and returns the results in the items' order."""
    jobs: list[tuple[Item, Future[Result]]] = [(item, Future()) for item in items]
    queue = deque(jobs)
    interruption = _interruption.get(Event())  # A pool inside a pool stops with the outer one.

    def drain() -> None:
        _interruption.set(interruption)
        with suppress(IndexError):  # The queue is empty.
            while True:
                item, future = queue.popleft()
                if not _settle(future, work, item):
                    queue.clear()  # The caller gets this failure, and so none of the later results.

    threads = [Thread(target=drain, daemon=True) for _job in jobs[:WORKERS]]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except BaseException:
        interruption.set()
        raise
    return [future.result() for _item, future in jobs]


def map_catching_errors(work: Callable[[Item], Result], items: Iterable[Item]) -> dict[Item, Result | KeelsonError]:
    """Works like `each`, but an item's failure becomes its result and the others go on."""
    return dict(each(lambda item: (item, attempt(work, item)), items))


def within_seconds(seconds: float, work: Callable[[], Result], *, otherwise: Exception) -> Result:
    """Puts a deadline on a library call that has none. An overdue call is abandoned, and ends with the process."""
    stop_if_interrupted()
    future: Future[Result] = Future()
    thread = Thread(target=_settle, args=(future, work), daemon=True)
    thread.start()
    thread.join(seconds)
    if not future.done():
        raise otherwise
    return future.result()


def _settle(future: Future[Result], work: Callable[..., Result], *arguments: object) -> bool:
    """Gives the future the work's result or its exception, and returns whether the work succeeded."""
    try:
        stop_if_interrupted()
        future.set_result(work(*arguments))
    except BaseException as error:
        future.set_exception(error)
        return False
    return True
