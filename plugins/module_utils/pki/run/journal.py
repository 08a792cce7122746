"""Keeps what one run knows, in a private folder on the controller that ends with the run.

Ansible gives each call a process of its own. Results could carry the same between them, but those are printed, stored
by AWX, and templated again for each host. Only this run writes here, and it writes no secret.
"""

from __future__ import annotations

import hashlib
import pickle
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.outcomes import Outcome
from ..model.facts import CaDependants, HostDependants, Inspection
from ..model.plans import SigningRequest
from ..planning.clusters import Member


@dataclass(frozen=True)
class Roster:
    """The job, and every host of the PKI's groups, whether or not the run reaches it."""

    job: str
    members: dict[str, Member]
    addresses: dict[str, str]


@dataclass
class HostRecord:
    """What the calls to one host have brought so far."""

    variables: dict[str, Any] = field(default_factory=dict)
    inspection: Inspection | None = None
    inspected_at: float = 0  # This is the controller's time.
    clock_offset: int = 0
    was_down: bool = False  # Its API server did not work when the run began.
    dependants: CaDependants | None = None
    searched: HostDependants = field(default_factory=HostDependants)
    request: SigningRequest | None = None
    holds_lock: bool = False
    last_round: int = 0  # This is the last one that it has finished.
    failure: str = ""
    outcomes: list[Outcome] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(mode=0o700)

    def put(self, value: object, *key: object) -> None:
        scratch = self._path(key).with_suffix(".new")
        scratch.write_bytes(pickle.dumps(value))
        scratch.replace(self._path(key))

    def get(self, *key: object) -> Any:
        path = self._path(key)
        return pickle.loads(path.read_bytes()) if path.exists() else None

    def record_of(self, host: str) -> HostRecord:
        return self.get("host", host) or HostRecord()

    def _path(self, key: tuple[object, ...]) -> Path:
        return self._folder / hashlib.sha256("/".join(map(str, key)).encode()).hexdigest()
