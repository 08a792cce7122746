"""Remembers which rotations of a generated value have happened, so that each happens once. It is stored format 1.

The record lies in the store, at a path of its own, so that no reader of the values sees it. A value and its record
cannot be written together. So the record first announces the rotation, with a salted hash of the value to be replaced.
A run that finds the announcement can tell from that hash whether the run before it got as far as the value.
"""

from __future__ import annotations

import hashlib
import json
import secrets
from dataclasses import dataclass, replace

from ...core.errors import KeelsonError
from ...core.text import quoted
from ..stores.base import ROTATIONS_FOLDER, Scope

_FORMAT = 1
_REMEMBERED = 1000
_HASH_ROUNDS = 100_000  # The old value may be a password that a person chose.


@dataclass(frozen=True, repr=False)
class Announcement:
    rotation: str
    salt: str
    old_value_hash: str


@dataclass(frozen=True, repr=False)
class RotationRecord:
    done: tuple[str, ...] = ()
    announced: Announcement | None = None

    @classmethod
    def parse(cls, stored: bytes | None, name: str, scope: Scope) -> RotationRecord:
        if stored is None:
            return cls()
        where = f"The record of rotations for {quoted(name)} at {quoted(scope.path)}"
        try:
            record = json.loads(stored)
            if record["format"] != _FORMAT:
                raise KeelsonError(f"{where} was written by a later release. Upgrade keelson.cluster.")
            pending = record.get("pending")
            announced = Announcement(pending["rotation"], pending["salt"], pending["replaces"]) if pending else None
            return cls(tuple(record["done"]), announced)
        except (ValueError, KeyError, TypeError):
            raise KeelsonError(f"{where} is damaged. Delete it; the value is then rotated once more.") from None

    def encode(self) -> bytes:
        record: dict[str, object] = {"format": _FORMAT, "done": self.done}
        if announced := self.announced:
            record["pending"] = {
                "rotation": announced.rotation,
                "salt": announced.salt,
                "replaces": announced.old_value_hash,
            }
        return json.dumps(record).encode()

    def settled(self, value: bytes | None) -> RotationRecord:
        """Counts an announced rotation as done if the value is no longer the one that it was to replace."""
        announced = self.announced
        if announced is None or _hash(value, announced.salt) == announced.old_value_hash:
            return self
        return self.with_done(announced.rotation)

    def with_done(self, rotation: str) -> RotationRecord:
        earlier = [label for label in self.done if label != rotation]
        return RotationRecord((*earlier, rotation)[-_REMEMBERED:])

    def announcing(self, rotation: str, value: bytes | None) -> RotationRecord:
        salt = secrets.token_hex(16)
        return replace(self, announced=Announcement(rotation, salt, _hash(value, salt)))


def records_scope(scope: Scope, names: list[str]) -> Scope:
    return replace(scope, path=f"{scope.path.rstrip('/')}/{ROTATIONS_FOLDER}", keys=tuple(names))


def _hash(value: bytes | None, salt: str) -> str:
    return "" if value is None else hashlib.pbkdf2_hmac("sha256", value, str(salt).encode(), _HASH_ROUNDS).hex()
