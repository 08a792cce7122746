"""Finds the Access checks that a release of cloudflared does not keep.

Older ones match a path as it was sent, so /x/../admin and //admin slip past a check on ^/admin to an open rule.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from ...core.text import listed, quoted
from ..spec.flaws import EXPOSED, Flaw
from ..spec.rules import IngressRule, open_rule_for

_FIRST_SAFE_RELEASE = (2026, 11)


def release_of(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2] or "latest"


def path_checks(rules: Sequence[IngressRule]) -> list[IngressRule]:
    """Returns the checks on one path that have an open rule behind them."""

    def has_open_rule_behind(rule: IngressRule, later: Sequence[IngressRule]) -> bool:
        hostnames = {rule.hostname, *(other.hostname for other in later if rule.takes(other.hostname))}
        return any(open_rule_for(hostname, later) for hostname in hostnames)

    return [
        rule
        for position, rule in enumerate(rules, start=1)
        if rule.path and rule.checks_access and has_open_rule_behind(rule, rules[position:])
    ]


def flaws_of_releases(checks: Sequence[IngressRule], releases: Collection[str]) -> Iterator[Flaw]:
    if unsafe := {quoted(release) for release in releases if not _is_safe(release)}:
        for rule in checks:
            cause = f"cloudflared {listed(unsafe)} may let a request slip past the check on {rule}."
            yield Flaw(rule.hostname or "*", EXPOSED, f"{cause} Run 2026.11.0 or later, named by its version")


def _is_safe(release: str) -> bool:
    """A tag such as `latest` says nothing of what a node has pulled."""
    numbers = re.match(r"v?(\d{4})\.(\d+)", release)
    return numbers is not None and (int(numbers[1]), int(numbers[2])) >= _FIRST_SAFE_RELEASE
