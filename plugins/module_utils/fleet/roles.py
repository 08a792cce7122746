"""Says which variable of a role gives each option of its module. The roles' files are generated from this too."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..kube.options import KUBERNETES_OPTIONS


@dataclass(frozen=True)
class Role:
    name: str
    module: str
    renamed: Mapping[str, str] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()  # These options are no variable.

    def variable(self, option: str) -> str:
        return self.renamed.get(option, f"{self.name}_{option.removeprefix(f'{self.name}_')}")

    def variables(self, options: Collection[str]) -> dict[str, str]:
        """Leaves out the Kubernetes connection, which is the same for all roles."""
        return {name: self.variable(name) for name in options if name not in (*KUBERNETES_OPTIONS, *self.hidden)}


KMS_ROLE = Role("kms", "kms_secret_sync", {"chdir": "kms_base"})
AUDIT_ROLE = Role("audit", "manifest_audit", {"chdir": "audit_base"}, ("cluster", "clusters"))
TUNNEL_ROLE = Role("tunnel", "cloudflare_tunnel", {"tunnels": "tunnel_list"})
ADOPTION_ROLE = Role("adoption", "argocd_adoption_proof", {"chdir": "adoption_base"}, ("cluster_request",))
ROLES = {role.name: role for role in (KMS_ROLE, AUDIT_ROLE, TUNNEL_ROLE, ADOPTION_ROLE)}

# The role `tunnel` calls its module twice, and each call goes without the other's options.
ONLY_FOR_TUNNEL_RESOURCES = (
    "resources",
    "namespace",
    "label_selector",
    "allow_container_overrides",
    "replace_catch_all",
    "finalizer",
    "max_teardowns",
)
ONLY_FOR_DECLARED_TUNNELS = (
    "name",
    "former_name",
    "state",
    "api_token",
    "account_id",
    "ingress",
    "config_src",
    "tunnel_secret",
    "connector",
    "credentials_file",
    "tunnels",
    "hostnames_from",
    "max_removals",
    "dns",
)

_NAMED_OPTION = re.compile(r"(?<=`)\w+(?=`|: )")


def in_role_words(result: Mapping[str, Any], role: Role, options: Mapping[str, Any]) -> dict[str, Any]:
    """Has a result's messages name the role's variables, since the module's options would not work there."""
    names = role.variables(options.keys() - _suboptions(options))

    def reworded(text: object) -> str:
        return _NAMED_OPTION.sub(lambda option: names.get(option[0], option[0]), str(text))

    worded = dict(result)
    if "msg" in result:
        worded["msg"] = reworded(result["msg"])
    if "warnings" in result:
        worded["warnings"] = list(map(reworded, result["warnings"]))
    if "outcomes" in result:
        worded["outcomes"] = [{**row, "reasons": list(map(reworded, row["reasons"]))} for row in result["outcomes"]]
    return worded


def _suboptions(options: Mapping[str, Any]) -> set[str]:
    """Lists the fields of entries, rules and the like. A message that names one may mean that field."""
    names: set[str] = set()
    for option in options.values():
        nested = option.get("options", {})
        names |= nested.keys() | _suboptions(nested)
    return names
