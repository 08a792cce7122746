"""A host's PKI folder, and the swap that replaces a key and its certificate together.

A new key is staged beside its file as `.NAME.new`. Staging its certificate commits the swap, and two renames finish
it. So a staged key alone is just a spare, while a staged certificate means that the pair must move in.
"""

from __future__ import annotations

import json
import os
import stat
from codecs import BOM_UTF8
from dataclasses import asdict
from pathlib import Path

from ..core.errors import KeelsonError
from ..core.files import PRIVATE, PUBLIC, explained, move, scratch_of, write_atomically
from .identities import Pair
from .messages import Record

RECORD = "pki/keelson.json"
TRANSPORT = Pair.of(".transport")  # only ever staged
MAX_FILE_BYTES = 1024 * 1024
_FORMAT = 1


class Folder:
    """Reading needs no lock. Write only under `locked(folder.root)`."""

    def __init__(self, root: str) -> None:
        self.root = Path(root)

    def read(self, pair: Pair, file: str) -> tuple[bytes, int] | None:
        """One of a pair's files and its mode, as they will be once any committed swap is finished."""
        committed = _read(self._staged(pair.public)) is not None
        return (_read(self._staged(file)) if committed else None) or _read(self.root / file)

    def content(self, pair: Pair, file: str) -> bytes | None:
        found = self.read(pair, file)
        return found[0].removeprefix(BOM_UTF8) if found else None

    def write(self, file: str, content: bytes) -> None:
        write_atomically(self.root / file, content, _mode(file))

    def repair(self, file: str) -> None:
        """Closes a key to others, and drops a byte order mark, which Go's PEM reader trips over."""
        content, mode = _read(self.root / file) or (b"", 0)
        if content.startswith(BOM_UTF8):
            self.write(file, content.removeprefix(BOM_UTF8))
        elif is_exposed(file, mode):
            with explained("protect", self.root / file):
                (self.root / file).chmod(PRIVATE)

    def staged_key(self, pair: Pair) -> bytes | None:
        found = _read(self._staged(pair.key))
        return found[0] if found else None

    def stage_key(self, pair: Pair, key: bytes) -> None:
        write_atomically(self._staged(pair.key), key, PRIVATE)

    def swap(self, pair: Pair, public: bytes) -> None:
        """Puts the staged key in place, together with this certificate."""
        write_atomically(self._staged(pair.public), public, _mode(pair.public))
        self.finish(pair)

    def finish(self, pair: Pair) -> None:
        if self._staged(pair.public).exists():
            if self._staged(pair.key).exists():
                move(self._staged(pair.key), self.root / pair.key)
            move(self._staged(pair.public), self.root / pair.public)

    def is_unfinished(self, pair: Pair) -> bool:
        with explained("read", self.root / pair.public):
            return any(path.exists() for path in self._leftovers(pair))

    def tidy(self, pair: Pair) -> None:
        self.finish(pair)
        for path in self._leftovers(pair):
            with explained("remove", path):
                path.unlink(missing_ok=True)

    def record(self) -> Record | None:
        found = _read(self.root / RECORD)
        if found is None:
            return None
        try:
            stored = json.loads(found[0])
            if stored["format"] > _FORMAT:
                raise KeelsonError(f"A later release wrote {self.root / RECORD}. Upgrade keelson.cluster.")
            return Record(str(stored["cluster"]), tuple(map(str, stored["leaves"])))
        except (ValueError, LookupError, TypeError):
            raise KeelsonError(f"{self.root / RECORD} is damaged. Delete it to have it written anew.") from None

    def write_record(self, record: Record) -> None:
        if self.record() != record:
            self.write(RECORD, json.dumps({"format": _FORMAT, **asdict(record)}).encode() + b"\n")

    def _staged(self, file: str) -> Path:
        path = self.root / file
        return path.with_name(f".{path.name.lstrip('.')}.new")

    def _leftovers(self, pair: Pair) -> list[Path]:
        files = (pair.public, pair.key)
        staged = [self._staged(file) for file in files]
        return [*staged, *map(scratch_of, (*staged, *(self.root / file for file in files)))]


def is_exposed(file: str, mode: int) -> bool:
    return file.endswith((".key", ".conf")) and bool(mode & (stat.S_IRWXG | stat.S_IRWXO))


def _mode(file: str) -> int:
    return PRIVATE if file.endswith((".key", ".conf", ".pub")) else PUBLIC


def _read(path: Path) -> tuple[bytes, int] | None:
    with explained("read", path):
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
        return path.read_bytes(), status.st_mode
