"""Plans one phase for the whole inventory, from its variables and the hosts' public facts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone

from ...core.errors import KeelsonError
from ...core.notices import Notice
from ..model.calls import Schedule
from ..model.plans import Authority, HostPlan
from ..model.stored import Stage
from .clocks import check_authority_clock, check_host_clock
from .clusters import Cluster, Host, Member, assemble
from .drop_proof import probes_to_issue
from .endpoints import check_dropped_names_are_unused, check_new_names_are_served
from .external_etcd import without_external_etcd
from .host_plan import check_marker, plan_host
from .peers import plan_restarts
from .phases import BOOTSTRAP, Phase, Work
from .problems import unaccepted_problems
from .rotation import check_not_behind
from .schedule import schedule
from .situation import Situation
from .takeover import as_found
from .trust_roots import LoadedTrustRoot, check_may_create, load_trust_roots
from .warnings import cluster_notices


@dataclass(frozen=True)
class PlanOptions:
    """What a plan is made for, beside the hosts' own settings."""

    phase: Phase = BOOTSTRAP
    is_dry: bool = False
    addresses: Mapping[str, str] = field(default_factory=dict)  # They reach the servers that were not inspected.


@dataclass(frozen=True)
class Plan:
    """One phase of any number of clusters. Each inspected host has a plan or a refusal, which leaves it untouched."""

    host_plans: dict[str, HostPlan] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # Each of these hosts fails once its work is done.
    warnings: tuple[Notice, ...] = ()
    schedule: Schedule = field(default_factory=dict)

    def __or__(self, other: Plan) -> Plan:
        """Joins the plans of different clusters, which roll side by side."""
        slots = self.schedule.keys() | other.schedule.keys()
        return Plan(
            host_plans=self.host_plans | other.host_plans,
            refusals=self.refusals | other.refusals,
            problems=self.problems | other.problems,
            warnings=self.warnings + other.warnings,
            schedule={slot: self.schedule.get(slot, {}) | other.schedule.get(slot, {}) for slot in slots},
        )


def plan(members: Sequence[Member], options: PlanOptions | None = None) -> Plan:
    """Plans each cluster alone, so that a refused cluster does not stop another."""
    hosts = [member for member in members if isinstance(member, Host)]
    options = options or PlanOptions()
    whole = Plan()
    for name in dict.fromkeys(host.cluster for host in hosts):
        try:
            cluster, warnings = without_external_etcd(
                assemble(name, members, is_bootstrap=options.phase.work is Work.ISSUE)
            )
            whole |= _plan_cluster(cluster, options) | Plan(warnings=warnings)
        except KeelsonError as error:
            whole |= Plan(refusals={host.name: str(error) for host in hosts if host.cluster == name})
    return whole


def _plan_cluster(cluster: Cluster, options: PlanOptions) -> Plan:
    authority, phase = cluster.authority, options.phase
    now = datetime.fromtimestamp(authority.found.now + authority.seconds_since, timezone.utc)
    check_marker(authority)
    check_authority_clock(cluster)
    is_beginning = phase.stage is Stage.TRUST and phase.work in (Work.ASK, Work.ENTER)
    roots = load_trust_roots(authority, now, authority.settings.options.trust_roots if is_beginning else ())
    check_may_create(cluster, roots, is_bootstrap=phase.work is Work.ISSUE)
    check_not_behind(cluster, roots)

    hosts = {host.name: as_found(host, roots, is_bootstrap=phase.work is Work.ISSUE) for host in cluster.hosts}
    cluster = replace(cluster, authority=hosts[authority.name], hosts=tuple(hosts.values()))
    files = _plan_files(cluster, roots, now)
    restart_plans = plan_restarts(cluster, files.host_plans, options.addresses)
    situation = Situation(phase, options.is_dry, now, cluster, roots, files.host_plans, restart_plans)
    try:
        rounds = schedule(situation)
    except KeelsonError as error:
        return Plan(refusals={host.name: str(error) for host in cluster.hosts} | files.refusals)
    is_judged = phase.is_last and phase.stage is None  # A rotation is how several of these problems are mended.
    problems = unaccepted_problems(situation) if is_judged else {}
    return files | Plan(problems=problems, warnings=tuple(cluster_notices(situation)), schedule=rounds)


def _refused_for_names(cluster: Cluster, admitted: set[str]) -> dict[str, str]:
    """A refused host keeps its names and its kubeconfigs, which can be a reason to refuse another."""
    refusals = {}
    for host in (host for host in cluster.hosts if host.name in admitted):
        try:
            check_dropped_names_are_unused(host, cluster, admitted)
            check_new_names_are_served(host, cluster, admitted)
        except KeelsonError as error:
            refusals[host.name] = str(error)
    return refusals | _refused_for_names(cluster, admitted - refusals.keys()) if refusals else {}


def _plan_files(cluster: Cluster, roots: Mapping[str, LoadedTrustRoot], now: datetime) -> Plan:
    authority = _authority(cluster.authority, roots)
    host_plans = {}
    refusals = {}
    everyone = {host.name for host in cluster.hosts}
    for host in cluster.hosts:
        try:
            check_host_clock(host, cluster.authority)
            check_new_names_are_served(host, cluster, everyone)
            host_plans[host.name] = plan_host(host, authority, roots, now, tuple(probes_to_issue(host, roots)))
        except KeelsonError as error:
            refusals[host.name] = str(error)
    refusals |= _refused_for_names(cluster, set(host_plans))
    host_plans = {name: host_plan for name, host_plan in host_plans.items() if name not in refusals}
    creates_a_ca = len(roots) < len(authority.trust_roots)
    if refusals and creates_a_ca:
        name, cause = next(iter(refusals.items()))
        raise KeelsonError(f"No CA is made while {name} is refused. {cause}")
    return Plan(host_plans, refusals)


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
