"""Changes that would quietly break or expose something, and are refused unless asked for. It does no I/O."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..cloudflare.dns import Record, is_in_zone
from ..core.errors import KeelsonError
from ..core.text import listed
from .spec.desired import TaskChoices
from .spec.flaws import EXPOSED, UNSERVED, Flaw, refuse
from .spec.ownership import COMMENT_PREFIX
from .spec.rules import IngressRule, open_rule_for
from .spec.services import SCHEMES

_FEWEST_REMOVALS, _MOST_REMOVALS = 2, 5


def check_flawless(flaws: Iterable[Flaw], policy: TaskChoices) -> None:
    for flaw in flaws:
        if not flaw.is_accepted(policy):
            raise KeelsonError(f"{flaw.hostname}: {flaw}")


def check_schemes(rules: Sequence[IngressRule]) -> None:
    for rule in rules:
        scheme = re.match(r"([^:]+)://", str(rule.service))
        if scheme and scheme[1].lower() not in (*SCHEMES, "unix", "unix+tls"):
            raise KeelsonError(
                f"cloudflared knows no scheme {scheme[1]}, and would proxy {rule} as plain TCP. "
                "Correct it, or write tcp:// and a port."
            )


def flaws_of_checks(rules: Sequence[IngressRule]) -> Iterator[Flaw]:
    """Finds the checks in `origin_request` that do not do what they seem to."""
    for rule in rules:
        hostname = rule.hostname or "*"
        if "access" in rule.origin_request and rule.is_open:
            yield Flaw(hostname, EXPOSED, "Its `access` has `required: false`, so it checks nothing. Remove that")
        elif rule.checks_access and not rule.audience_tags:
            yield Flaw(hostname, UNSERVED, "Its `access` has no `aud_tag`, so it admits nobody. Give one")


def check_removals(published: Collection[str], new: Sequence[IngressRule], policy: TaskChoices) -> None:
    """A list that a second variables file hides, or a selector that stops matching, must not empty a tunnel."""
    removed = [name for name in _dropped(published, new) if not policy.allow_removal.covers(name)]
    half = min(max(len(published) // 2, _FEWEST_REMOVALS), _MOST_REMOVALS)
    if len(removed) > (half if policy.max_removals is None else policy.max_removals):
        raise KeelsonError(
            f"{len(removed)} of its {len(published)} hostnames would be removed at once: {listed(removed)}. "
            "Check `ingress` and `hostnames_from`, or add them to `allow_removal`, or raise `max_removals`."
        )


def check_records_reachable(
    old: Sequence[IngressRule], new: Sequence[IngressRule], closed_zones: Collection[str], policy: TaskChoices
) -> None:
    for name in _dropped({rule.hostname for rule in old if rule.hostname}, new):
        if any(is_in_zone(name, zone) for zone in closed_zones) and not policy.allow_stranding.covers(name):
            raise KeelsonError(
                f"The token may not read the DNS of {name}, so its record would stay behind. "
                "Give the token that zone, or add the name to `allow_stranding`."
            )


def _dropped(hostnames: Collection[str], new: Sequence[IngressRule]) -> list[str]:
    named = [rule for rule in new if rule.hostname]
    gone = set(hostnames) - {rule.hostname for rule in named}
    return sorted(name for name in gone if not any(rule.takes(name) for rule in named))


def check_unshared(routes: Sequence[Record], policy: TaskChoices) -> None:
    """Connectors of one tunnel answer each other's traffic."""
    refuse(
        (route.name for route in routes if route.comment.startswith(COMMENT_PREFIX)),
        policy.take_over,
        "It serves {} for another namespace, cluster or declaration. Check `name` and `connector`, "
        "set `former_name` after a rename, or add those names to `take_over` if that other one is gone.",
    )


def check_not_stranded(
    routes: Sequence[Record], old: Sequence[IngressRule] | None, new: Sequence[IngressRule], policy: TaskChoices
) -> None:
    """Refuses to take a rule from a name that someone else routes here. `old` is None if the rules in force
    are unknown, and then any route may be in use.
    """
    served = (route.name for route in routes if old is None or _serves(old, route.name))
    refuse(
        (name for name in served if not _serves(new, name)),
        policy.allow_stranding,
        "Someone else's CNAME routes {} to it, and would no longer be served. "
        "Keep a rule for it, delete that record, or add the name to `allow_stranding`.",
    )


def check_access_kept(old: Sequence[IngressRule], new: Sequence[IngressRule], policy: TaskChoices) -> None:
    checks = ((rule, old[:position]) for position, rule in enumerate(old) if rule.checks_access)
    refuse(
        (rule.hostname or "*" for rule, before_it in checks if _is_opened(rule, before_it, new)),
        policy.allow_access_removal,
        "The new rules would serve {} without its Access check. "
        "Keep that rule's `access`, or add the hostname to `allow_access_removal`.",
    )


def check_access_moves_along(
    guarded_elsewhere: Collection[str], new: Sequence[IngressRule], policy: TaskChoices
) -> None:
    """These names have a check where they are served today, or may have one in rules that we cannot see."""
    refuse(
        (name for name in guarded_elsewhere if open_rule_for(name, new)),
        policy.allow_access_removal,
        "The rules that serve {} today have or may have an Access check, unlike the new ones. "
        "Add `access`, or add the hostname to `allow_access_removal`.",
    )


def opened_by_neighbour(
    old: Sequence[IngressRule], new: Sequence[IngressRule], neighbours: Sequence[IngressRule]
) -> list[str]:
    """Returns the guarded names that a tunnel gives up, and that another tunnel's rules would serve to anybody."""
    given_up = {rule.hostname for rule in old if rule.checks_access} - {rule.hostname for rule in new}
    named = [rule for rule in neighbours if rule.hostname]  # DNS never leads a name to another tunnel's catch-all.
    return sorted(name for name in given_up if name and open_rule_for(name, named))


def check_wholly_guarded(hostnames: Collection[str], rules: Sequence[IngressRule]) -> None:
    for hostname in hostnames:
        if rule := open_rule_for(hostname, rules):
            raise KeelsonError(
                f"{hostname} has `access`, but some of its requests would reach the open rule for {rule}. "
                f"Put a rule for {hostname} with no path above that one."
            )


def _serves(rules: Sequence[IngressRule], hostname: str) -> bool:
    for rule in rules:
        overlaps = rule.takes(hostname) or IngressRule("", hostname).takes(rule.hostname)
        if overlaps and rule.reaches_an_origin:
            return True
        if rule.takes(hostname) and not rule.path:
            break
    return False


def _is_opened(guarded: IngressRule, before_it: Sequence[IngressRule], new: Sequence[IngressRule]) -> bool:
    """Returns whether a guarded rule's traffic would reach an open one. Two path patterns are taken to
    overlap, unless the open one came first in the old rules too.
    """
    for rule in new:
        overlaps = rule.takes(guarded.hostname) or guarded.takes(rule.hostname)
        was_open = any(earlier.covers(rule) and not earlier.checks_access for earlier in before_it)
        if overlaps and rule.reaches_an_origin and not rule.checks_access and not was_open:
            return True
        if rule.covers(guarded):
            break
    return False
