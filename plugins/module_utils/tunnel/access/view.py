"""Reads the part of Access that a tunnel has to do with."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ...cloudflare.access import Row
from ...cloudflare.tunnels import is_tunnel_id
from ...core.threads import each
from ..dns.account import Account
from ..spec.desired import Spec
from ..spec.ownership import Owner

_MARK_IN_NAME = re.compile(r" \((keelson\.cluster/[^()]*)\)$")


@dataclass(frozen=True, repr=False)
class AccessView:
    organization: Row
    apps: list[Row]
    policies: list[Row]
    named: Mapping[str, list[Row]]  # These are the groups and the service tokens, if a rule names one.


def read_access(account: Account, spec: Spec) -> AccessView:
    subjects = [subject for audience in spec.audiences.values() for subject in audience.subjects]
    kinds = sorted({kind for kind, name in subjects if kind in ("group", "service_token") and not is_tunnel_id(name)})
    organization = account.access.organization() if spec.audiences else {}
    apps, policies, *named = each(account.access.all, ["apps", "policies", *(f"{kind}s" for kind in kinds)])
    return AccessView(organization, apps, policies, dict(zip(kinds, named)))


def marked_name(label: str, owner: Owner) -> str:
    """Access has no field for a comment, so the name says whose an application or a policy is."""
    return f"{label} ({owner.mark})"


def label_of(row: Row) -> str:
    return _MARK_IN_NAME.sub("", row.get("name") or "")


def is_made_by(row: Row, owner: Owner) -> bool:
    found = _MARK_IN_NAME.search(row.get("name") or "")
    return bool(found and owner.made(found[1]))


def addresses_of(app: Row) -> list[str]:
    """Returns each hostname of an application, with its path if it has one."""
    public = [destination.get("uri") for destination in app.get("destinations") or ()]
    found = filter(None, (app.get("domain"), *public, *(app.get("self_hosted_domains") or ())))
    return list(dict.fromkeys(re.sub(r"/\*?$", "", address.lower()) for address in found))
