"""Takes one tunnel from reading to outcomes. After a conflict or a lost answer it reads and plans again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..cloudflare.tunnels import Tunnel
from ..core.errors import ConflictError, KeelsonError
from ..core.ledger import Ledger
from ..core.outcomes import Action, Outcome, Ref
from ..core.text import listed
from ..core.waiting import Deadline
from ..kube.revisions import new_revision
from .access.view import read_access
from .apply import Applier
from .observe import Clients, Observed, observe, resolved_service
from .plan import TunnelPlan, plan
from .sources.listing import list_hostnames
from .sources.merging import check_removals, kept_for_empty, vanished, with_listed
from .spec.desired import Spec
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
    kept, notes = _kept_names(spec, [bool(names) for names, _some in listings], rules, seen, clients)
    warnings += notes
    if kept:
        rules = with_listed(spec.rules, [*found, *kept])[0]
        seen = observe(replace(spec, rules=rules), clients)
    return replace(spec, rules=rules, sources=()), replace(seen, warnings=(*seen.warnings, *warnings, *shadowed))


def _kept_names(
    spec: Spec, has_names: Sequence[bool], rules: Sequence[IngressRule], seen: Observed, clients: Clients
) -> tuple[list[IngressRule], list[str]]:
    """Returns the rules that empty listings keep, with a warning for each listing. It refuses too many removals."""
    old = rules_in(seen.config_in_force or {})
    services = [resolved_service(source.rule, clients) for source in spec.sources]
    kept: list[IngressRule] = []
    removed: set[str] = set()
    warnings = []
    for source, service, lists_some in zip(spec.sources, services, has_names):
        gone = vanished(source, old, rules)
        removed.update(str(rule.hostname) for rule in gone)
        if not lists_some:
            own = kept_for_empty(source, service, gone, services)
            kept += own
            names = f": {listed(map(str, own))} stay" if own else ""
            warnings.append(f"`hostnames_from` found no {source.kind} with a hostname, so it removes none{names}.")
    check_removals(removed - {rule.hostname for rule in kept}, spec.policy.max_removals)
    return kept, warnings


def carry_out(prepared: Prepared, blame: Ref) -> Reconciled:
    """Makes the planned writes. `blame` is what fails when no single write does."""
    if prepared.clients.check_mode or prepared.plan.failures:
        return Reconciled(prepared.plan.failures or prepared.plan.outcomes, prepared.seen.tunnel, prepared.plan)
    spec, ledger = prepared.spec, Ledger()
    applier = Applier(spec, prepared.clients, ledger, Deadline(spec.policy.wait_timeout))

    def one_round(_refs: object) -> None:
        nonlocal prepared
        if not ledger.is_first_round:
            prepared = prepare(spec, replace(prepared.clients, account=prepared.clients.account.afresh()))
        prepared = _with_tunnel(prepared, applier, is_first_try=ledger.is_first_round)
        prepared = _with_access(prepared, applier)
        _apply(prepared, applier)

    ledger.settle([blame], one_round)
    return Reconciled(ledger.outcomes, prepared.seen.tunnel, prepared.plan)


def _with_tunnel(prepared: Prepared, applier: Applier, *, is_first_try: bool) -> Prepared:
    """Creates the tunnel or rotates its secret, and then plans again with the id and the token that result."""
    spec, seen, planned = prepared.spec, prepared.seen, prepared.plan
    applier.ledger.planned(planned.outcomes)
    if planned.failures or not spec.present or (seen.tunnel and not planned.rotates):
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


def _apply(prepared: Prepared, applier: Applier) -> None:
    planned, tunnel = prepared.plan, prepared.seen.tunnel
    if planned.failures:
        for failure in planned.failures:
            applier.ledger.fail(failure.ref, " ".join(failure.reasons))
    elif prepared.spec.present and tunnel:
        applier.present(planned, prepared.seen, tunnel)
    else:
        applier.absent(planned, tunnel)
