"""Ends the programs that a job started, and removes its scratch folders, also when a signal ends the job.

Ansible's worker dies at Ctrl-C without unwinding, and so do the threads of our pool. No `finally` runs there.
"""

from __future__ import annotations

import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_owed: dict[object, Callable[[], object]] = {}


@contextmanager
def undone_on_signal(undo: Callable[[], object]) -> Iterator[None]:
    key = object()
    _owed[key] = undo
    try:
        yield
    finally:
        _owed.pop(key, None)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Makes a private folder, for copies of the user's files."""
    with (
        tempfile.TemporaryDirectory(prefix="keelson-") as folder,
        undone_on_signal(partial(shutil.rmtree, folder, ignore_errors=True)),
    ):
        yield Path(folder)


@contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    """Surrounds a whole job. After the clean-up, a signal does what it would have done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual: dict[int, Any] = {number: signal.getsignal(number) for number in _SIGNALS}
    usual = {number: handler for number, handler in usual.items() if handler not in (signal.SIG_IGN, None)}

    def handle(number: int, _frame: object) -> None:
        for undo in reversed(list(_owed.values())):  # A program ends before its folder goes.
            with suppress(OSError):
                undo()
        signal.signal(number, usual[number])
        signal.raise_signal(number)

    for number in usual:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
