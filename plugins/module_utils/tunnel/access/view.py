"""Reads the part of Access that a tunnel has to do with."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from ...cloudflare.access import Row
from ...cloudflare.tunnels import is_tunnel_id
from ...core.threads import each
from ..dns.account import Account
from ..spec.desired import Spec
from ..spec.ownership import Owner
from .admission import Admission, mentions_a_group

GUARDING_TYPES = ("self_hosted", "ssh", "vnc", "rdp")  # The last three are shown in the browser.
_MARK_IN_NAME = re.compile(r" \((keelson\.cluster/[^()]*)\)$")


@dataclass(frozen=True, repr=False)
class AccessView:
    organization: Row
    apps: list[Row]
    policies: list[Row]
    groups: list[Row]  # These and the service tokens are read only if something names one.
    service_tokens: list[Row]

    @cached_property
    def admission(self) -> Admission:
        return Admission({group["id"]: group for group in self.groups})


def read_access(account: Account, spec: Spec) -> AccessView:
    subjects = [subject for audience in spec.audiences.values() for subject in audience.subjects]
    organization = account.access.organization() if spec.audiences else {}
    apps, policies = each(account.access.all, ["apps", "policies"])
    needs_tokens = any(kind == "service_token" and not is_tunnel_id(name) for kind, name in subjects)
    needs_groups = "group" in dict(subjects) or (spec.audiences and mentions_a_group(policies, apps))
    groups = account.access.all("groups") if needs_groups else []
    tokens = account.access.all("service_tokens") if needs_tokens else []
    return AccessView(organization, apps, policies, groups, tokens)


def marked_name(label: str, owner: Owner) -> str:
    """Access has no field for a comment, so the name says whose an application or a policy is."""
    return f"{label} ({owner.mark})"


def label_of(row: Row) -> str:
    return _MARK_IN_NAME.sub("", row.get("name") or "")


def is_marked(row: Row) -> bool:
    return bool(_MARK_IN_NAME.search(row.get("name") or ""))


def is_made_by(row: Row, owner: Owner) -> bool:
    found = _MARK_IN_NAME.search(row.get("name") or "")
    return bool(found and owner.made(found[1]))


def addresses_of(app: Row) -> list[str]:
    """Returns each hostname of an application, with its path if it has one."""
    public = [destination.get("uri") for destination in app.get("destinations") or ()]
    found = filter(None, (app.get("domain"), *public, *(app.get("self_hosted_domains") or ())))
    return list(dict.fromkeys(re.sub(r"/\*?$", "", address.lower()) for address in found))
