"""Keeps a host's old files during its turn, so that a change that breaks one of its servers can be taken back.

The record is one private file in the PKI folder, at format 1. It lasts only until the turn ends.
"""

from __future__ import annotations

import json
import os
import stat
import time
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core.errors import KeelsonError
from ...core.files import PRIVATE, explain_os_errors, locked, write_atomically
from ..model.plans import FolderSpec, HostPlan
from .folder import read_file
from .state_files import StateFiles

_FORMAT = 1
_MAX_AGE_SECONDS = 24 * 3600  # After that, someone else may have changed the files too.


class Undo:
    """The files of one host as they were before its turn, and the servers that were healthy then."""

    def __init__(self, folder_spec: FolderSpec) -> None:
        self._root = Path(folder_spec.root)
        self._path = Path(folder_spec.root, folder_spec.prefix, ".keelson-undo.json")
        self._state_files = StateFiles(folder_spec)

    @property
    def healthy(self) -> list[str]:
        return list(self._read().get("healthy", ()))

    @property
    def actions(self) -> list[str]:
        """Returns the restarts that the change made due."""
        return list(self._read().get("actions", ()))

    def keep(self, host_plan: HostPlan, healthy: Collection[str]) -> None:
        """Saves what is to change. The files from before a killed turn are kept until its change is seen to work."""
        record, pending = self._read(), self._state_files.pending()
        has_broken_a_server = not set(record.get("healthy", ())) <= set(healthy)
        is_untried = not pending.keys().isdisjoint(record.get("actions", ()))
        if not (has_broken_a_server or is_untried):
            record = {"format": _FORMAT, "healthy": [], "pending": pending, "files": {}}
        record["healthy"] = sorted({*record["healthy"], *healthy})
        if not record["healthy"]:
            self.discard()
            return
        record["actions"] = sorted({*record.get("actions", ()), *host_plan.actions})
        for file in _files_changed_by(host_plan):
            record["files"].setdefault(file, _saved(self._root / file))
        with locked(self._root):
            write_atomically(self._path, json.dumps(record).encode(), PRIVATE)

    def restore(self) -> None:
        record = self._read()
        with locked(self._root):
            for file, saved in record["files"].items():
                _put_back(self._root / file, saved)
            self._state_files.write_pending(record["pending"])

    def discard(self) -> None:
        with explain_os_errors("remove", self._path):
            self._path.unlink(missing_ok=True)

    def _read(self) -> dict[str, Any]:
        found = read_file(self._path)
        if found is None or time.time() - found[1].st_mtime > _MAX_AGE_SECONDS:
            return {}
        with suppress(ValueError, LookupError, TypeError):
            record: dict[str, Any] = json.loads(found[0])
            if record["format"] == _FORMAT:
                return record
        raise KeelsonError(f"{self._path} is damaged, or a later release wrote it. Delete it.")


def _files_changed_by(host_plan: HostPlan) -> list[str]:
    """Lists every file that the plan may write, but for our own records."""
    changes = [change for change in host_plan.changes if change.action.is_change]
    files = [change.file for change in changes if change.kind not in ("Record", "Folder")]
    files += [file for change in changes for file in change.repair]
    files += [leaf.pair.key for leaf in host_plan.issue if not leaf.server]
    files += [copy.signing for copy in host_plan.copies if copy.signing]
    files += host_plan.removals
    if own := host_plan.kubelet_credential:
        files += [own.certificate_file, own.key_file]
    return list(dict.fromkeys(files))


def _saved(path: Path) -> dict[str, Any] | None:
    found = read_file(path)
    if found is None:
        return None
    content, status = found
    owner = [status.st_uid, status.st_gid]
    return {"content": b64encode(content).decode(), "mode": stat.S_IMODE(status.st_mode), "owner": owner}


def _put_back(path: Path, saved: Mapping[str, Any] | None) -> None:
    with explain_os_errors("restore", path):
        if saved is None:
            path.unlink(missing_ok=True)
        else:
            write_atomically(path, b64decode(saved["content"]), saved["mode"])
            os.chown(path, *saved["owner"])
