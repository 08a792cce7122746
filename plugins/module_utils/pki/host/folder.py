"""Reads and writes a host's PKI folder, and replaces a key and its certificate together.

A new key is staged beside its file as `.NAME.new`. Staging its certificate commits the swap, and two renames finish it.
So a staged key alone is just a spare, while a staged certificate means that the pair must move in.
"""

from __future__ import annotations

import os
import stat
from codecs import BOM_UTF8
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import behind_links, explain_os_errors, move, scratch_of, write_atomically
from ..model.layout import Pair
from ..model.plans import FolderSpec, Permissions
from .permissions import correct_permissions, mode_for

MAX_FILE_BYTES = 1024 * 1024


class Folder:
    """One host's PKI folder. Reading needs no lock, but write only under `locked(folder.root)`."""

    def __init__(self, folder_spec: FolderSpec) -> None:
        self.root = Path(folder_spec.root)
        # The one-time key of a transport is only ever staged.
        self.transport = Pair(f"{folder_spec.prefix}.transport.crt", f"{folder_spec.prefix}.transport.key")
        self._permissions = folder_spec.permissions

    def permissions(self, file: str) -> Permissions:
        return self._permissions.get(file, Permissions())

    def read(self, pair: Pair, file: str) -> tuple[bytes, os.stat_result] | None:
        """Returns one of a pair's files and its status, as they will be once any committed swap is finished."""
        committed = read_file(self._staged(pair.public)) is not None
        return (read_file(self._staged(file)) if committed else None) or read_file(self.root / file)

    def content(self, pair: Pair, file: str) -> bytes | None:
        found = self.read(pair, file)
        return found[0].removeprefix(BOM_UTF8) if found else None

    def write(self, file: str, content: bytes) -> None:
        write_atomically(self.root / file, content, mode_for(file, self.permissions(file)))
        correct_permissions(self.root / file, self.permissions(file))

    def remove(self, file: str) -> None:
        with explain_os_errors("remove", self.root / file):
            (self.root / file).unlink(missing_ok=True)

    def repair(self, file: str) -> None:
        """Sets its owner and mode, and drops a byte order mark, which Go's PEM reader trips over."""
        found = read_file(self.root / file)
        if found and found[0].startswith(BOM_UTF8):
            self.write(file, found[0].removeprefix(BOM_UTF8))
        elif found:
            correct_permissions(self.root / file, self.permissions(file))

    def staged_key(self, pair: Pair) -> bytes | None:
        found = read_file(self._staged(pair.key))
        return found[0] if found else None

    def stage_key(self, pair: Pair, key: bytes) -> None:
        write_atomically(self._staged(pair.key), key, mode_for(pair.key, self.permissions(pair.key)))

    def swap(self, pair: Pair, public: bytes) -> None:
        """Puts the staged key in place, together with this certificate."""
        write_atomically(self._staged(pair.public), public, mode_for(pair.public, self.permissions(pair.public)))
        self.finish(pair)

    def finish(self, pair: Pair) -> None:
        """Completes the swap of this pair, if one was committed."""
        if self._staged(pair.public).exists():
            if self._staged(pair.key).exists():
                move(self._staged(pair.key), self.root / pair.key)
            move(self._staged(pair.public), self.root / pair.public)
            for file in (pair.key, pair.public):
                self.repair(file)

    def is_unfinished(self, pair: Pair) -> bool:
        with explain_os_errors("read", self.root / pair.public):
            return any(path.exists() for path in self._leftovers(pair))

    def tidy(self, pair: Pair) -> None:
        """Completes any committed swap of this pair, and removes what else is staged for it."""
        self.finish(pair)
        for path in self._leftovers(pair):
            with explain_os_errors("remove", path):
                path.unlink(missing_ok=True)

    def _staged(self, file: str) -> Path:
        path = behind_links(self.root / file)
        return path.with_name(f".{path.name.lstrip('.')}.new")

    def _leftovers(self, pair: Pair) -> list[Path]:
        files = (pair.public, pair.key)
        staged = [self._staged(file) for file in files]
        return [*staged, *map(scratch_of, (*staged, *(self.root / file for file in files)))]


def read_file(path: Path) -> tuple[bytes, os.stat_result] | None:
    with explain_os_errors("read", path):
        try:
            status = path.stat()
        except FileNotFoundError:
            if os.path.lexists(path):
                raise KeelsonError(f"{path} is a link to nothing. Mount or restore its target, or remove it.") from None
            return None
        if not stat.S_ISREG(status.st_mode):
            raise KeelsonError(f"{path} is not a regular file. Move it away.")
        if status.st_size > MAX_FILE_BYTES:
            raise KeelsonError(f"{path} is above 1 MiB, too large for what its name says. Move it away.")
        return path.read_bytes(), status
