"""Tunnels, their configurations and their connectors."""

from __future__ import annotations

import base64
import json
import secrets
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field

from .envelope import Json, Page, RefusedError, now, page

_DURATIONS = ("connectTimeout", "tlsTimeout", "tcpKeepAlive", "keepAliveTimeout")


@dataclass
class Tunnel:
    account: str
    name: str
    secret: str
    config_src: str | None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    created_at: str = field(default_factory=now)
    deleted_at: str | None = None
    config: Json | None = None
    version: int = 0
    connectors: list[tuple[Json, str]] = field(default_factory=list)  # each with the secret that it holds
    has_run: bool = False

    @property
    def token(self) -> str:
        return base64.b64encode(json.dumps({"a": self.account, "t": self.id, "s": self.secret}).encode()).decode()

    def connect(self, *, follows: bool = True, version: str = "2026.8.2") -> Json:
        """Starts a connector. After a clean-up it comes back, for as long as its secret is right.

        Unless it `follows`, it stays on today's configuration, as one does that rejects the next.
        """
        client = str(uuid.uuid4())
        common = {"client_id": client, "client_version": version, "origin_ip": "203.0.113.7", "opened_at": now()}
        edges = [
            {
                "id": (edge := str(uuid.uuid4())),
                "uuid": edge,
                "colo_name": colo,
                "is_pending_reconnect": False,
                **common,
            }
            for colo in ("ams01", "ams02", "fra01", "fra02")
        ]
        row: Json = {
            "id": client,
            "version": version,
            "arch": "linux_amd64",
            "run_at": now(),
            "features": [],
            "conns": edges,
        }
        row = row if follows else {**row, "config_version": self.version}
        self.connectors.append((row, self.secret))
        self.has_run = True
        return row

    def row(self) -> Json:
        source = None if self.deleted_at else self.config_src
        return {
            "id": self.id,
            "account_tag": self.account,
            "name": self.name,
            "tun_type": "cfd_tunnel",
            "metadata": {},
            "created_at": self.created_at,
            "deleted_at": self.deleted_at,
            "conns_active_at": None,
            "conns_inactive_at": self.created_at,
            "status": "healthy" if self.connectors else "down" if self.has_run else "inactive",
            "remote_config": source == "cloudflare",
            **({"config_src": source} if source else {}),
        }

    def configuration(self) -> Json:
        config = self.config and {
            **self.config,
            "warp-routing": {**self.config.get("warp-routing", {}), "enabled": False},
        }
        stored = {"config": config, "version": self.version, "source": self.config_src or "local"}
        return {"tunnel_id": self.id, "created_at": self.created_at, **stored}


class Tunnels:
    def __init__(self, account: str) -> None:
        self.account = account
        self.all: dict[str, Tunnel] = {}
        self.unconfigured_is_404 = False
        self.lingering_clean_ups = 0  # so many clean-ups leave the connections as they are

    @property
    def live(self) -> list[Tunnel]:
        return [tunnel for tunnel in self.all.values() if not tunnel.deleted_at]

    def add(self, name: str, config_src: str | None = None, secret: str | None = None) -> Tunnel:
        tunnel = Tunnel(self.account, name, secret or base64.b64encode(secrets.token_bytes(32)).decode(), config_src)
        self.all[tunnel.id] = tunnel
        return tunnel

    def search(self, query: Mapping[str, str]) -> Page:
        tunnels = self.live if query.get("is_deleted") == "false" else list(self.all.values())
        rows = [t.row() for t in tunnels if query.get("name", t.name).lower() == t.name.lower()]
        return page(rows, query, default=1000, most=1000, counts_pages=False)

    def create(self, body: Json) -> Json:
        self._check(body)
        tunnel = self.add(body["name"], body.get("config_src"), body.get("tunnel_secret"))
        credentials = {"AccountTag": self.account, "TunnelID": tunnel.id, "TunnelSecret": tunnel.secret}
        return {**tunnel.row(), "token": tunnel.token, "credentials_file": credentials}

    def handle(self, method: str, tunnel_id: str, below: str, body: Json) -> object:
        tunnel = self.all.get(tunnel_id)
        if tunnel is None:
            raise RefusedError(*((401, 1001, "unauthorized") if below == "connections" else (404, 1003, "not found")))
        if below == "token":
            return tunnel.token
        if below == "connections":
            version = {"config_version": tunnel.version} if tunnel.config_src == "cloudflare" else {}
            return (
                [{**version, **row} for row, _secret in tunnel.connectors]
                if method == "GET"
                else self._clean_up(tunnel)
            )
        if below == "configurations":
            return self._configuration(tunnel, body["config"] if method == "PUT" else None)
        if method == "PATCH":
            self._check(body, tunnel)
            tunnel.name, tunnel.secret = body.get("name", tunnel.name), body.get("tunnel_secret", tunnel.secret)
        if method == "DELETE":
            if tunnel.connectors:
                raise RefusedError(400, 1022, "the tunnel has connections")
            tunnel.deleted_at = now()
        return tunnel.row()

    def _check(self, body: Json, itself: Tunnel | None = None) -> None:
        if any(other.name == body.get("name") and other is not itself for other in self.live):
            raise RefusedError(409, 1013, "the name is in use")
        if "tunnel_secret" in body and len(base64.b64decode(body["tunnel_secret"])) < 32:
            raise RefusedError(400, 1004, "the secret is too short")

    def _clean_up(self, tunnel: Tunnel) -> object:
        if self.lingering_clean_ups:
            self.lingering_clean_ups -= 1
        else:
            tunnel.connectors = [(row, secret) for row, secret in tunnel.connectors if secret == tunnel.secret]
        return None

    def _configuration(self, tunnel: Tunnel, new: Json | None) -> Json:
        if tunnel.deleted_at or (self.unconfigured_is_404 and not tunnel.config and new is None):
            raise RefusedError(404, 1055, "no configuration")
        if new is not None:
            rules = new.get("ingress") or []
            catch_alls = [rule.get("hostname", "") in ("", "*") and not rule.get("path") for rule in rules]
            durations = [rule.get("originRequest", {}).get(key, 0) for rule in rules for key in _DURATIONS]
            if catch_alls != [False] * (len(rules) - 1) + [True] or not all(isinstance(d, int) for d in durations):
                raise RefusedError(400, 1056, "invalid ingress")
            tunnel.config = json.loads(json.dumps(new, sort_keys=True))
            tunnel.config_src, tunnel.version = "cloudflare", tunnel.version + 1
        return tunnel.configuration()
