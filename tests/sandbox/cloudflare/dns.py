"""Zones and their records."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import idna

from .envelope import Json, Page, RefusedError, now, page

_TESTS: dict[str, Callable[[str, str], bool]] = {
    "": str.__eq__,
    "exact": str.__eq__,
    "contains": str.__contains__,
    "startswith": str.startswith,
    "endswith": str.endswith,
}


@dataclass
class Zone:
    account: str
    name: str
    status: str = "active"
    paused: bool = False
    type: str = "full"
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    records: dict[str, Json] = field(default_factory=dict)

    def row(self) -> Json:
        return {
            "id": self.id,
            "name": self.name,
            "status": self.status,
            "type": self.type,
            "paused": self.paused,
            "account": {"id": self.account, "name": "Example"},
            "name_servers": ["a.ns.example", "b.ns.example"],
            "created_on": now(),
            "modified_on": now(),
            "activated_on": None,
            "development_mode": 0,
            "original_dnshost": None,
            "original_name_servers": None,
            "original_registrar": None,
            "meta": {},
            "owner": {},
            "plan": {},
        }

    def add(self, kind: str, name: str, content: str, **fields: object) -> Json:
        return self._store({"type": kind, "name": name, "content": content, **fields})

    def named(self, name: str) -> list[Json]:
        return [record for record in self.records.values() if record["name"] == name]

    def search(self, query: Mapping[str, str]) -> Page:
        filters = [(*key.partition(".")[::2], value.lower()) for key, value in query.items()]
        filters = [found for found in filters if found[0] in ("type", "name", "content", "comment")]
        combine = any if query.get("match") == "any" and filters else all
        rows = [
            record
            for record in self.records.values()
            if combine(_TESTS[test]((record[key] or "").lower(), value) for key, test, value in filters)
        ]
        return page(rows, query, default=100, most=5_000_000)

    def batch(self, body: Json) -> Json:
        if sum(map(len, body.values())) > 200:
            raise RefusedError(400, 1004, "too many operations")
        before = dict(self.records)
        try:
            return {
                "deletes": [self._take(row["id"]) for row in body.get("deletes", ())] or None,
                "patches": [self._patch(row) for row in body.get("patches", ())] or None,
                "posts": [self._store(row) for row in body.get("posts", ())] or None,
            }
        except RefusedError:
            self.records = before
            raise

    def _take(self, record_id: str) -> Json:
        if record_id not in self.records:
            raise RefusedError(404, 81044, "no such record")
        return self.records.pop(record_id)

    def _patch(self, fields: Json) -> Json:
        old = self._take(fields["id"])
        if fields.get("type", old["type"]) != old["type"]:
            raise RefusedError(400, 1004, "a type cannot change")
        return self._store({**old, **fields})

    def _store(self, fields: Json) -> Json:
        name = ".".join(
            label if label.isascii() else idna.encode(label).decode()
            for label in fields["name"].lower().removesuffix(".").split(".")
        )
        apex = idna.encode(self.name).decode()
        name = apex if name == "@" else name if f".{name}".endswith(f".{apex}") else f"{name}.{apex}"
        record = {
            "id": secrets.token_hex(16),
            "proxied": False,
            "ttl": 1,
            "meta": {},
            "comment": None,
            "tags": [],
            "proxiable": fields["type"] in ("A", "AAAA", "CNAME"),
            "settings": {},
            "created_on": now(),
            **fields,
            "name": name,
            "modified_on": now(),
        }
        if record["type"] == "CNAME":
            record["content"] = record["content"].lower().removesuffix(".")
        if record["proxied"]:
            record.update(ttl=1, settings={"flatten_cname": False} if record["type"] == "CNAME" else {})
        self._check(record)
        self.records[record["id"]] = record
        return record

    def _check(self, record: Json) -> None:
        if len(record["comment"] or "") > 100 or "\n" in (record["comment"] or ""):
            raise RefusedError(400, 9313, "bad comment")
        for other in self.named(record["name"]):
            if record["type"] == "CNAME" and other["type"] in ("A", "AAAA", "CNAME", "NS"):
                code = 81062 if other["meta"].get("read_only") else 81056 if other["type"] == "NS" else 81053
                raise RefusedError(400, code, "the name is taken")
            if record["type"] in ("A", "AAAA") and other["type"] == "CNAME":
                raise RefusedError(400, 81054, "the name has a CNAME")
