"""Sees that the cluster itself works after a change, whatever its hosts' files say."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.outcomes import Outcome, Ref
from ...core.threads import map_catching_errors
from ...core.waiting import wait_until
from ..model.restarts import ClusterPlan
from .api import NodeApi
from .leases import LEADER_LEASES, NODE_LEASES, not_renewing


def check_cluster(api: NodeApi, cluster_plan: ClusterPlan, seconds: float) -> list[Outcome]:
    """Requires that Nodes and leaders renew their Leases, and that the API server reaches each kubelet."""
    registered = {node["metadata"]["name"] for node in api.items("/api/v1/nodes")}
    nodes = [name for name in cluster_plan.nodes if name in registered]
    failures = []
    for name in not_renewing(api, NODE_LEASES, nodes, seconds):
        failures.append(Outcome.failure(Ref("Node", "", name), "It does not renew its Lease. See its kubelet's log."))
    for name in not_renewing(api, LEADER_LEASES, cluster_plan.leaders, seconds):
        cause = "Nobody holds it. See the log of that component."
        failures.append(Outcome.failure(Ref("Lease", "kube-system", name), cause))
    for name in _out_of_reach(api, nodes, seconds):
        cause = "The API server cannot reach its kubelet, so logs and exec fail. See the API server's log."
        failures.append(Outcome.failure(Ref("Node", "", name), cause))
    for name in sorted(set(cluster_plan.nodes) - registered):
        cause = "The cluster has no such Node. Join it, correct `pki_node_name`, or name it in `pki_ignore_nodes`."
        failures.append(Outcome.failure(Ref("Node", "", name), cause))
    return failures


def _out_of_reach(api: NodeApi, nodes: Sequence[str], seconds: float) -> list[str]:
    waiting = list(nodes)

    def is_reached(name: str) -> bool:
        return api.once().request("GET", f"/api/v1/nodes/{name}/proxy/healthz")[0] == 200

    def all_are_reached() -> bool:
        waiting[:] = [name for name, result in map_catching_errors(is_reached, waiting).items() if result is not True]
        return not waiting

    wait_until(all_are_reached, seconds)
    return waiting
