"""Reconciles several tunnels of one task, so that a hostname can move from one to another with no gap."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import permutations

from ..core.consent import Consent
from ..core.errors import KeelsonError, attempt
from ..core.outcomes import Action
from ..core.text import listed
from .guards import opened_by_neighbour
from .observe import Clients
from .reconcile import Prepared, Reconciled, carry_out, prepare
from .spec.desired import Spec
from .spec.rules import IngressRule

_FOLLOW_A_NAME = ("DNSRecord", "AccessApplication")


def check_distinct_tunnels(specs: Sequence[Spec]) -> None:
    for what, names in (
        ("tunnel", [name for spec in specs for name in (spec.name, spec.former_name) if name]),
        ("hostname", [hostname for spec in specs for hostname in spec.hostnames]),
    ):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise KeelsonError(f"The {what} {listed(repeated)} is declared twice among the tunnels. Keep one.")


def reconcile_together(specs: Sequence[Spec], clients: Clients) -> list[Reconciled | KeelsonError]:
    """Each tunnel fails alone, except that none gives up a name which another has failed to take."""
    specs = [_free_to_hand_over(spec, specs) for spec in specs]
    prepared, taken = _prepare_all(specs, clients)
    given_up = list(map(_given_up, prepared))
    results: dict[int, Reconciled | KeelsonError] = {}
    exposing = _refusals_to_expose(specs, prepared)
    stuck: set[str] = set()
    is_stale = False
    for number in _takers_first(given_up, taken):
        spec, planned = _taking(specs[number], taken[number]), prepared[number]
        if number in exposing:
            planned = exposing[number]
        elif untaken := given_up[number] & stuck:
            planned = KeelsonError(f"It keeps {listed(untaken)} until the other tunnel has taken that.")
        elif is_stale:
            planned = attempt(prepare, spec, replace(clients, account=clients.account.afresh()))
        results[number] = done = _carried_out(planned, given_up[number] & set().union(*taken))
        if isinstance(done, KeelsonError) or done.failures:
            stuck |= taken[number]
        is_stale = is_stale or (isinstance(done, Reconciled) and _has_written(done, clients))
    return [results[number] for number in range(len(specs))]


def _prepare_all(specs: Sequence[Spec], clients: Clients) -> tuple[list[Prepared | KeelsonError], list[set[str]]]:
    """Returns each tunnel's plan, and the names that it takes from the others.

    A tunnel may get a plan only once it is allowed to take a name, and that plan may give up further names.
    """
    prepared = [attempt(prepare, spec, clients) for spec in specs]
    taken: list[set[str]] = [set() for _spec in specs]
    while True:
        offered = set().union(*map(_given_up, prepared))
        takers = [number for number, spec in enumerate(specs) if offered.intersection(spec.hostnames) - taken[number]]
        if not takers:
            return prepared, taken
        for number in takers:
            taken[number] |= offered.intersection(specs[number].hostnames)
            prepared[number] = attempt(prepare, _taking(specs[number], taken[number]), clients)


def _takers_first(given_up: Sequence[set[str]], taken: Sequence[set[str]]) -> list[int]:
    """Orders the tunnels so that each name is taken before it is given up."""
    takers: dict[int, list[int]] = {number: [] for number in range(len(taken))}
    for giver, taker in permutations(takers, 2):
        if taken[taker] & given_up[giver]:
            takers[giver].append(taker)
    try:
        return list(TopologicalSorter(takers).static_order())
    except CycleError:
        raise KeelsonError(
            f"The tunnels would swap {listed(set().union(*taken))}, and one name would be down meanwhile. "
            "Move one of them in a run of its own first."
        ) from None


def _refusals_to_expose(specs: Sequence[Spec], prepared: Sequence[Prepared | KeelsonError]) -> dict[int, KeelsonError]:
    """Refuses both tunnels if a guarded name would pass from one to an open rule of the other, with DNS or without."""
    old = [done.seen.rules_in_force or () if isinstance(done, Prepared) else () for done in prepared]
    rules = list(map(_new_rules, specs, prepared))
    still_guarded = {rule.hostname for some in rules for rule in some if not rule.is_open}
    refusals = {}
    for giver, taker in permutations(range(len(specs)), 2):
        opened = set(opened_by_neighbour(old[giver], rules[giver], rules[taker])) - still_guarded
        if names := [name for name in opened if not specs[giver].policy.allow_access_removal.covers(name)]:
            refusals[giver] = refusals[taker] = KeelsonError(
                f"The tunnel {specs[taker].name} would serve {listed(names)} without the Access check of "
                f"{specs[giver].name}. Add `access`, or add the hostname to `allow_access_removal`."
            )
    return refusals


def _new_rules(spec: Spec, prepared: Prepared | KeelsonError) -> Sequence[IngressRule]:
    return prepared.spec.rules if isinstance(prepared, Prepared) else spec.rules


def _given_up(prepared: Prepared | KeelsonError) -> set[str]:
    steps = prepared.plan.records if isinstance(prepared, Prepared) else ()
    return {step.outcome.ref.name for step in steps if step.outcome.action is Action.DELETED}


def _taking(spec: Spec, hostnames: Collection[str]) -> Spec:
    return replace(spec, policy=replace(spec.policy, take_over=_widened(spec.policy.take_over, hostnames)))


def _free_to_hand_over(spec: Spec, specs: Sequence[Spec]) -> Spec:
    """A name that moves to another tunnel of the task is no removal."""
    declared = [rule.hostname for other in specs if other is not spec for rule in other.rules if rule.hostname]
    return replace(spec, policy=replace(spec.policy, allow_removal=_widened(spec.policy.allow_removal, declared)))


def _widened(consent: Consent, hostnames: Collection[str]) -> Consent:
    return Consent((*consent.patterns, *(name.replace("*", "[*]") for name in hostnames)))


def _carried_out(prepared: Prepared | KeelsonError, moved: Collection[str]) -> Reconciled | KeelsonError:
    if isinstance(prepared, KeelsonError):
        return prepared
    done = attempt(carry_out, prepared, prepared.spec.ref)
    if isinstance(done, KeelsonError) or not prepared.clients.check_mode:
        return done
    # In a real run these would be the other tunnel's by now.
    kept = (row for row in done.outcomes if not (row.ref.kind in _FOLLOW_A_NAME and row.ref.name in moved))
    return replace(done, outcomes=tuple(kept))


def _has_written(done: Reconciled, clients: Clients) -> bool:
    return not clients.check_mode and any(outcome.action is not Action.UNCHANGED for outcome in done.outcomes)
