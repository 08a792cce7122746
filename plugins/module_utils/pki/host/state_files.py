"""Reads and writes our own records in a PKI folder. `model.stored` defines them."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

from ...core.document import Node
from ...core.errors import KeelsonError
from ...core.files import PRIVATE, PUBLIC, explain_os_errors, holding, scratch_of, write_atomically
from ..model.plans import FolderSpec
from ..model.stored import (
    FORMAT,
    ISSUED,
    JOIN_STATE,
    LEASE,
    MARKER,
    PENDING,
    ROTATIONS,
    FolderMarker,
    JoinState,
    Json,
    Lease,
    Rotation,
)
from ..x509.certificates import Certificate
from .folder import read_file

Stored = TypeVar("Stored")

_LEASE_SECONDS = 3600


class StateFiles:
    """The records of one folder. Reading needs no lock, but write only under `locked(root)`."""

    def __init__(self, folder_spec: FolderSpec) -> None:
        self._folder = Path(folder_spec.root, folder_spec.prefix)

    def marker(self) -> FolderMarker | None:
        return self._read(MARKER, FolderMarker.from_json, "Delete it to have it written anew.")

    def write_marker(self, marker: FolderMarker) -> None:
        if self.marker() != marker:
            self._write(MARKER, marker.to_json())

    def one_turn_at_a_time(self, seconds: float) -> AbstractContextManager[None]:
        """Waits for another process's restarts on this host, such as those of a run whose controller was killed."""
        marker = self._folder / MARKER
        return holding(marker, seconds) if marker.exists() else nullcontext()

    def join_state(self) -> JoinState | None:
        return self._read(JOIN_STATE, JoinState.from_json, "Delete it, and join again.")

    def write_join_state(self, join_state: JoinState) -> None:
        self._write(JOIN_STATE, join_state.to_json(), PRIVATE)  # It holds the user's commands.

    def pending(self) -> dict[str, bool]:
        """Returns the restarts that are due, each with whether its component was healthy and must become so again."""
        return self._read(PENDING, _pending_from_json, "Delete it, and restart the host's components.") or {}

    def write_pending(self, actions: Mapping[str, bool]) -> None:
        if actions:
            self._write(PENDING, {"actions": dict(actions)})
        else:
            self._remove(PENDING)

    def rotations(self) -> dict[str, Rotation]:
        advice = "Delete it, and restore the authority from its latest backup."
        return self._read(ROTATIONS, _rotations_from_json, advice) or {}

    def write_rotations(self, rotations: Mapping[str, Rotation]) -> None:
        if rotations:
            self._write(ROTATIONS, {"anchors": {name: rotation.to_json() for name, rotation in rotations.items()}})
        else:
            self._remove(ROTATIONS)

    def lease(self) -> Lease | None:
        """Returns the run that holds the cluster. A lease lapses once it has gone unrenewed for an hour."""
        found = read_file(self._folder / LEASE)
        if found is None or time.time() - found[1].st_mtime >= _LEASE_SECONDS:
            return None
        return self._read(LEASE, Lease.from_json, "Delete it.")

    def write_lease(self, lease: Lease | None) -> None:
        if lease:
            self._write(LEASE, lease.to_json())
        else:
            self._remove(LEASE)

    def renew_lease(self) -> None:
        with suppress(FileNotFoundError):
            if self.lease():
                os.utime(self._folder / LEASE)

    def log_issued(self, host: str, certificates: Iterable[tuple[str, Certificate]]) -> None:
        lines = "".join(f"{json.dumps(_issue_entry(host, file, issued))}\n" for file, issued in certificates)
        with explain_os_errors("write", self._folder / ISSUED), (self._folder / ISSUED).open("ab+") as log:
            if log.tell() == 0:
                os.fchmod(log.fileno(), PUBLIC)  # The umask must not count.
            log.seek(max(0, log.tell() - 1))
            if log.read(1) not in (b"", b"\n"):  # A full disk has cut the last line short.
                log.write(b"\n")
            log.write(lines.encode())

    def _read(self, name: str, from_json: Callable[[Node], Stored], advice: str) -> Stored | None:
        path = self._folder / name
        found = read_file(path)
        if found is None:
            return None
        try:
            document = Node(json.loads(found[0]))
            if document["format"].require(int) <= FORMAT:
                return from_json(document)
        except (ValueError, KeelsonError):
            raise KeelsonError(f"{path} is damaged. {advice}") from None
        raise KeelsonError(f"A later release wrote {path}. Upgrade keelson.cluster.")

    def _write(self, name: str, content: Json, mode: int = PUBLIC) -> None:
        text = json.dumps({"format": FORMAT, **content}) + "\n"
        write_atomically(self._folder / name, text.encode(), mode)

    def _remove(self, name: str) -> None:
        path = self._folder / name
        with explain_os_errors("remove", path):
            scratch_of(path).unlink(missing_ok=True)
            path.unlink(missing_ok=True)


def _pending_from_json(document: Node) -> dict[str, bool]:
    return {name: node.require(bool) for name, node in document["actions"].members().items()}


def _rotations_from_json(document: Node) -> dict[str, Rotation]:
    return {name: Rotation.from_json(node) for name, node in document["anchors"].members().items()}


def _issue_entry(host: str, file: str, certificate: Certificate) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "host": host,
        "file": file,
        "serial": f"{certificate.parsed.serial_number:x}",
        "subject": sorted(certificate.subject),
        "sans": sorted(certificate.sans),
        "not_before": certificate.not_before.isoformat(),
        "not_after": certificate.not_after.isoformat(),
    }
