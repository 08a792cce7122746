"""A stand-in for the part of AWX's API that awx_setup uses. It answers as tests/vectors/awx records it."""

from __future__ import annotations

import json
from collections import defaultdict
from itertools import count
from typing import Any
from urllib.parse import parse_qsl

from .environment import CHECKOUT
from .faulty_http import Answer, FaultyServer, Seen

RECORDINGS = CHECKOUT / "tests/vectors/awx"
_HEADERS = {"Content-Type": "application/json", "X-API-Product-Name": "AWX", "X-API-Product-Version": "24.6.1"}
# AWX's models make these names unique across all organizations.
_SHARED_NAMES = ("credential_types", "execution_environments", "instance_groups")
_WEBHOOK_DEFAULTS = {"disable_ssl_verification": False, "username": "", "password": ""}

Row = dict[str, Any]


def recorded_writes() -> list[Row]:
    return [json.loads(line) for line in (RECORDINGS / "setup-first-run.jsonl").read_text().splitlines()]


class Awx(FaultyServer):
    def __init__(self) -> None:
        super().__init__()
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.linked: dict[str, list[int]] = defaultdict(list)
        self.surveys: dict[str, Row] = {}
        self._ids = count(1)
        self._defaults = {
            write["path"].split("/")[3]: {k: v for k, v in write["answer"].items() if k not in write["body"]}
            for write in recorded_writes()
            if write["status"] == 201
        }
        self._defaults["job_templates"]["extra_vars"] = ""

    def add(self, kind: str, /, **fields: Any) -> Row:
        url = f"/api/v2/{kind}/{(number := next(self._ids))}/"
        links = {"url": url, "related": {"survey_spec": f"{url}survey_spec/"}, "summary_fields": {}}
        self.rows[kind].append({**self._defaults.get(kind, {}), **as_stored(kind, fields), "id": number, **links})
        return self.rows[kind][-1]

    def named(self, kind: str, name: str) -> Row:
        return next(row for row in self.rows[kind] if row["name"] == name)

    def answer(self, request: Seen) -> Answer:
        status, content = self._route(request, *request.path.strip("/").split("/")[2:])
        return status, json.dumps(content).encode() if status != 204 else b"", _HEADERS

    def _route(self, request: Seen, kind: str, number: str = "", part: str = "") -> tuple[int, object]:
        body = json.loads(request.body or "{}")
        if part == "survey_spec":
            self.surveys.update({request.path: body} if request.method == "POST" else {})
            return 200, self.surveys.get(request.path, {})
        if part:
            return self._link(request, body)
        if number:
            row = next(row for row in self.rows[kind] if row["id"] == int(number))
            row.update(as_stored(kind, body))
            return 200, row
        if request.method == "GET":
            return 200, _page(self._matching(kind, dict(parse_qsl(request.query))))
        if kind in _SHARED_NAMES and self._matching(kind, {"name": body["name"]}):
            return 400, {"name": ["This name already exists."]}
        return 201, self.add(kind, **body)

    def _link(self, request: Seen, body: Row) -> tuple[int, object]:
        linked = self.linked[request.path]
        if request.method == "GET":
            return 200, _page([{"id": number} for number in linked])
        if body.get("disassociate"):
            linked.remove(body["id"])
        else:
            linked.append(body["id"])
        return 204, None

    def _matching(self, kind: str, query: Row) -> list[Row]:
        if "organization__name" in query:
            query["organization"] = str(self.named("organizations", query.pop("organization__name"))["id"])
        if "or__id" in query:
            query["id"] = query.pop("or__id")
            del query["or__name"]
        rows = self.rows["job_templates" if kind == "unified_job_templates" else kind]
        return [row for row in rows if all(str(row.get(field)) == value for field, value in query.items())]


def as_stored(kind: str, fields: Row) -> Row:
    stored: Row = {field: value.strip() if isinstance(value, str) else value for field, value in fields.items()}
    if kind == "inventories":
        stored["kind"] = stored.get("kind") or ""
    if stored.get("notification_type") == "webhook":
        stored["notification_configuration"] = {**_WEBHOOK_DEFAULTS, **stored["notification_configuration"]}
    return stored


def _page(rows: list[Row]) -> Row:
    return {"count": len(rows), "next": None, "results": rows}
