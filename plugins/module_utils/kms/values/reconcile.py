"""Reads the named values, plans, and writes those that differ, in the order that `rotation` describes."""

from __future__ import annotations

import secrets
import string
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from ...core.errors import AlteredError, KeelsonError, or_raise
from ...core.ledger import Ledger
from ...core.outcomes import Action, Outcome, Ref, Report
from ...core.text import quoted
from ..stores.base import Scope, Session, Snapshot, UnreadableError
from .desired import Desired, DesiredValues, Given, Goal
from .rotation import RotationRecord, records_scope

_ALPHABET = string.ascii_letters + string.digits


@dataclass(frozen=True, repr=False)
class _Step:
    """The writes for one name, in their order. Any of the three may be left out."""

    outcome: Outcome
    announcement: bytes | None = None
    writes_value: bool = False
    value: bytes | None = None  # None deletes it.
    record: bytes | None = None


def reconcile(scope: Scope, desired: DesiredValues, *, check_mode: bool) -> Report:
    for name, one in desired.by_name.items():
        if isinstance(one, Given):
            scope.store.check_value(name, one.value)
    with closing(scope.store.connect()) as session:
        ledger = Ledger()
        refs = [Ref("KMSValue", scope.label, name) for name in desired.by_name]
        ledger.settle(refs, partial(_ValuesRun(session, scope, desired, ledger).one_round, check_mode=check_mode))
    return Report(ledger.outcomes, desired.warnings)


class _ValuesRun:
    def __init__(self, session: Session, scope: Scope, desired: DesiredValues, ledger: Ledger) -> None:
        self._session = session
        self._scope = scope
        self._desired = desired
        self._ledger = ledger

    def one_round(self, refs: Sequence[Ref], *, check_mode: bool) -> None:
        names = [ref.name for ref in refs]
        values_scope = replace(self._scope, keys=tuple(names))
        rotating = [name for name in self._desired.generated if name in names and self._desired.rotation]
        record_scope = records_scope(self._scope, rotating)
        # The values come first. Their write is then conditional on a read that is older than the records'.
        values = self._session.read(values_scope)
        records = self._session.read(record_scope) if rotating else Snapshot({})
        steps = {ref.name: self._plan(ref, values, records, record_scope) for ref in refs}
        self._ledger.planned(step.outcome for step in steps.values())

        errors = {}
        if not check_mode:
            announcements = {name: step.announcement for name, step in steps.items() if step.announcement}
            errors = self._write(record_scope, records, announcements)
            errors.update(self._write_values(values_scope, values, _without(steps, errors)))
            errors.update(self._close_records(record_scope, _without(steps, errors)))
        for name, step in steps.items():
            self._ledger.record(step.outcome, errors.get(name))

    def _write_values(self, scope: Scope, snapshot: Snapshot, steps: Mapping[str, _Step]) -> dict[str, KeelsonError]:
        changes = {name: step.value for name, step in steps.items() if step.writes_value}
        errors = self._write(scope, snapshot, changes)
        written = {name: value for name, value in changes.items() if name not in errors}
        for name in written:
            self._ledger.done(steps[name].outcome)  # It counts as a change even if its record then fails.
        return {**errors, **self._read_back(scope, written)}

    def _read_back(self, scope: Scope, written: Mapping[str, bytes | None]) -> dict[str, KeelsonError]:
        """No store's reply to a write holds the value, so only a read shows that it was kept."""
        stored = self._session.read(replace(scope, keys=tuple(written))).values if written else {}
        cause = "It was written, but the store now gives something else. Give this path one writer, and run again."
        errors = {name: value for name, value in stored.items() if isinstance(value, KeelsonError)}
        return {name: errors.get(name, AlteredError(cause)) for name in written if stored[name] != written[name]}

    def _close_records(self, scope: Scope, steps: Mapping[str, _Step]) -> dict[str, KeelsonError]:
        closings = {name: step.record for name, step in steps.items() if step.record}
        return self._write(scope, self._session.read(scope), closings) if closings else {}

    def _write(self, scope: Scope, snapshot: Snapshot, changes: Mapping[str, bytes | None]) -> dict[str, KeelsonError]:
        """Returns the error for each change that is not in the store. One whose answer was lost may have landed."""
        if not changes:
            return {}
        errors = self._session.write(scope, snapshot, changes)
        if not errors:
            return {}
        found = self._session.read(replace(scope, keys=tuple(errors))).values
        return {name: error for name, error in errors.items() if found[name] != changes[name]}

    def _plan(self, ref: Ref, values: Snapshot, records: Snapshot, record_scope: Scope) -> _Step:
        name = ref.name
        desired, rotation, stored = self._desired.by_name[name], self._desired.rotation, values.values[name]
        try:
            if desired is not Goal.GENERATED:
                return _plan_declared(ref, desired, stored)
            if rotation is None:
                return _plan_generated(ref, or_raise(stored), self._desired.length)
            old = or_raise(stored)
            record = RotationRecord.parse(or_raise(records.values[name]), name, record_scope)
            return _plan_rotation(ref, old, record, rotation, self._desired.length)
        except KeelsonError as error:
            return _Step(Outcome.failure(ref, error))


def _without(steps: Mapping[str, _Step], failed: Collection[str]) -> dict[str, _Step]:
    return {name: step for name, step in steps.items() if name not in failed}


def _plan_declared(ref: Ref, desired: Desired, stored: bytes | KeelsonError | None) -> _Step:
    """Plans a value that the task gives or deletes. A value that the store cannot read may be replaced or
    deleted, since the task says what belongs there.
    """
    old = stored if isinstance(stored, UnreadableError) else or_raise(stored)
    if not isinstance(desired, Given):
        if old is None:
            return _Step(Outcome(ref, Action.UNCHANGED))
        return _Step(Outcome(ref, Action.DELETED, ("declared absent",)), writes_value=True)
    if old == desired.value:
        return _Step(Outcome(ref, Action.UNCHANGED))
    if old is None:
        return _Step(Outcome(ref, Action.CREATED, ("missing",)), writes_value=True, value=desired.value)
    if desired.only_if_missing:
        or_raise(old)
        return _Step(Outcome(ref, Action.UNCHANGED, ("kept, since the Secret is synced and may hold an older value",)))
    reason = "the store could not read its value" if isinstance(old, UnreadableError) else "its value differs"
    return _Step(Outcome(ref, Action.UPDATED, (reason,)), writes_value=True, value=desired.value)


def _plan_generated(ref: Ref, old: bytes | None, length: int) -> _Step:
    if old is not None:
        return _Step(Outcome(ref, Action.UNCHANGED))
    return _Step(Outcome(ref, Action.CREATED, ("generated",)), writes_value=True, value=_generate(length))


def _plan_rotation(ref: Ref, old: bytes | None, stored: RotationRecord, rotation: str, length: int) -> _Step:
    record = stored.settled(old)
    if old is not None and rotation in record.done:
        if record == stored:
            return _Step(Outcome(ref, Action.UNCHANGED))
        reason = "its value was already replaced, and that rotation is now recorded"
        return _Step(Outcome(ref, Action.UPDATED, (reason,)), record=record.encode())
    if old is None:
        outcome = Outcome(ref, Action.CREATED, ("generated",))
    else:
        outcome = Outcome(ref, Action.UPDATED, (f"generated anew for the rotation {quoted(rotation)}",))
    return _Step(
        outcome,
        announcement=record.announcing(rotation, old).encode(),
        writes_value=True,
        value=_generate(length),
        record=record.with_done(rotation).encode(),
    )


def _generate(length: int) -> bytes:
    return "".join(secrets.choice(_ALPHABET) for _ in range(length)).encode()
