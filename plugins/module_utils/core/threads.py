"""The small thread pool that batches share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Thread
from typing import TypeVar

from .errors import KeelsonError, attempt

WORKERS = 8

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Does the work for all items at once, and returns the results in the items' order."""
    with ThreadPoolExecutor(WORKERS) as pool:
        return list(pool.map(work, items))


def each_alone(work: Callable[[Item], Result], items: Iterable[Item]) -> dict[Item, Result | KeelsonError]:
    """Like `each`, but an item's failure becomes its result and the others go on."""
    return dict(each(lambda item: (item, attempt(work, item)), items))


def within_seconds(seconds: float, work: Callable[[], Result], *, otherwise: KeelsonError) -> Result:
    """Puts a deadline on a library call that has none. An overdue call is abandoned, and ends with the process."""
    future: Future[Result] = Future()

    def call() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    thread = Thread(target=call, daemon=True)
    thread.start()
    thread.join(seconds)
    if not future.done():
        raise otherwise
    return future.result()
