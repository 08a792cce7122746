"""Finds what weakens a guarded hostname, or blocks a public one, although we may not change it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase

from ...cloudflare.access import Row
from ...core.text import listed, quoted
from ..spec.desired import Spec
from ..spec.rules import IngressRule
from .view import AccessView, addresses_of

_FIRST_SAFE_RELEASE = (2026, 11)


def doubts_about_access(spec: Spec, view: AccessView) -> Iterator[str]:
    for hostname in spec.audiences:
        if hostname.startswith("*."):
            yield (
                f"Access guards only one level below {hostname[2:]}, although the rule for {hostname} takes deeper "
                "names too. The connector's check refuses those to everyone."
            )
    for app in view.apps:
        yield from _openings(spec, app)
    yield from _blocked_public_names(spec, view)


def _blocked_public_names(spec: Spec, view: AccessView) -> Iterator[str]:
    covered = [address for app in view.apps for address in addresses_of(app)]
    public = {rule.hostname for rule in spec.rules if rule.hostname and rule.is_open}
    if blocked := [name for name in public if any(_is_within(name, guarded) for guarded in spec.audiences)]:
        yield f"The Access application of a wildcard also guards {listed(blocked)}, whose rules have no `access`."
    unmatched = [name for name in public if not any(_is_within(name, address) for address in covered)]
    if unmatched and view.organization.get("deny_unmatched_requests"):
        yield f"The account blocks every name that has no Access application, and so {listed(unmatched)}."


def doubts_about_path_checks(rules: Sequence[IngressRule], releases: Collection[str]) -> Iterator[str]:
    """Older connectors match a path as it was sent, so /x/../admin and //admin slip past a check on ^/admin."""
    numbers = {release: re.match(r"(\d{4})\.(\d+)", release) for release in releases}
    old = [
        release for release, found in numbers.items() if found and (int(found[1]), int(found[2])) < _FIRST_SAFE_RELEASE
    ]
    for rule in rules if old else ():
        if rule.path and rule.checks_access and any(other.is_open and other.takes(rule.hostname) for other in rules):
            yield f"cloudflared {listed(old)} lets a request slip past the check on {rule}. Run 2026.11.0 or later."


def _openings(spec: Spec, app: Row) -> Iterator[str]:
    """The most specific application wins, and inherits nothing from ours."""
    name = quoted(app.get("name"))
    for address in addresses_of(app):
        host = address.partition("/")[0]
        if not any(
            _is_within(host, guarded) or ("/" in address and _is_within(guarded, host)) for guarded in spec.audiences
        ):
            continue
        if address not in spec.audiences:
            yield f"The Access application {name} decides who reaches {quoted(address)}, in place of ours. Review it."
        elif any(destination.get("overrides") for destination in app.get("destinations") or ()):
            yield f"The Access application {name} has overrides that can make a part of {host} public. Review them."


def _is_within(hostname: str, pattern: str) -> bool:
    """In Access a wildcard never crosses a dot."""
    return hostname.count(".") == pattern.count(".") and fnmatchcase(hostname, pattern)
