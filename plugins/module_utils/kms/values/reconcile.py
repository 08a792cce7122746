"""Reads the named values, plans, and writes those that differ, in the order that `rotation` describes."""

from __future__ import annotations

import secrets
import string
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from ...core.errors import ConflictError, KeelsonError, or_raise
from ...core.outcomes import Action, Outcome, Ref, Report, quoted
from ..stores.base import Scope, Session, Snapshot, UnreadableError
from .desired import Desired, DesiredValues, Given, Goal
from .rotation import RotationRecord, records_scope

_ALPHABET = string.ascii_letters + string.digits
_ROUNDS = 5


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
        run = _Run(session, scope, desired)
        names = list(desired.by_name)
        for _round in range(_ROUNDS):
            names = run.attempt(names, check_mode=check_mode)
            if not names:
                break
    return Report(run.outcomes, desired.warnings)


class _Run:
    def __init__(self, session: Session, scope: Scope, desired: DesiredValues) -> None:
        self._session = session
        self._scope = scope
        self._desired = desired
        self._results: dict[str, Outcome] = {}
        self._written: dict[str, Outcome] = {}

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        """A value that was written counts as a change even if its record then failed."""
        latest = {**self._results, **self._written}
        late_failures = [self._results[name] for name in self._written if self._results[name].action is Action.FAILED]
        return (*latest.values(), *late_failures)

    def attempt(self, names: list[str], *, check_mode: bool) -> list[str]:
        """Reads, plans and writes these names once. Returns those that someone else changed meanwhile."""
        values_scope = replace(self._scope, keys=tuple(names))
        rotating = [name for name in self._desired.generated if name in names and self._desired.rotation]
        record_scope = records_scope(self._scope, rotating)
        # The values come first. Their write is then conditional on a read that is older than the records'.
        values = self._session.read(values_scope)
        records = self._session.read(record_scope) if rotating else Snapshot({})
        steps = {name: self._plan(name, values, records, record_scope) for name in names}
        self._results.update({name: step.outcome for name, step in steps.items()})
        if check_mode:
            return []

        announcements = {name: step.announcement for name, step in steps.items() if step.announcement}
        errors = self._write(record_scope, records, announcements)
        changes = {name: step.value for name, step in steps.items() if step.writes_value and name not in errors}
        errors.update(self._write(values_scope, values, changes))
        self._written.update({name: steps[name].outcome for name in changes if name not in errors})
        if closings := {name: step.record for name, step in steps.items() if step.record and name not in errors}:
            errors.update(self._write(record_scope, self._session.read(record_scope), closings))
        for name, error in errors.items():
            self._results[name] = Outcome.failure(steps[name].outcome.ref, error)
        return [name for name, error in errors.items() if isinstance(error, ConflictError)]

    def _write(self, scope: Scope, snapshot: Snapshot, changes: Mapping[str, bytes | None]) -> dict[str, KeelsonError]:
        """Returns the error for each change that is not in the store. One whose answer was lost may have landed."""
        if not changes:
            return {}
        errors = self._session.write(scope, snapshot, changes)
        if not errors:
            return {}
        found = self._session.read(replace(scope, keys=tuple(errors))).values
        return {name: error for name, error in errors.items() if found[name] != changes[name]}

    def _plan(self, name: str, values: Snapshot, records: Snapshot, record_scope: Scope) -> _Step:
        ref = Ref("KMSValue", self._scope.label, name)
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


def _plan_declared(ref: Ref, desired: Desired, stored: bytes | KeelsonError | None) -> _Step:
    """A value that the store cannot read may be replaced or deleted, since the task says what belongs there."""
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
