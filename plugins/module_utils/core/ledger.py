"""Runs the one loop of reading, planning and writing, and keeps what came of it.

Every write is conditional on what was read. So a conflict means "read again", and never "send it again". A write whose
answer was lost may have landed: the next plan tells, because it no longer holds that write if it did.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from .errors import AlteredError, ConflictError, KeelsonError
from .outcomes import Action, Outcome, Ref
from .waiting import Deadline

ROUNDS = 5
_BACKOFF_SECONDS = 3600  # The number of rounds is the bound.


class RecordedError(KeelsonError):
    """A failure that is in the ledger already. It ends the loop."""


class Ledger:
    """The outcomes of work that may have to be read and planned several times."""

    def __init__(self) -> None:
        self.is_first_round = True
        self._done: dict[Ref, Outcome | None] = {}  # These are in the order of the plan.
        self._unanswered: list[Outcome] = []
        self._conflicts: dict[Ref, ConflictError] = {}
        self._failures: dict[Ref, list[Outcome]] = {}

    def settle(self, refs: Sequence[Ref], one_round: Callable[[Sequence[Ref]], None]) -> None:
        """Calls `one_round` for these objects, and again for those that met a conflict.

        A round reads, hands its plan to `planned`, and hands each write to `record` or `writing`.
        An error that it raises counts for all of its objects.
        """
        backoff = Deadline(_BACKOFF_SECONDS)
        for rounds_left in reversed(range(ROUNDS)):
            self._run_round(refs, one_round)
            refs = list(self._conflicts)
            if not refs or not rounds_left:
                break
            self.is_first_round = False
            backoff.pause()
        for ref, conflict in self._conflicts.items():
            self.fail(ref, conflict)

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        """Lists what was done, and then the failures. An object that changed and then failed has both."""
        done = [outcome for outcome in self._done.values() if outcome]
        kept = [outcome for outcome in done if outcome.action.is_change or outcome.ref not in self._failures]
        return (*kept, *(failure for failures in self._failures.values() for failure in failures))

    def outcome_of(self, ref: Ref) -> Outcome:
        """Returns how one object ended."""
        if ref in self._failures:
            return self._failures[ref][-1]
        return self._done.get(ref) or Outcome(ref, Action.UNCHANGED)

    def planned(self, outcomes: Iterable[Outcome]) -> None:
        """Takes in a new plan. An unanswered write that this plan does not repeat has landed."""
        plan = {outcome.ref: outcome for outcome in outcomes}
        for outcome in self._unanswered:
            if outcome.ref not in plan or plan[outcome.ref].action is Action.UNCHANGED:
                self.done(outcome)
        self._unanswered.clear()
        for outcome in plan.values():
            self._done.setdefault(outcome.ref, None)
            if outcome.action is Action.UNCHANGED:
                self.done(outcome)

    def record(self, outcome: Outcome, error: KeelsonError | None = None) -> None:
        """Takes in how a planned outcome went, where objects fail alone."""
        if isinstance(error, ConflictError):
            self._conflicts[outcome.ref] = error
            if error.maybe_ours:
                self._unanswered.append(outcome)
        elif error:
            if isinstance(error, AlteredError):
                self.done(outcome)
            self.fail(outcome.ref, error)
        elif outcome.action is Action.FAILED:
            self._failures.setdefault(outcome.ref, []).append(outcome)
        else:
            self.done(outcome)

    @contextmanager
    def writing(self, *outcomes: Outcome) -> Iterator[None]:
        """Surrounds a write that later writes depend on, so that any error ends the round."""
        try:
            yield
        except ConflictError as conflict:
            if conflict.maybe_ours:
                self._unanswered += outcomes
            raise
        except KeelsonError as error:
            for outcome in outcomes:
                self.record(outcome, error)
            raise RecordedError(str(error)) from None
        for outcome in outcomes:
            self.record(outcome)

    def done(self, outcome: Outcome) -> None:
        """Notes an outcome, unless an earlier round created the object, or changed what is now unchanged."""
        earlier = self._done.get(outcome.ref)
        if earlier is None or (outcome.action.is_change and earlier.action is not Action.CREATED):
            self._done[outcome.ref] = outcome

    def fail(self, ref: Ref, cause: object) -> None:
        self.record(Outcome.failure(ref, cause))

    def _run_round(self, refs: Sequence[Ref], one_round: Callable[[Sequence[Ref]], None]) -> None:
        self._conflicts = {}
        try:
            one_round(refs)
        except RecordedError:
            pass
        except ConflictError as conflict:
            self._conflicts = dict.fromkeys(refs, conflict)
        except KeelsonError as error:
            self._conflicts = {}
            for ref in refs:
                self.fail(ref, error)
