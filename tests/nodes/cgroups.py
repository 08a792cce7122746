"""Makes and removes child cgroups of this process's own, in every hierarchy."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.sandbox.processes import wait_until

_MOUNTS = Path("/sys/fs/cgroup")
_SHARES = 6 * 1024  # On a busy machine, five hosts and their controller would otherwise count as one program.


def require_version_1() -> None:
    if not (_MOUNTS / "memory").is_dir():
        sys.exit("Real nodes need the controllers of cgroup v1. This machine has only v2.")


def make(name: str) -> list[Path]:
    children = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _number, controllers, own = line.split(":", 2)
        child = _MOUNTS / (controllers.removeprefix("name=") or "unified") / own.lstrip("/") / name
        child.mkdir()
        if controllers == "cpuset":  # A new cpuset is empty, and admits no process.
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (child / setting).write_text((child.parent / setting).read_text())
        children.append(child)
    return children


@contextmanager
def scope(name: str) -> Iterator[None]:
    """Makes a cgroup, and afterwards removes it with all that were made below it."""
    children = make(name)
    try:
        for shares in filter(Path.exists, (child / "cpu.shares" for child in children)):
            shares.write_text(str(_SHARES))
        yield
    finally:
        wait_until(lambda: all(map(_remove, children)), "the hosts' processes to end")


def _remove(cgroup: Path) -> bool:
    below = [path for path in cgroup.rglob("*") if path.is_dir()]
    with suppress(OSError):  # It is busy while a process is still dying.
        for path in (*sorted(below, reverse=True), cgroup):
            path.rmdir()
    return not cgroup.exists()
