"""Plans what is done and checked through the cluster's API after the hosts' turns, and foretells a rotation's work."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from ...core.text import listed
from ..model.layout import APISERVER, CONTROLLER_MANAGER, KUBELET, SCHEDULER, HostGroup
from ..model.restarts import ClusterPlan, PodRestarts
from ..model.stored import Stage
from ..x509.certificates import public_id
from .clocks import moment_in
from .clusters import Cluster, Host
from .phases import Phase
from .rotation_guards import RotationTarget, has_skipped_trust
from .trust_roots import LoadedTrustRoot

Roots = Mapping[str, LoadedTrustRoot]


def plan_cluster_work(
    cluster: Cluster, roots: Roots, admitted: Collection[str], phase: Phase, pod_restarts: PodRestarts | None
) -> dict[str, ClusterPlan]:
    """Gives the work to the first control plane whose API server can be asked, if there is one."""
    hosts = [host for host in cluster.hosts if host.name in admitted]
    api_servers = _api_servers(hosts)
    if not api_servers:
        return {}
    layout = cluster.layout
    probed = {name for host in hosts for name in host.settings.restart_plan.probes}
    cluster_plan = ClusterPlan(
        hosts=tuple(host.name for host in hosts),
        nodes=tuple(host.settings.node_name for host in hosts if KUBELET in host.settings.restart_plan.probes),
        leaders=tuple(name for name in (CONTROLLER_MANAGER, SCHEDULER) if name in probed),
        must_run=phase.servers_must_run,
        pod_restarts=pod_restarts,
        api_servers=tuple(api_servers.values()),
    )
    # A host that was left out may not trust these CAs yet.
    if roots[layout.server_ca].rotation and _is_whole(cluster, admitted):
        cluster_plan = replace(
            cluster_plan, trusted=roots[layout.server_ca].bundle, signing_file=_signing_file(cluster)
        )
    return {next(iter(api_servers)): cluster_plan}


def plan_pod_restarts(cluster: Cluster, roots: Roots, target: RotationTarget) -> PodRestarts | None:
    """Plans the restart of the pods that started before every host trusted the new CA."""
    rotation = roots[cluster.layout.server_ca].rotation
    if rotation is None or cluster.layout.server_ca not in target.trust_roots:
        return None
    if rotation.stage is not Stage.TRUSTED and not has_skipped_trust(rotation):
        return None
    since = moment_in(cluster, rotation.since)
    return PodRestarts(since, target.restart_pods.patterns, target.ignore_pods.patterns, target.restart_batch)


def plan_token_renewals(cluster: Cluster, roots: Roots, admitted: Collection[str]) -> dict[str, str]:
    """Gives each kubelet's host the id of the old key, once the hosts' turns will have every API server use the new."""
    rotation = roots[cluster.layout.service_account].rotation
    if rotation is None or rotation.stage is not Stage.SIGN or not _is_whole(cluster, admitted):
        return {}
    return {host.name: public_id(rotation.old) for host in cluster.hosts if host.settings.node_name}


def outlook(cluster: Cluster, target: RotationTarget, entering: Collection[str]) -> Iterator[str]:
    """Says what the stages that follow will do beside replacing certificates, since a dry run cannot enter them."""
    layout = cluster.layout
    if layout.server_ca in entering and target.stage is Stage.DROP:
        yield "drop: cluster-info loses the old CA, and kubeadm's configuration the signing flag that we gave it"
    if target.stage is not Stage.TRUST:
        return
    if layout.server_ca in entering:
        if static_pods := [host.name for host in cluster.hosts if host.found.signs_with_bundle]:
            yield f"trust: the controller manager on {listed(static_pods)} signs with {_signing_file(cluster)}"
        yield "trust: where kubeadm made them, cluster-info gets both CAs, and kubeadm-config the signing flag"
        others = f", and so do the pods {listed(target.restart_pods.patterns)}" if target.restart_pods.patterns else ""
        yield f"trusted: kube-proxy's pods restart{others}"
    kubelets = [host.name for host in cluster.hosts if host.found.kubelet_credential]
    if layout.client_ca in entering and kubelets:
        yield f"sign: the kubelets on {listed(kubelets)} get new certificates in place of their own"
    if layout.service_account in entering:
        yield "sign: each kubelet restarts once more, so that its pods get new tokens"


def _api_servers(hosts: Collection[Host]) -> dict[str, str]:
    """Returns each control plane whose API server can be asked, with that server's address."""
    probes = {host.name: host.settings.restart_plan.probes.get(APISERVER) for host in hosts}
    return {name: probe.address for name, probe in probes.items() if probe}


def _is_whole(cluster: Cluster, admitted: Collection[str]) -> bool:
    return not cluster.unseen and all(host.name in admitted for host in cluster.hosts)


def _signing_file(cluster: Cluster) -> str:
    """Returns the path of the file that the controller manager signs with, if the layout has one."""
    name = cluster.layout.trust_roots[cluster.layout.client_ca].signing
    roots = [host.settings.root for host in cluster.hosts if HostGroup.CONTROL_PLANE in host.groups]
    return str(PurePosixPath(roots[0], name)) if name and roots else ""
