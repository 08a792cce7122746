"""Step 2, on the controller: one plan for the whole inventory, from its variables and public facts. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Outcome, Ref, listed
from .anchors import Trusted, check_may_create, held_anchors
from .authority import stage_outcome
from .identities import Role, is_private
from .inventory import Cluster, Host, Member, assemble, title
from .messages import Authority, Duty, Order, Stage
from .orders import check_record, order_for
from .rotation import Goal, check_not_behind, next_stages, notices
from .turns import duties_of


@dataclass(frozen=True)
class Purpose:
    """Why a plan is made. By default to bootstrap, which alone makes CAs, and restarts nothing."""

    restarts: bool = False
    goals: Mapping[str, Goal] = field(default_factory=dict)  # by authority
    addresses: Mapping[str, str] = field(default_factory=dict)  # of hosts that were not inspected


@dataclass(frozen=True)
class Plan:
    """Every inspected host has an order or a refusal. Nothing is written on a refused host."""

    orders: dict[str, Order] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    duties: dict[str, Duty] = field(default_factory=dict)
    actions: dict[str, list[str]] = field(default_factory=dict)  # that each host will run
    moves: dict[str, dict[str, Stage]] = field(default_factory=dict)  # by authority

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        return (
            *(Outcome.failure(Ref("Host", "", host), cause) for host, cause in self.refusals.items()),
            *(change.outcome(host) for host, order in self.orders.items() for change in order.changes),
            *(
                Outcome(Ref("Action", host, name), Action.UPDATED)
                for host, names in self.actions.items()
                for name in names
            ),
            *(stage_outcome(host, *move) for host, moves in self.moves.items() for move in moves.items()),
        )

    def __or__(self, other: Plan) -> Plan:
        return Plan(
            self.orders | other.orders,
            self.refusals | other.refusals,
            self.warnings + other.warnings,
            self.duties | other.duties,
            self.actions | other.actions,
            self.moves | other.moves,
        )


def plan(members: Sequence[Member], purpose: Purpose | None = None) -> Plan:
    hosts = [member for member in members if isinstance(member, Host)]
    whole = Plan()
    for name in dict.fromkeys(host.cluster for host in hosts):
        try:
            cluster = assemble(name, members)
            _check_own_keys(cluster, hosts)
            whole |= _plan_cluster(cluster, purpose or Purpose())
        except KeelsonError as error:
            whole |= Plan(refusals={host.name: str(error) for host in hosts if host.cluster == name})
    return whole


def _plan_cluster(cluster: Cluster, purpose: Purpose) -> Plan:
    source, goal = cluster.authority, purpose.goals.get(cluster.authority.name)
    now = datetime.fromtimestamp(source.found.now, timezone.utc)  # by the clock that will date the certificates
    check_record(source)
    held = held_anchors(source, now, goal.anchors if goal and goal.stage is Stage.TRUST else ())
    check_may_create(cluster, held, is_bootstrap=not purpose.restarts)
    check_not_behind(cluster, held)
    authority = _authority(source, held)
    orders, refusals = {}, {}
    for host in cluster.hosts:
        try:
            orders[host.name] = order_for(host, authority, held, now)
        except KeelsonError as error:
            refusals[host.name] = str(error)
    if refusals and len(held) < len(authority.anchors):
        name, cause = next(iter(refusals.items()))
        raise KeelsonError(f"No CA is made while {name} is refused. {cause}")
    warnings = [*_expiry_warnings(cluster, held, now), *_shared_key_warnings(source, held)]
    warnings += [*_spare_key_warnings(cluster, orders), *(text for order in orders.values() for text in order.warnings)]
    due = {h.name: sorted({*h.found.pending, *orders[h.name].actions}) for h in cluster.hosts if h.name in orders}
    if not purpose.restarts:
        warnings += [f"{host} must restart {listed(names)}. pki_renew does so." for host, names in due.items() if names]
        return Plan(orders, refusals, tuple(warnings))
    duties = duties_of(cluster, orders, purpose.addresses)
    actions = {host: [name for name in names if duties[host].commands.get(name) != ()] for host, names in due.items()}
    try:
        moves = next_stages(goal, cluster, held, orders, now) if goal else {}
    except KeelsonError as error:
        return Plan(refusals={**{host.name: str(error) for host in cluster.hosts}, **refusals})
    warnings += notices(goal, held)
    return Plan(orders, refusals, tuple(warnings), duties, actions, {source.name: moves} if moves else {})


def _authority(source: Host, held: Mapping[str, Trusted]) -> Authority:
    settings = source.settings
    anchors = {
        name: replace(s, key_id=held[name].key_id if name in held else "") for name, s in settings.stores.items()
    }
    return Authority(source.name, settings.place, anchors, settings.key_type, settings.ca_days, source.found.rotations)


def _check_own_keys(cluster: Cluster, hosts: Sequence[Host]) -> None:
    """A key that two clusters trust lets the credentials of one into the other."""
    own = _anchor_keys(cluster.authority)
    for other in hosts:
        if Role.AUTHORITY in other.roles and other.cluster != cluster.name and own & _anchor_keys(other):
            raise KeelsonError(
                f"The authorities of {cluster} and {title(other.cluster)} hold the same key. "
                "Give each cluster CAs and a service-account key of its own."
            )


def _anchor_keys(authority: Host) -> set[str]:
    found = (authority.found.files.get(stored.pair.key) for stored in authority.settings.stores.values())
    return {facts.key_id for facts in found if facts and facts.key_id}


def _expiry_warnings(cluster: Cluster, held: Mapping[str, Trusted], now: datetime) -> Iterator[str]:
    for name, trusted in held.items():
        days = [leaf.days for host in cluster.hosts for leaf in host.settings.leaves if leaf.issuer == name]
        if trusted.certificate and days and trusted.certificate.not_after < now + timedelta(max(days)):
            yield (
                f"{cluster.authority.settings.stores[name].pair.public} on {cluster.authority.name} expires on "
                f"{trusted.certificate.not_after:%Y-%m-%d}, and every certificate under it ends by then."
            )


def _shared_key_warnings(authority: Host, held: Mapping[str, Trusted]) -> Iterator[str]:
    key_ids = [trusted.key_id for trusted in held.values()]
    if shared := [name for name, trusted in held.items() if key_ids.count(trusted.key_id) > 1]:
        yield (
            f"On {authority.name}, {listed(shared)} have one key, so a certificate of one passes for the others: "
            "a node's could open etcd. Give each a key of its own."
        )


def _spare_key_warnings(cluster: Cluster, orders: Mapping[str, Order]) -> Iterator[str]:
    """Such as a demoted control plane keeps. Nothing is deleted, since the inventory may be what is wrong."""
    needed: dict[str, set[str]] = defaultdict(set)
    hosts = [host for host in cluster.hosts if host.name in orders]
    for host in hosts:
        needed[host.found.location] |= {change.file for change in orders[host.name].changes}
        needed[host.found.location] |= {leaf.pair.key for leaf in host.settings.leaves}
    for host in hosts:
        if Role.CONTROL_PLANE in host.roles:  # kubeadm keeps every CA's key there, and renews with them
            needed[host.found.location] |= {anchor.pair.key for anchor in host.settings.layout.anchors.values()}
        unneeded = host.found.files.keys() - needed[host.found.location]
        spare = [file for file in unneeded if is_private(file) and "keelson-next-" not in file]
        if spare:
            yield f"{host.name} holds keys that its groups do not need: {listed(spare, 20)}. Delete them."
