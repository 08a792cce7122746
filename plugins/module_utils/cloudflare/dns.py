"""Wraps Cloudflare's zones and DNS records."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .client import CloudflareClient
from .errors import CloudflareAttempt
from .replies import check_reply

MAX_BATCH = 200  # The free plan allows this many operations.
MAX_COMMENT = 100  # The free plan allows this many characters.


@dataclass(frozen=True)
class Zone:
    id: str
    name: str
    is_active: bool = True
    is_full: bool = True
    is_paused: bool = False


@dataclass(frozen=True)
class Record:
    id: str
    zone: Zone
    name: str
    type: str
    content: str
    proxied: bool = False
    comment: str = ""
    read_only: bool = False  # A Worker or a bucket holds such a record.


class Dns:
    def __init__(self, client: CloudflareClient) -> None:
        self._client = client

    def zones(self) -> list[Zone]:
        """Returns the public zones of this account alone: a CNAME in another account does not reach its tunnels."""
        account = self._client.account_id
        rows = self._client.list_all(
            CloudflareAttempt("list zones", "Zone > Zone > Read"), "/zones", {"account.id": account}, 50
        )
        return [
            Zone(
                row["id"],
                ascii_name(row["name"]),
                row["status"] == "active",
                row.get("type") == "full",
                bool(row.get("paused")),
            )
            for row in rows
            if row["account"]["id"] == account and row["status"] != "moved" and row.get("type") != "internal"
        ]

    def records(self, zone: Zone, any_of: Mapping[str, str] | None = None) -> list[Record]:
        attempt = CloudflareAttempt(f"list the records of {zone.name}", "Zone > DNS > Read")
        query = {**any_of, "match": "any"} if any_of else {}
        return [
            Record(
                id=row["id"],
                zone=zone,
                name=ascii_name(row["name"]),
                type=row["type"],
                content=row.get("content") or "",
                proxied=bool(row.get("proxied")),
                comment=row.get("comment") or "",
                read_only=bool((row.get("meta") or {}).get("read_only")),
            )
            for row in self._client.list_all(attempt, f"/zones/{zone.id}/dns_records", query, 5000)
        ]

    def batch(self, zone: Zone, operations: Sequence[tuple[str, dict[str, Any]]]) -> None:
        """Applies operations in one transaction. Each is one of `deletes`, `patches` and `posts`, with a
        record's fields.
        """
        body: dict[str, list[dict[str, Any]]] = {}
        for kind, fields in operations:
            body.setdefault(kind, []).append(fields)
        attempt = CloudflareAttempt(f"change the records of {zone.name}", "Zone > DNS > Edit")
        reply = self._client.write("post", attempt, f"/zones/{zone.id}/dns_records/batch", body)
        check_reply(attempt, _by_record(body), _by_record(reply or {}))


def _by_record(batch: Mapping[str, Any]) -> dict[str, Any]:
    """Nothing promises that the reply keeps the order of the request, or its spelling of a name."""
    records: dict[str, Any] = {row.get("id"): "deleted" for row in batch.get("deletes") or ()}
    for row in (*(batch.get("patches") or ()), *(batch.get("posts") or ())):
        name = ascii_name(row.get("name") or "")
        records[name] = {**row, "name": name}
    return records


def is_in_zone(hostname: str, zone_name: str) -> bool:
    return f".{hostname}".endswith(f".{zone_name}")


def ascii_name(name: str) -> str:
    """Spells a name by IDNA 2008, as browsers do. The standard library would turn ß into ss.

    A label that has no such spelling stays as it is, so that one odd zone never stands in the way of the others.
    """

    def spelt(label: str) -> str:
        if label.isascii():
            return label
        import idna

        try:
            return idna.encode(label, uts46=True).decode()
        except UnicodeError:
            return label

    return ".".join(map(spelt, name.lower().split(".")))
