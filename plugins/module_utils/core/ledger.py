"""Keeps the outcomes of a run that may have to read and plan several times."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .errors import ConflictError, KeelsonError
from .outcomes import Action, Outcome, Ref


class RecordedError(KeelsonError):
    """A failure that is in the ledger already. It ends the run."""


class Ledger:
    def __init__(self) -> None:
        self._done: dict[Ref, Outcome | None] = {}  # in the order of the plan
        self._unanswered: list[Outcome] = []
        self._failures: list[Outcome] = []

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        failed = {failure.ref for failure in self._failures}
        return (*(o for o in self._done.values() if o and (o.action.is_change or o.ref not in failed)), *self._failures)

    def planned(self, outcomes: Iterable[Outcome]) -> None:
        """Takes in a new plan. An unanswered write that this plan does not repeat has landed."""
        plan = {outcome.ref: outcome for outcome in outcomes}
        for outcome in self._unanswered:
            if outcome.ref not in plan or plan[outcome.ref].action is Action.UNCHANGED:
                self.done(outcome)
        self._unanswered.clear()
        for outcome in plan.values():
            earlier = self._done.setdefault(outcome.ref, None)
            if earlier is None and outcome.action is Action.UNCHANGED:
                self.done(outcome)

    def done(self, outcome: Outcome) -> None:
        earlier = self._done.get(outcome.ref)
        if earlier is None or earlier.action is not Action.CREATED:
            self._done[outcome.ref] = outcome

    def fail(self, ref: Ref, cause: object) -> None:
        self._failures.append(Outcome.failure(ref, cause))

    @contextmanager
    def writing(self, *outcomes: Outcome) -> Iterator[None]:
        """Around one write. A conflict passes through, so that the caller plans again."""
        try:
            yield
        except ConflictError as conflict:
            self._unanswered += outcomes if conflict.maybe_ours else ()
            raise
        except KeelsonError as error:
            for outcome in outcomes:
                self.fail(outcome.ref, error)
            raise RecordedError(str(error)) from None
        for outcome in outcomes:
            self.done(outcome)
