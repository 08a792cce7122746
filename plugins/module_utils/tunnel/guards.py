"""Changes that would quietly break or expose something, and are refused unless asked for. It does no I/O."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..cloudflare.dns import Record
from ..core.errors import KeelsonError
from ..core.text import listed
from .spec.desired import TaskChoices
from .spec.ownership import COMMENT_PREFIX
from .spec.rules import IngressRule


def check_unshared(routes: Sequence[Record], policy: TaskChoices) -> None:
    """Connectors of one tunnel answer each other's traffic."""
    claimed = [r.name for r in routes if r.comment.startswith(COMMENT_PREFIX) and not policy.take_over.covers(r.name)]
    if claimed:
        raise KeelsonError(
            f"It serves {listed(claimed)} for another namespace, cluster or declaration. "
            "Check `name` and `connector`, or add those names to `take_over` if that other one is gone."
        )


def check_not_stranded(
    routes: Sequence[Record], old: Sequence[IngressRule] | None, new: Sequence[IngressRule], policy: TaskChoices
) -> None:
    """Refuses to take a rule from a name that someone else routes here. `old` is None if the rules in force
    are unknown, and then any route may be in use.
    """
    stranded = [
        route.name
        for route in routes
        if (old is None or _serves(old, route.name))
        and not _serves(new, route.name)
        and not policy.allow_stranding.covers(route.name)
    ]
    if stranded:
        raise KeelsonError(
            f"Someone else's CNAME routes {listed(stranded)} to it, and would no longer be served. "
            "Keep a rule for it, delete that record, or add the name to `allow_stranding`."
        )


def check_access_kept(old: Sequence[IngressRule], new: Sequence[IngressRule], policy: TaskChoices) -> None:
    opened = [
        str(rule)
        for position, rule in enumerate(old)
        if rule.checks_access
        and _is_opened(rule, old[:position], new)
        and not policy.allow_access_removal.covers(rule.hostname or "*")
    ]
    if opened:
        raise KeelsonError(
            f"The new rules would serve {listed(opened)} without its Access check. "
            "Keep that rule's `access`, or add the hostname to `allow_access_removal`."
        )


def check_access_moves_along(
    guarded_elsewhere: Collection[str], new: Sequence[IngressRule], policy: TaskChoices
) -> None:
    """These names have a check where they are served today, or may have one in rules that we cannot see."""
    opened = [
        name for name in guarded_elsewhere if _open_rule_for(name, new) and not policy.allow_access_removal.covers(name)
    ]
    if opened:
        raise KeelsonError(
            f"The rules that serve {listed(opened)} today have or may have an Access check, unlike the new ones. "
            "Add `access`, or add the hostname to `allow_access_removal`."
        )


def opened_by_neighbour(
    old: Sequence[IngressRule], new: Sequence[IngressRule], neighbours: Sequence[IngressRule]
) -> list[str]:
    """Returns the guarded names that a tunnel gives up, and that another tunnel's rules would serve to anybody."""
    given_up = {rule.hostname for rule in old if rule.checks_access} - {rule.hostname for rule in new}
    named = [rule for rule in neighbours if rule.hostname]  # DNS never leads a name to another tunnel's catch-all.
    return sorted(name for name in given_up if name and _open_rule_for(name, named))


def check_wholly_guarded(hostnames: Collection[str], rules: Sequence[IngressRule]) -> None:
    for hostname in hostnames:
        if rule := _open_rule_for(hostname, rules):
            raise KeelsonError(
                f"{hostname} has `access`, but some of its requests would reach the open rule for {rule}. "
                f"Put a rule for {hostname} with no path above that one."
            )


def _open_rule_for(hostname: str, rules: Sequence[IngressRule]) -> IngressRule | None:
    for rule in rules:
        if rule.takes(hostname) and (rule.is_open or not rule.path):
            return rule if rule.is_open else None
    return None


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
