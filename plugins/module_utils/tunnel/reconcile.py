"""Takes one tunnel from reading to outcomes. After a conflict or a lost answer it reads and plans again."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..cloudflare.tunnels import Tunnel
from ..core.errors import ConflictError, KeelsonError
from ..core.ledger import Ledger
from ..core.outcomes import Action, Outcome, Ref
from ..kube.revisions import new_revision
from .access.view import read_access
from .apply import Applier
from .observe import Clients, Observed, observe
from .plan import TunnelPlan, plan
from .readiness import Readiness
from .sources.listing import list_hostnames
from .sources.merging import check_empty_listings, with_listed
from .spec.desired import Spec


@dataclass(frozen=True, repr=False)
class Prepared:
    spec: Spec
    clients: Clients
    seen: Observed
    plan: TunnelPlan


@dataclass(frozen=True, repr=False)
class Reconciled:
    outcomes: tuple[Outcome, ...]
    tunnel: Tunnel | None
    plan: TunnelPlan

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.action is Action.FAILED]


def prepare(spec: Spec, clients: Clients) -> Prepared:
    listings = [list_hostnames(clients.cluster, source) for source in spec.sources]
    rules, shadowed = with_listed(spec.rules, listings) if listings else (spec.rules, [])
    spec = replace(spec, rules=rules, sources=())
    seen = observe(spec, clients, [*(notice for listing in listings for notice in listing.warnings), *shadowed])
    check_empty_listings(spec, listings, seen.rules_in_force or (), seen.rules)
    return Prepared(spec, clients, seen, plan(spec, seen, new_revision()))


def carry_out(prepared: Prepared, failure_ref: Ref) -> Reconciled:
    """Makes the planned writes. `failure_ref` is what fails when no single write does."""
    spec, ledger = prepared.spec, Ledger()
    if prepared.plan.failures:
        return Reconciled(prepared.plan.failures, prepared.seen.tunnel, prepared.plan)
    applier = Applier(spec, prepared.clients, ledger, Readiness(spec, prepared.clients))

    def one_round(_refs: object) -> None:
        nonlocal prepared
        if not ledger.is_first_round:
            prepared = prepare(spec, replace(prepared.clients, account=prepared.clients.account.afresh()))
        prepared = _with_tunnel(prepared, applier, is_first_try=ledger.is_first_round)
        prepared = _with_access(prepared, applier)
        prepared = _applied(prepared, applier)

    if prepared.clients.check_mode:
        outage = [Outcome.failure(failure_ref, prepared.plan.outage)] if prepared.plan.outage else []
        for outcome in (*prepared.plan.outcomes, *outage):
            ledger.record(outcome)
    else:
        ledger.settle([failure_ref], one_round)
    return Reconciled((*ledger.outcomes, *prepared.plan.standing_failures), prepared.seen.tunnel, prepared.plan)


def _with_tunnel(prepared: Prepared, applier: Applier, *, is_first_try: bool) -> Prepared:
    """Creates the tunnel or rotates its secret, and then plans again with the id and the token that result."""
    spec, seen, planned = prepared.spec, prepared.seen, prepared.plan
    applier.ledger.planned(planned.outcomes)
    if planned.failures or not spec.present or (seen.tunnel and not planned.rotates and not planned.renames):
        return prepared
    try:
        tunnel = applier.settle_tunnel(planned, seen.tunnel)
    except ConflictError as conflict:
        if is_first_try and spec.connector and not conflict.maybe_ours:  # No record says yet whose it is.
            raise KeelsonError(
                "Another run, perhaps for another cluster, has just taken its name. Run again."
            ) from None
        raise
    token = applier.tunnels.token(tunnel) if spec.needs_token else None
    exact = _replanned(prepared, replace(seen, tunnel=tunnel, token=token))
    if exact.plan.rotates:
        raise ConflictError("Cloudflare still hands out its earlier secret. Run again.")
    return exact


def _replanned(prepared: Prepared, seen: Observed) -> Prepared:
    first, exact = prepared.plan, plan(prepared.spec, seen, new_revision())
    return replace(prepared, seen=seen, plan=replace(exact, tunnel=first.tunnel, warnings=first.warnings))


def _with_access(prepared: Prepared, applier: Applier) -> Prepared:
    """Writes the applications, and then plans the rules again with the audiences that result."""
    planned = prepared.plan
    if planned.failures or not any(step.outcome.action.is_change for step in planned.access.writes):
        return prepared
    applier.write_access(planned)
    seen = replace(prepared.seen, access=read_access(prepared.clients.account, prepared.spec))
    exact = _replanned(prepared, seen)
    if any(step.outcome.action.is_change for step in exact.plan.access.writes):
        raise ConflictError("Cloudflare does not show the Access applications as they were written. Run again.")
    return exact


def _applied(prepared: Prepared, applier: Applier) -> Prepared:
    planned, tunnel = prepared.plan, prepared.seen.tunnel
    if planned.failures:
        for failure in planned.failures:
            applier.ledger.fail(failure.ref, " ".join(failure.reasons))
    elif prepared.spec.present and tunnel:
        tunnel = applier.present(planned, prepared.seen, tunnel)
    else:
        applier.absent(planned, tunnel)
    return replace(prepared, seen=replace(prepared.seen, tunnel=tunnel))
