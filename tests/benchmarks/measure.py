"""Runs a command and weighs it."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from statistics import median

ROUNDS = 5


@dataclass
class Cost:
    wall: float
    cpu: float
    megabytes: float
    output: bytes = b""


def measure(command, **options):
    """The peak includes this process's size at the fork, so keep it small."""
    with tempfile.TemporaryFile() as output:
        started = time.monotonic()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, **options
        )
        _pid, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - started
        output.seek(0)
        return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def interleaved(*runs, rounds=ROUNDS):
    """The median cost of each, with its last output."""
    costs = zip(*([run() for run in runs] for _ in range(rounds)), strict=False)
    return [
        Cost(*(median(getattr(c, key) for c in of_one) for key in ("wall", "cpu", "megabytes")), of_one[-1].output)
        for of_one in costs
    ]
