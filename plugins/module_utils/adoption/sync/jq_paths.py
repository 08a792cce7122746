"""Finds the fields that a jq expression selects.

An expression can come from an Application, and jq can loop for ever and read the environment. So it runs in a process
of its own, with no environment, a limit on its memory and a deadline.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from threading import Lock
from typing import Any, cast

from ...core.document import dig
from ...core.errors import KeelsonError
from ...core.text import quoted
from ...core.threads import within_seconds
from ...kube.resources import Object
from .pointers import Pointer

_SECONDS = 10
_PROGRAM = """
import functools, json, resource, sys
sys.path[:] = sys.argv[1:]
import jq
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
compiled = functools.lru_cache(jq.compile)
for line in sys.stdin:
    expression, obj = json.loads(line)
    try:
        answer = compiled("try [limit(10000; path(%s\\n))] catch []" % expression).input_value(obj).first()
    except ValueError:
        answer = None
    print(json.dumps(answer), flush=True)
"""


class Jq:
    """Safe to share between threads. The process starts with the first expression."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = Lock()

    def pointers(self, expression: str, obj: Object) -> list[Pointer]:
        """An expression that fails on any part of the object selects nothing, as in Argo CD."""
        overdue = KeelsonError(f"The jq expression {quoted(expression)} takes too long. Simplify it.")
        with self._lock:
            self._process = self._process or _start()
            try:
                line = within_seconds(_SECONDS, partial(_ask, self._process, [expression, obj]), otherwise=overdue)
            except KeelsonError:
                self.close()
                raise
        paths = json.loads(line or "null")
        if not isinstance(paths, list):
            self.close()
            raise KeelsonError(f"The jq expression {quoted(expression)} cannot be evaluated. Correct it.")
        return [_pointer(path, obj) for path in paths if isinstance(path, list) and path]

    def close(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
        self._process = None


def _start() -> subprocess.Popen[bytes]:
    import_module("jq")  # A missing library is then named like any other.
    command = [sys.executable, "-I", "-c", _PROGRAM, *sys.path]
    return subprocess.Popen(command, env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def _ask(process: Any, question: object) -> bytes:
    with suppress(BrokenPipeError):
        process.stdin.write(json.dumps(question).encode() + b"\n")
        process.stdin.flush()
    return bytes(process.stdout.readline())


def _pointer(path: Sequence[object], obj: Object) -> Pointer:
    pointer: Pointer = ()
    for step in path:
        counts_from_end = isinstance(step, int) and step < 0
        index = len(dig(obj, *pointer) or ()) + cast(int, step) if counts_from_end else step
        pointer += (str(index),)
    return pointer
