"""Holds what must be true before each stage of a rotation. `GUARDS` lists the checks of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from ...core.errors import KeelsonError
from ...core.text import listed
from ..model.facts import CaDependants
from ..model.layout import KUBELET
from ..model.stored import Rotation, Stage
from ..x509.certificates import Certificate, load_certificate, public_id
from .clocks import moment_in
from .situation import Situation


@dataclass(frozen=True)
class Move(Situation):
    """A step that some trust roots of a cluster are about to take, with all that a guard may look at."""

    stages: Mapping[str, Stage]

    @property
    def can_ask(self) -> bool:
        return bool(self.api_servers) or any(host.dependants for host in self.hosts)

    def rotation_of(self, name: str) -> Rotation | None:
        """Returns the rotation of a trust root, if it has one under way and takes part in this step."""
        return self.roots[name].rotation if name in self.stages else None

    def touches_nodes(self) -> bool:
        """Returns whether kubelets or their pods depend on a key that moves."""
        layout = self.cluster.layout
        if self.stages.keys() & {layout.server_ca, layout.client_ca}:
            return True
        return layout.service_account in self.stages and self.phase.stage is Stage.DROP and self.can_ask

    def dependants(self) -> CaDependants:
        for host in self.cluster.hosts:
            if host.dependants:
                return host.dependants
        raise KeelsonError("No API server told us which Nodes and Pods depend on the CA. Check the cluster's health.")


def has_skipped_trust(rotation: Rotation) -> bool:
    """Returns whether a CA's successor signs because the CA had expired, so that pods may not know it yet."""
    return rotation.stage is Stage.SIGN and load_certificate(rotation.old).not_after.timestamp() <= rotation.since


def _check_no_folder_is_empty(move: Move) -> None:
    """With a wrong `pki_root`, an empty folder would get the new keys, and the one in use would be left behind."""
    for host in move.cluster.hosts:
        if not (host.found.files or host.found.marker):
            raise KeelsonError(
                f"{host.name} has no files in {host.settings.root}. "
                "Correct its `pki_root`, or run pki_bootstrap first if the host is new."
            )


def _check_servers_are_healthy(move: Move) -> None:
    if Stage.SIGN in move.stages.values():  # A CA has expired, so no server can be healthy.
        return
    unhealthy = []
    for host in move.cluster.hosts:
        if not host.settings.restart_plan.allow_downtime:
            unhealthy += [f"{server} on {host.name}" for server in host.found.unhealthy_servers]
    if unhealthy:
        raise KeelsonError(
            f"Not healthy: {listed(unhealthy)}. Mend that or correct `pki_ports`, or set `pki_allow_downtime`."
        )


def _check_pods_trust_both(move: Move) -> None:
    """Refuses while a pod may know only the old server CA. A pod reads the CA once, when it starts."""
    rotation = move.rotation_of(move.cluster.layout.server_ca)
    if rotation and (stale := _pods_older_than_stage(rotation, move)):
        raise KeelsonError(
            f"Both CAs are trusted now, but {listed(stale)} started before that and may know only the old one. "
            "Restart them, have that done with `pki_restart_pods`, or name them in `pki_ignore_pods`, and run again."
        )


def _check_pods_know_the_successor(move: Move) -> None:
    """Refuses the drop of an expired CA while a pod may know only that one. No guard came before it was replaced."""
    rotation = move.rotation_of(move.cluster.layout.server_ca)
    if rotation is None or not has_skipped_trust(rotation):
        return
    if stale := _pods_older_than_stage(rotation, move):
        raise KeelsonError(
            f"{listed(stale)} may know only the expired CA. Restart them, run pki_rotate with `pki_restart_pods` "
            "and without `pki_drop_old`, or name them in `pki_ignore_pods`."
        )


def _pods_older_than_stage(rotation: Rotation, move: Move) -> list[str]:
    dependants, since = move.dependants(), moment_in(move.cluster, rotation.since)
    older = [pod for pod, start in dependants.pods.items() if start < since.on(dependants.node_of.get(pod, ""))]
    return [pod for pod in older if not move.options.ignore_pods.covers(pod)]


def _check_no_certificate_needs_old_ca(move: Move) -> None:
    for name in move.stages:
        root = move.roots[name]
        if root.rotation is None or root.certificate is None:
            continue
        if dependants := list(_valid_under(load_certificate(root.rotation.old), move)):
            raise KeelsonError(f"The old {name} still vouches for {listed(dependants)}. Reissue or remove them.")


def _valid_under(ca: Certificate, move: Move) -> Iterator[str]:
    for host in move.cluster.hosts:
        for file, pem in host.found.all_leaves.items():
            leaf = load_certificate(pem)
            if leaf.key_id != ca.key_id and move.now < leaf.not_after and leaf.is_signed_by(ca):
                yield f"{file} on {host.name}"


def _check_every_node_is_known(move: Move) -> None:
    if not move.touches_nodes():
        return
    unknown = set(move.dependants().nodes) - {host.settings.node_name for host in move.cluster.hosts}
    if strangers := [node for node in unknown if not move.options.ignore_nodes.covers(node)]:
        raise KeelsonError(
            f"The Nodes {listed(strangers)} are not in the inventory, and may depend on the old key. "
            "Add them, delete them, or name them in `pki_ignore_nodes`."
        )


def _check_nodes_are_alive(move: Move) -> None:
    """Refuses while a Node is silent, since nothing shows that it has moved to the new key."""
    if not move.touches_nodes():
        return
    # A host of the inventory is left out only by its name, which takes its kubelet's check away for the whole run.
    is_checked = {host.settings.node_name: KUBELET in host.settings.restart_plan.probes for host in move.cluster.hosts}
    silent = [
        node
        for node in move.dependants().silent_nodes
        if is_checked.get(node) or not move.options.ignore_nodes.covers(node)
    ]
    if silent:
        raise KeelsonError(
            f"The Nodes {listed(silent)} do not renew their Leases. Mend them, or name them in `pki_ignore_nodes`."
        )


def _check_tokens_were_seen(move: Move) -> None:
    """Refuses if pods run with tokens and their host found none, since nothing then shows which key signed them."""
    if move.cluster.layout.service_account not in move.stages or not move.can_ask:
        return
    dependants = move.dependants()
    nodes = [host for host in move.cluster.hosts if host.settings.node_name]
    has_tokens = {host.settings.node_name: bool(host.found.pod_tokens) for host in nodes}
    any_has_tokens = any(has_tokens.values())  # This decides for an ignored Node, which has no host of its name.
    pods = [pod for pod in dependants.pods if not has_tokens.get(dependants.node_of.get(pod, ""), any_has_tokens)]
    if unseen := [pod for pod in pods if not move.options.ignore_tokens.covers(pod)]:
        raise KeelsonError(
            f"No host found the tokens of {listed(unseen)}. Set `pki_kubelet_dir`, and run pki_rotate without "
            "`pki_drop_old` first. Or name them in `pki_ignore_tokens`."
        )


def _check_no_token_needs_old_key(move: Move) -> None:
    name = move.cluster.layout.service_account
    rotation = move.rotation_of(name)
    if rotation is None:
        return
    old, ignored = public_id(rotation.old), move.options.ignore_tokens
    pods = [pod for host in move.cluster.hosts for pod, key_ids in host.found.pod_tokens.items() if old in key_ids]
    if stale := [pod for pod in pods if not ignored.covers(pod)]:
        raise KeelsonError(
            f"The pods {listed(stale)} still have a token of the old {name}. "
            "Run pki_rotate without `pki_drop_old`, or name them in `pki_ignore_tokens`."
        )


def _check_no_secret_needs_old_key(move: Move) -> None:
    name = move.cluster.layout.service_account
    rotation = move.rotation_of(name)
    if rotation is None or not move.can_ask:
        return
    new, ignored, secrets = public_id(rotation.new), move.options.ignore_tokens, move.dependants().token_secrets
    if stale := [secret for secret, key_id in secrets.items() if key_id != new and not ignored.covers(secret)]:
        raise KeelsonError(
            f"The Secrets {listed(stale)} hold a long-lived token of the old {name}. Remove the key `token` from each, "
            "and hand the new one that Kubernetes writes to its users. Or name them in `pki_ignore_tokens`."
        )


GUARDS: dict[Stage, tuple[Callable[[Move], None], ...]] = {
    Stage.TRUST: (_check_no_folder_is_empty, _check_servers_are_healthy),
    Stage.TRUSTED: (),
    Stage.SIGN: (_check_every_node_is_known, _check_pods_trust_both),
    Stage.DROP: (
        _check_no_certificate_needs_old_ca,
        _check_every_node_is_known,
        _check_nodes_are_alive,
        _check_pods_know_the_successor,
        _check_tokens_were_seen,
        _check_no_token_needs_old_key,
        _check_no_secret_needs_old_key,
    ),
    Stage.DONE: (),
}
