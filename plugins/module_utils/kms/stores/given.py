"""Presents the `values` of an entry as a store. Ansible has filled them in, so no server is asked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...core.errors import KeelsonError, attempt
from ...core.text import listed, quoted
from .base import MAX_KEYS, Fetched, Scope, Snapshot

LABEL = "values"


@dataclass(frozen=True, repr=False)
class GivenValues:
    """It is its own session."""

    values: tuple[tuple[str, bytes], ...]

    @classmethod
    def parse(cls, given: object) -> GivenValues:
        if not isinstance(given, Mapping) or not 0 < len(given) <= MAX_KEYS:
            raise KeelsonError(
                f"`values` is missing or empty, or is no mapping of up to {MAX_KEYS} names. "
                "Check its variable or its lookup, and pass JSON text through from_json."
            )
        if missing := [name for name, value in given.items() if value is None or value == ""]:
            raise KeelsonError(
                f"`values` has nothing for {listed(map(quoted, missing))}. Check its variable or lookup, "
                "and tag a value with !unsafe if it has marks of Jinja, such as {{ or {#."
            )
        if others := [name for name, value in given.items() if not isinstance(value, str)]:
            raise KeelsonError(
                f"In `values`, {listed(map(quoted, others))} is not text. Quote it, or use the filter string."
            )
        return cls(tuple((str(name), value.encode(errors="surrogateescape")) for name, value in given.items()))

    @property
    def server(self) -> str:
        return LABEL

    def checked(self, scope: Scope) -> Scope:
        return scope

    def check_value(self, name: str, value: bytes) -> None:
        """Accepts every value."""

    def label(self, scope: Scope) -> str:
        return LABEL

    def connect(self) -> GivenValues:
        return self

    def fetch(self, scopes: Sequence[Scope]) -> dict[Scope, Fetched | KeelsonError]:
        return {scope: attempt(self._select, scope) for scope in scopes}

    def read(self, scope: Scope) -> Snapshot:
        return Snapshot({name: dict(self.values).get(name) for name in scope.keys or ()})

    def write(self, scope: Scope, snapshot: Snapshot, changes: Mapping[str, bytes | None]) -> dict[str, KeelsonError]:
        return dict.fromkeys(changes, KeelsonError("`values` cannot be written."))

    def close(self) -> None:
        """Has nothing to close."""

    def _select(self, scope: Scope) -> Fetched:
        values = {name: value for name, value in self.values if scope.keys is None or name in scope.keys}
        if missing := set(scope.keys or ()) - values.keys():
            raise KeelsonError(f"`values` has no {listed(map(quoted, missing))}. Add it, or stop asking for it.")
        return Fetched(values, dict.fromkeys(values, LABEL), is_atomic=True)
