"""Our own records in a PKI folder. Each is JSON with a `format`, which is 1."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ..core import records
from ..core.errors import KeelsonError
from ..core.files import PRIVATE, PUBLIC, explained, scratch_of, write_atomically
from .certificates import Certificate
from .folder import read_file
from .identities import Pair
from .messages import Lease, Membership, Place, Record, Rotation

Shape = TypeVar("Shape")

RECORD = "keelson.json"
ROTATIONS = "keelson-rotation.json"
MEMBERSHIP = "keelson-join.json"
_PENDING = "keelson-pending.json"
_LEASE = "keelson-lease.json"
_ISSUED = "keelson-issued.jsonl"
_FORMAT = 1
_LEASE_SECONDS = 3600


@dataclass(frozen=True)
class _Pending:
    actions: dict[str, bool]  # each with whether its component was healthy, and so must become so again


@dataclass(frozen=True)
class _Rotations:
    anchors: dict[str, Rotation]


class Journal:
    """Write only under `locked(root)`."""

    def __init__(self, place: Place) -> None:
        self._prefix = place.records
        self._folder = Path(place.root, place.records)

    def record(self) -> Record | None:
        return self._read(RECORD, Record, "Delete it to have it written anew.")

    def write_record(self, record: Record) -> None:
        if self.record() != record:
            self._write(RECORD, record)

    def membership(self) -> Membership | None:
        return self._read(MEMBERSHIP, Membership, "Delete it, and join again.")

    def write_membership(self, membership: Membership) -> None:
        self._write(MEMBERSHIP, membership, PRIVATE)  # it holds the user's commands

    def pending(self) -> dict[str, bool]:
        found = self._read(_PENDING, _Pending, "Delete it, and restart the host's components.")
        return found.actions if found else {}

    def write_pending(self, actions: Mapping[str, bool]) -> None:
        self._write(_PENDING, _Pending(dict(actions)) if actions else None)

    def rotations(self) -> dict[str, Rotation]:
        found = self._read(ROTATIONS, _Rotations, "Delete it, and restore the authority from its latest backup.")
        return found.anchors if found else {}

    def write_rotations(self, anchors: Mapping[str, Rotation]) -> None:
        self._write(ROTATIONS, _Rotations(dict(anchors)) if anchors else None)

    def next_key(self, anchor: str) -> Pair:
        """Where the authority keeps the key that a rotation brings in. Only its `key` is ever written."""
        stem = f"{self._prefix}keelson-next-{anchor.replace('/', '-')}"
        return Pair(f"{stem}.crt", f"{stem}.key")

    def lease(self) -> Lease | None:
        """None once it has gone unrenewed for an hour."""
        found = read_file(self._folder / _LEASE)
        is_fresh = found is not None and time.time() - found[1].st_mtime < _LEASE_SECONDS
        return self._read(_LEASE, Lease, "Delete it.") if is_fresh else None

    def write_lease(self, lease: Lease | None) -> None:
        self._write(_LEASE, lease)

    def renew_lease(self) -> None:
        with suppress(FileNotFoundError):
            if self.lease():
                os.utime(self._folder / _LEASE)

    def log_issued(self, host: str, certificates: Iterable[tuple[str, Certificate]]) -> None:
        lines = "".join(f"{json.dumps(_issue_entry(host, file, issued))}\n" for file, issued in certificates)
        with explained("write", self._folder / _ISSUED), (self._folder / _ISSUED).open("ab+") as log:
            log.seek(max(0, log.tell() - 1))
            was_cut = log.read(1) not in (b"", b"\n")  # by a full disk
            log.write((b"\n" if was_cut else b"") + lines.encode())

    def _read(self, name: str, shape: type[Shape], advice: str) -> Shape | None:
        path = self._folder / name
        if (found := read_file(path)) is None:
            return None
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            stored = json.loads(found[0])
            if stored.pop("format") > _FORMAT:
                raise KeelsonError(f"A later release wrote {path}. Upgrade keelson.cluster.")
            with suppress(KeelsonError):
                return records.load(shape, stored)
        raise KeelsonError(f"{path} is damaged. {advice}")

    def _write(self, name: str, content: Any, mode: int = PUBLIC) -> None:
        """None removes it."""
        path = self._folder / name
        if content is not None:
            write_atomically(path, json.dumps({"format": _FORMAT, **records.dump(content)}).encode() + b"\n", mode)
            return
        with explained("remove", path):
            scratch_of(path).unlink(missing_ok=True)
            path.unlink(missing_ok=True)


def _issue_entry(host: str, file: str, certificate: Certificate) -> dict[str, Any]:
    return {
        "format": _FORMAT,
        "host": host,
        "file": file,
        "serial": f"{certificate.parsed.serial_number:x}",
        "subject": sorted(certificate.subject),
        "sans": sorted(certificate.sans),
        "not_before": certificate.not_before.isoformat(),
        "not_after": certificate.not_after.isoformat(),
    }
