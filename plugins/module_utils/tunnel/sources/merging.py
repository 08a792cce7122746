"""Puts the hostnames of `hostnames_from` among a tunnel's own rules. It does no I/O."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...core.errors import KeelsonError
from ...core.text import listed
from ..spec.rules import MAX_RULES, Rule
from .listing import HostnameSource


def with_listed(rules: Sequence[Rule], listed_rules: Sequence[Rule]) -> tuple[tuple[Rule, ...], list[str]]:
    """The task's own rules come first, so that no object in the cluster can take a name from them."""
    *own, last = rules
    added: dict[str | None, Rule] = {}
    shadowed = []
    for rule in listed_rules:
        if any(other.hostname and other.takes(rule.hostname) and not (other.path and other.is_open) for other in own):
            shadowed.append(str(rule.hostname))
        else:
            added.setdefault(rule.hostname, rule)
    if len(own) + len(added) > MAX_RULES:
        raise KeelsonError(f"With `hostnames_from` it has more than {MAX_RULES} rules. Narrow the selector.")
    warning = f"A rule in `ingress` takes {listed(shadowed)}, so `hostnames_from` adds none for that."
    return (*own, *sorted(added.values(), key=_most_specific_first), last), [warning] if shadowed else []


def vanished(source: HostnameSource, service: object, old: Sequence[Rule], new: Sequence[Rule]) -> list[Rule]:
    """Returns the rules in force that this source once gave and no longer does, as the source would give them now."""
    wanted = {rule.hostname for rule in new}
    gone = [rule for rule in old if rule.hostname not in wanted and rule.service == service and not rule.path]
    return [
        replace(source.rule, hostname=rule.hostname) for rule in gone if rule.hostname and source.allows(rule.hostname)
    ]


def check_removals(rules: Sequence[Rule], limit: int) -> None:
    if len(names := {str(rule.hostname) for rule in rules}) > limit:
        raise KeelsonError(
            f"{len(names)} hostnames would be removed at once: {listed(names)}. "
            "Check the selector of `hostnames_from`, or raise `max_removals`."
        )


def _most_specific_first(rule: Rule) -> tuple[bool, int, str]:
    name = str(rule.hostname)
    return name.startswith("*"), -name.count(".") if name.startswith("*") else 0, name
