"""Plans what is done and checked through the cluster's API after the hosts' turns, and foretells a rotation's work."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from ...core.outcomes import Action, Outcome, Ref
from ...core.text import listed
from ..model.layout import CONTROLLER_MANAGER, SCHEDULER, HostGroup
from ..model.restarts import ClusterPlan, Moment, PodRestarts
from ..model.stored import Stage
from ..x509.certificates import public_id
from .clocks import moment_in
from .clusters import Cluster, Host
from .phases import Work
from .situation import Situation


def plan_cluster_work(situation: Situation, pod_restarts: PodRestarts | None) -> ClusterPlan:
    cluster_plan = ClusterPlan(
        nodes=(),
        leaders=(),
        pod_restarts=pod_restarts,
        api_servers=tuple(situation.api_servers.values()),
        api_services=situation.api_services,
    )
    if situation.phase.work is Work.CHECK:
        probed = {name for restart_plan in situation.restart_plans.values() for name in restart_plan.probes}
        leaders = tuple(name for name in (CONTROLLER_MANAGER, SCHEDULER) if name in probed)
        cluster_plan = replace(cluster_plan, nodes=situation.nodes.checked, leaders=leaders)
    # A host that was left out may trust other CAs.
    return _with_trusted_cas(cluster_plan, situation) if situation.is_whole else cluster_plan


def _with_trusted_cas(cluster_plan: ClusterPlan, situation: Situation) -> ClusterPlan:
    layout, roots = situation.cluster.layout, situation.roots
    flags = {"client-ca-file": layout.client_ca, "requestheader-client-ca-file": layout.front_proxy_ca}
    cluster_plan = replace(cluster_plan, client_cas={flag: roots[name].bundle for flag, name in flags.items() if name})
    if roots[layout.server_ca].rotation is None:
        return cluster_plan
    client_ca = layout.trust_roots[layout.client_ca]
    signing_file = _on_control_planes(situation.cluster, client_ca.pair.key) if client_ca.signing else ""
    return replace(cluster_plan, trusted=roots[layout.server_ca].bundle, signing_file=signing_file)


def plan_pod_restarts(situation: Situation, due_since: int = 0) -> PodRestarts:
    """Plans the restart of the pods that mount a replaced file, or that have a token and started before `due_since`."""
    options, hosts = situation.options, [host for host in situation.hosts if host.settings.node_name]
    rejoined = {host.settings.node_name: _trusting_since(host) for host in hosts if host.may_rejoin and not due_since}
    return PodRestarts(
        started_before=moment_in(situation.cluster, due_since) if due_since else Moment(0, rejoined),
        wanted=options.restart_pods.patterns,
        ignored=options.ignore_pods.patterns,
        batch=options.restart_batch,
        nodes=situation.nodes,
        written_at={host.settings.node_name: host.found.written_at for host in hosts},
        rejoined=tuple(rejoined),
    )


def _trusting_since(host: Host) -> int:
    return host.found.written_at.get(str(PurePosixPath(host.settings.root, host.settings.layout.server_ca_file)), 0)


def old_token_key(situation: Situation) -> str:
    """Returns the id of the key whose tokens are to be replaced, once every API server signs with the new one."""
    rotation = situation.roots[situation.cluster.layout.service_account].rotation
    return public_id(rotation.old) if rotation and rotation.stage is Stage.SIGN and situation.is_whole else ""


def outlook(situation: Situation, entering: Collection[str]) -> Iterator[Outcome]:
    """Says what the stages that follow will do beside replacing certificates, since a dry run cannot enter them."""
    later: Iterator[tuple[str, str]] = iter(())
    if situation.phase.stage is Stage.TRUST:
        later = _outlook_of_first_command(situation, entering)
    elif situation.phase.stage is Stage.DROP and situation.cluster.layout.server_ca in entering:
        later = iter([("drop", "cluster-info loses the old CA, and kubeadm's configuration our signing flag")])
    for stage, text in later:
        yield Outcome(Ref("Stage", situation.cluster.authority.name, stage), Action.UPDATED, (text,))


def _outlook_of_first_command(situation: Situation, entering: Collection[str]) -> Iterator[tuple[str, str]]:
    cluster, layout, chosen = situation.cluster, situation.cluster.layout, situation.options.restart_pods.patterns
    if layout.server_ca in entering:
        if static_pods := [host.name for host in cluster.hosts if host.found.signs_with_bundle]:
            yield "trust", f"the controller manager on {listed(static_pods)} signs with a file of its own"
        yield "trust", "where kubeadm made them, cluster-info gets both CAs, and kubeadm-config the signing flag"
    kubelets = [host.name for host in cluster.hosts if host.found.kubelet_credential]
    if layout.client_ca in entering and kubelets:
        yield "sign", f"the kubelets on {listed(kubelets)} get new certificates in place of their own"
    if layout.service_account in entering:
        yield "sign", "each kubelet restarts once more, so that its pods get new tokens"
    if {layout.server_ca, layout.service_account} & set(entering):
        yield "signed", "kube-proxy's pods restart" + (f", and so do the pods {listed(chosen)}" if chosen else "")


def _on_control_planes(cluster: Cluster, file: str) -> str:
    roots = [host.settings.root for host in cluster.hosts if HostGroup.CONTROL_PLANE in host.groups]
    return str(PurePosixPath(roots[0], file)) if roots else ""
