"""The loop of reading, planning and writing, against a store that conflicts and loses answers."""

import random

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import ConflictError, KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.core.ledger import ROUNDS, Ledger
from ansible_collections.keelson.cluster.plugins.module_utils.core.outcomes import Action, Outcome, Ref

REFS = [Ref("Secret", "shop", name) for name in "abc"]
FAULTS = [None, None, "conflict", "lost before", "lost after", "refused"]


def settled(dice):
    ledger, stored, rounds = Ledger(), set(), []

    def write(ref):
        fault = dice.choice(FAULTS)
        if fault in (None, "lost after"):
            stored.add(ref)
        if fault == "refused":
            return KeelsonError(fault)
        return fault and ConflictError(fault, maybe_ours=fault != "conflict")

    def one_round(refs):
        rounds.append(refs)
        plan = [Outcome(ref, Action.UNCHANGED if ref in stored else Action.CREATED) for ref in refs]
        ledger.planned(plan)
        for outcome in plan:
            ledger.record(outcome, write(outcome.ref) if outcome.action.is_change else None)

    ledger.settle(REFS, one_round)
    return ledger, stored, rounds


def test_a_write_is_reported_as_done_only_if_it_landed_and_never_as_unchanged(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    for seed in range(500):
        ledger, stored, rounds = settled(random.Random(seed))
        assert len(rounds) <= ROUNDS
        assert sorted(outcome.ref for outcome in ledger.outcomes) == REFS
        for outcome in map(ledger.outcome_of, REFS):
            is_undecided = len(rounds) == ROUNDS and outcome.reasons == ("lost after",)
            assert outcome.action is (Action.CREATED if outcome.ref in stored and not is_undecided else Action.FAILED)


def test_a_change_is_still_reported_when_a_later_round_fails():
    ledger = Ledger()

    def one_round(_refs):
        if not ledger.is_first_round:
            raise KeelsonError("It is down.")
        ledger.record(Outcome(REFS[0], Action.UPDATED))
        raise ConflictError("It moved.")

    ledger.settle(REFS[:1], one_round)
    assert ledger.outcomes == (Outcome(REFS[0], Action.UPDATED), Outcome.failure(REFS[0], "It is down."))
