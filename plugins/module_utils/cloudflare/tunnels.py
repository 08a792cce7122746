"""Wraps Cloudflare's tunnel endpoints."""

from __future__ import annotations

import base64
import json
import re
from dataclasses import dataclass
from typing import Any

from ..core.document import dig
from ..core.errors import KeelsonError
from ..core.text import quoted
from .client import CloudflareClient
from .errors import NO_CONFIGURATION, UNAUTHORIZED, CloudflareAttempt, CloudflareError
from .replies import check_reply

LOCAL, REMOTE = "local", "cloudflare"
_READ, _EDIT = "Account > Cloudflare Tunnel > Read", "Account > Cloudflare Tunnel > Edit"


@dataclass(frozen=True)
class Tunnel:
    id: str
    name: str
    config_src: str
    status: str = "inactive"
    created_at: str = ""

    @classmethod
    def of(cls, row: dict[str, Any]) -> Tunnel:
        """Picks its fields, since the answer to a create also holds the token."""
        source = row.get("config_src") or (REMOTE if row.get("remote_config") else LOCAL)
        return cls(row["id"], row["name"], source, row.get("status") or "inactive", row.get("created_at") or "")


@dataclass(frozen=True, repr=False)
class TunnelToken:
    secret: str  # It is in base64.
    endpoint: str = ""


@dataclass(frozen=True, order=True)
class EdgeConnection:
    connector_id: str
    edge: str
    origin_ip: str
    version: str
    architecture: str
    started_at: str


@dataclass(frozen=True)
class RunningConnector:
    version: str
    config_version: int | None  # One that runs from a file reports none.


def is_tunnel_id(text: object) -> bool:
    return isinstance(text, str) and re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text) is not None


class Tunnels:
    def __init__(self, client: CloudflareClient) -> None:
        self._client = client
        self._root = f"/accounts/{client.account_id}/cfd_tunnel"

    def all(self, **query: str) -> list[Tunnel]:
        attempt = CloudflareAttempt("list tunnels", _READ)
        rows = self._client.list_all(attempt, self._root, {"is_deleted": "false", **query}, 1000)
        return [Tunnel.of(row) for row in rows if not row.get("deleted_at")]

    def named(self, name: str) -> Tunnel | None:
        matches = [tunnel for tunnel in self.all(name=name) if tunnel.name == name]  # The filter may ignore case.
        if len(matches) > 1:
            raise KeelsonError(
                f"The account has {len(matches)} tunnels named {quoted(name)}. Rename or delete all but one."
            )
        return matches[0] if matches else None

    def get(self, tunnel_id: str) -> Tunnel | None:
        try:
            row = self._client.get(CloudflareAttempt(f"read tunnel {tunnel_id}", _READ), f"{self._root}/{tunnel_id}")
        except CloudflareError as error:
            if error.codes and (error.status == 404 or UNAUTHORIZED in error.codes):
                return None
            raise
        return None if row.get("deleted_at") else Tunnel.of(row)

    def token(self, tunnel: Tunnel) -> TunnelToken:
        attempt = CloudflareAttempt("read the tunnel's token", _EDIT, has_secret=True)
        text = self._client.get(attempt, self._path(tunnel, "/token"))
        try:
            fields = json.loads(base64.b64decode(text))
            if fields["t"] == tunnel.id and base64.b64decode(fields["s"], validate=True):
                return TunnelToken(fields["s"], fields.get("e") or "")
        except (ValueError, TypeError, KeyError):
            pass
        raise KeelsonError(f"Cloudflare sent a malformed token for tunnel {tunnel.id}. Run again.")

    def configuration(self, tunnel: Tunnel) -> tuple[dict[str, Any], int]:
        """Returns a tunnel's configuration and its version. A local tunnel has what its connector last reported."""
        attempt = CloudflareAttempt("read the tunnel's rules", _READ)
        try:
            result = self._client.get(attempt, self._path(tunnel, "/configurations"))
        except CloudflareError as error:
            if NO_CONFIGURATION in error.codes:
                return {}, 0
            raise
        return dict(result.get("config") or {}), result.get("version") or 0

    def running(self, tunnel: Tunnel) -> list[RunningConnector]:
        rows = {row["id"]: row for row, _edge in self._edges(tunnel)}.values()
        return [RunningConnector(row.get("version") or "", row.get("config_version")) for row in rows]

    def private_routes(self, tunnel: Tunnel) -> list[str]:
        routes = []
        attempt = CloudflareAttempt("list the private routes", _READ)
        query = {"tunnel_id": tunnel.id, "is_deleted": "false"}
        for path, key in (("teamnet/routes", "network"), ("zerotrust/routes/hostname", "hostname")):
            try:
                rows = self._client.list_all(attempt, f"/accounts/{self._client.account_id}/{path}", query, 1000)
            except CloudflareError as error:
                if error.status != 404:  # An account without that kind of route has none.
                    raise
            else:
                routes += [str(row.get(key)) for row in rows if row.get("tunnel_id") == tunnel.id]
        return routes

    def connections(self, tunnel: Tunnel) -> list[EdgeConnection]:
        return sorted(
            EdgeConnection(
                row["id"],
                *(edge.get(key) or "" for key in ("colo_name", "origin_ip")),
                *(row.get(key) or "" for key in ("version", "arch", "run_at")),
            )
            for row, edge in self._edges(tunnel)
        )

    def _edges(self, tunnel: Tunnel) -> list[tuple[Any, Any]]:
        """Lists the connections that serve traffic, each after its connector."""
        attempt = CloudflareAttempt("list the tunnel's connections", _READ)
        rows = self._client.get(attempt, self._path(tunnel, "/connections")) or ()
        return [(row, edge) for row in rows for edge in row.get("conns") or () if not edge.get("is_pending_reconnect")]

    def create(self, name: str, config_src: str, secret: str) -> Tunnel:
        attempt = CloudflareAttempt("create the tunnel", _EDIT, has_secret=True)
        fields = {"name": name, "config_src": config_src}
        reply = self._client.write("post", attempt, self._root, {**fields, "tunnel_secret": secret})
        check_reply(attempt, fields, reply and vars(Tunnel.of(reply)))
        return Tunnel.of(reply)

    def edit(self, tunnel: Tunnel, **fields: str) -> None:
        """No reply shows the secret. Read the token to see that a new one has taken."""
        attempt = CloudflareAttempt("update the tunnel", _EDIT, has_secret=True)
        reply = self._client.write("patch", attempt, self._path(tunnel), fields)
        check_reply(attempt, {"name": fields["name"]} if "name" in fields else {"id": tunnel.id}, reply)

    def configure(self, tunnel: Tunnel, config: dict[str, Any]) -> int:
        """Stores a configuration, and returns its version. A local tunnel thus becomes a remote one, for good."""
        attempt = CloudflareAttempt("write the tunnel's rules", _EDIT)
        reply = self._client.write("put", attempt, self._path(tunnel, "/configurations"), {"config": config})
        check_reply(attempt, {"config": config}, reply)
        return int(reply["version"])

    def drop_connections(self, tunnel: Tunnel) -> None:
        attempt = CloudflareAttempt("drop the tunnel's connections", _EDIT)
        self._client.write("delete", attempt, self._path(tunnel, "/connections"))

    def delete(self, tunnel: Tunnel) -> None:
        attempt = CloudflareAttempt("delete the tunnel", _EDIT)
        reply = self._client.write("delete", attempt, self._path(tunnel))
        check_reply(attempt, {"deleted_at": True}, {"deleted_at": bool(dig(reply, "deleted_at"))})

    def _path(self, tunnel: Tunnel, below: str = "") -> str:
        return f"{self._root}/{tunnel.id}{below}"
