"""Reads the options of a sync, checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.consent import Consent
from ..core.errors import KeelsonError
from ..core.names import is_dns_label
from ..core.outcomes import Outcome
from .stores.options import Stores
from .tenants import Tenancy

_CONSENTS = (
    "allow_bad_certificate",
    "allow_cross_namespace",
    "allow_deletion",
    "allow_key_loss",
    "allow_old_values",
    "allow_pinned",
    "allow_replace",
    "allow_shared_mnemonic",
    "allow_skipped_names",
    "prune",
    "take_over",
)


@dataclass(frozen=True, repr=False)
class SyncSettings:
    stores: Stores
    tenancy: Tenancy = field(default_factory=Tenancy)
    resources: bool = True
    inline: tuple[Mapping[str, Any], ...] = ()
    unread_files: tuple[Outcome, ...] = ()  # With one of these, some entries are unknown.
    set_name: str = ""
    api_groups: tuple[str, ...] = ()
    namespace: str = ""
    label_selector: str = ""
    only_path: str | None = None
    is_emergency: bool = False
    zap_port: int | None = None
    mnemonic_namespace: str = ""
    take_over: Consent = field(default_factory=Consent)
    allow_cross_namespace: Consent = field(default_factory=Consent)
    allow_key_loss: Consent = field(default_factory=Consent)
    allow_replace: Consent = field(default_factory=Consent)
    allow_shared_mnemonic: Consent = field(default_factory=Consent)
    allow_bad_certificate: Consent = field(default_factory=Consent)
    allow_deletion: Consent = field(default_factory=Consent)
    allow_old_values: Consent = field(default_factory=Consent)
    allow_pinned: Consent = field(default_factory=Consent)
    allow_skipped_names: Consent = field(default_factory=Consent)
    prune: Consent = field(default_factory=Consent)
    restart: bool | None = None  # None: where our rights allow it
    restart_batch: int = 3
    restart_timeout: float = 300
    tls_warn_days: int = 30

    @classmethod
    def parse(
        cls,
        params: Mapping[str, Any],
        environ: Mapping[str, str],
        from_files: Sequence[Mapping[str, Any]],
        unread_files: Sequence[Outcome],
    ) -> SyncSettings:
        _check_bounds(params)
        has_entries = params["secrets"] is not None or params["files"] is not None
        consents: dict[str, Any] = {name: Consent.parse(name, params[name]) for name in _CONSENTS}
        settings = cls(
            resources=not has_entries if params["resources"] is None else params["resources"],
            inline=(*(params["secrets"] or ()), *from_files),
            unread_files=tuple(unread_files),
            set_name=(params["set_name"] or "") if has_entries else "",
            api_groups=tuple(dict.fromkeys(params["api_groups"])),
            namespace=params["namespace"] or "",
            label_selector=params["label_selector"] or "",
            only_path=params["only_path"],
            is_emergency=params["emergency"],
            stores=Stores.parse(params, environ),
            zap_port=params["zap_port"],
            mnemonic_namespace=params["mnemonic_namespace"],
            tenancy=Tenancy.parse(params["allowed_hosts"], params["allowed_paths"], params["zap_port"]),
            restart=params["restart"],
            restart_batch=params["restart_batch"] or cls.restart_batch,
            restart_timeout=params["restart_timeout"],
            tls_warn_days=params["tls_warn_days"],
            **consents,
        )
        settings._check_prune()
        return settings

    def _check_prune(self) -> None:
        if self.prune.patterns and not (self.resources or self.set_name):
            raise KeelsonError("`prune` cannot tell this task's `secrets` from another task's. Give them a `set_name`.")


def _check_bounds(params: Mapping[str, Any]) -> None:
    if params["restart_batch"] is not None and params["restart_batch"] < 1:
        raise KeelsonError("`restart_batch` must be at least 1.")
    if params["emergency"] and params["only_path"] is None:
        raise KeelsonError("`emergency` needs `only_path`, which names what has leaked.")
    if params["set_name"] is not None and not is_dns_label(params["set_name"]):
        raise KeelsonError("`set_name` takes up to 63 lower-case letters, digits and '-'.")
    if not 0 <= params["tls_warn_days"] <= 3650:
        raise KeelsonError("`tls_warn_days` must be between 0 and 3650.")
