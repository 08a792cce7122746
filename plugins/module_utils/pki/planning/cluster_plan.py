"""Plans what is done and checked through the cluster's API after the hosts' turns, and foretells a rotation's work."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from ...core.outcomes import Action, Outcome, Ref
from ...core.text import listed
from ..model.layout import CONTROLLER_MANAGER, KUBELET, SCHEDULER, HostGroup
from ..model.restarts import ClusterPlan, PodRestarts
from ..model.stored import Stage
from ..x509.certificates import public_id
from .clocks import moment_in
from .clusters import Cluster
from .rotation_guards import has_skipped_trust
from .situation import Situation


def plan_cluster_work(situation: Situation, pod_restarts: PodRestarts | None) -> ClusterPlan:
    probes = [restart_plan.probes for restart_plan in situation.restart_plans.values()]
    cluster_plan = ClusterPlan(
        nodes=tuple(of_host[KUBELET].node for of_host in probes if KUBELET in of_host),
        leaders=tuple(name for name in (CONTROLLER_MANAGER, SCHEDULER) if any(name in of_host for of_host in probes)),
        pod_restarts=pod_restarts,
        api_servers=tuple(situation.api_servers.values()),
    )
    server_ca = situation.roots[situation.cluster.layout.server_ca]
    if server_ca.rotation and situation.is_whole:  # A host that was left out may not trust these CAs yet.
        return replace(cluster_plan, trusted=server_ca.bundle, signing_file=_signing_file(situation.cluster))
    return cluster_plan


def plan_pod_restarts(situation: Situation) -> PodRestarts | None:
    """Plans the restart of the pods that started before every host trusted the new CA."""
    name, options = situation.cluster.layout.server_ca, situation.options
    rotation = situation.roots[name].rotation
    if rotation is None or name not in options.trust_roots:
        return None
    if rotation.stage is not Stage.TRUSTED and not has_skipped_trust(rotation):
        return None
    since = moment_in(situation.cluster, rotation.since)
    return PodRestarts(since, options.restart_pods.patterns, options.ignore_pods.patterns, options.restart_batch)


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
            yield "trust", f"the controller manager on {listed(static_pods)} signs with {_signing_file(cluster)}"
        yield "trust", "where kubeadm made them, cluster-info gets both CAs, and kubeadm-config the signing flag"
        yield "trusted", "kube-proxy's pods restart" + (f", and so do the pods {listed(chosen)}" if chosen else "")
    kubelets = [host.name for host in cluster.hosts if host.found.kubelet_credential]
    if layout.client_ca in entering and kubelets:
        yield "sign", f"the kubelets on {listed(kubelets)} get new certificates in place of their own"
    if layout.service_account in entering:
        yield "sign", "each kubelet restarts once more, so that its pods get new tokens"


def _signing_file(cluster: Cluster) -> str:
    """Returns the path of the file that the controller manager signs with, if the layout has one."""
    name = cluster.layout.trust_roots[cluster.layout.client_ca].signing
    roots = [host.settings.root for host in cluster.hosts if HostGroup.CONTROL_PLANE in host.groups]
    return str(PurePosixPath(roots[0], name)) if name and roots else ""
