"""Admits one run at a time to a cluster, through a lease that its authority keeps."""

from __future__ import annotations

import os
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import locked
from ...core.text import quoted
from ..host.inspect import this_machine
from ..host.state_files import StateFiles
from ..model.plans import FolderSpec
from ..model.stored import Lease


def our_lease() -> Lease:
    """Names this run. It is called in one of Ansible's workers on the controller, whose parent is the run."""
    return Lease(this_machine(), os.getppid())


def check_free(holder: Lease | None, ours: Lease) -> None:
    """Refuses, on the controller, a cluster that a live run other than this one holds."""
    if holder is None or holder == ours:
        return
    if holder.machine == this_machine() and not _is_running(holder.process):
        return
    host_name = holder.machine.partition(":")[0]
    raise KeelsonError(
        f"Another run holds this cluster (process {holder.process} on {quoted(host_name)}). "
        "Run again when it has ended. If it died, wait for an hour or set `pki_break_lock`."
    )


def take_lease(folder_spec: FolderSpec, ours: Lease, dead: Lease | None) -> Lease:
    """Takes the lease on the authority if it is free or `dead` holds it, and returns its holder afterwards."""
    state_files = StateFiles(folder_spec)
    with locked(Path(folder_spec.root)):
        holder = state_files.lease()
        if holder and holder not in (ours, dead):
            return holder
        state_files.write_lease(ours)
        return ours


def release_lease(folder_spec: FolderSpec, ours: Lease) -> None:
    state_files = StateFiles(folder_spec)
    with locked(Path(folder_spec.root)):
        if state_files.lease() == ours:
            state_files.write_lease(None)


def _is_running(process: int) -> bool:
    try:
        os.getpgid(process)
    except ProcessLookupError:
        return False
    return True
