"""Defines what the sync, `kms_secret` and the lookup need from a secret store."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ...core.errors import KeelsonError

MAX_KEYS = 10_000
# Below a path, this folder holds the records of its rotations. No sync reads it.
ROTATIONS_FOLDER = ".keelson-rotations"


class UnreadableError(KeelsonError):
    """The store has a record under this name, but cannot give its value."""


@dataclass(frozen=True)
class Scope:
    """The values wanted from a store: all at a path, or just `keys`."""

    store: Store
    path: str
    env: str
    keys: tuple[str, ...] | None = None
    recursive: bool = False
    version: int | None = None

    @property
    def label(self) -> str:
        return self.store.label(self)


@dataclass(frozen=True, repr=False)
class Fetched:
    """A whole scope, as a sync uses it."""

    values: Mapping[str, bytes]
    paths: Mapping[str, str] = field(default_factory=dict)  # Where each value lies.
    versions: Mapping[str, int] = field(default_factory=dict)  # The version of each path, if the store counts them.
    is_atomic: bool = False  # Whether all values are known to be of one moment.


@dataclass(frozen=True, repr=False)
class Snapshot:
    """Each of a scope's `keys` with its value, with None if it has none, or with why it could not be read."""

    values: Mapping[str, bytes | KeelsonError | None]
    basis: Any = None  # What the store needs to make a write conditional on this read.


class Store(Protocol):
    """A server and our credentials for it. It is an immutable value, and makes no request itself."""

    @property
    def server(self) -> Hashable:
        """Stores with the same server are read one after the other."""

    def checked(self, scope: Scope) -> Scope:
        """Returns the scope in this store's own spelling, or raises if the store cannot serve it."""

    def check_value(self, name: str, value: bytes) -> None:
        """Raises if the store could not hold this value."""

    def label(self, scope: Scope) -> str:
        """Names a path in results and in the marks on a Secret, so its form must never change."""

    def connect(self) -> Session: ...


class Session(Protocol):
    def fetch(self, scopes: Sequence[Scope]) -> dict[Scope, Fetched | KeelsonError]:
        """Reads each scope whole or not at all, and each value once however many scopes want it."""

    def read(self, scope: Scope) -> Snapshot:
        """Reads the scope's `keys`, which need not exist."""

    def write(self, scope: Scope, snapshot: Snapshot, changes: Mapping[str, bytes | None]) -> dict[str, KeelsonError]:
        """Sets values, deletes those that are None, and leaves other names alone. Returns why any may have failed.

        The reason is a ConflictError if the store saw that the snapshot no longer holds.
        """

    def close(self) -> None: ...


def is_secret_key(name: str) -> bool:
    return re.fullmatch(r"[-._a-zA-Z0-9]{1,253}", name) is not None and name != "." and not name.startswith("..")
