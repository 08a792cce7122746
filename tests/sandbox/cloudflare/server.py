"""Tokens and routing."""

from __future__ import annotations

import json
import re
import secrets
import threading
from urllib.parse import parse_qsl

from tests.sandbox.cloudflare.access import Access

from ..faulty_http import Answer, FaultyServer, Seen
from .dns import Zone
from .envelope import Json, RefusedError, failure, page, success
from .tunnels import Tunnels


class FakeCloudflare(FaultyServer):
    """One account. `token` may do everything and `read_token` only read, but neither sees `closed_zones`' DNS."""

    def __init__(self) -> None:
        super().__init__()
        self.api_url = f"{self.url}/client/v4"
        self.account = secrets.token_hex(16)
        self.token, self.read_token = (f"cfat_{secrets.token_hex(20)}" for _ in range(2))
        self.tunnels = Tunnels(self.account)
        self.access = Access()
        self.private_routes: list[Json] = []
        self.zones: dict[str, Zone] = {}
        self.closed_zones: set[str] = set()
        self._lock = threading.Lock()

    def add_zone(self, name: str, account: str | None = None, status: str = "active") -> Zone:
        zone = Zone(account or self.account, name, status)
        self.zones[zone.id] = zone
        return zone

    def answer(self, request: Seen) -> Answer:
        try:
            self._authorize(request)
            with self._lock:
                path, query = request.path.removeprefix("/client/v4"), dict(parse_qsl(request.query))
                return success(self._route(request.method, path, query, json.loads(request.body or "{}")))
        except RefusedError as refusal:
            return failure(*refusal.args)

    def _authorize(self, request: Seen) -> None:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not re.fullmatch(r"[-\w]{40,}", token) or "X-Auth-Email" in request.headers:
            raise RefusedError(400, 6003, "invalid request headers")
        if token not in (self.token, self.read_token):
            raise RefusedError(403, 9109, "unknown token")
        if token == self.read_token and request.path.endswith("/token"):
            raise RefusedError(401, 1001, "unauthorized")
        if token == self.read_token and request.is_write:
            raise RefusedError(403, 10000, "authentication error")

    def _route(self, method: str, path: str, query: dict[str, str], body: Json) -> object:
        if path == "/zones":
            zones = [zone for zone in self.zones.values() if query.get("account.id", zone.account) == zone.account]
            return page([z.row() for z in zones if query.get("name", z.name) == z.name], query, default=20, most=50)
        if found := re.fullmatch(r"/zones/(\w{32})/dns_records(/batch)?", path):
            zone = self.zones.get(found[1])
            if zone is None or zone.name in self.closed_zones:
                raise RefusedError(403, 10000, "authentication error")
            return zone.batch(body) if found[2] else zone.search(query)
        if found := re.fullmatch(
            r"/accounts/(\w{32})/cfd_tunnel(?:/([-\w]+)(?:/(token|connections|configurations))?)?", path
        ):
            if found[1] != self.account:
                raise RefusedError(403, 10000, "authentication error")
            if found[2]:
                return self.tunnels.handle(method, found[2], found[3] or "", body)
            return self.tunnels.create(body) if method == "POST" else self.tunnels.search(query)
        return self._zero_trust(method, path.removeprefix(f"/accounts/{self.account}/"), query, body)

    def _zero_trust(self, method: str, path: str, query: dict[str, str], body: Json) -> object:
        if found := re.fullmatch(r"access/(organizations|apps|policies|groups|service_tokens)(?:/([-\w]+))?", path):
            return self.access.handle(method, found[1], found[2], query, body)
        if path in ("teamnet/routes", "zerotrust/routes/hostname"):
            key = "network" if path == "teamnet/routes" else "hostname"
            routes = [
                row for row in self.private_routes if key in row and query.get("tunnel_id") in (None, row["tunnel_id"])
            ]
            return page(routes, query, default=100, most=1000)
        raise RefusedError(404, 7003, "no route")
