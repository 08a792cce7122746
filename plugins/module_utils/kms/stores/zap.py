"""Presents luxfi/kms as a store. Each value takes a call of its own, and no write is conditional."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import Union

from ...core.errors import KeelsonError, attempt, or_raise
from ...core.text import quoted
from ...core.threads import WORKERS, each
from ...zap.address import Address
from ...zap.client import ZapClient
from ...zap.dialing import Dialing
from ...zap.store import (
    Entry,
    Listing,
    check_written,
    delete_call,
    get_call,
    list_call,
    parse_list,
    parse_value,
    place,
    put_call,
)
from ...zap.wire import Reply, ReplyStatus
from .base import MAX_KEYS, ROTATIONS_FOLDER, Fetched, Scope, Snapshot, UnreadableError

MAX_PATH_BYTES = 32 * 1024 * 1024
_PLACES_FOR_A_CONNECTION = 25  # Fewer are not worth another key exchange.

Place = tuple[str, str]  # A path and an env.
Values = Mapping[str, Union[bytes, KeelsonError, None]]


@dataclass(frozen=True)
class ZapStore:
    address: Address
    dialing: Dialing

    @property
    def server(self) -> Address:
        return self.address

    def checked(self, scope: Scope) -> Scope:
        if scope.version is not None:
            raise KeelsonError("luxfi/kms keeps no versions. Remove `version`, or set `store: vault`.")
        return scope

    def check_value(self, name: str, value: bytes) -> None:
        """Accepts every value, since the KMS holds any bytes."""

    def label(self, scope: Scope) -> str:
        return f"{scope.env}:{scope.path}"

    def connect(self) -> ZapSession:
        return ZapSession(self.address, self.dialing)


class ZapSession:
    def __init__(self, address: Address, dialing: Dialing) -> None:
        self._address = address
        self._dialing = dialing
        self._client = ZapClient(address, dialing)

    def fetch(self, scopes: Sequence[Scope]) -> dict[Scope, Fetched | KeelsonError]:
        """Spreads a large read over several connections, since each can have only a few calls under way."""
        self.close()  # The server admits one connection for each `node_id`.
        most = WORKERS if self._dialing.node_id is None else 1
        parts = each(self._fetch_share, _shares(scopes, most))
        return {scope: result for part in parts for scope, result in part.items()}

    def _fetch_share(self, scopes: Sequence[Scope]) -> dict[Scope, Fetched | KeelsonError]:
        with closing(ZapClient(self._address, self._dialing)) as client:
            return _fetch_from(client, scopes)

    def read(self, scope: Scope) -> Snapshot:
        entries = {name: Entry(scope.path, scope.env, name) for name in scope.keys or ()}

        def interpret(name: str, replies: Iterator[Reply]) -> bytes | None:
            reply = next(replies)
            value = attempt(parse_value, reply, entries[name])
            if reply.status == ReplyStatus.ERROR:
                raise UnreadableError(str(value))
            return or_raise(value)

        return Snapshot(self._client.run({name: [get_call(entry)] for name, entry in entries.items()}, interpret))

    def write(self, scope: Scope, snapshot: Snapshot, changes: Mapping[str, bytes | None]) -> dict[str, KeelsonError]:
        entries = {name: Entry(scope.path, scope.env, name) for name in changes}
        calls = {
            name: [delete_call(entries[name]) if value is None else put_call(entries[name], value)]
            for name, value in changes.items()
        }

        def interpret(name: str, replies: Iterator[Reply]) -> None:
            check_written(next(replies), entries[name], deleting=changes[name] is None)

        return {name: error for name, error in self._client.run(calls, interpret).items() if error}

    def close(self) -> None:
        self._client.close()


def _shares(scopes: Sequence[Scope], most: int) -> list[list[Scope]]:
    """Keeps the scopes of one place together, so that its values are read once."""
    by_place: dict[Place, list[Scope]] = defaultdict(list)
    for scope in scopes:
        by_place[scope.path, scope.env].append(scope)
    groups = list(by_place.values())
    count = min(most, math.ceil(len(groups) / _PLACES_FOR_A_CONNECTION))
    return [list(chain.from_iterable(groups[first::count])) for first in range(count)]


def _fetch_from(client: ZapClient, scopes: Sequence[Scope]) -> dict[Scope, Fetched | KeelsonError]:
    lists = {(s.path, s.env): [list_call(s.path, s.env)] for s in scopes if s.keys is None or s.recursive}
    listings = client.run(lists, lambda where, replies: parse_list(next(replies), *where))
    entries = {scope: attempt(_entries, scope, listings) for scope in scopes}
    wanted: dict[Place, dict[str, Entry]] = defaultdict(dict)
    for listed in entries.values():
        for entry in () if isinstance(listed, KeelsonError) else listed:
            wanted[entry.path, entry.env][entry.name] = entry
    gets = {where: list(map(get_call, some.values())) for where, some in wanted.items()}
    values = client.run(gets, lambda where, replies: _values(wanted[where].values(), replies))
    return {scope: attempt(_assembled, scope, entries[scope], values) for scope in scopes}


def _in_scope(scope: Scope, listing: Listing) -> list[Entry]:
    entries, is_subtree = listing
    if scope.recursive and not is_subtree:
        where = place(scope.path, scope.env)
        raise KeelsonError(f"This KMS cannot list what lies below {where}. Turn `recursive` off, or upgrade it.")
    entries = [entry for entry in entries if not entry.path.endswith(ROTATIONS_FOLDER)]
    if scope.recursive:
        return entries
    return [entry for entry in entries if entry.path.strip("/") == scope.path.strip("/")]


def _entries(scope: Scope, listings: Mapping[Place, Listing | KeelsonError]) -> list[Entry]:
    if scope.keys is not None and not scope.recursive:
        return [Entry(scope.path, scope.env, key) for key in scope.keys]
    entries = _in_scope(scope, or_raise(listings[scope.path, scope.env]))
    where = place(scope.path, scope.env)
    if scope.keys is not None:
        by_name = _by_name(entry for entry in entries if entry.name in scope.keys)
        return [by_name.get(key, Entry(scope.path, scope.env, key)) for key in scope.keys]
    if not entries:
        raise KeelsonError(f"The KMS holds nothing at {where}. Check both, letter case and slashes too.")
    if len(entries) > MAX_KEYS:
        raise KeelsonError(f"The KMS holds more than {MAX_KEYS} names at {where}. Name the wanted `keys`.")
    return list(_by_name(entries).values())


def _by_name(entries: Iterable[Entry]) -> dict[str, Entry]:
    by_name: dict[str, Entry] = {}
    for entry in entries:
        if (first := by_name.setdefault(entry.name, entry)) is not entry:
            raise KeelsonError(f"The KMS has {first}, and again at {quoted(entry.path)}. Delete or rename one.")
    return by_name


def _values(entries: Iterable[Entry], replies: Iterator[Reply]) -> Values:
    values: dict[str, bytes | KeelsonError | None] = {}
    size = 0
    for entry, reply in zip(entries, replies):
        values[entry.name] = attempt(parse_value, reply, entry)
        size += len(reply.body)
        if size > MAX_PATH_BYTES:
            raise KeelsonError(f"The values at {place(entry.path, entry.env)} exceed 32 MiB. Name the wanted `keys`.")
    return values


def _assembled(
    scope: Scope, entries: Sequence[Entry] | KeelsonError, stored: Mapping[Place, Values | KeelsonError]
) -> Fetched:
    values, paths = {}, {}
    for entry in or_raise(entries):
        value = or_raise(or_raise(stored[entry.path, entry.env])[entry.name])
        if value is None and scope.keys:
            raise KeelsonError(f"The KMS has no {entry}. Add it there, or stop asking for it.")
        if value is None:
            raise KeelsonError(
                f"The KMS lists {entry} but has no value for it. It was just deleted, or it lies under a deeper path: "
                "run again, or name the wanted `keys`."
            )
        values[entry.name], paths[entry.name] = value, entry.path
    return Fetched(values, paths)
