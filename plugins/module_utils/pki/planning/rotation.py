"""Decides whether a rotation may enter its next stage. `_GUARDS` lists what must hold before each one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from ...core.consent import Consent
from ...core.errors import KeelsonError
from ...core.outcomes import Action, Outcome, Ref
from ...core.text import listed, quoted
from ..model.facts import CaDependants, ClusterFacts, FileFacts
from ..model.layout import APISERVER, KUBELET
from ..model.plans import HostPlan
from ..model.stored import Stage
from ..x509.certificates import Certificate, load_certificate, public_id
from .clusters import Cluster
from .phases import follows
from .trust_roots import LoadedTrustRoot, key_ids_in


@dataclass(frozen=True)
class RotationTarget:
    """The stage that a run wants one cluster's trust roots to reach, and what the user lets it ignore."""

    trust_roots: tuple[str, ...]
    stage: Stage
    cluster_facts: Mapping[str, ClusterFacts] = field(default_factory=dict)  # The keys are the hosts that were asked.
    ignore_nodes: Consent = field(default_factory=Consent)
    ignore_pods: Consent = field(default_factory=Consent)
    is_dry: bool = False
    ignore_tokens: Consent = field(default_factory=Consent)
    restart_pods: Consent = field(default_factory=Consent)
    restart_batch: int = 1

    @property
    def being_replaced(self) -> tuple[str, ...]:
        """Returns the trust roots that are about to get a new key, and so may have expired."""
        return self.trust_roots if self.stage is Stage.TRUST else ()


@dataclass(frozen=True)
class _Move:
    """A step that some trust roots of a cluster are about to take, with all that a guard may look at."""

    stages: Mapping[str, Stage]
    target: RotationTarget
    cluster: Cluster
    roots: Mapping[str, LoadedTrustRoot]
    now: datetime

    @property
    def can_ask(self) -> bool:
        return any(APISERVER in host.settings.restart_plan.probes for host in self.cluster.hosts) or any(
            facts.dependants for facts in self.target.cluster_facts.values()
        )

    def touches_nodes(self) -> bool:
        """Returns whether kubelets or their pods depend on a key that moves."""
        layout = self.cluster.layout
        if self.stages.keys() & {layout.server_ca, layout.client_ca}:
            return True
        return layout.service_account in self.stages and self.target.stage is Stage.DROP and self.can_ask

    def dependants(self) -> CaDependants:
        for host in self.cluster.hosts:
            if dependants := self.target.cluster_facts.get(host.name, ClusterFacts()).dependants:
                return dependants
        raise KeelsonError("No API server told us which Nodes and Pods depend on the CA. Check the cluster's health.")


def next_stages(
    target: RotationTarget,
    cluster: Cluster,
    roots: Mapping[str, LoadedTrustRoot],
    host_plans: Mapping[str, HostPlan],
    now: datetime,
) -> dict[str, Stage]:
    """Returns the trust roots that move, each with its new stage, and refuses if one should move but may not."""
    if unknown := set(target.trust_roots) - roots.keys():
        raise KeelsonError(f"`pki_rotate` names {listed(map(quoted, unknown))}. Use any of: {listed(roots)}.")
    stages = {}
    for name in target.trust_roots:
        if stage := _next_stage(name, roots[name], target.stage, now):
            stages[name] = stage
    if not stages:
        return {}
    _check_every_host_is_planned(cluster, host_plans)
    if not _hosts_are_ready(target, cluster, host_plans):
        return {}
    move = _Move(stages, target, cluster, roots, now)
    for guard in _GUARDS[target.stage]:
        guard(move)
    return stages


def stage_outcome(host: str, name: str, stage: Stage) -> Outcome:
    return Outcome(Ref("Rotation", host, name), Action.UPDATED, (f"enters its stage {stage.label}",))


def check_not_behind(cluster: Cluster, roots: Mapping[str, LoadedTrustRoot]) -> None:
    """Refuses an authority that is behind its servers, since an old backup would bring a dropped key back."""
    servers = [host for host in cluster.hosts if host.is_server]
    for name, root in roots.items():
        if root.rotation is None or root.rotation.stage.has_reached(Stage.DROP):
            continue
        file = cluster.layout.trust_roots[name].pair.public
        only_new = {public_id(root.rotation.new)}
        ahead = [host.name for host in servers if key_ids_in(host.found.files.get(file, FileFacts())) == only_new]
        if ahead:
            raise KeelsonError(
                f"The old {name} is already dropped on {listed(ahead)}, but not on the authority. If that was "
                "restored from an older backup, empty it and restore the newest."
            )


def notices(target: RotationTarget | None, cluster: Cluster, roots: Mapping[str, LoadedTrustRoot]) -> tuple[str, ...]:
    """Returns what the user should hear about a drop that is yet to come, or that has nothing to do."""
    to_drop = target.trust_roots if target and target.stage is Stage.DROP else ()
    texts = []
    for name, root in roots.items():
        if root.rotation and root.rotation.stage is Stage.SIGN:
            unchecked = cluster.layout.trust_roots[name].unchecked_dependants
            texts.append(f"Before `pki_drop_old` ends the old {name}, see to what we cannot check: {unchecked}.")
        if root.rotation is None and name in to_drop:
            texts.append(f"No rotation of {name} is under way, so there is nothing to drop.")
    return tuple(texts)


def _next_stage(name: str, root: LoadedTrustRoot, wanted: Stage, now: datetime) -> Stage | None:
    """Returns None for a trust root that is not just before the wanted stage, as after an interrupted run."""
    if wanted is Stage.TRUST and root.certificate and now >= root.certificate.not_after:
        return Stage.SIGN  # Under an expired CA nothing runs, so there is no uptime to keep.
    if root.rotation is None:
        return wanted if wanted is Stage.TRUST else None
    if wanted is Stage.DROP and not root.rotation.stage.has_reached(Stage.SIGN):
        raise KeelsonError(f"The new {name} does not sign yet. Run pki_rotate without `pki_drop_old`.")
    return wanted if follows(wanted, root.rotation.stage) else None


def _check_every_host_is_planned(cluster: Cluster, host_plans: Mapping[str, HostPlan]) -> None:
    refused = [host.name for host in cluster.hosts if host.name not in host_plans]
    if lacking := [*cluster.unseen, *refused]:
        raise KeelsonError(
            f"A rotation needs every host, and lacks {listed(lacking)}. Mend them, or take them out of the inventory."
        )


def _hosts_are_ready(target: RotationTarget, cluster: Cluster, host_plans: Mapping[str, HostPlan]) -> bool:
    """Returns whether every host has finished the stage before. Where a real run would stop, this refuses."""
    behind = [host.name for host in cluster.hosts if host_plans[host.name].has_work or host.found.pending]
    if not behind or target.stage is Stage.TRUST:
        return True
    if target.is_dry and target.stage is not Stage.DROP:
        return False  # An earlier phase of a real run would have brought them along.
    raise KeelsonError(f"{listed(behind)} must first finish the stage before. Run pki_rotate without `pki_drop_old`.")


def _check_no_folder_is_empty(move: _Move) -> None:
    """With a wrong `pki_root`, an empty folder would get the new keys, and the one in use would be left behind."""
    for host in move.cluster.hosts:
        if not (host.found.files or host.found.marker):
            raise KeelsonError(
                f"{host.name} has no files in {host.settings.root}. "
                "Correct its `pki_root`, or run pki_bootstrap first if the host is new."
            )


def _check_servers_are_healthy(move: _Move) -> None:
    if Stage.SIGN in move.stages.values():  # A CA has expired, so no server can be healthy.
        return
    unhealthy = []
    for host in move.cluster.hosts:
        if not host.settings.restart_plan.allow_downtime:
            facts = move.target.cluster_facts.get(host.name, ClusterFacts())
            unhealthy += [f"{server} on {host.name}" for server in facts.unhealthy_servers]
    if unhealthy:
        raise KeelsonError(
            f"Not healthy: {listed(unhealthy)}. Mend that or correct `pki_ports`, or set `pki_allow_downtime`."
        )


def _check_pods_trust_both(move: _Move) -> None:
    """Refuses while a pod may know only the old server CA. A pod reads the CA once, when it starts."""
    name = move.cluster.layout.server_ca
    rotation = move.roots[name].rotation
    if name not in move.stages or rotation is None:
        return
    older = [pod for pod, start in move.dependants().pods.items() if start < rotation.since]
    if stale := [pod for pod in older if not move.target.ignore_pods.covers(pod)]:
        raise KeelsonError(
            f"Both CAs are trusted now, but {listed(stale)} started before that and may know only the old one. "
            "Restart them, have that done with `pki_restart_pods`, or name them in `pki_ignore_pods`, and run again."
        )


def _check_no_certificate_needs_old_ca(move: _Move) -> None:
    for name in move.stages:
        root = move.roots[name]
        if root.rotation is None or root.certificate is None:
            continue
        if dependants := list(_valid_under(load_certificate(root.rotation.old), move)):
            raise KeelsonError(f"The old {name} still vouches for {listed(dependants)}. Reissue or remove them.")


def _valid_under(ca: Certificate, move: _Move) -> Iterator[str]:
    for host in move.cluster.hosts:
        for file, pem in host.found.all_leaves.items():
            leaf = load_certificate(pem)
            if leaf.key_id != ca.key_id and move.now < leaf.not_after and leaf.is_signed_by(ca):
                yield f"{file} on {host.name}"


def _check_every_node_is_known(move: _Move) -> None:
    if not move.touches_nodes():
        return
    unknown = set(move.dependants().nodes) - {host.settings.node_name for host in move.cluster.hosts}
    if strangers := [node for node in unknown if not move.target.ignore_nodes.covers(node)]:
        raise KeelsonError(
            f"The Nodes {listed(strangers)} are not in the inventory, and may depend on the old key. "
            "Add them, delete them, or name them in `pki_ignore_nodes`."
        )


def _check_nodes_are_alive(move: _Move) -> None:
    """Refuses while a Node is silent, since nothing shows that it has moved to the new key."""
    if not move.touches_nodes():
        return
    # A host of the inventory is left out only by its name, which takes its kubelet's check away for the whole run.
    is_checked = {host.settings.node_name: KUBELET in host.settings.restart_plan.probes for host in move.cluster.hosts}
    silent = [
        node
        for node in move.dependants().silent_nodes
        if is_checked.get(node) or not move.target.ignore_nodes.covers(node)
    ]
    if silent:
        raise KeelsonError(
            f"The Nodes {listed(silent)} do not renew their Leases. Mend them, or name them in `pki_ignore_nodes`."
        )


def _check_tokens_were_seen(move: _Move) -> None:
    """Refuses if pods run with tokens and no host found any, since nothing then shows which key signed them."""
    if move.cluster.layout.service_account not in move.stages or not move.can_ask:
        return
    unseen = [pod for pod in move.dependants().pods if not move.target.ignore_tokens.covers(pod)]
    if unseen and not any(host.found.pod_tokens for host in move.cluster.hosts):
        raise KeelsonError(
            f"No host found the tokens of {listed(unseen)}. Set `pki_kubelet_dir`, and run pki_rotate without "
            "`pki_drop_old` first. Or name them in `pki_ignore_tokens`."
        )


def _check_no_token_needs_old_key(move: _Move) -> None:
    name = move.cluster.layout.service_account
    rotation = move.roots[name].rotation
    if name not in move.stages or rotation is None:
        return
    old, new, ignored = public_id(rotation.old), public_id(rotation.new), move.target.ignore_tokens
    pods = [pod for host in move.cluster.hosts for pod, key_ids in host.found.pod_tokens.items() if old in key_ids]
    if stale := [pod for pod in pods if not ignored.covers(pod)]:
        raise KeelsonError(
            f"The pods {listed(stale)} still have a token of the old {name}. "
            "Run pki_rotate without `pki_drop_old`, or name them in `pki_ignore_tokens`."
        )
    secrets = move.dependants().token_secrets if move.can_ask else {}
    if stale := [secret for secret, key_id in secrets.items() if key_id != new and not ignored.covers(secret)]:
        raise KeelsonError(
            f"The Secrets {listed(stale)} hold a long-lived token of the old {name}. Remove the key `token` from each, "
            "and hand the new one that Kubernetes writes to its users. Or name them in `pki_ignore_tokens`."
        )


_GUARDS: dict[Stage, tuple[Callable[[_Move], None], ...]] = {
    Stage.TRUST: (_check_no_folder_is_empty, _check_servers_are_healthy),
    Stage.TRUSTED: (),
    Stage.SIGN: (_check_every_node_is_known, _check_pods_trust_both),
    Stage.DROP: (
        _check_no_certificate_needs_old_ca,
        _check_every_node_is_known,
        _check_nodes_are_alive,
        _check_tokens_were_seen,
        _check_no_token_needs_old_key,
    ),
    Stage.DONE: (),
}
