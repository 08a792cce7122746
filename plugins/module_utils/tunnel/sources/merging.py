"""Puts the hostnames of `hostnames_from` among a tunnel's own rules. It does no I/O."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.errors import KeelsonError
from ...core.notices import Code, Notice
from ...core.text import listed
from ..spec.desired import Spec
from ..spec.flaws import refuse
from ..spec.hostname_sources import HostnameSource
from ..spec.rules import MAX_RULES, IngressRule
from .listing import Listing


def with_listed(
    rules: Sequence[IngressRule], listings: Sequence[Listing]
) -> tuple[tuple[IngressRule, ...], list[Notice]]:
    """The task's own rules come first, so that no object in the cluster can take a name from them."""
    listed_rules = [rule for listing in listings for rule in listing.rules]
    *own, last = rules
    added: dict[str | None, IngressRule] = {}
    shadowed = []
    for rule in sorted(listed_rules, key=lambda rule: rule.is_open):  # Of two entries with one name, the guarded wins.
        taker = next((other for other in own if _takes_all_of(other, rule)), None)
        if taker is None:
            added.setdefault(rule.hostname, rule)
        elif taker.is_open and not rule.is_open:
            raise KeelsonError(
                f"`hostnames_from` guards {rule.hostname}, but the open rule for {taker} in `ingress` would take it. "
                "Narrow that rule, or give it `access`."
            )
        else:
            shadowed.append(str(rule.hostname))
    if len(own) + len(added) > MAX_RULES:
        raise KeelsonError(f"With `hostnames_from` it has more than {MAX_RULES} rules. Narrow the selector.")
    warning = Code.TUNNEL_NAME_NOT_TAKEN.notice(
        f"A rule in `ingress` takes {listed(shadowed)}, so `hostnames_from` adds none for that."
    )
    return (*own, *sorted(added.values(), key=_most_specific_first), last), [warning] if shadowed else []


def _takes_all_of(own: IngressRule, listed_rule: IngressRule) -> bool:
    return bool(own.hostname) and own.takes(listed_rule.hostname) and not (own.path and own.is_open)


def check_empty_listings(
    spec: Spec, listings: Sequence[Listing], old: Sequence[IngressRule], new: Sequence[IngressRule]
) -> None:
    """An entry that lists nothing removes nothing. `old` and `new` have their Services resolved."""
    kept = {rule.hostname for rule in new}
    gone = [rule for rule in old if rule.hostname and rule.hostname not in kept and not rule.path]
    for source in (listing.source for listing in listings if not listing.hostnames):
        services = _services_of_others(source, listings, new)
        names = filter(source.allows, (str(rule.hostname) for rule in gone if rule.service not in services))
        refuse(
            names,
            spec.policy.allow_removal,
            f"`hostnames_from` found no {source.kind} with a hostname, and {{}} in its domains would go. "
            "Correct its selector, or add those names to `allow_removal`.",
        )


def _services_of_others(source: HostnameSource, listings: Sequence[Listing], new: Sequence[IngressRule]) -> set[object]:
    others = [listing for listing in listings if listing.source.rule.service != source.rule.service]
    return {rule.service for rule in new if any(rule.hostname in listing.hostnames for listing in others)}


def _most_specific_first(rule: IngressRule) -> tuple[bool, int, str]:
    name = str(rule.hostname)
    return name.startswith("*"), -name.count(".") if name.startswith("*") else 0, name
