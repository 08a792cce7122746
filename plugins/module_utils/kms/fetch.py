"""Reads scopes from their KMS, each whole or not at all, and each value once however many scopes want it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Union

from ..core.errors import KeelsonError, attempt, or_raise
from ..core.outcomes import quoted
from ..core.threads import each
from ..zap.address import Address
from ..zap.client import ZapClient
from ..zap.dialing import Dialing
from ..zap.store import Entry, Listing, get_call, list_call, parse_list, parse_value, place
from ..zap.wire import Reply
from .sources import Scope, is_secret_key

MAX_PATH_BYTES = 32 * 1024 * 1024
MAX_KEYS = 10_000

Place = tuple[str, str]  # a path and an env
Values = Mapping[str, Union[bytes, KeelsonError, None]]


@dataclass(frozen=True, repr=False)
class Fetched:
    values: Mapping[str, bytes]
    paths: Mapping[str, str] = field(default_factory=dict)  # where each value lies
    skipped: tuple[str, ...] = ()  # names that cannot be a Secret's keys


def fetch(scopes: Iterable[Scope]) -> dict[Scope, Fetched | KeelsonError]:
    """Servers are read side by side, so that a slow one does not hold up the others, and identities in turn."""
    groups: dict[Address, dict[Dialing, list[Scope]]] = defaultdict(lambda: defaultdict(list))
    for scope in dict.fromkeys(scopes):
        groups[scope.address][scope.dialing].append(scope)

    def from_one(address: Address) -> dict[Scope, Fetched | KeelsonError]:
        results = {}
        for dialing, some in groups[address].items():
            with closing(ZapClient(address, dialing)) as client:
                results.update(_fetch_from(client, some))
        return results

    return {scope: result for results in each(from_one, groups) for scope, result in results.items()}


def _fetch_from(client: ZapClient, scopes: Sequence[Scope]) -> dict[Scope, Fetched | KeelsonError]:
    lists = {(s.path, s.env): [list_call(s.path, s.env)] for s in scopes if s.keys is None or s.recursive}
    listings = client.run(lists, lambda where, replies: parse_list(next(replies), *where))
    entries = {scope: attempt(_entries, scope, listings) for scope in scopes}
    wanted: dict[Place, dict[str, Entry]] = defaultdict(dict)
    for listed in entries.values():
        for entry in () if isinstance(listed, KeelsonError) else listed:
            if is_secret_key(entry.name):
                wanted[entry.path, entry.env][entry.name] = entry
    gets = {where: list(map(get_call, some.values())) for where, some in wanted.items()}
    values = client.run(gets, lambda where, replies: _values(wanted[where].values(), replies))
    return {scope: attempt(_assembled, scope, entries[scope], values) for scope in scopes}


def _entries(scope: Scope, listings: Mapping[Place, Listing | KeelsonError]) -> list[Entry]:
    if scope.keys is not None and not scope.recursive:
        return [Entry(scope.path, scope.env, key) for key in scope.keys]
    entries, is_subtree = or_raise(listings[scope.path, scope.env])
    where = place(scope.path, scope.env)
    if scope.recursive and not is_subtree:
        raise KeelsonError(f"This KMS cannot list what lies below {where}. Turn `recursive` off, or upgrade it.")
    if not scope.recursive:
        entries = [entry for entry in entries if entry.path.strip("/") == scope.path.strip("/")]
    if scope.keys is not None:
        by_name = _by_name(entry for entry in entries if entry.name in scope.keys)
        return [by_name.get(key, Entry(scope.path, scope.env, key)) for key in scope.keys]
    if not entries:
        raise KeelsonError(f"The KMS holds nothing at {where}. Check both, letter case and slashes too.")
    if len(entries) > MAX_KEYS:
        raise KeelsonError(f"The KMS holds more than {MAX_KEYS} names at {where}. Name the wanted `keys`.")
    if not any(is_secret_key(entry.name) for entry in entries):
        raise KeelsonError(f"No name at {where} can be a key of a Secret. Use letters, digits, '-', '_' and '.'.")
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
    values, paths, skipped = {}, {}, []
    for entry in or_raise(entries):
        if not is_secret_key(entry.name):
            skipped.append(entry.name)
            continue
        value = or_raise(or_raise(stored[entry.path, entry.env])[entry.name])
        if value is None and scope.keys:
            raise KeelsonError(f"The KMS has no {entry}. Add it there, or stop asking for it.")
        if value is None:
            raise KeelsonError(
                f"The KMS lists {entry} but has no value for it. It was just deleted, or it lies under a deeper path: "
                "run again, or name the wanted `keys`."
            )
        values[entry.name], paths[entry.name] = value, entry.path
    return Fetched(values, paths, tuple(skipped))
