"""Narrows a run to `reconcile_clusters`, and refuses a name in it that is no cluster's."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from ..core.errors import KeelsonError
from ..core.text import listed, quoted
from ..core.values import as_list
from .calls import Variables
from .durable import DEFAULT_VOLUME

_ROSTER = "keelson-clusters"


def select_clusters(in_this_run: Collection[str], known: Collection[str], variables: Variables) -> list[str]:
    roster = _Roster(variables) if "awx_job_id" in variables else None
    if roster:
        roster.add(known)
    names = [str(name) for name in as_list(variables.get("reconcile_clusters"))]
    _check_names(names, known, roster)
    selected = [host for host in in_this_run if not names or host in names]
    if not selected and not roster:
        raise KeelsonError("No cluster of this run is among reconcile_clusters. Correct that, or --limit.")
    return selected


def _check_names(names: Collection[str], known: Collection[str], roster: _Roster | None) -> None:
    if unknown := [name for name in names if name not in known and not (roster and roster.has(name))]:
        elsewhere = " A slice knows of another's clusters once that has run with the same volume." if roster else ""
        raise KeelsonError(f"reconcile_clusters has {listed(map(quoted, unknown))}, which is no cluster.{elsewhere}")


class _Roster:
    """AWX tells a slice nothing of the others. So each leaves an empty file for each of its clusters on the volume."""

    def __init__(self, variables: Variables) -> None:
        self._folder = Path(variables.get("keelson_volume") or DEFAULT_VOLUME, _ROSTER)

    def add(self, names: Collection[str]) -> None:
        with suppress(OSError):  # With no volume, a name of another slice is refused.
            self._folder.mkdir(exist_ok=True)
            for name in names:
                self._file(name).touch()

    def has(self, name: str) -> bool:
        with suppress(OSError):
            return self._file(name).is_file()
        return False

    def _file(self, name: str) -> Path:
        return self._folder / quote(name, safe="")
