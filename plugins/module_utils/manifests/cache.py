"""Keeps charts and renders between runs. A cache that cannot be used only makes a run slower."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

from ..core.errors import attempt, or_raise

Value = TypeVar("Value")
Key = Sequence[object]  # Its parts can be written as JSON.

_LAYOUT = "v1"
_CHECKSUM_BYTES = 32


class Once:
    """Does the work for a key once, whichever threads ask, and remembers a failure too."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}

    def __call__(self, key: Hashable, work: Callable[[], Value]) -> Value:
        with self._locks.setdefault(key, Lock()):
            if key not in self._results:
                self._results[key] = attempt(work)
        value: Value = or_raise(self._results[key])
        return value


class Cache:
    """Each entry is a file that is named by its key's digest, and starts with a checksum of key and content."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder, self._max_bytes = folder / _LAYOUT, max_bytes
        self._has_grown = False

    def get(self, key: Key) -> bytes | None:
        path = self._folder / digest_of(key)
        try:
            stored = path.read_bytes() if self._max_bytes else b""
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        content = stored[_CHECKSUM_BYTES:]
        return content if stored[:_CHECKSUM_BYTES] == _checksum(key, content) else None

    def put(self, key: Key, content: bytes) -> None:
        if len(content) < self._max_bytes:
            self._has_grown = True
            with suppress(OSError):
                with tempfile.NamedTemporaryFile(dir=self._made_folder(), delete=False) as file:
                    file.write(_checksum(key, content) + content)
                Path(file.name).replace(self._folder / digest_of(key))

    @contextmanager
    def turn(self, key: Key) -> Iterator[None]:
        """Makes the other clusters of a run wait for this one's result. Its holder's own deadline bounds the wait."""
        with ExitStack() as stack:
            if self._max_bytes:
                with suppress(OSError):
                    lock = stack.enter_context((self._made_folder() / f".{digest_of(key)[:2]}.lock").open("a"))
                    fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def trim(self) -> None:
        """Deletes the entries that were used longest ago, until the rest fit."""
        if not self._has_grown:
            return
        with suppress(OSError):
            entries = {path: path.stat() for path in self._folder.glob("[!.]*")}
            size = 0
            for path in sorted(entries, key=lambda path: -entries[path].st_mtime_ns):
                size += entries[path].st_size
                if size > self._max_bytes:
                    path.unlink(missing_ok=True)

    def _made_folder(self) -> Path:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._folder


def digest_of(key: Key) -> str:
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()


def _checksum(key: Key, content: bytes) -> bytes:
    return hashlib.sha256(digest_of(key).encode() + content).digest()
