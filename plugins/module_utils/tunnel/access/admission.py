"""Judges an Access policy by who can get in. It does no I/O.

A visitor needs one of the `include` rules and all of the `require` rules. So a policy names someone if each of the
former does, or any of the latter. An `exclude` rule can only shut some of the strangers out.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...cloudflare.access import Row
from ...core.document import dig
from ...core.text import listed, quoted

NAME_PEOPLE = (
    *("email", "email_domain", "email_list", "cloudflare_account_member"),
    *("azureAD", "github-organization", "gsuite", "okta", "saml", "oidc"),
)
NAME_SERVICES = (
    *("service_token", "service_token_tag", "any_valid_service_token", "linked_app_token"),
    *("certificate", "common_name"),
)
# A stranger can meet these, or we cannot see who does.
NAME_NOBODY = (
    *("everyone", "login_method", "auth_method", "auth_context", "geo", "device_posture", "user_risk_score"),
    *("external_evaluation", "ip_list"),
)
KINDS = frozenset((*NAME_PEOPLE, *NAME_SERVICES, *NAME_NOBODY, "ip", "group"))

_SHORTEST_PREFIX = {4: 16, 6: 32}  # A wider range is a provider's, and no longer one organization's.
_PUBLIC_MAIL = (
    *("gmail.com", "googlemail.com", "outlook.com", "hotmail.com", "live.com", "msn.com", "yahoo.com", "aol.com"),
    *("icloud.com", "me.com", "proton.me", "protonmail.com", "gmx.com", "gmx.de", "gmx.net", "web.de", "mail.com"),
    *("mail.ru", "yandex.com", "yandex.ru", "qq.com", "163.com", "zoho.com", "fastmail.com"),
)
_PARTS = ("include", "require", "exclude")


def mentions_a_group(policies: Iterable[Row], apps: Iterable[Row]) -> bool:
    inline = (policy for app in apps for policy in app.get("policies") or ())
    return any("group" in rule for policy in (*policies, *inline) for rule in _rules_of(policy))


@dataclass(frozen=True)
class Admission:
    groups: Mapping[str, Row]  # The keys are their ids.

    def opening_in(self, policy: Row) -> str | None:
        """Returns why a policy could admit anybody, or None if each way in names someone."""
        decision = policy.get("decision")
        if decision == "deny":
            return None
        if decision not in ("allow", "non_identity"):
            return "it is a bypass" if decision == "bypass" else f"we do not know its decision {quoted(decision)}"
        if unknown := set(self._unknown_rules(policy)):
            return f"we cannot judge {listed(unknown)}"
        if kinds := self._open_kinds(policy):
            return f"its rule {listed(kinds)} names no one in particular"
        return None

    def decisions_for(self, group_id: str) -> set[str]:
        """Returns the policies that a group needs. A service has no identity, so `allow` would send it to log in."""
        kinds = {kind for rule in self._opened(self.groups.get(group_id, {})) for kind in rule} - {"group"}
        has_services, has_people = not kinds.isdisjoint(NAME_SERVICES), not kinds.isdisjoint(NAME_PEOPLE)
        return {"allow"} if not has_services else {"non_identity", "allow"} if has_people else {"non_identity"}

    def _opened(self, policy: Row) -> list[Row]:
        """Returns all the rules of a policy or a group, with those of each group that it names."""
        rules, opened = _rules_of(policy), set()
        for rule in rules:
            group_id = dig(rule, "group", "id")
            if group_id in self.groups and group_id not in opened:
                opened.add(group_id)
                rules += _rules_of(self.groups[group_id])
        return rules

    def _unknown_rules(self, policy: Row) -> Iterator[str]:
        for rule in self._opened(policy):
            if len(rule) != 1 or not rule.keys() <= KINDS:
                yield f"its rule {quoted(' '.join(rule))}"
            elif "group" in rule and dig(rule, "group", "id") not in self.groups:
                yield f"its group {quoted(dig(rule, 'group', 'id'))}, which the account does not list"

    def _open_kinds(self, policy: Row, within: Sequence[str] = ()) -> set[str]:
        """Returns the kinds of rule by which a stranger gets through a policy or a group."""
        if any(not self._open_kinds_of_rule(rule, within) for rule in policy.get("require") or ()):
            return set()
        return {kind for rule in policy.get("include") or () for kind in self._open_kinds_of_rule(rule, within)}

    def _open_kinds_of_rule(self, rule: Row, within: Sequence[str]) -> set[str]:
        ((kind, fields),) = rule.items()
        if kind != "group":
            return set() if _names_someone(kind, fields) else {kind}
        if fields["id"] in within:
            return {"group"}
        return self._open_kinds(self.groups[fields["id"]], (*within, fields["id"]))


def _names_someone(kind: str, fields: object) -> bool:
    if kind == "email_domain":
        return str(dig(fields, "domain")).lower().removeprefix("@") not in _PUBLIC_MAIL
    if kind != "ip":
        return kind not in NAME_NOBODY
    try:
        network = ipaddress.ip_network(str(dig(fields, "ip")), strict=False)
    except ValueError:
        return False
    return network.prefixlen >= _SHORTEST_PREFIX[network.version]


def _rules_of(policy: Row) -> list[Row]:
    return [rule for part in _PARTS for rule in policy.get(part) or ()]
