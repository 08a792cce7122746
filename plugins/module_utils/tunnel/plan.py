"""Decides everything about one tunnel before anything is written. It does no I/O."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..cloudflare.dns import Record
from ..cloudflare.tunnels import LOCAL, REMOTE, Tunnel
from ..core.document import dig
from ..core.errors import KeelsonError
from ..core.notices import Code, Notice
from ..core.outcomes import Action, Diff, Outcome, Ref
from ..core.text import quoted
from ..kube.resources import DEPLOYMENTS, Object, Resource
from ..kube.steps import Step
from . import guards
from .access.plan import AccessPlan, plan_access
from .connector.configuration import carried_to_remote, config_lines, local_config, remote_config
from .connector.credentials import NOT_COMPARED, FileStep, TunnelCredentials, plan_file
from .connector.deployment import CONFIG_FOLDER, credentials_key
from .connector.objects import KINDS, ObjectPlanner, is_the_operators
from .connector.releases import flaws_of_releases, path_checks, release_of
from .dns.records import RecordStep, flaws_of_zones, notices_about_zones, other_peoples_routes, plan_records
from .names import ROTATING_SUFFIX, bare_name, owes_clean_up
from .observe import Observed
from .readiness import outage_of
from .spec.desired import Spec
from .spec.flaws import EXPOSED, Flaw
from .spec.ownership import GUARDED, TARGET_SUFFIX
from .spec.rules import IngressRule, has_check, rule_changes, rules_in

UNKNOWN_ID = "(new tunnel)"


@dataclass(frozen=True, repr=False)
class TunnelPlan:
    tunnel: Outcome
    config_src: str
    rotates: bool = False
    drops_connections: bool = False
    renames: bool = False
    rules: Outcome | None = None  # Only a remote tunnel has this.
    config: Object = field(default_factory=dict)
    objects: Sequence[tuple[Resource, Step]] = ()
    file: FileStep | None = None
    records: Sequence[RecordStep] = ()
    warnings: tuple[Notice, ...] = ()
    access: AccessPlan = field(default_factory=lambda: AccessPlan(()))
    guarded_removals: frozenset[str] = frozenset()  # These names' records go before their rules.
    standing_failures: tuple[Outcome, ...] = ()  # These fail the run, and hold up no write.
    outage: str | None = None  # The connector does not serve, and nothing in this plan will change that.

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        objects = (step for _kind, step in self.objects)
        steps = (*self.access.writes, *objects, self.file, *self.records, *self.access.removals)
        return (self.tunnel, *filter(None, [self.rules]), *(step.outcome for step in steps if step))

    @property
    def starts_pods(self) -> bool:
        return any(kind is DEPLOYMENTS and step.outcome.action.is_change for kind, step in self.objects)

    @property
    def failures(self) -> tuple[Outcome, ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.action is Action.FAILED)


def plan(spec: Spec, seen: Observed, fresh_revision: str) -> TunnelPlan:
    tunnel_id = seen.tunnel.id if seen.tunnel else UNKNOWN_ID
    routes = other_peoples_routes(spec, seen.dns, tunnel_id)
    guards.check_unshared(routes, spec.policy)
    planned = _tunnel(spec, seen) if spec.present else _removal(spec, seen, tunnel_id)
    from_operator = any(map(is_the_operators, seen.objects.values()))
    records = plan_records(spec, seen.dns, tunnel_id, from_operator=from_operator, is_local=planned.config_src == LOCAL)
    touched = {step.outcome.ref.name for step in records}
    left = [route for route in routes if route.name not in touched]
    planned = replace(planned, records=records, warnings=(*seen.warnings, *notices_about_zones(seen.dns, records)))
    guards.check_records_reachable(seen.rules_in_force or (), seen.rules, seen.dns.closed_zones, spec.policy)
    if not spec.present:
        guards.check_not_stranded(left, None, (), spec.policy)
        return replace(planned, access=plan_access(spec, seen.access, ()))
    return _presence(planned, spec, seen, left, fresh_revision)


def _presence(
    planned: TunnelPlan, spec: Spec, seen: Observed, left: Sequence[Record], fresh_revision: str
) -> TunnelPlan:
    tunnel_id, old_rules = seen.tunnel.id if seen.tunnel else UNKNOWN_ID, seen.rules_in_force
    rules = (seen.legacy_rule,) if seen.legacy_rule and _is_lone_catch_all(old_rules) else seen.rules
    access = plan_access(spec, seen.access, rules)
    _check_rules(spec, seen, access.rules)
    _check_guards(spec, seen, planned, left, access.rules)
    planned = _with_config(replace(planned, access=access), spec, seen, access.rules, tunnel_id)
    planned = _with_connector(planned, spec, seen, tunnel_id, fresh_revision)
    removed = {step.outcome.ref.name for step in planned.records}.difference(spec.hostnames)
    return replace(
        planned,
        guarded_removals=frozenset(name for name in removed if has_check(old_rules or (), name)),
        warnings=(*planned.warnings, *_notices(spec, seen, planned)),
        standing_failures=_standing_failures(spec, seen, planned),
        outage=_outage(spec, seen, planned),
    )


def _check_rules(spec: Spec, seen: Observed, rules: Sequence[IngressRule]) -> None:
    guards.check_schemes(rules)
    guards.check_flawless(guards.flaws_of_checks(rules), spec.policy)
    checks = path_checks(rules)
    if spec.connector:
        guards.check_flawless(flaws_of_releases(checks, [release_of(spec.connector.image)]), spec.policy)
    new_checks = [rule for rule in checks if rule not in (seen.rules_in_force or ())]
    guards.check_flawless(flaws_of_releases(new_checks, seen.releases), spec.policy)
    guards.check_removals(_published(spec, seen), rules, spec.policy)


def _published(spec: Spec, seen: Observed) -> set[str]:
    with_record = {record.name for record in seen.dns.records if spec.owner.made(record.comment)}
    return with_record | {rule.hostname for rule in seen.rules_in_force or () if rule.hostname}


def _standing_failures(spec: Spec, seen: Observed, planned: TunnelPlan) -> tuple[Outcome, ...]:
    """Returns the flaws of the names that are published already, and refuses any other name that has one."""
    rules = planned.access.rules
    flaws = [*planned.access.flaws, *flaws_of_zones(seen.dns)]
    if dig(planned.config, "originRequest", "access", "required"):
        cause = "The tunnel's top-level originRequest has `access`, which cloudflared ignores. Put it on the rule"
        flaws += [Flaw(rule.hostname or "*", EXPOSED, cause) for rule in rules if rule.is_open]
    published = _published(spec, seen)
    guards.check_flawless((flaw for flaw in flaws if flaw.hostname not in published), spec.policy)
    if not planned.starts_pods:
        flaws += flaws_of_releases(path_checks(rules), seen.releases)
    return tuple(flaw.failure for flaw in dict.fromkeys(flaws) if not flaw.is_accepted(spec.policy))


def _outage(spec: Spec, seen: Observed, planned: TunnelPlan) -> str | None:
    if seen.tunnel is None or planned.starts_pods or planned.drops_connections:
        return None
    return outage_of(spec, seen.tunnel, seen.running, seen.objects.get(DEPLOYMENTS))


def _check_guards(
    spec: Spec, seen: Observed, planned: TunnelPlan, left: Sequence[Record], new: Sequence[IngressRule]
) -> None:
    old = seen.rules_in_force
    guards.check_wholly_guarded(spec.audiences, new)
    guards.check_access_moves_along(seen.guarded_elsewhere, new, spec.policy)
    if planned.config_src == LOCAL and not spec.connector:
        if spec.audiences:
            raise KeelsonError(
                "`access` needs rules that we can see go live. Set `connector`, or `config_src: cloudflare`."
            )
        return
    guards.check_not_stranded(left, old, new, spec.policy)
    guards.check_access_kept(old or (), new, spec.policy)
    if old is None and seen.tunnel and planned.config_src == REMOTE:
        guards.check_access_moves_along(_perhaps_guarded(spec, seen, seen.tunnel), new, spec.policy)


def _perhaps_guarded(spec: Spec, seen: Observed, tunnel: Tunnel) -> list[str]:
    """A file that we cannot read may have checks. Only of our own records do we know whether it does."""
    routes = [record for record in seen.dns.records if record.content == tunnel.id + TARGET_SUFFIX]
    names = [route.name for route in routes if GUARDED in route.comment or not spec.owner.made(route.comment)]
    return names if tunnel.status == "inactive" else [*names, *filter(None, spec.without_dns)]


def _notices(spec: Spec, seen: Observed, planned: TunnelPlan) -> Iterator[Notice]:
    if spec.connector:
        return
    if planned.rotates:
        yield Code.TUNNEL_RESTART_DUE.notice(
            "The tunnel's secret is rotated. Restart cloudflared with the new one: until then it cannot connect again."
        )
    if not seen.running and (checks := path_checks(planned.access.rules)):
        yield Code.TUNNEL_NEEDS_NEWER_CONNECTOR.notice(
            f"The check on {checks[0]} holds only with cloudflared 2026.11.0 or later."
        )
    if planned.config_src == LOCAL and any(rule.checks_access for rule in planned.access.rules):
        yield Code.TUNNEL_CONFIG_IS_YOURS.notice(
            "Its Access checks hold only once cloudflared runs from the returned `config`, which we cannot see."
        )


def _with_connector(planned: TunnelPlan, spec: Spec, seen: Observed, tunnel_id: str, fresh_revision: str) -> TunnelPlan:
    """Adds what cloudflared runs from: the objects in the cluster, and the credentials file."""
    token = replace(seen.token, secret=spec.secret) if seen.token and spec.secret else seen.token
    credentials = TunnelCredentials(seen.account_id, tunnel_id, token)
    if spec.connector:
        local = planned.config if planned.config_src == LOCAL else None
        objects = ObjectPlanner(spec, spec.connector, seen.objects).present(credentials, local, fresh_revision)
        planned = replace(planned, objects=objects)
    if spec.credentials_file:
        planned = replace(planned, file=plan_file(spec, seen.file, credentials))
    return planned


def _tunnel(spec: Spec, seen: Observed) -> TunnelPlan:
    tunnel = seen.tunnel
    if tunnel is None:
        return TunnelPlan(Outcome(spec.ref, Action.CREATED, ("missing",)), spec.config_src or spec.default_config_src)
    if (spec.config_src, tunnel.config_src) == (LOCAL, REMOTE):
        raise KeelsonError(
            "It is configured remotely, which Cloudflare cannot undo. Drop `config_src`, or use a new name."
        )
    rotates = bool(spec.secret and seen.token and seen.token.secret != spec.secret)
    renames = bare_name(tunnel.name) == spec.former_name
    drops = (rotates and spec.policy.drop_connections) or tunnel.name.endswith(ROTATING_SUFFIX)
    reasons = {
        "it is renamed": renames,
        "its secret is rotated": rotates,
        "its old connections are dropped": drops,
        "an earlier run's removal from Access is finished": owes_clean_up(tunnel.name),
    }
    changes = list(filter(reasons.get, reasons))
    outcome = Outcome(
        spec.ref, Action.UPDATED if changes else Action.UNCHANGED, (*changes, *_notes(spec, seen, tunnel))
    )
    return TunnelPlan(outcome, spec.config_src or tunnel.config_src, rotates, drops, renames)


def _notes(spec: Spec, seen: Observed, tunnel: Tunnel) -> Iterator[str]:
    if spec.secret and not seen.token:
        yield NOT_COMPARED
    if bare_name(tunnel.name) not in (spec.name, spec.former_name):
        yield f"at Cloudflare it is named {quoted(tunnel.name)}"


def _is_lone_catch_all(rules: Sequence[IngressRule] | None) -> bool:
    return rules is not None and len(rules) == 1 and rules[0].is_catch_all and rules[0].reaches_an_origin


def _with_config(
    planned: TunnelPlan, spec: Spec, seen: Observed, rules: Sequence[IngressRule], tunnel_id: str
) -> TunnelPlan:
    if planned.config_src == LOCAL:
        path = f"{CONFIG_FOLDER}/{credentials_key(tunnel_id)}" if spec.connector else spec.credentials_file
        return replace(planned, config=local_config(seen.config_in_force or {}, rules, tunnel_id, path))
    is_converted = seen.tunnel is not None and seen.tunnel.config_src == LOCAL
    kept = carried_to_remote(seen.config_in_force or {}) if is_converted else seen.remote_config
    config, ref = remote_config(kept, rules), Ref("TunnelConfiguration", "", spec.name)
    old, diff = rules_in(seen.remote_config), Diff(config_lines(seen.config_in_force or {}), config_lines(config))
    if is_converted:
        outcome = Outcome(ref, Action.CREATED, ("the tunnel becomes remotely configured, for good",), diff)
    elif not old:
        outcome = Outcome(ref, Action.CREATED, ("missing", *rule_changes((), rules)), diff)
    elif old != tuple(rules):
        outcome = Outcome(ref, Action.UPDATED, rule_changes(old, rules), diff)
    else:
        outcome = Outcome(ref, Action.UNCHANGED)
    return replace(planned, rules=outcome, config=config)


def _removal(spec: Spec, seen: Observed, tunnel_id: str) -> TunnelPlan:
    planner = ObjectPlanner(spec, spec.connector, seen.objects) if spec.connector else None
    credentials = TunnelCredentials(seen.account_id, tunnel_id, None)
    deletion = Outcome(spec.ref, Action.DELETED, ("no longer wanted",))
    return TunnelPlan(
        tunnel=deletion if seen.tunnel else Outcome(spec.ref, Action.UNCHANGED),
        config_src=seen.tunnel.config_src if seen.tunnel else spec.default_config_src,
        objects=[(kind, planner.removal(kind)) for kind in reversed(KINDS)] if planner else (),
        file=plan_file(spec, seen.file, credentials) if spec.credentials_file else None,
    )
