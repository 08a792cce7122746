"""Reads a rule's `access`, which says who may reach its hostname."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...cloudflare.dns import ascii_name
from ...core.document import Node
from ...core.names import is_dns_name

_SUBJECTS = ("email", "email_domain", "group", "service_token", "everyone")


@dataclass(frozen=True)
class Audience:
    subjects: tuple[tuple[str, str], ...] = ()  # Each is a kind and a name. We keep a policy that admits them.
    policies: tuple[str, ...] = ()  # These exist already.


def parse_audience(given: object) -> Audience:
    access = Node(given, ("its access",))
    if access.require(dict).keys() - {"allow", "policies"}:
        raise access.error("takes only allow and policies")
    subjects = {subject for entry in access.get("allow", []).elements() for subject in _subjects(entry)}
    policies = tuple(dict.fromkeys(access.get("policies", []).texts()))
    if not (subjects or policies):
        raise access.error("admits nobody. Give allow or policies")
    return Audience(tuple(sorted(subjects)), policies)


def _subjects(entry: Node) -> Iterator[tuple[str, str]]:
    if len(entry.require(dict)) != 1 or not entry.value.keys() <= set(_SUBJECTS):
        raise entry.error(f"needs exactly one of {', '.join(_SUBJECTS)}")
    ((kind, value),) = entry.members().items()
    if kind == "everyone":
        if value.value not in (True, {}):
            raise value.error("takes only true")
        yield kind, ""
        return
    for name in value.texts() if isinstance(value.value, list) else [value.text()]:
        yield kind, _checked(kind, name.strip(), value)


def _checked(kind: str, name: str, place: Node) -> str:
    if kind == "email_domain":
        name = ascii_name(name.removeprefix("@"))
        if not is_dns_name(name) or "." not in name:
            raise place.error("must be a domain such as example.com")
    if kind == "email" and not re.fullmatch(r"[^@\s]+@[^@\s]+", name):
        raise place.error("must be an email address")
    return name.lower() if kind == "email" else name
