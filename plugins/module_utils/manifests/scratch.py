"""Makes temporary folders that go even if this process is killed, since they hold copies of a user's files."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The pipe closes when this process ends. A program that outlives us for a moment may write again, hence the second go.
_REMOVE_AT_END_OF_INPUT = 'read line; chmod -R u+w "$1"; rm -rf "$1"; sleep 1; rm -rf "$1"'


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Gives a private folder, and removes it afterwards.

    Ctrl-C ends Ansible's workers without unwinding their threads, so a small process of its own stands by to remove it.
    """
    folder = tempfile.TemporaryDirectory(prefix="keelson-")
    remover = subprocess.Popen(
        ["/bin/sh", "-c", _REMOVE_AT_END_OF_INPUT, "sh", folder.name],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with remover:
        try:
            yield Path(folder.name).resolve()
        finally:
            folder.cleanup()
            remover.kill()
