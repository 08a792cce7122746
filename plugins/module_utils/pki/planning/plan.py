"""Makes one plan for the whole inventory, from its variables and the hosts' public facts. This is step 2 of a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from itertools import zip_longest

from ...core.errors import KeelsonError
from ...core.outcomes import Action, Outcome, Ref
from ...core.text import listed
from ..model.plans import Authority, HostPlan
from ..model.restarts import ClusterPlan, RestartPlan
from ..model.stored import Stage
from .clocks import check_authority_clock, check_host_clock
from .cluster_plan import outlook, plan_cluster_work, plan_pod_restarts, plan_token_renewals
from .clusters import Cluster, Host, Member, assemble
from .endpoints import check_dropped_names_are_unused, check_new_names_are_served
from .external_etcd import without_external_etcd
from .host_plan import check_marker, plan_host
from .phases import BOOTSTRAP, Phase
from .restart_order import batches_of, plan_restarts
from .rotation import check_not_behind, next_stages, notices, stage_outcome
from .rotation_guards import RotationTarget
from .trust_roots import LoadedTrustRoot, check_may_create, load_trust_roots
from .warnings import cluster_warnings


@dataclass(frozen=True)
class PlanOptions:
    """What a plan is made for, beside the hosts' own settings."""

    phase: Phase = BOOTSTRAP
    targets: Mapping[str, RotationTarget] = field(default_factory=dict)  # The keys are authorities.
    addresses: Mapping[str, str] = field(default_factory=dict)  # They reach the servers that were not inspected.


@dataclass(frozen=True)
class Plan:
    """The plan for any number of clusters. Each inspected host has a plan or a refusal, which leaves it untouched."""

    host_plans: dict[str, HostPlan] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    restart_plans: dict[str, RestartPlan] = field(default_factory=dict)
    actions: dict[str, list[str]] = field(default_factory=dict)  # Each host will run these restarts.
    batches: tuple[tuple[str, ...], ...] = ()  # The hosts of one batch take their turn together.
    next_stages: dict[str, dict[str, Stage]] = field(default_factory=dict)  # The keys are authorities.
    outlooks: dict[str, list[str]] = field(default_factory=dict)  # Each authority says what its next stages bring.
    token_renewals: dict[str, str] = field(default_factory=dict)  # Each host replaces its pods' tokens of this key.
    cluster_plans: dict[str, ClusterPlan] = field(default_factory=dict)  # The keys are control planes.

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        outcomes = [Outcome.failure(Ref("Host", "", host), cause) for host, cause in self.refusals.items()]
        for host, host_plan in self.host_plans.items():
            outcomes += [change.outcome(host) for change in host_plan.changes]
        for host, names in self.actions.items():
            outcomes += [Outcome(Ref("Action", host, name), Action.UPDATED) for name in names]
        for host, stages in self.next_stages.items():
            outcomes += [stage_outcome(host, name, stage) for name, stage in stages.items()]
        return tuple(outcomes)

    def __or__(self, other: Plan) -> Plan:
        """Joins the plans of different clusters, which roll side by side."""
        side_by_side = zip_longest(self.batches, other.batches, fillvalue=())
        return Plan(
            host_plans=self.host_plans | other.host_plans,
            refusals=self.refusals | other.refusals,
            warnings=self.warnings + other.warnings,
            restart_plans=self.restart_plans | other.restart_plans,
            actions=self.actions | other.actions,
            batches=tuple(ours + theirs for ours, theirs in side_by_side),
            next_stages=self.next_stages | other.next_stages,
            outlooks=self.outlooks | other.outlooks,
            token_renewals=self.token_renewals | other.token_renewals,
            cluster_plans=self.cluster_plans | other.cluster_plans,
        )


def plan(members: Sequence[Member], options: PlanOptions | None = None) -> Plan:
    """Plans each cluster alone, so that a refused cluster does not stop another."""
    hosts = [member for member in members if isinstance(member, Host)]
    whole = Plan()
    for name in dict.fromkeys(host.cluster for host in hosts):
        try:
            cluster, warnings = without_external_etcd(assemble(name, members))
            whole |= _plan_cluster(cluster, options or PlanOptions()) | Plan(warnings=warnings)
        except KeelsonError as error:
            whole |= Plan(refusals={host.name: str(error) for host in hosts if host.cluster == name})
    return whole


def _plan_cluster(cluster: Cluster, options: PlanOptions) -> Plan:
    source = cluster.authority
    target = options.targets.get(source.name)
    now = datetime.fromtimestamp(source.found.now, timezone.utc)  # The authority's clock will date the certificates.
    check_marker(source)
    check_authority_clock(cluster)
    roots = load_trust_roots(source, now, may_have_expired=target.being_replaced if target else ())
    check_may_create(cluster, roots, is_bootstrap=not options.phase.restarts)
    check_not_behind(cluster, roots)

    files = _plan_files(cluster, roots, now)
    due = _due_restarts(cluster, files.host_plans)
    if not options.phase.restarts:
        reminders = [f"{host} must restart {listed(names)}. pki_renew does so." for host, names in due.items()]
        return files | Plan(warnings=tuple(reminders))

    if options.phase.restarts_pods:
        restarts = target and plan_pod_restarts(cluster, roots, target)
        work = plan_cluster_work(cluster, roots, files.host_plans, options.phase, restarts) if restarts else {}
        restart_plans = plan_restarts(cluster, files.host_plans, options.addresses) if work else {}
        return Plan(refusals=files.refusals, restart_plans=restart_plans, cluster_plans=work)

    planned = files | _plan_restarts(cluster, files.host_plans, due, options)
    planned |= Plan(warnings=notices(target, cluster, roots))
    if target is None:
        return planned if options.phase.enters else planned | _after_the_turns(cluster, roots, planned, options.phase)
    try:
        stages = next_stages(target, cluster, roots, files.host_plans, now)
    except KeelsonError as error:
        return Plan(refusals={host.name: str(error) for host in cluster.hosts} | files.refusals)
    if not stages:
        return planned
    coming = list(outlook(cluster, target, stages))
    return planned | Plan(next_stages={source.name: stages}, outlooks={source.name: coming})


def _after_the_turns(cluster: Cluster, roots: Mapping[str, LoadedTrustRoot], planned: Plan, phase: Phase) -> Plan:
    """Plans the work on the running cluster. It is checked even with no change, as an earlier check may have failed."""
    has_work = planned.actions or any(host_plan.has_work for host_plan in planned.host_plans.values())
    work = plan_cluster_work(cluster, roots, planned.host_plans, phase, None)
    unchecked = f"Whether {cluster} works was not checked, since this run has no API server with a port in `pki_ports`."
    return Plan(
        warnings=(unchecked,) if has_work and not work else (),
        token_renewals=plan_token_renewals(cluster, roots, planned.host_plans),
        cluster_plans=work,
    )


def _plan_files(cluster: Cluster, roots: Mapping[str, LoadedTrustRoot], now: datetime) -> Plan:
    authority = _authority(cluster.authority, roots)
    host_plans = {}
    refusals = {}
    for host in cluster.hosts:
        try:
            check_host_clock(host, cluster.authority)
            check_new_names_are_served(host, cluster)
            host_plans[host.name] = plan_host(host, authority, roots, now)
        except KeelsonError as error:
            refusals[host.name] = str(error)
    admitted = set(host_plans)
    for host in cluster.hosts:
        try:
            check_dropped_names_are_unused(host, cluster, admitted)
        except KeelsonError as error:
            refusals.setdefault(host.name, str(error))
            host_plans.pop(host.name, None)
    creates_a_ca = len(roots) < len(authority.trust_roots)
    if refusals and creates_a_ca:
        name, cause = next(iter(refusals.items()))
        raise KeelsonError(f"No CA is made while {name} is refused. {cause}")
    return Plan(host_plans, refusals, tuple(cluster_warnings(cluster, roots, host_plans, now)))


def _due_restarts(cluster: Cluster, host_plans: Mapping[str, HostPlan]) -> dict[str, list[str]]:
    """Returns the restarts that an earlier run left pending, and those that this plan makes due."""
    due = {}
    for host in cluster.hosts:
        if host.name in host_plans and (names := {*host.found.pending, *host_plans[host.name].actions}):
            due[host.name] = sorted(names)
    return due


def _plan_restarts(
    cluster: Cluster, host_plans: Mapping[str, HostPlan], due: Mapping[str, list[str]], options: PlanOptions
) -> Plan:
    restart_plans = plan_restarts(cluster, host_plans, options.addresses)
    actions = {}
    for host, names in due.items():
        if wanted := [name for name in names if not restart_plans[host].is_turned_off(name)]:
            actions[host] = wanted
    busy = {host for host, host_plan in host_plans.items() if host_plan.has_work or host in due}
    batches = () if options.phase.enters else batches_of(cluster, host_plans, busy)
    return Plan(restart_plans=restart_plans, actions=actions, batches=batches)


def _authority(source: Host, roots: Mapping[str, LoadedTrustRoot]) -> Authority:
    settings = source.settings
    trust_roots = dict(settings.authority_files)
    for name, root in roots.items():
        trust_roots[name] = replace(trust_roots[name], key_id=root.key_id)
    return Authority(
        host=source.name,
        folder_spec=settings.folder_spec,
        trust_roots=trust_roots,
        key_type=settings.key_type,
        days=settings.ca_days,
        rotations=source.found.rotations,
    )
