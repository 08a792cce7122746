"""Finds what in Access opens a guarded hostname, or blocks a served one, although we may not change it."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase

from ...cloudflare.access import Row
from ...cloudflare.dns import is_in_zone
from ...core.text import quoted
from ..spec.desired import Spec
from ..spec.flaws import EXPOSED, UNSERVED, Flaw
from .view import GUARDING_TYPES, AccessView, addresses_of, is_marked


def flaws_in_access(spec: Spec, view: AccessView) -> Iterator[Flaw]:
    apps = [app for app in view.apps if app.get("type", "self_hosted") in GUARDING_TYPES]
    for app in apps:
        yield from _openings(spec, view, app)
    addresses = [address for app in apps for address in addresses_of(app)]
    for hostname in dict.fromkeys(rule.hostname for rule in spec.rules if rule.hostname and rule.is_open):
        yield from _blocks(spec, view, hostname, addresses)


def _blocks(spec: Spec, view: AccessView, public_name: str, addresses: list[str]) -> Iterator[Flaw]:
    wildcard = next((guarded for guarded in spec.audiences if _is_within(public_name, guarded)), None)
    if wildcard and public_name not in addresses:
        cause = f"The Access application of {wildcard} makes visitors log in, although the rule has no `access`."
        yield Flaw(public_name, UNSERVED, f"{cause} Give it `access` or a name outside that wildcard")
    exempt_zones = view.organization.get("deny_unmatched_requests_exempted_zone_names") or ()
    is_exempt = any(is_in_zone(public_name, zone) for zone in exempt_zones)
    is_matched = any(_is_within(public_name, address) for address in addresses)
    if view.organization.get("deny_unmatched_requests") and not (is_exempt or is_matched):
        cause = "The account blocks every name that has no Access application."
        yield Flaw(public_name, UNSERVED, f"{cause} Give it `access` or exempt its zone")


def _openings(spec: Spec, view: AccessView, app: Row) -> Iterator[Flaw]:
    """The most specific application wins, and inherits nothing from ours."""
    name = f"The Access application {quoted(app.get('name'))}"
    has_overrides = any(destination.get("overrides") for destination in app.get("destinations") or ())
    is_open = has_overrides or any(map(view.admission.opening_in, app.get("policies") or ()))
    for address in addresses_of(app):
        if address in spec.audiences:
            if has_overrides:
                yield Flaw(address, EXPOSED, f"{name} has overrides that can make a part of it public. Remove them")
        elif not is_marked(app):  # Another tunnel's name has a record of its own, and never reaches our rules.
            effect = "could admit anybody to" if is_open else "gives a login that our connector refuses to"
            for hostname in _displaced(spec, address):
                cause = f"{name} takes the place of ours, and {effect} {quoted(address)}. Remove that address from it"
                yield Flaw(hostname, EXPOSED if is_open else UNSERVED, cause)


def _displaced(spec: Spec, address: str) -> list[str]:
    """Returns the guarded hostnames of which this address is a more specific part."""
    host, _slash, path = address.partition("/")
    return [guarded for guarded in spec.audiences if _is_within(host, guarded) or (path and _is_within(guarded, host))]


def _is_within(hostname: str, pattern: str) -> bool:
    """In Access a wildcard never crosses a dot."""
    return hostname.count(".") == pattern.count(".") and fnmatchcase(hostname, pattern)
