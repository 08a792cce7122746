"""The options of a sync, checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.consent import Consent
from ..core.errors import KeelsonError
from ..zap.address import Address, parse_endpoint
from ..zap.connection import Dialing
from ..zap.wire import MAX_NODE_ID


@dataclass(frozen=True)
class Settings:
    resources: bool = True
    inline: tuple[Mapping[str, Any], ...] = ()
    namespace: str = ""
    label_selector: str = ""
    endpoint: Address | None = None
    zap_port: int | None = None
    dialing: Dialing = field(default_factory=Dialing)
    take_over: Consent = field(default_factory=Consent)
    allow_cross_namespace: Consent = field(default_factory=Consent)
    allow_key_loss: Consent = field(default_factory=Consent)

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> Settings:
        port, node_id = params["zap_port"], params["node_id"]
        if port is not None and not 0 < port < 65536:
            raise KeelsonError("`zap_port` must be between 1 and 65535.")
        if node_id is not None and not 0 < len(node_id.encode()) <= MAX_NODE_ID:
            raise KeelsonError(f"`node_id` must be 1 to {MAX_NODE_ID} bytes long.")
        if params["kms_timeout"] <= 0:
            raise KeelsonError("`kms_timeout` must be more than 0 seconds.")
        return cls(
            resources=params["secrets"] is None if params["resources"] is None else params["resources"],
            inline=tuple(params["secrets"] or ()),
            namespace=params["namespace"] or "",
            label_selector=params["label_selector"] or "",
            endpoint=None if params["endpoint"] is None else parse_endpoint(params["endpoint"], port),
            zap_port=port,
            dialing=Dialing(params["kms_timeout"], node_id, params["kms_ca_cert"]),
            take_over=Consent.parse("take_over", params["take_over"]),
            allow_cross_namespace=Consent.parse("allow_cross_namespace", params["allow_cross_namespace"]),
            allow_key_loss=Consent.parse("allow_key_loss", params["allow_key_loss"]),
        )
