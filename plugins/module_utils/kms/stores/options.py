"""Builds the stores that a task's options describe."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...core.errors import KeelsonError, attempt, or_raise
from ...vault.options import VAULT_OPTIONS, VaultConnection
from ...zap.address import DEFAULT_HOST, Address, parse_endpoint
from ...zap.dialing import KMS_OPTIONS, Dialing, endpoint_of
from .base import Scope, Store
from .vault import VaultStore
from .zap import ZapStore

STORE_NAMES = ["zap", "vault"]
STORE_OPTIONS: dict[str, dict[str, Any]] = {
    "store": {"type": "str", "choices": STORE_NAMES, "default": "zap"},
    **KMS_OPTIONS,
    **VAULT_OPTIONS,
}


@dataclass(frozen=True, repr=False)
class Stores:
    default: str
    zap: ZapStore
    zap_endpoint: Address | None  # If the task sets one, it replaces the `hostAPI` of every resource.
    vault: VaultStore | KeelsonError  # A task that does not use Vault need not describe one.

    @classmethod
    def parse(cls, params: Mapping[str, Any], environ: Mapping[str, str]) -> Stores:
        endpoint = endpoint_of(params, environ)
        zap = ZapStore(endpoint or parse_endpoint(DEFAULT_HOST, params["zap_port"]), Dialing.parse(params, environ))
        vault = attempt(lambda: VaultStore(VaultConnection.parse(params, environ)))
        return cls(params["store"], zap, endpoint, vault)

    def named(self, name: str | None) -> Store:
        if (name or self.default) == "vault":
            return or_raise(self.vault)
        return self.zap

    def scope(self, path: str, env: str, version: int | None = None) -> Scope:
        """Returns one path of the task's own store."""
        store = self.named(None)
        return store.checked(Scope(store, path, env, version=version))
