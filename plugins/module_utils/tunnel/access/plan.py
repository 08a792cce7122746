"""Plans a tunnel's Access applications and policies. It does no I/O."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...cloudflare.access import Row, policy_ids
from ...cloudflare.tunnels import is_tunnel_id
from ...core.errors import KeelsonError
from ...core.outcomes import Action, Diff, Outcome, Ref
from ...core.text import quoted
from ..spec.audience import Audience
from ..spec.desired import Spec
from ..spec.flaws import Flaw
from ..spec.rules import IngressRule
from .flaws import flaws_in_access
from .view import GUARDING_TYPES, AccessView, addresses_of, is_made_by, label_of, marked_name

_NEW = "(new)"
_SHAPES = {"email": "email", "email_domain": "domain", "group": "id", "service_token": "token_id"}


@dataclass(frozen=True, repr=False)
class AccessStep:
    outcome: Outcome
    collection: str
    old: Row | None
    fields: Row = field(default_factory=dict)
    policies: Sequence[Ref | str] = ()  # An application has these: one that we keep, or the id of another.


@dataclass(frozen=True, repr=False)
class AccessPlan:
    rules: Sequence[IngressRule]  # Their checks are filled in.
    writes: Sequence[AccessStep] = ()  # These come before the rules,
    removals: Sequence[AccessStep] = ()  # and these after the connectors have dropped theirs.
    flaws: Sequence[Flaw] = ()


def plan_access(spec: Spec, view: AccessView | None, rules: Sequence[IngressRule]) -> AccessPlan:
    if view is None:
        return AccessPlan(rules)
    writes: list[AccessStep] = []
    tags = {}
    for hostname, audience in spec.audiences.items():
        policies = [_policy(spec, view, hostname, *part) for part in _includes(audience, view).items()]
        existing = [_existing_policy(spec, view, hostname, name) for name in audience.policies]
        app = _application(spec, view, hostname, policies, existing)
        writes += [*policies, app]
        tags[hostname] = (app.old or {}).get("aud", _NEW)
    checked = [_with_check(rule, view, tags[str(rule.hostname)]) if rule.audience else rule for rule in rules]
    return AccessPlan(checked, writes, _removals(spec, view, writes, checked), list(flaws_in_access(spec, view)))


def _with_check(rule: IngressRule, view: AccessView, tag: str) -> IngressRule:
    """The connector fetches the team's keys from a domain that it builds from these fields."""
    domain = view.organization.get("auth_domain")
    team = re.fullmatch(r"([^.]+)(?:\.(fed))?\.cloudflareaccess\.com", str(domain))
    if team is None:
        raise KeelsonError(f"cloudflared cannot check logins of the team domain {quoted(domain)}. Check the account.")
    check = {"required": True, "teamName": team[1], "audTag": [tag], **({"environment": team[2]} if team[2] else {})}
    return replace(rule, origin_request={**rule.origin_request, "access": check}) if rule.reaches_an_origin else rule


def _includes(audience: Audience, view: AccessView) -> dict[str, list[Row]]:
    """Returns who is admitted, by decision. A service token has no identity, so it needs a policy of its own."""
    includes: dict[str, list[Row]] = {}
    for kind, name in audience.subjects:
        decisions = {"non_identity" if kind == "service_token" else "allow"}
        if kind == "group":
            name = _only(view.groups, name, "group")["id"]
            decisions = view.admission.decisions_for(name)
        elif kind == "service_token" and not is_tunnel_id(name):
            name = _only(view.service_tokens, name, "service token")["id"]
        for decision in sorted(decisions):
            includes.setdefault(decision, []).append({kind: {_SHAPES[kind]: name} if kind in _SHAPES else {}})
    return includes


def _only(rows: Sequence[Row], name: str, what: str) -> Row:
    matches = [row for row in rows if name in (row.get("name"), row["id"])]
    if len(matches) != 1:
        advice = "Give its id instead." if matches else "Create it first, or correct the name."
        raise KeelsonError(f"Access has {len(matches) or 'no'} {what} named {quoted(name)}. {advice}")
    return matches[0]


def _policy(spec: Spec, view: AccessView, hostname: str, decision: str, include: list[Row]) -> AccessStep:
    label = f"{hostname} {'services' if decision == 'non_identity' else 'people'}"
    fields = {"name": marked_name(label, spec.owner), "decision": decision, "include": include}
    _check_consent(spec, view, hostname, fields)
    old = next((row for row in view.policies if label_of(row) == label and is_made_by(row, spec.owner)), None)
    ref, diff = Ref("AccessPolicy", "", label), Diff(_admitted(old or {}), _admitted(fields))
    if old is None:
        outcome = Outcome(ref, Action.CREATED, ("missing",), diff)
    elif diff.before != diff.after or old["name"] != fields["name"]:
        outcome = Outcome(ref, Action.UPDATED, ("it admits others than the rule names",), diff)
    else:
        outcome = Outcome(ref, Action.UNCHANGED)
    return AccessStep(outcome, "policies", old, fields)


def _admitted(policy: Row) -> tuple[str, ...]:
    return tuple(
        sorted(f"{policy['decision']} {json.dumps(entry, sort_keys=True)}" for entry in policy.get("include") or ())
    )


def _existing_policy(spec: Spec, view: AccessView, hostname: str, name: str) -> str:
    policy = _only(view.policies, name, "policy")
    _check_consent(spec, view, hostname, policy)
    return str(policy["id"])


def _check_consent(spec: Spec, view: AccessView, hostname: str, policy: Row) -> None:
    opening = view.admission.opening_in(policy)
    if opening and not spec.policy.allow_everyone.covers(hostname):
        raise KeelsonError(
            f"The policy {quoted(label_of(policy))} could admit anybody to {hostname}, since {opening}. "
            "Name who may reach it, or add the hostname to `allow_everyone`."
        )


def _application(
    spec: Spec, view: AccessView, hostname: str, policies: Sequence[AccessStep], existing: Sequence[str]
) -> AccessStep:
    ref = Ref("AccessApplication", "", hostname)
    old = next((app for app in view.apps if hostname in addresses_of(app)), None)
    fields: Row = {"type": "self_hosted", "name": marked_name(hostname, spec.owner), "domain": hostname}
    # A `deny` among the existing policies must come first to have any effect.
    attached: list[Ref | str] = [*existing, *(step.outcome.ref for step in policies)]
    if old is None:
        fields["destinations"] = [{"type": "public", "uri": hostname}]
        return AccessStep(Outcome(ref, Action.CREATED, ("missing",)), "apps", None, fields, attached)
    wanted = [*existing, *((step.old or {}).get("id") for step in policies)]
    fields["type"] = _guarding_type(hostname, old)
    if not is_made_by(old, spec.owner):
        _check_take_over(spec, hostname, old)
        outcome = Outcome(ref, Action.UPDATED, ("taken over",))
    elif policy_ids(old) != wanted or old["name"] != fields["name"]:
        outcome = Outcome(ref, Action.UPDATED, ("its policies differ",))
    else:
        outcome = Outcome(ref, Action.UNCHANGED)
    return AccessStep(outcome, "apps", old, fields, attached)


def _guarding_type(hostname: str, app: Row) -> str:
    kind = str(app.get("type", "self_hosted"))
    if kind not in GUARDING_TYPES:
        raise KeelsonError(
            f"The Access application {quoted(app.get('name'))} has {hostname}, and is of the type {quoted(kind)}, "
            "which we cannot keep. Delete it, or give it another address."
        )
    return kind


def _check_take_over(spec: Spec, hostname: str, app: Row) -> None:
    whose = f"The Access application {quoted(app.get('name'))} guards {hostname}, and is not this tunnel's."
    if addresses_of(app) != [hostname]:
        raise KeelsonError(f"{whose} It has other names too, so remove this one from it first.")
    if not spec.policy.take_over.covers(hostname):
        raise KeelsonError(
            f"{whose} Add the hostname to `take_over` to replace its policies, or set `former_name` after a rename."
        )


def _removals(
    spec: Spec, view: AccessView, writes: Sequence[AccessStep], rules: Sequence[IngressRule]
) -> list[AccessStep]:
    """An application stays for as long as any rule checks for it, and a policy for as long as anything uses it."""
    written = {step.old["id"] for step in writes if step.old}
    checked_tags = {tag for rule in rules for tag in rule.audience_tags}
    others = [app for app in view.apps if app["id"] not in written]
    apps = [app for app in others if is_made_by(app, spec.owner) and app["aud"] not in checked_tags]
    policies = _unused_policies(spec, view, [app for app in others if app not in apps], writes)
    return [*_deletions("AccessApplication", "apps", apps), *_deletions("AccessPolicy", "policies", policies)]


def _unused_policies(spec: Spec, view: AccessView, kept: Sequence[Row], writes: Sequence[AccessStep]) -> list[Row]:
    used = {policy for app in kept for policy in policy_ids(app)}.union(*(step.policies for step in writes))
    used.update(step.old["id"] for step in writes if step.old)
    return [row for row in view.policies if is_made_by(row, spec.owner) and row["id"] not in used]


def _deletions(kind: str, collection: str, rows: Sequence[Row]) -> list[AccessStep]:
    outcomes = (Outcome(Ref(kind, "", label_of(row)), Action.DELETED, ("no longer wanted",)) for row in rows)
    return [AccessStep(outcome, collection, row) for outcome, row in zip(outcomes, rows)]
