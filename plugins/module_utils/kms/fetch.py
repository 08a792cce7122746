"""Reads scopes from their KMS, each whole or not at all."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from ..core.errors import KeelsonError
from ..core.outcomes import quoted
from ..core.threads import each
from ..zap.address import Address
from ..zap.client import ZapClient
from ..zap.connection import Dialing
from ..zap.store import Entry, get_call, list_call, parse_list, parse_value, place
from ..zap.wire import Reply
from .sources import Scope, is_secret_key

MAX_SECRET_BYTES = 1024 * 1024
MAX_KEYS = 10_000


@dataclass(frozen=True, repr=False)
class Fetched:
    values: Mapping[str, bytes]
    skipped: tuple[str, ...] = ()  # names that cannot be a Secret's keys


def fetch(scopes: Iterable[Scope], dialing: Dialing) -> dict[Scope, Fetched | KeelsonError]:
    """Uses one connection for each KMS, side by side, so that a slow one does not hold up the others."""
    by_address: dict[Address, list[Scope]] = defaultdict(list)
    for scope in dict.fromkeys(scopes):
        by_address[scope.address].append(scope)

    def from_one(address: Address) -> dict[Scope, Fetched | KeelsonError]:
        with closing(ZapClient(address, dialing)) as client:
            return _fetch_from(client, by_address[address])

    return {scope: result for results in each(from_one, by_address) for scope, result in results.items()}


def _fetch_from(client: ZapClient, scopes: Sequence[Scope]) -> dict[Scope, Fetched | KeelsonError]:
    listings = client.run({s: [list_call(s.path, s.env)] for s in scopes if s.keys is None}, _listing)
    listings.update({s: [Entry(s.path, s.env, key) for key in s.keys] for s in scopes if s.keys is not None})
    entries = {scope: listing for scope, listing in listings.items() if not isinstance(listing, KeelsonError)}
    gets = {scope: [get_call(e) for e in listing if is_secret_key(e.name)] for scope, listing in entries.items()}
    results = client.run(gets, lambda scope, replies: _values(scope, entries[scope], replies))
    results.update({scope: error for scope, error in listings.items() if isinstance(error, KeelsonError)})
    return results


def _listing(scope: Scope, replies: Iterator[Reply]) -> list[Entry]:
    entries = parse_list(next(replies), scope.path, scope.env)
    where = place(scope.path, scope.env)
    if not entries:
        raise KeelsonError(f"The KMS holds nothing at {where}. Check both, letter case and slashes too.")
    if len(entries) > MAX_KEYS:
        raise KeelsonError(f"The KMS holds more than {MAX_KEYS} names at {where}. Name the wanted `keys`.")
    if not any(is_secret_key(entry.name) for entry in entries):
        raise KeelsonError(f"No name at {where} can be a key of a Secret. Use letters, digits, '-', '_' and '.'.")
    return entries


def _values(scope: Scope, entries: Sequence[Entry], replies: Iterator[Reply]) -> Fetched:
    values = {}
    size = 0
    for entry, reply in zip([entry for entry in entries if is_secret_key(entry.name)], replies):
        value = parse_value(reply, entry)
        if value is None:
            raise _missing(scope, entry)
        values[entry.name] = value
        size += len(value)
        if size > MAX_SECRET_BYTES:
            raise KeelsonError(
                f"The values at {place(scope.path, scope.env)} exceed the 1 MiB that a Secret holds. "
                "Split them with `keys`."
            )
    return Fetched(values, tuple(entry.name for entry in entries if entry.name not in values))


def _missing(scope: Scope, entry: Entry) -> KeelsonError:
    what = f"{quoted(entry.name)} at {place(scope.path, scope.env)}"
    if scope.keys:
        return KeelsonError(f"The KMS has no {what}. Add it there, or take it out of `keys`.")
    return KeelsonError(
        f"The KMS lists {what} but has no value for it. It was just deleted, or it lies under a deeper path: "
        "run again, or name the wanted `keys`."
    )
