"""Decides whether a rotation may enter its next stage. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from ..core.consent import Consent
from ..core.errors import KeelsonError
from ..core.outcomes import listed, quoted
from .anchors import Trusted, key_ids_in
from .certificates import load_certificate, public_id
from .identities import Role
from .inventory import Cluster
from .messages import Census, FileFacts, Order, Stage

_UNCHECKED = {
    "ca": "kubeconfigs and client certificates kept off these hosts, the ConfigMap kube-public/cluster-info, "
    "load balancers, webhooks and aggregated API servers",
    "etcd/ca": "etcd clients off these hosts, such as backup jobs and network plugins",
    "front-proxy-ca": "aggregated API servers that have not been restarted",
    "sa": "tokens that the old key signed, in Secrets, in pods and outside the cluster",
}


@dataclass(frozen=True)
class Goal:
    """The stage that a run wants these anchors to reach."""

    anchors: tuple[str, ...]
    stage: Stage
    censuses: Mapping[str, Census] = field(default_factory=dict)  # by the host that took it
    ignore_nodes: Consent = field(default_factory=Consent)
    ignore_pods: Consent = field(default_factory=Consent)
    is_dry: bool = False


def next_stages(
    goal: Goal, cluster: Cluster, held: Mapping[str, Trusted], orders: Mapping[str, Order], now: datetime
) -> dict[str, Stage]:
    """The anchors that move, each with its new stage. Raises if one should and may not."""
    if unknown := set(goal.anchors) - held.keys():
        raise KeelsonError(f"`pki_rotate` names {listed(map(quoted, unknown))}. Use any of: {listed(held)}.")
    moves = {name: stage for name in goal.anchors if (stage := _move(name, held[name], goal.stage, now))}
    if not moves:
        return {}
    if lacking := [*cluster.unseen, *(host.name for host in cluster.hosts if host.name not in orders)]:
        raise KeelsonError(
            f"A rotation needs every host, and lacks {listed(lacking)}. Mend them, or take them out of the inventory."
        )
    behind = [host.name for host in cluster.hosts if orders[host.name].has_work or host.found.pending]
    if behind and goal.is_dry and goal.stage not in (Stage.TRUST, Stage.DROP):
        return {}  # a real run would have brought them along by now
    if behind and goal.stage is not Stage.TRUST:
        raise KeelsonError(
            f"{listed(behind)} must first finish the stage before. Run pki_rotate without `pki_drop_old`."
        )
    _check_may_begin(goal, cluster, moves)
    for name in moves:
        if (rotation := held[name].rotation) and name == "ca" and goal.stage is Stage.SIGN:
            _check_pods(goal, _census(goal, cluster), rotation.since)
        if rotation and held[name].certificate and goal.stage is Stage.DROP:
            _check_dependants(name, rotation.old, goal, cluster, now)
    return moves


def check_not_behind(cluster: Cluster, held: Mapping[str, Trusted]) -> None:
    """An old backup would otherwise bring a dropped key back into trust."""
    servers = [host for host in cluster.hosts if {Role.CONTROL_PLANE, Role.ETCD} & set(host.roles)]
    for name, trusted in held.items():
        if trusted.rotation and trusted.rotation.stage < Stage.DROP:
            file, new = cluster.authority.settings.layout.anchors[name].pair.public, public_id(trusted.rotation.new)
            if ahead := [host.name for host in servers if key_ids_in(host.found.files.get(file, FileFacts())) == {new}]:
                raise KeelsonError(
                    f"The old {name} is already dropped on {listed(ahead)}, but not on the authority. If that was "
                    "restored from an older backup, empty it and restore the newest."
                )


def notices(goal: Goal | None, held: Mapping[str, Trusted]) -> Iterator[str]:
    for name, trusted in held.items():
        rotation = trusted.rotation
        if rotation and rotation.stage is Stage.SIGN:
            yield f"Before `pki_drop_old` ends the old {name}, see to what we cannot check: {_UNCHECKED[name]}."
        if rotation is None and goal and goal.stage is Stage.DROP and name in goal.anchors:
            yield f"No rotation of {name} is under way, so there is nothing to drop."


def _move(name: str, trusted: Trusted, goal: Stage, now: datetime) -> Stage | None:
    if goal is Stage.TRUST and trusted.certificate and now >= trusted.certificate.not_after:
        return Stage.SIGN  # under an expired CA nothing runs, so there is no uptime to keep
    if trusted.rotation is None:
        return goal if goal is Stage.TRUST else None
    if goal is Stage.DROP and trusted.rotation.stage < Stage.SIGN:
        raise KeelsonError(f"The new {name} does not sign yet. Run pki_rotate without `pki_drop_old`.")
    return goal if trusted.rotation.stage + 1 == goal else None


def _check_may_begin(goal: Goal, cluster: Cluster, moves: Mapping[str, Stage]) -> None:
    if "ca" in moves and (unready := [host.name for host in cluster.hosts if host.found.signs_with_bundle]):
        raise KeelsonError(
            f"On {listed(unready)} the controller manager signs with pki/ca.crt, and exits if that becomes a bundle. "
            "Run pki_renew, and set --cluster-signing-cert-file to pki/ca-signing.crt in its static pod."
        )
    careful = [host.name for host in cluster.hosts if not host.settings.duty.allow_downtime]
    sick = [f"{name} on {host}" for host in careful if host in goal.censuses for name in goal.censuses[host].unhealthy]
    if sick and set(moves.values()) == {Stage.TRUST}:
        raise KeelsonError(
            f"Not healthy: {listed(sick)}. Mend that or correct `pki_ports`, or set `pki_allow_downtime`."
        )


def _census(goal: Goal, cluster: Cluster) -> Census:
    for host in cluster.hosts:
        if host.name in goal.censuses:
            return goal.censuses[host.name]
    raise KeelsonError("No API server told us which Nodes and Pods depend on the CA. Check the cluster's health.")


def _check_pods(goal: Goal, census: Census, trusted_since: int) -> None:
    """A pod reads the CA once, when it starts."""
    if stale := [
        pod for pod, start in census.pods.items() if start < trusted_since and not goal.ignore_pods.covers(pod)
    ]:
        raise KeelsonError(
            f"Both CAs are trusted now, but {listed(stale)} started before that and may know only the old one. "
            "Restart them, or name them in `pki_ignore_pods`, and run again."
        )


def _check_dependants(name: str, old: str, goal: Goal, cluster: Cluster, now: datetime) -> None:
    issuer, dependants = load_certificate(old), []
    for host in cluster.hosts:
        for file, pem in host.found.all_leaves.items():
            leaf = load_certificate(pem)
            if leaf.key_id != issuer.key_id and now < leaf.not_after and leaf.is_signed_by(issuer):
                dependants.append(f"{file} on {host.name}")
    if dependants:
        raise KeelsonError(f"The old {name} still vouches for {listed(dependants)}. Reissue or remove them.")
    if name == "ca":
        strangers = set(_census(goal, cluster).nodes) - {host.settings.node_name for host in cluster.hosts}
        if strangers := {node for node in strangers if not goal.ignore_nodes.covers(node)}:
            raise KeelsonError(
                f"The Nodes {listed(strangers)} are not in the inventory, and may depend on the old CA. "
                "Add them, delete them, or name them in `pki_ignore_nodes`."
            )
