"""A plain Kubernetes client for fixtures and assertions. It shares no code with the collection's."""

from __future__ import annotations

import base64
import json
import ssl
import tempfile
from pathlib import Path
from typing import Any

import urllib3
import yaml


class ApiError(Exception):
    pass


class Api:
    def __init__(self, kubeconfig: Path) -> None:
        document = yaml.safe_load(kubeconfig.read_text())
        cluster, user = document["clusters"][0]["cluster"], document["users"][0]["user"]
        self.url: str = cluster["server"]
        context = ssl.create_default_context(cadata=_content(cluster, "certificate-authority").decode())
        context.check_hostname = False  # urllib3 then checks it, as its version 1 must for an IP address.
        with tempfile.NamedTemporaryFile() as file:
            file.write(_content(user, "client-certificate") + _content(user, "client-key"))
            file.flush()
            context.load_cert_chain(file.name)
        self.pool = urllib3.PoolManager(ssl_context=context, maxsize=16, retries=False, timeout=30)

    def is_up(self, path: str) -> bool:
        try:
            return self.pool.request("GET", self.url + path).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def get(self, path: str) -> Any:
        """None if there is no such object."""
        return self._send("GET", path, absent_ok=True)

    def post(self, path: str, body: object) -> Any:
        return self._send("POST", path, body)

    def put(self, path: str, body: object) -> Any:
        return self._send("PUT", path, body)

    def patch(self, path: str, body: object) -> Any:
        return self._send("PATCH", path, body, "application/merge-patch+json")

    def delete(self, path: str) -> Any:
        return self._send("DELETE", path, absent_ok=True)

    def _send(
        self, method: str, path: str, body: object = None, kind: str = "application/json", *, absent_ok: bool = False
    ) -> Any:
        data = None if body is None else json.dumps(body)
        response = self.pool.request(method, self.url + path, body=data, headers={"Content-Type": kind})
        if response.status == 404 and absent_ok:
            return None
        if response.status >= 300:
            raise ApiError(f"{method} {path}: {response.status} {response.data.decode()}")
        return json.loads(response.data)


def _content(section: dict[str, str], name: str) -> bytes:
    return Path(section[name]).read_bytes() if name in section else base64.b64decode(section[f"{name}-data"])
