"""Presents one Cloudflare account under one token. Its DNS is read once, however many tunnels a task has in it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

from ...cloudflare.access import Access
from ...cloudflare.client import CloudflareClient
from ...cloudflare.dns import Dns, Record, Zone
from ...cloudflare.tunnels import Tunnels
from ...core.errors import attempt, or_raise
from ..spec.ownership import COMMENT_PREFIX, TARGET_SUFFIX

Value = TypeVar("Value")

# All that a run with nothing to do needs to see: our records, any tunnel's, and delegations.
_TUNNEL_RECORDS = {"comment.startswith": COMMENT_PREFIX, "content.endswith": TARGET_SUFFIX, "type": "NS"}


class Account:
    def __init__(self, client: CloudflareClient) -> None:
        self._client = client
        self.id = client.account_id
        self.tunnels = Tunnels(client)
        self.dns = Dns(client)
        self.access = Access(client)
        self._read: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}

    def afresh(self) -> Account:
        return Account(self._client)

    def zones(self) -> list[Zone]:
        return self._once("zones", self.dns.zones)

    def tunnel_records(self, zone: Zone) -> list[Record]:
        return self._once(("tunnels", zone), lambda: self.dns.records(zone, _TUNNEL_RECORDS))

    def all_records(self, zone: Zone) -> list[Record]:
        return self._once(("all", zone), lambda: self.dns.records(zone))

    def _once(self, key: Hashable, read: Callable[[], Value]) -> Value:
        with self._locks.setdefault(key, Lock()):
            if key not in self._read:
                self._read[key] = attempt(read)
        value: Value = or_raise(self._read[key])
        return value
