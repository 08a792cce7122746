"""Reads the options of everything that talks to a KMS."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ..core.errors import KeelsonError
from .address import Address, parse_endpoint
from .identity import ServiceIdentity
from .wire import MAX_NODE_ID


class Generation(IntEnum):
    PLAIN = 1
    SEALED = 2
    SIGNED = 3
    BOUND = 4


IDENTITY_OPTIONS: dict[str, dict[str, Any]] = {
    "mnemonic": {"type": "str", "no_log": True},
    "service_path": {"type": "str"},
}
KMS_OPTIONS: dict[str, dict[str, Any]] = {
    **IDENTITY_OPTIONS,
    "endpoint": {"type": "str"},
    "zap_port": {"type": "int"},
    "kms_ca_cert": {"type": "path"},
    "kms_timeout": {"type": "float", "default": 5},
    "node_id": {"type": "str"},
    "node_id_timeout": {"type": "float", "default": 600},
    "min_generation": {"type": "str", "choices": ["plain", "sealed", "signed", "bound"], "default": "plain"},
}


@dataclass(frozen=True)
class Dialing:
    """How to connect, whatever the address."""

    timeout: float = 5
    node_id: str | None = None  # A server with an ACL needs this. By default each connection has its own.
    ca_cert: str | None = None
    ca_pem: str | None = None  # This takes the place of the file.
    identity: ServiceIdentity | None = None
    min_generation: Generation = Generation.PLAIN
    node_id_timeout: float = 600  # How long to wait for other clients that use the same `node_id`.
    identity_is_optional: bool = False  # Nobody asked for the identity, so it is no reason to refuse a plain server.

    @property
    def minimum(self) -> Generation:
        if self.identity and not self.identity_is_optional:
            return max(self.min_generation, Generation.SEALED)
        return self.min_generation

    @classmethod
    def parse(cls, params: Mapping[str, Any], environ: Mapping[str, str]) -> Dialing:
        node_id = params["node_id"]
        if node_id is not None and not 0 < len(node_id.encode()) <= MAX_NODE_ID:
            raise KeelsonError(f"`node_id` must be 1 to {MAX_NODE_ID} bytes long.")
        if params["kms_timeout"] <= 0:
            raise KeelsonError("`kms_timeout` must be more than 0 seconds.")
        return cls(
            timeout=params["kms_timeout"],
            node_id=node_id,
            ca_cert=params["kms_ca_cert"],
            identity=identity_of(params, environ),
            min_generation=Generation[params["min_generation"].upper()],
            node_id_timeout=params["node_id_timeout"],
        )


def identity_of(params: Mapping[str, Any], environ: Mapping[str, str]) -> ServiceIdentity | None:
    mnemonic, path = (_given(name, params, environ) for name in IDENTITY_OPTIONS)
    if mnemonic is None and path is not None:
        raise KeelsonError("`service_path` is set without a mnemonic. Set `mnemonic` or KEELSON_KMS_MNEMONIC.")
    return None if mnemonic is None else ServiceIdentity.parse(mnemonic, path or "")


def endpoint_of(params: Mapping[str, Any], environ: Mapping[str, str]) -> Address | None:
    port, endpoint = params["zap_port"], _given("endpoint", params, environ)
    if port is not None and not 0 < port < 65536:
        raise KeelsonError("`zap_port` must be between 1 and 65535.")
    return None if endpoint is None else parse_endpoint(endpoint, port)


def _given(name: str, params: Mapping[str, Any], environ: Mapping[str, str]) -> str | None:
    return environ.get(f"KEELSON_KMS_{name.upper()}") or None if params[name] is None else str(params[name])
