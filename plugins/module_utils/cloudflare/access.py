"""Wraps Cloudflare Access: the organization, its applications and its reusable policies."""

from __future__ import annotations

import json
from typing import Any

from .client import CloudflareClient
from .errors import CloudflareAttempt
from .replies import check_reply

Row = dict[str, Any]
_APPS = "Account > Access: Apps and Policies"
_ORGANIZATION = "Account > Access: Organizations, Identity Providers, and Groups > Read"
_PERMISSIONS = {
    "apps": f"{_APPS} > Read",
    "policies": f"{_APPS} > Read",
    "groups": _ORGANIZATION,
    "service_tokens": "Account > Access: Service Tokens > Read",
}
_SET_BY_CLOUDFLARE = ("id", "uid", "aud", "created_at", "updated_at", "app_count", "reusable", "self_hosted_domains")


class Access:
    """A collection is one of apps, policies, groups and service_tokens."""

    def __init__(self, client: CloudflareClient) -> None:
        self._client = client
        self._root = f"/accounts/{client.account_id}/access"

    def organization(self) -> Row:
        attempt = CloudflareAttempt("read the Access organization", _ORGANIZATION)
        return dict(self._client.get(attempt, f"{self._root}/organizations"))

    def all(self, collection: str) -> list[Row]:
        attempt = CloudflareAttempt(f"list the Access {collection}", _PERMISSIONS[collection])
        return self._client.list_all(attempt, f"{self._root}/{collection}", {}, 1000)

    def save(self, collection: str, old: Row | None, fields: Row) -> Row:
        """An update replaces the whole object, so it sends back all that others have set."""
        attempt = CloudflareAttempt(f"write the Access {collection}", f"{_APPS} > Edit")
        if old is None:
            reply = self._client.write("post", attempt, f"{self._root}/{collection}", fields)
        else:
            kept = {key: value for key, value in old.items() if key not in _SET_BY_CLOUDFLARE}
            reply = self._client.write("put", attempt, f"{self._root}/{collection}/{old['id']}", {**kept, **fields})
        check_reply(attempt, _in_order(fields), _in_order(reply or {}))
        return dict(reply)

    def delete(self, collection: str, row: Row) -> None:
        attempt = CloudflareAttempt(f"delete from the Access {collection}", f"{_APPS} > Edit")
        reply = self._client.write("delete", attempt, f"{self._root}/{collection}/{row['id']}")
        check_reply(attempt, {"id": row["id"]}, reply)


def policy_ids(app: Row) -> list[str]:
    """Returns an application's policies in the order in which they are tried."""
    return [link["id"] for link in sorted(app.get("policies") or (), key=lambda link: link.get("precedence") or 0)]


def _in_order(row: Row) -> Row:
    include = sorted(json.dumps(rule, sort_keys=True) for rule in row.get("include") or ())
    return {**row, "policies": policy_ids(row), "include": include}
