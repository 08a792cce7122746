"""Reads from many stores at once, with one session for each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable

from ...core.errors import KeelsonError
from ...core.threads import each
from .base import Fetched, Scope, Session, Store


class Sessions:
    """Keeps its sessions for a whole run, since a login may be good for one use only."""

    def __init__(self) -> None:
        self._open: dict[Store, Session] = {}

    def fetch(self, scopes: Iterable[Scope]) -> dict[Scope, Fetched | KeelsonError]:
        """Reads servers side by side, so that a slow one does not hold up the others."""
        by_server: dict[Hashable, dict[Store, list[Scope]]] = defaultdict(lambda: defaultdict(list))
        for scope in dict.fromkeys(scopes):
            by_server[scope.store.server][scope.store].append(scope)
        results: dict[Scope, Fetched | KeelsonError] = {}
        for from_one_server in each(self._fetch_in_turn, by_server.values()):
            results.update(from_one_server)
        return results

    def close(self) -> None:
        for session in self._open.values():
            session.close()

    def _fetch_in_turn(self, by_store: dict[Store, list[Scope]]) -> dict[Scope, Fetched | KeelsonError]:
        results: dict[Scope, Fetched | KeelsonError] = {}
        for store, scopes in by_store.items():
            try:
                if store not in self._open:
                    self._open[store] = store.connect()
                results.update(self._open[store].fetch(scopes))
            except KeelsonError as error:
                results.update(dict.fromkeys(scopes, error))
        return results
