"""Files that are whole or absent, whenever the process dies."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import KeelsonError
from .paths import shown
from .waiting import wait_until

PRIVATE = 0o600
PUBLIC = 0o644
_LOCK_SECONDS = 60


@contextmanager
def explain_os_errors(verb: str, path: Path) -> Iterator[None]:
    """Words a failure of the file system."""
    try:
        yield
    except PermissionError:
        raise KeelsonError(
            f"Cannot {verb} {shown(path)}: permission denied. Run as its owner, or with become."
        ) from None
    except OSError as error:
        raise KeelsonError(f"Cannot {verb} {shown(path)}: {error.strerror}. Fix that and run again.") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder if need be, and keeps other runs from writing below it."""
    make_folder(folder)
    with holding(folder, _LOCK_SECONDS):
        yield


@contextmanager
def holding(path: Path, seconds: float) -> Iterator[None]:
    """Holds the lock of an existing file or folder. The kernel releases it if the process dies."""
    with explain_os_errors("open", path):
        descriptor = os.open(path, os.O_RDONLY)
    try:
        if not wait_until(lambda: _try_lock(descriptor), seconds):
            raise KeelsonError(f"Another run has held {path} for {seconds:g} s. Run again when it has ended.")
        yield
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Makes the folder and its parents, open for everyone to enter whatever the umask. Files have their own modes."""
    with explain_os_errors("create", folder):
        missing = [path for path in (folder, *folder.parents) if not path.is_dir()]
        for path in reversed(missing):
            path.mkdir(exist_ok=True)
            path.chmod(0o755)


def behind_links(path: Path) -> Path:
    """Returns the file that a write to this path must replace, so that a link stays a link."""
    return Path(os.path.realpath(path)) if os.path.islink(path) else path  # noqa: PTH114


def scratch_of(path: Path) -> Path:
    """Names a file's temporary copy. The name is fixed, so that the next run can clear away what a killed one left."""
    path = behind_links(path)
    return path.with_name(f".{path.name.lstrip('.')}.tmp")


def write_atomically(path: Path, content: bytes, mode: int) -> None:
    """Replaces a file, which has its mode from its first byte. Call it under `locked`."""
    scratch = scratch_of(path)
    make_folder(path.parent)
    with explain_os_errors("write", path):
        if path.exists() and not path.is_file():
            raise KeelsonError(f"Cannot write {path}: it is not a regular file. Name another, or move it away.")
        scratch.unlink(missing_ok=True)
        try:
            with os.fdopen(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                os.fchmod(file.fileno(), mode)  # The umask must not count.
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            move(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)


def move(source: Path, target: Path) -> None:
    """Renames durably. The target keeps its owner, so a service that could read it still can."""
    target = behind_links(target)
    with explain_os_errors("replace", target):
        with suppress(FileNotFoundError):
            old = target.stat()
            os.chown(source, old.st_uid, old.st_gid)
        source.replace(target)
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
