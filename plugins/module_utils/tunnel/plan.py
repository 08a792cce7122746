"""Decides everything about one tunnel before anything is written. It does no I/O."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..cloudflare.dns import Record
from ..cloudflare.tunnels import LOCAL, REMOTE
from ..core.document import dig
from ..core.errors import KeelsonError
from ..core.outcomes import Action, Diff, Outcome, Ref
from ..core.text import quoted
from ..kube.resources import DEPLOYMENTS, Object, Resource
from ..kube.steps import Step
from . import guards
from .access.doubts import doubts_about_path_checks
from .access.plan import AccessPlan, plan_access
from .connector.configuration import carried_to_remote, config_lines, local_config, remote_config
from .connector.credentials import NOT_COMPARED, FileStep, TunnelCredentials, plan_file
from .connector.deployment import CONFIG_FOLDER, credentials_key
from .connector.objects import KINDS, ObjectPlanner, is_the_operators
from .dns.records import RecordStep, doubts_about_zones, other_peoples_routes, plan_records
from .names import DROP_OWED, bare_name, owes_clean_up
from .observe import Observed
from .spec.desired import Spec
from .spec.ownership import GUARDED, TARGET_SUFFIX
from .spec.rules import IngressRule, doubts_about, has_check, rule_changes, rules_in

UNKNOWN_ID = "(new tunnel)"
_RESTART = "The tunnel's secret is rotated. Restart cloudflared with the new one: until then it cannot connect again."


@dataclass(frozen=True, repr=False)
class TunnelPlan:
    tunnel: Outcome
    config_src: str
    rotates: bool = False
    drops_connections: bool = False
    rules: Outcome | None = None  # Only a remote tunnel has this.
    config: Object = field(default_factory=dict)
    objects: Sequence[tuple[Resource, Step]] = ()
    file: FileStep | None = None
    records: Sequence[RecordStep] = ()
    warnings: tuple[str, ...] = ()
    access: AccessPlan = field(default_factory=lambda: AccessPlan(()))
    guarded_removals: frozenset[str] = frozenset()  # These names' records go before their rules.

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        steps = (
            *self.access.writes,
            *(step for _kind, step in self.objects),
            self.file,
            *self.records,
            *self.access.removals,
        )
        return (self.tunnel, *filter(None, [self.rules]), *(step.outcome for step in steps if step))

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
    if not spec.present:
        guards.check_not_stranded(left, None, (), spec.policy)
        return replace(planned, records=records, access=plan_access(spec, seen.access, ()), warnings=seen.warnings)

    old_rules = None if seen.config_in_force is None else rules_in(seen.config_in_force)
    access = plan_access(
        spec, seen.access, (seen.legacy_rule,) if seen.legacy_rule and _is_lone_catch_all(old_rules) else seen.rules
    )
    _check_guards(spec, seen, planned, left, old_rules, access.rules)
    planned = _with_config(planned, spec, seen, access.rules, tunnel_id)
    planned = _with_connector(planned, spec, seen, tunnel_id, fresh_revision)
    warnings = (
        *seen.warnings,
        *access.warnings,
        *_doubts(spec, seen, planned, access.rules),
        *doubts_about_zones(seen.dns, records),
    )
    removed = frozenset(name for name in touched.difference(spec.hostnames) if has_check(old_rules or (), name))
    return replace(planned, records=records, access=access, guarded_removals=removed, warnings=warnings)


def _check_guards(
    spec: Spec,
    seen: Observed,
    planned: TunnelPlan,
    left: Sequence[Record],
    old: Sequence[IngressRule] | None,
    new: Sequence[IngressRule],
) -> None:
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
        # Its file may have checks. Only of our own records do we know whether it does.
        routes = [record for record in seen.dns.records if record.content == seen.tunnel.id + TARGET_SUFFIX]
        doubtful = [one.name for one in routes if GUARDED in one.comment or not spec.owner.made(one.comment)]
        guards.check_access_moves_along(doubtful, new, spec.policy)


def _doubts(spec: Spec, seen: Observed, planned: TunnelPlan, rules: Sequence[IngressRule]) -> Iterator[str]:
    if planned.rotates and not spec.connector:
        yield _RESTART
    if _is_dark(spec, seen):
        yield (
            f"No connector of the tunnel {spec.name} is connected, so its hostnames serve nothing. "
            "See the pods' events and logs. With `wait`, this fails the run."
        )
    if seen.tunnel and seen.config_in_force is None and planned.config_src == REMOTE:
        yield "The file that it ran from cannot be read here. Any Access check that only that file has is dropped."
    yield from doubts_about(rules)
    releases = {spec.connector.image.rpartition(":")[2]} if spec.connector else {one.version for one in seen.running}
    yield from doubts_about_path_checks(rules, releases)
    if dig(planned.config, "originRequest", "access"):
        yield "Its top-level originRequest has `access`, which cloudflared ignores. Put it on each rule."
    if planned.config_src == LOCAL and not spec.connector and any(rule.checks_access for rule in rules):
        yield "Its Access checks hold only once cloudflared runs from the returned `config`, which we cannot see."


def _is_dark(spec: Spec, seen: Observed) -> bool:
    """Returns whether a connector that an earlier run deployed has not reached Cloudflare."""
    has_pods = bool(spec.connector and dig(seen.objects.get(DEPLOYMENTS), "spec", "replicas"))
    return has_pods and seen.tunnel is not None and seen.tunnel.status in ("inactive", "down")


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
    drops = (rotates and spec.policy.drop_connections) or tunnel.name.endswith(DROP_OWED)
    reasons = {
        "its secret is rotated": rotates,
        "its old connections are dropped": drops,
        "an earlier run's removal from Access is finished": owes_clean_up(tunnel.name),
    }
    changes = list(filter(reasons.get, reasons))
    notes = [NOT_COMPARED] if spec.secret and not seen.token else []
    if bare_name(tunnel.name) != spec.name:
        notes.append(f"at Cloudflare it is named {quoted(tunnel.name)}")
    outcome = Outcome(spec.ref, Action.UPDATED if changes else Action.UNCHANGED, (*changes, *notes))
    return TunnelPlan(outcome, spec.config_src or tunnel.config_src, rotates, drops)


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
    return TunnelPlan(
        tunnel=Outcome(spec.ref, Action.DELETED, ("no longer wanted",))
        if seen.tunnel
        else Outcome(spec.ref, Action.UNCHANGED),
        config_src=seen.tunnel.config_src if seen.tunnel else spec.default_config_src,
        objects=[(kind, planner.removal(kind)) for kind in reversed(KINDS)] if planner else (),
        file=plan_file(spec, seen.file, credentials) if spec.credentials_file else None,
    )
