"""In one of Ansible's workers on the controller: tells this run, and a dead one, from a live other."""

from __future__ import annotations

import os

from ..core.errors import KeelsonError
from ..core.outcomes import quoted
from .inspect import this_machine
from .messages import Lease


def our_lease() -> Lease:
    return Lease(this_machine(), os.getppid())


def check_free(holder: Lease | None) -> None:
    if (
        holder is None
        or holder == our_lease()
        or (holder.machine == this_machine() and not _is_running(holder.process))
    ):
        return
    raise KeelsonError(
        f"Another run holds this cluster (process {holder.process} on {quoted(holder.machine.partition(':')[0])}). "
        "Run again when it has ended. If it died, wait for an hour or set `pki_break_lock`."
    )


def _is_running(process: int) -> bool:
    try:
        os.getpgid(process)
    except ProcessLookupError:
        return False
    return True
