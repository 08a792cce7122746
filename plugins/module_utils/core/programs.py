"""Runs other programs, with a deadline and no shell."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .cleanup import undone_on_signal
from .errors import KeelsonError


class OverdueError(KeelsonError):
    """The program was killed at its deadline."""


@dataclass(frozen=True, repr=False)
class Finished:
    """Either output can hold a secret."""

    code: int
    stdout: bytes
    stderr: str

    @property
    def succeeded(self) -> bool:
        return self.code == 0


def run_program(
    command: Sequence[str],
    *,
    folder: Path,
    seconds: float,
    stdin: bytes = b"",
    environ: Mapping[str, str] | None = None,
    captures: bool = True,
    label: str = "",
) -> Finished:
    """Runs a program to its end. Turn `captures` off for one that may leave a daemon holding its output.

    Errors call it by `label`, if even its first word could be secret.
    """
    label = label or command[0]
    output = subprocess.PIPE if captures else subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environ,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    except OSError as error:
        raise KeelsonError(f"Cannot run {label} in {folder}: {error.strerror}. Install it on the PATH.") from None
    kill = partial(os.killpg, process.pid, signal.SIGKILL)  # Its children would otherwise keep the pipes open.
    with process, undone_on_signal(kill):
        try:
            stdout, stderr = process.communicate(stdin, seconds)
        except subprocess.TimeoutExpired:
            kill()
            raise OverdueError(f"{label} did not finish within {seconds:g} s. Run it by hand to see why.") from None
    return Finished(process.returncode, stdout or b"", (stderr or b"").decode(errors="replace"))
