"""Decides everything about one tunnel before anything is written. It does no I/O."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..cloudflare.tunnels import LOCAL, REMOTE
from ..core.errors import KeelsonError
from ..core.outcomes import Action, Diff, Outcome, Ref
from ..core.text import quoted
from ..kube.resources import CONFIG_MAPS, Object, Resource
from ..kube.steps import Step
from . import guards
from .connector.configuration import carried_to_remote, config_lines, local_config, remote_config
from .connector.credentials import NOT_COMPARED, Credentials, FileStep, plan_file
from .connector.deployment import CONFIG_FOLDER, credentials_key
from .connector.objects import KINDS, ObjectPlanner, is_the_operators, stored_config
from .dns.records import RecordStep, doubts_about_zones, other_peoples_routes, plan_records
from .observe import DROP_OWED, Observed
from .spec.desired import Spec
from .spec.rules import Rule, doubts_about, rules_in

UNKNOWN_ID = "(new tunnel)"
_RESTART = "The tunnel's secret is rotated. Restart cloudflared with the new one: until then it cannot connect again."


@dataclass(frozen=True, repr=False)
class Plan:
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

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        steps = (*(step for _kind, step in self.objects), self.file, *self.records)
        return (self.tunnel, *filter(None, [self.rules]), *(step.outcome for step in steps if step))

    @property
    def failures(self) -> tuple[Outcome, ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.action is Action.FAILED)


def plan(spec: Spec, seen: Observed, fresh_revision: str) -> Plan:
    tunnel_id = seen.tunnel.id if seen.tunnel else UNKNOWN_ID
    routes = other_peoples_routes(spec, seen.dns, tunnel_id)
    guards.check_unshared(routes, spec.policy)
    from_operator = any(map(is_the_operators, seen.objects.values()))
    records = plan_records(spec, seen.dns, tunnel_id, from_operator=from_operator)
    touched = {step.outcome.ref.name for step in records}
    left = [route for route in routes if route.name not in touched]
    if not spec.present:
        guards.check_not_stranded(left, None, (), spec.policy)
        return replace(_removal(spec, seen, tunnel_id), records=records, warnings=seen.warnings)

    planned = _tunnel(spec, seen)
    old_config = _config_in_force(seen)
    old_rules = None if old_config is None else rules_in(old_config)
    rules = (seen.legacy_rule,) if seen.legacy_rule and _is_lone_catch_all(old_rules) else seen.rules
    if planned.config_src == REMOTE or spec.connector:
        guards.check_not_stranded(left, old_rules, rules, spec.policy)
        guards.check_access_kept(old_rules or (), rules, spec.policy)
    planned = _with_config(planned, spec, seen, rules, tunnel_id)
    planned = _with_connector(planned, spec, seen, tunnel_id, fresh_revision)

    warnings = list(seen.warnings)
    if planned.rotates and not spec.connector:
        warnings.append(_RESTART)
    warnings += [*doubts_about(rules), *doubts_about_zones(seen.dns, records)]
    return replace(planned, records=records, warnings=tuple(warnings))


def _with_connector(planned: Plan, spec: Spec, seen: Observed, tunnel_id: str, fresh_revision: str) -> Plan:
    """Adds what cloudflared runs from: the objects in the cluster, and the credentials file."""
    token = replace(seen.token, secret=spec.secret) if seen.token and spec.secret else seen.token
    credentials = Credentials(seen.account_id, tunnel_id, token)
    if spec.connector:
        local = planned.config if planned.config_src == LOCAL else None
        objects = ObjectPlanner(spec, spec.connector, seen.objects).present(credentials, local, fresh_revision)
        planned = replace(planned, objects=objects)
    if spec.credentials_file:
        planned = replace(planned, file=plan_file(spec, seen.file, credentials))
    return planned


def _tunnel(spec: Spec, seen: Observed) -> Plan:
    tunnel = seen.tunnel
    if tunnel is None:
        return Plan(Outcome(spec.ref, Action.CREATED, ("missing",)), spec.config_src or spec.default_config_src)
    if (spec.config_src, tunnel.config_src) == (LOCAL, REMOTE):
        raise KeelsonError(
            "It is configured remotely, which Cloudflare cannot undo. Drop `config_src`, or use a new name."
        )
    rotates = bool(spec.secret and seen.token and seen.token.secret != spec.secret)
    drops = (rotates and spec.policy.drop_connections) or tunnel.name.endswith(DROP_OWED)
    changes = []
    if rotates:
        changes.append("its secret is rotated")
    if drops:
        changes.append("its old connections are dropped")
    notes = [NOT_COMPARED] if spec.secret and not seen.token else []
    if tunnel.name.removesuffix(DROP_OWED) != spec.name:
        notes.append(f"at Cloudflare it is named {quoted(tunnel.name)}")
    outcome = Outcome(spec.ref, Action.UPDATED if changes else Action.UNCHANGED, (*changes, *notes))
    return Plan(outcome, spec.config_src or tunnel.config_src, rotates, drops)


def _config_in_force(seen: Observed) -> Object | None:
    """Returns the configuration that cloudflared uses, or None if a local tunnel's is somewhere that we cannot see."""
    if seen.tunnel and seen.tunnel.config_src == REMOTE:
        return seen.remote_config
    return stored_config(seen.objects.get(CONFIG_MAPS))


def _is_lone_catch_all(rules: Sequence[Rule] | None) -> bool:
    return rules is not None and len(rules) == 1 and rules[0].is_catch_all and rules[0].reaches_an_origin


def _with_config(planned: Plan, spec: Spec, seen: Observed, rules: Sequence[Rule], tunnel_id: str) -> Plan:
    if planned.config_src == LOCAL:
        path = f"{CONFIG_FOLDER}/{credentials_key(tunnel_id)}" if spec.connector else spec.credentials_file
        return replace(planned, config=local_config(_config_in_force(seen) or {}, rules, tunnel_id, path))
    is_converted = seen.tunnel is not None and seen.tunnel.config_src == LOCAL
    kept = carried_to_remote(_config_in_force(seen) or {}) if is_converted else seen.remote_config
    config, ref = remote_config(kept, rules), Ref("TunnelConfiguration", "", spec.name)
    old, diff = rules_in(seen.remote_config), Diff(config_lines(_config_in_force(seen) or {}), config_lines(config))
    if is_converted:
        outcome = Outcome(ref, Action.CREATED, ("the tunnel becomes remotely configured, for good",), diff)
    elif not old:
        outcome = Outcome(ref, Action.CREATED, ("missing",), diff)
    elif old != tuple(rules):
        outcome = Outcome(ref, Action.UPDATED, ("the rules differ",), diff)
    else:
        outcome = Outcome(ref, Action.UNCHANGED)
    return replace(planned, rules=outcome, config=config)


def _removal(spec: Spec, seen: Observed, tunnel_id: str) -> Plan:
    planner = ObjectPlanner(spec, spec.connector, seen.objects) if spec.connector else None
    credentials = Credentials(seen.account_id, tunnel_id, None)
    return Plan(
        tunnel=Outcome(spec.ref, Action.DELETED, ("no longer wanted",))
        if seen.tunnel
        else Outcome(spec.ref, Action.UNCHANGED),
        config_src=seen.tunnel.config_src if seen.tunnel else spec.default_config_src,
        objects=[(kind, planner.removal(kind)) for kind in reversed(KINDS)] if planner else (),
        file=plan_file(spec, seen.file, credentials) if spec.credentials_file else None,
    )
