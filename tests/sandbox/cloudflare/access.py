"""Access: the organization, its applications and its reusable policies."""

import secrets
import uuid
from collections.abc import Mapping

from tests.sandbox.cloudflare.envelope import Json, RefusedError, now, page


class Access:
    def __init__(self) -> None:
        self.organization: Json = {"name": "Example", "auth_domain": "example.cloudflareaccess.com"}
        self.rows: dict[str, dict[str, Json]] = {name: {} for name in ("apps", "policies", "groups", "service_tokens")}

    def add(self, collection: str, **fields: object) -> Json:
        row = {"id": str(uuid.uuid4()), "created_at": now(), **fields}
        row.update({"aud": secrets.token_hex(32)} if collection == "apps" else {})
        self.rows[collection][str(row["id"])] = row
        return row

    def handle(self, method: str, collection: str, row_id: str | None, query: Mapping[str, str], body: Json) -> object:
        if collection == "organizations":
            return self.organization
        rows = self.rows[collection]
        if row_id is None and method == "GET":
            return page([self._shown(collection, row) for row in rows.values()], query, default=25, most=1000)
        if row_id is not None and row_id not in rows:
            raise RefusedError(404, 12130, "not found")
        if method == "DELETE":
            if collection == "policies" and self._shown(collection, rows[str(row_id)])["app_count"]:
                raise RefusedError(409, 12132, "the policy is in use")
            return {"id": rows.pop(str(row_id))["id"]}
        if collection == "apps" and method != "GET":
            self._check(body, row_id)
        if row_id is None:
            return self._shown(collection, self.add(collection, **body))
        if method == "PUT":
            rows[row_id] = {
                **body,
                **{key: rows[row_id][key] for key in ("id", "aud", "created_at") if key in rows[row_id]},
            }
        return self._shown(collection, rows[row_id])

    def _check(self, app: Json, own_id: str | None) -> None:
        if any(other["domain"] == app["domain"] and other["id"] != own_id for other in self.rows["apps"].values()):
            raise RefusedError(409, 11010, "an application has that domain")
        if any(link["id"] not in self.rows["policies"] for link in app.get("policies", ())):
            raise RefusedError(400, 12130, "no such policy")

    def _shown(self, collection: str, row: Json) -> Json:
        if collection == "apps":
            policies = [{**self.rows["policies"][link["id"]], **link} for link in row.get("policies", ())]
            return {"session_duration": "24h", **row, "policies": policies}
        if collection == "policies":
            links = [link["id"] for app in self.rows["apps"].values() for link in app.get("policies", ())]
            return {"require": [], "exclude": [], **row, "reusable": True, "app_count": links.count(row["id"])}
        return row
