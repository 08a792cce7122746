"""The options of a sync, checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.consent import Consent
from ..core.errors import KeelsonError
from ..core.names import is_dns_label
from ..zap.address import Address
from ..zap.dialing import Dialing, endpoint_of
from .tenants import Tenancy

_CONSENTS = ("take_over", "allow_cross_namespace", "allow_key_loss", "allow_replace", "prune")


@dataclass(frozen=True, repr=False)
class Settings:
    resources: bool = True
    inline: tuple[Mapping[str, Any], ...] = ()
    set_name: str = ""
    api_groups: tuple[str, ...] = ()
    namespace: str = ""
    label_selector: str = ""
    only_path: str | None = None
    endpoint: Address | None = None
    zap_port: int | None = None
    dialing: Dialing = field(default_factory=Dialing)
    tenancy: Tenancy = field(default_factory=Tenancy)
    take_over: Consent = field(default_factory=Consent)
    allow_cross_namespace: Consent = field(default_factory=Consent)
    allow_key_loss: Consent = field(default_factory=Consent)
    allow_replace: Consent = field(default_factory=Consent)
    prune: Consent = field(default_factory=Consent)
    restart: bool | None = None  # None: where our rights allow it
    restart_batch: int | None = None
    restart_timeout: float = 300

    @classmethod
    def parse(cls, params: Mapping[str, Any], environ: Mapping[str, str]) -> Settings:
        if params["restart_batch"] is not None and params["restart_batch"] < 1:
            raise KeelsonError("`restart_batch` must be at least 1.")
        if params["set_name"] is not None and not is_dns_label(params["set_name"]):
            raise KeelsonError("`set_name` takes up to 63 lower-case letters, digits and '-'.")
        consents: dict[str, Any] = {name: Consent.parse(name, params[name]) for name in _CONSENTS}
        settings = cls(
            resources=params["secrets"] is None if params["resources"] is None else params["resources"],
            inline=tuple(params["secrets"] or ()),
            set_name=(params["set_name"] or "") if params["secrets"] is not None else "",
            api_groups=tuple(dict.fromkeys(params["api_groups"])),
            namespace=params["namespace"] or "",
            label_selector=params["label_selector"] or "",
            only_path=params["only_path"],
            endpoint=endpoint_of(params, environ),
            zap_port=params["zap_port"],
            dialing=Dialing.parse(params, environ),
            tenancy=Tenancy.parse(params["allowed_hosts"], params["allowed_paths"], params["zap_port"]),
            restart=params["restart"],
            restart_batch=params["restart_batch"],
            restart_timeout=params["restart_timeout"],
            **consents,
        )
        if settings.prune.patterns and not (settings.resources or settings.set_name):
            raise KeelsonError("`prune` cannot tell this task's `secrets` from another task's. Give them a `set_name`.")
        return settings
