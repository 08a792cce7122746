"""Chooses the variables of an inventory that the sync in the cluster runs with."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..calls import Variables
from ..roles import KMS_ROLE, ONLY_FOR_DECLARED_TUNNELS, TUNNEL_ROLE

# These are about entries, about one run, or about a login or a file on the controller.
_LEFT_BEHIND = (
    *("secrets", "files", "chdir", "set_name", "resources", "only_path", "emergency", "service_path"),
    *("vault_role_id", "vault_auth_method", "vault_client_cert", "vault_client_key"),
)
_FROM_THE_ENVIRONMENT = {"kms_vault_addr": "ADDR", "kms_vault_namespace": "NAMESPACE", "kms_vault_ca_cert": "CACERT"}


def carried_over(
    variables: Variables, kms_options: Mapping[str, Any], tunnel_options: Mapping[str, Any], environ: Mapping[str, str]
) -> dict[str, Any]:
    """No secret is among them, since they go into a ConfigMap."""
    kms = [name for name, option in kms_options.items() if name not in _LEFT_BEHIND and not option.get("no_log")]
    tunnel = [name for name in tunnel_options if name not in ONLY_FOR_DECLARED_TUNNELS]
    names = [*KMS_ROLE.variables(kms).values(), *TUNNEL_ROLE.variables(tunnel).values()]
    settings = {"tunnel_resources": True, **{name: variables[name] for name in names if name in variables}}
    for name, suffix in _FROM_THE_ENVIRONMENT.items() if settings.get("kms_store") == "vault" else ():
        if value := environ.get(f"BAO_{suffix}") or environ.get(f"VAULT_{suffix}"):
            settings.setdefault(name, value)
    return settings
