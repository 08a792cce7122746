"""Holds what must be true before each stage of a rotation. `GUARDS` lists the checks of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import filterfalse

from ...core.errors import KeelsonError
from ...core.text import listed, printable
from ..model.facts import CaDependants
from ..model.stored import Rotation, Stage
from ..x509.certificates import load_certificate, public_id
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
        answers = [host.dependants for host in self.hosts if host.dependants and host.dependants.is_whole]
        if not answers or answers[0].problem:
            cause = answers[0].problem if answers else "`pki_ports` gives no API server a port."
            raise KeelsonError(f"No API server told us which Nodes and pods depend on the old keys. {cause}")
        return answers[0]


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


def pods_due_since(situation: Situation) -> int:
    """Returns the time before which a pod may have read only an old key, or 0. Many read theirs only once."""
    layout, signing = situation.cluster.layout, situation.rotations_at(Stage.SIGN)
    times = [0]
    if trusted := situation.rotations_at(Stage.TRUSTED).get(layout.server_ca):
        times.append(trusted.since if situation.signs_without_chain(layout.server_ca) else 0)
    # With no chain and no expiry, the pods were seen to have restarted before the new CA began to sign.
    if (of_ca := signing.get(layout.server_ca)) and (of_ca.cross or has_skipped_trust(of_ca)):
        times.append(of_ca.since)
    if of_tokens := signing.get(layout.service_account):
        times.append(of_tokens.signed_at)
    return max(times)


def breaks_pods_by_signing(situation: Situation) -> bool:
    """Returns whether clients that trust only the old server CA are cut off as soon as the new one signs."""
    name = situation.cluster.layout.server_ca
    rotation = situation.roots[name].rotation
    if rotation is None or name not in situation.options.trust_roots:
        return False
    return has_skipped_trust(rotation) or (
        situation.signs_without_chain(name) and not situation.awaits_consent_to_sign(name)
    )


def _check_nothing_is_cut_off_by_signing(move: Move) -> None:
    if breaks_pods_by_signing(move):
        _check_every_node_is_known(move)
        _check_pods_have_restarted(move)


def _check_pods_have_restarted(move: Move) -> None:
    if not move.touches_nodes():
        return
    dependants, since, nodes = move.dependants(), moment_in(move.cluster, pods_due_since(move)), move.nodes
    stale = []
    for pod, start in dependants.pods.items():
        node = dependants.node_of.get(pod, "")
        if since.time and start < since.on(node) and nodes.counts(node) and not move.options.ignore_pods.covers(pod):
            stale.append(pod)
    if stale:
        raise KeelsonError(
            f"The pods {listed(stale, 20)} started before the new keys were in place, and may know only the old ones. "
            "Restart them, have that done with `pki_restart_pods`, or name them in `pki_ignore_pods`, and run again."
        )


def _check_nothing_holds_old_keys(move: Move) -> None:
    needs = {f"{host.name}:{file}": need for host in move.hosts for file, need in host.searched.files.items()}
    if move.can_ask:
        needs |= move.dependants().objects
    needs |= dict(_issuers_of_old_cas(move))
    if names := [name for name in needs if not move.options.accept.covers(name)]:
        described = listed((f"{name} ({needs[name]})" for name in names), 30)
        raise KeelsonError(
            f"These still depend on an old key, and would break: {described}. Replace or remove each, "
            "or add its name to `pki_accept`, and run again."
        )


def _issuers_of_old_cas(move: Move) -> Iterator[tuple[str, str]]:
    """The new CA is a root of its own. Clients that trust only the CA above the old one reach it until the drop."""
    for name in move.stages:
        rotation = move.rotation_of(name)
        old = load_certificate(rotation.old) if rotation and move.roots[name].certificate else None
        if old and old.parsed.issuer != old.parsed.subject:
            yield f"issuer-of:{name}", f"clients that trust only {printable(old.parsed.issuer.rfc4514_string())}"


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
    if silent := list(filter(move.nodes.counts, move.dependants().silent_nodes)):
        raise KeelsonError(
            f"The Nodes {listed(silent)} do not renew their Leases. Mend them, or name them in `pki_ignore_nodes`."
        )


def _check_tokens_were_seen(move: Move) -> None:
    """Refuses if pods run with tokens and their host found none, since nothing then shows which key signed them."""
    if move.cluster.layout.service_account not in move.stages or not move.can_ask:
        return
    dependants = move.dependants()
    has_tokens = {host.settings.node_name: bool(host.searched.pod_tokens) for host in move.hosts}
    has_tokens.pop("", None)
    any_has_tokens = any(has_tokens.values())  # This decides for an ignored Node, which has no host of its name.
    pods = [pod for pod in dependants.pods if not has_tokens.get(dependants.node_of.get(pod, ""), any_has_tokens)]
    pods = [pod for pod in pods if move.nodes.counts(dependants.node_of.get(pod, ""))]
    if unseen := list(filterfalse(move.options.ignore_tokens.covers, pods)):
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
    pods = [pod for host in move.cluster.hosts for pod, key_ids in host.searched.pod_tokens.items() if old in key_ids]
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
    Stage.SIGN: (_check_nothing_is_cut_off_by_signing,),
    Stage.DROP: (
        _check_every_node_is_known,
        _check_nodes_are_alive,
        _check_tokens_were_seen,
        _check_no_token_needs_old_key,
        _check_no_secret_needs_old_key,
        _check_nothing_holds_old_keys,
        _check_pods_have_restarted,
    ),
    Stage.DONE: (),
}
