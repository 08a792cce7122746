"""Takes one tunnel from reading to outcomes. After a conflict or a lost answer it reads and plans again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..cloudflare.tunnels import Tunnel
from ..core.errors import ConflictError, KeelsonError
from ..core.ledger import Ledger
from ..core.outcomes import Action, Outcome, Ref
from ..core.waiting import Deadline
from ..kube.revisions import new_revision
from .access.view import read_access
from .apply import Applier
from .notices import TunnelCode
from .observe import Clients, Observed, observe, resolved_service
from .plan import TunnelPlan, plan
from .sources.listing import HostnameSource, list_hostnames
from .sources.merging import kept_for_empty, vanished, with_listed
from .spec.desired import Spec
from .spec.flaws import UNLISTED, Flaw
from .spec.rules import IngressRule, rules_in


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
    whole, seen = _observe_with_sources(spec, clients) if spec.sources else (spec, observe(spec, clients))
    return Prepared(whole, clients, seen, plan(whole, seen, new_revision()))


def _observe_with_sources(spec: Spec, clients: Clients) -> tuple[Spec, Observed]:
    """Adds the listed hostnames. A listing that fails ends the run, and an empty one keeps what it once gave."""
    listings = [list_hostnames(clients.cluster, source) for source in spec.sources]
    warnings = [warning for _names, some in listings for warning in some]
    found = [
        replace(source.rule, hostname=name)
        for source, (names, _some) in zip(spec.sources, listings)
        for name in sorted(names)
    ]
    rules, shadowed = with_listed(spec.rules, found)
    seen = observe(replace(spec, rules=rules), clients)
    empty = [source for source, (names, _some) in zip(spec.sources, listings) if not names]
    kept = _kept_rules(spec, empty, rules, seen, clients)
    if kept:
        rules = with_listed(spec.rules, [*found, *kept])[0]
        seen = observe(replace(spec, rules=rules), clients)
    else:
        nothing = TunnelCode.TUNNEL_NOTHING_LISTED
        warnings += [nothing.notice(f"`hostnames_from` found no {source.kind} with a hostname.") for source in empty]
    cause = "`hostnames_from` lists nothing now, so the name stays published. Correct its selector"
    flaws = [Flaw(str(rule.hostname), UNLISTED, cause) for rule in kept]
    seen = replace(seen, warnings=(*seen.warnings, *warnings, *shadowed), flaws=flaws)
    return replace(spec, rules=rules, sources=()), seen


def _kept_rules(
    spec: Spec, empty: Sequence[HostnameSource], rules: Sequence[IngressRule], seen: Observed, clients: Clients
) -> list[IngressRule]:
    if not empty:
        return []
    old = rules_in(seen.config_in_force or {})
    old = tuple(rule for rule in old if not spec.policy.allow_removal.covers(str(rule.hostname)))
    services = [resolved_service(source.rule, clients) for source in spec.sources]
    return [
        rule
        for source, service in zip(spec.sources, services)
        if source in empty
        for rule in kept_for_empty(source, service, vanished(source, old, rules), services)
    ]


def carry_out(prepared: Prepared, blame: Ref) -> Reconciled:
    """Makes the planned writes. `blame` is what fails when no single write does."""
    if prepared.clients.check_mode or prepared.plan.failures:
        return Reconciled(prepared.plan.failures or _predicted(prepared, blame), prepared.seen.tunnel, prepared.plan)
    spec, ledger = prepared.spec, Ledger()
    applier = Applier(spec, prepared.clients, ledger, Deadline(spec.policy.wait_timeout))

    def one_round(_refs: object) -> None:
        nonlocal prepared
        if not ledger.is_first_round:
            prepared = prepare(spec, replace(prepared.clients, account=prepared.clients.account.afresh()))
        prepared = _with_tunnel(prepared, applier, is_first_try=ledger.is_first_round)
        prepared = _with_access(prepared, applier)
        prepared = _applied(prepared, applier)

    ledger.settle([blame], one_round)
    return Reconciled((*ledger.outcomes, *prepared.plan.standing_failures), prepared.seen.tunnel, prepared.plan)


def _predicted(prepared: Prepared, blame: Ref) -> tuple[Outcome, ...]:
    ledger = Ledger()
    for outcome in prepared.plan.outcomes:
        ledger.record(outcome)
    if prepared.plan.outage:
        ledger.fail(blame, prepared.plan.outage)
    return (*ledger.outcomes, *prepared.plan.standing_failures)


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
    seen = replace(
        seen, tunnel=tunnel, token=prepared.clients.account.tunnels.token(tunnel) if spec.needs_token else None
    )
    exact = plan(spec, seen, new_revision())
    if exact.rotates:
        raise ConflictError("Cloudflare still hands out its earlier secret. Run again.")
    return replace(prepared, seen=seen, plan=replace(exact, tunnel=planned.tunnel, warnings=planned.warnings))


def _with_access(prepared: Prepared, applier: Applier) -> Prepared:
    """Writes the applications, and then plans the rules again with the audiences that result."""
    planned = prepared.plan
    if planned.failures or not any(step.outcome.action.is_change for step in planned.access.writes):
        return prepared
    applier.write_access(planned)
    seen = replace(prepared.seen, access=read_access(prepared.clients.account, prepared.spec))
    exact = plan(prepared.spec, seen, new_revision())
    if any(step.outcome.action.is_change for step in exact.access.writes):
        raise ConflictError("Cloudflare does not show the Access applications as they were written. Run again.")
    return replace(prepared, seen=seen, plan=replace(exact, tunnel=planned.tunnel, warnings=planned.warnings))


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
