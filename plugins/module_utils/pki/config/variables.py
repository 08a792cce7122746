"""Names the role's variables, without their prefix `pki_`, and parses those that steer one run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...core.consent import Consent
from ...core.values import as_boolean, as_list

_WARN_DAYS = 30  # This is the role's default, for a joined host's timer.

# A joined host stores these, so they never change.
STORED = (
    *("layout", "root", "cluster", "node_name", "address", "api_endpoint", "api_port", "service_cidr"),
    *("cluster_domain", "api_sans", "etcd_sans", "drop_sans", "key_type", "ca_days", "ca_path", "ca_subject"),
    *("generate_ca", "leaf_days", "owner", "certificates", "extra_certificates", "take_over", "actions", "ports"),
    *("timeout", "allow_downtime", "signer_address", "signer_generate_certificate", "kubelet_dir"),
)
FOR_ONE_RUN = (
    *("rotate", "drop_old", "ignore_nodes", "ignore_pods", "ignore_tokens", "restart_pods", "restart_batch"),
    *("accept", "rejoin", "warn_days", "search_paths"),
)
# Only the controller reads these. Some are secret.
ON_CONTROLLER = (
    *("break_lock", "backup_dir", "backup_file", "backup_passphrase", "join_token", "ca_pin", "trust_on_first_use"),
    *("renewer", "signer_url", "signer_label", "signer_profile", "signer_dir", "signer_generate_token"),
)


@dataclass(frozen=True)
class RunOptions:
    """What a run is to do to one cluster. The authority's count, so that one cluster's consent never serves another."""

    trust_roots: tuple[str, ...]
    drop_old: bool
    ignore_nodes: Consent
    ignore_pods: Consent
    ignore_tokens: Consent
    restart_pods: Consent
    restart_batch: int
    accept: Consent
    rejoin: Consent
    warn_days: int
    search_paths: tuple[str, ...]  # Each host searches its own.

    @classmethod
    def parse(cls, variables: Mapping[str, Any]) -> RunOptions:
        def consent(name: str) -> Consent:
            return Consent.parse(f"pki_{name}", variables.get(name) or False)

        return cls(
            trust_roots=tuple(map(str, as_list(variables.get("rotate")))),
            drop_old=bool(as_boolean(variables.get("drop_old"))),
            ignore_nodes=consent("ignore_nodes"),
            ignore_pods=consent("ignore_pods"),
            ignore_tokens=consent("ignore_tokens"),
            restart_pods=consent("restart_pods"),
            restart_batch=max(1, int(variables.get("restart_batch") or 1)),
            accept=consent("accept"),
            rejoin=consent("rejoin"),
            warn_days=_WARN_DAYS if variables.get("warn_days") is None else int(variables["warn_days"]),
            search_paths=tuple(map(str, as_list(variables.get("search_paths")))),
        )

    def names_node(self, node: str) -> bool:
        """Returns whether a host of the inventory is to be ignored. That takes its name, and `true` is not enough."""
        return Consent(tuple(pattern for pattern in self.ignore_nodes.patterns if pattern != "*")).covers(node)
