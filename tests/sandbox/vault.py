"""The real Vault, in development mode on loopback, and a plain client for it that shares no code with ours."""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import urllib3

from .faulty_http import Answer, FaultyServer, Seen
from .processes import free_port, server


class Vault:
    """`secret/` is a KV version 2 engine, and `old/kv/` one of version 1."""

    def __init__(self, folder: Path, *, tls: bool = False) -> None:
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.token = f"root-{secrets.token_hex(16)}"
        self.ca_cert = folder / "vault-ca.pem"
        self.pool = urllib3.PoolManager(
            maxsize=16, retries=False, timeout=30, ca_certs=str(self.ca_cert) if tls else None
        )
        self._folder = folder
        self._tls = tls

    @contextmanager
    def running(self) -> Iterator[Vault]:
        mode = ["-dev-tls", f"-dev-tls-cert-dir={self._folder}"] if self._tls else ["-dev"]
        command = ["vault", "server", *mode, "-dev-no-store-token", f"-dev-listen-address=127.0.0.1:{self.port}"]
        environ = {**os.environ, "VAULT_DEV_ROOT_TOKEN_ID": self.token, "HOME": str(self._folder)}
        with server(command, self._folder / "vault.log", self._is_ready, environ):
            self.call("POST", "sys/mounts/old/kv", {"type": "kv"})
            self.call("POST", "sys/auth/approle", {"type": "approle"})
            yield self

    @property
    def options(self) -> dict[str, str]:
        """Returns the module options with which to reach it as root."""
        return {"store": "vault", "vault_addr": self.url, "vault_token": self.token}

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Returns None for a 404."""
        data = None if body is None else json.dumps(body)
        response = self.pool.request(method, f"{self.url}/v1/{path}", body=data, headers={"X-Vault-Token": self.token})
        if response.status == 404:
            return None
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.status} {response.data.decode()}")
        return json.loads(response.data or "{}")

    def put(self, path: str, values: Mapping[str, object]) -> None:
        self.call("POST", _api_path(path), {"data": values} if _is_versioned(path) else values)

    def get(self, path: str) -> dict[str, Any]:
        answer = self.call("GET", _api_path(path))
        if answer is None:
            return {}
        return dict(answer["data"]["data"] if _is_versioned(path) else answer["data"])

    def policy(self, rules: Mapping[str, str]) -> str:
        """Makes a policy from API paths and their capabilities, and returns its name."""
        name = f"policy-{secrets.token_hex(4)}"
        paths = {path: {"capabilities": capabilities.split()} for path, capabilities in rules.items()}
        self.call("PUT", f"sys/policies/acl/{name}", {"policy": json.dumps({"path": paths})})
        return name

    def new_token(self, rules: Mapping[str, str], **settings: object) -> str:
        request = {"policies": [self.policy(rules)], "no_default_policy": True, **settings}
        return str(self.call("POST", "auth/token/create", request)["auth"]["client_token"])

    def new_app_role(self, rules: Mapping[str, str], **settings: object) -> dict[str, str]:
        """Returns the module options of its login."""
        policy = self.policy(rules)
        role = f"auth/approle/role/{policy}"
        self.call("POST", role, {"token_policies": [policy], **settings})
        return {
            "vault_role_id": self.call("GET", f"{role}/role-id")["data"]["role_id"],
            "vault_secret_id": self.call("POST", f"{role}/secret-id")["data"]["secret_id"],
        }

    def _is_ready(self) -> bool:
        try:
            return self.call("GET", "secret/config") is not None
        except (urllib3.exceptions.HTTPError, RuntimeError):
            return False


class VaultProxy(FaultyServer):
    """Logs the requests to a Vault, and can spoil them."""

    def __init__(self, vault: Vault) -> None:
        super().__init__()
        self._vault = vault

    def answer(self, request: Seen) -> Answer:
        headers = {name: value for name, value in request.headers.items() if name.startswith("X-Vault")}
        url = f"{self._vault.url}{request.path}?{request.query}"
        response = self._vault.pool.request(request.method, url, body=request.body or None, headers=headers)
        return response.status, response.data, {}


def refusal(code: int, text: str = "refused", **headers: object) -> Answer:
    return code, json.dumps({"errors": [text]}).encode(), headers


def _is_versioned(path: str) -> bool:
    return path.startswith("secret/")


def _api_path(path: str) -> str:
    return path.replace("secret/", "secret/data/", 1) if _is_versioned(path) else path
