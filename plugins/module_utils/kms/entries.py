"""Writes values to the KMS, which has no conditional write: overlapping runs converge on the next one."""

from __future__ import annotations

import base64
import secrets
import string
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Union

from ..core.errors import KeelsonError, or_raise
from ..core.outcomes import Action, Outcome, Ref, Report, listed, quoted
from ..zap.client import ZapClient
from ..zap.store import Entry, check_written, delete_call, get_call, parse_value, put_call

MAX_VALUE_BYTES = 3 * 1024 * 1024  # Go's clients misread a reply above 5 MB
_LENGTHS = range(16, 4097)
_ALPHABET = string.ascii_letters + string.digits


class Want(Enum):
    ABSENT = "absent"
    GENERATED = "generated"


Wish = Union[bytes, Want]


@dataclass(frozen=True, repr=False)
class Wishes:
    entries: Mapping[Entry, Wish]
    length: int

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> Wishes:
        wishes: list[tuple[Any, Wish]] = [
            *((name, _text(name, value).encode()) for name, value in (params["values"] or {}).items()),
            *((name, _binary(name, value)) for name, value in (params["base64_values"] or {}).items()),
            *((name, Want.GENERATED) for name in params["generate"] or ()),
        ]
        if params["state"] == "absent":
            names = [name for name, _wish in wishes] if params["keys"] is None else params["keys"]
            wishes = [(name, Want.ABSENT) for name in names]
        elif params["keys"]:
            raise KeelsonError("`keys` names what `state: absent` deletes. Use `values` or `generate` to write.")
        if twice := [name for name, count in Counter(name for name, _wish in wishes).items() if count > 1]:
            raise KeelsonError(f"Given more than once: {listed(map(quoted, twice))}. Keep one of each.")
        for name in (params["env"], *(name for name, _wish in wishes)):
            if not (name and name.isprintable()) or "/" in name:
                raise KeelsonError(f"{quoted(name)} cannot be a name or an env. Leave out '/' and control characters.")
        if large := [name for name, wish in wishes if isinstance(wish, bytes) and len(wish) > MAX_VALUE_BYTES]:
            raise KeelsonError(f"Above the limit of 3 MiB for a value: {listed(map(quoted, large))}.")
        if params["length"] not in _LENGTHS:
            raise KeelsonError(f"`length` must be between {_LENGTHS[0]} and {_LENGTHS[-1]}.")
        return cls({Entry(params["path"], params["env"], name): wish for name, wish in wishes}, params["length"])


def reconcile(client: ZapClient, wishes: Wishes, *, check_mode: bool) -> Report:
    stored = read_values(client, wishes.entries)
    outcomes = {entry: _plan(entry, wish, stored[entry]) for entry, wish in wishes.entries.items()}
    if not check_mode:
        values = {e: _value(wish, wishes.length) for e, wish in wishes.entries.items() if outcomes[e].action.is_change}
        calls = {e: [delete_call(e) if value is None else put_call(e, value)] for e, value in values.items()}
        errors = client.run(calls, lambda e, replies: check_written(next(replies), e, deleting=values[e] is None))
        # A write whose answer was lost may have landed.
        for entry, found in read_values(client, [entry for entry, error in errors.items() if error]).items():
            if found != values[entry]:
                outcomes[entry] = Outcome.failure(outcomes[entry].ref, errors[entry])
    return Report(tuple(outcomes.values()))


def read_values(client: ZapClient, entries: Iterable[Entry]) -> dict[Entry, bytes | KeelsonError | None]:
    return client.run({e: [get_call(e)] for e in entries}, lambda entry, replies: parse_value(next(replies), entry))


def _plan(entry: Entry, wish: Wish, stored: bytes | KeelsonError | None) -> Outcome:
    ref = Ref("KMSValue", f"{entry.env}:{entry.path}", entry.name)
    try:
        old = or_raise(stored)
    except KeelsonError as error:
        return Outcome.failure(ref, error)
    if wish is Want.ABSENT:
        return Outcome(ref, Action.UNCHANGED) if old is None else Outcome(ref, Action.DELETED, ("declared absent",))
    if old is None:
        return Outcome(ref, Action.CREATED, ("generated" if wish is Want.GENERATED else "missing",))
    if wish in (Want.GENERATED, old):
        return Outcome(ref, Action.UNCHANGED)
    return Outcome(ref, Action.UPDATED, ("its value differs",))


def _value(wish: Wish, length: int) -> bytes | None:
    if wish is Want.GENERATED:
        return "".join(secrets.choice(_ALPHABET) for _ in range(length)).encode()
    return wish if isinstance(wish, bytes) else None


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):  # YAML has already turned 0123 or `no` into something else
        raise KeelsonError(f"The value of {quoted(name)} is not a string. Quote it.")
    return value


def _binary(name: str, value: object) -> bytes:
    try:
        return base64.b64decode("".join(_text(name, value).split()), validate=True)
    except ValueError:
        raise KeelsonError(f"The value of {quoted(name)} in `base64_values` is not base64.") from None
