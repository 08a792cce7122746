"""Reconciles several tunnels of one task, so that a hostname can move from one to another with no gap."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..core.consent import Consent
from ..core.errors import KeelsonError, attempt
from ..core.outcomes import Action
from ..core.text import listed
from .observe import Clients
from .reconcile import Prepared, Reconciled, carry_out, prepare
from .spec.desired import Spec

_FOLLOW_A_NAME = ("DNSRecord", "AccessApplication")


def check_distinct_tunnels(specs: Sequence[Spec]) -> None:
    for what, names in (
        ("tunnel", [spec.name for spec in specs]),
        ("hostname", [hostname for spec in specs for hostname in spec.hostnames]),
    ):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise KeelsonError(f"The {what} {listed(repeated)} is declared twice among the tunnels. Keep one.")


def reconcile_together(specs: Sequence[Spec], clients: Clients) -> list[Reconciled | KeelsonError]:
    """Each tunnel fails alone, except that none gives up a name which another has failed to take."""
    prepared = [attempt(prepare, spec, clients) for spec in specs]
    given_up = [_given_up(one) for one in prepared]
    taken = [set(spec.hostnames) & set().union(*given_up) for spec in specs]
    results: dict[int, Reconciled | KeelsonError] = {}
    stuck: set[str] = set()
    is_stale = False
    for number in sorted(range(len(specs)), key=lambda number: not taken[number]):
        spec, one = _taking(specs[number], taken[number]), prepared[number]
        if given_up[number] & stuck:
            one = KeelsonError(f"It keeps {listed(given_up[number] & stuck)} until the other tunnel has taken that.")
        elif is_stale or taken[number]:
            one = attempt(prepare, spec, replace(clients, account=clients.account.afresh()))
        results[number] = done = _carried_out(one, given_up[number] & set().union(*taken))
        if isinstance(done, KeelsonError) or done.failures:
            stuck |= taken[number]
        is_stale = is_stale or (isinstance(done, Reconciled) and _has_written(done, clients))
    return [results[number] for number in range(len(specs))]


def _given_up(prepared: Prepared | KeelsonError) -> set[str]:
    steps = prepared.plan.records if isinstance(prepared, Prepared) else ()
    return {step.outcome.ref.name for step in steps if step.outcome.action is Action.DELETED}


def _taking(spec: Spec, hostnames: Collection[str]) -> Spec:
    exact = (name.replace("*", "[*]") for name in hostnames)
    return replace(spec, policy=replace(spec.policy, take_over=Consent((*spec.policy.take_over.patterns, *exact))))


def _carried_out(prepared: Prepared | KeelsonError, moved: Collection[str]) -> Reconciled | KeelsonError:
    if isinstance(prepared, KeelsonError):
        return prepared
    done = attempt(carry_out, prepared, prepared.spec.ref)
    if isinstance(done, KeelsonError) or not prepared.clients.check_mode:
        return done
    # In a real run these would be the other tunnel's by now.
    kept = (one for one in done.outcomes if not (one.ref.kind in _FOLLOW_A_NAME and one.ref.name in moved))
    return replace(done, outcomes=tuple(kept))


def _has_written(done: Reconciled, clients: Clients) -> bool:
    return not clients.check_mode and any(outcome.action is not Action.UNCHANGED for outcome in done.outcomes)
