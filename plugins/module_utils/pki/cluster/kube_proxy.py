"""Restarts one node's kube-proxy so that it reads the new CA, and sees that the node's Services still work.

It runs on that node, with the kubelet's login, since only there does it show whether the rules are in place.
"""

from __future__ import annotations

import socket
import time
from contextlib import suppress

from ...core.consent import Consent
from ...core.errors import KeelsonError
from ...core.outcomes import Action, Outcome, Ref, Report
from ...core.waiting import Deadline, wait_until
from ..model.layout import KUBELET
from ..model.restarts import PodRestarts, RestartPlan
from .api import NodeApi, Object, kubelet_api
from .pods import evict, is_kube_proxy, ref_of, running_pods

_FIRST_SYNC_SECONDS = 3  # kube-proxy counts as ready before it has written its rules.
_ROUTE_SECONDS = 5


def restart_kube_proxy(restart_plan: RestartPlan, restarts: PodRestarts) -> Report:
    api = kubelet_api(restart_plan, restart_plan.timeout)
    node = restart_plan.probes[KUBELET].node
    own = [pod for pod in api.items("/api/v1/pods", f"spec.nodeName={node}") if is_kube_proxy(pod)]
    if not own or Consent(restarts.ignored).covers(ref_of(own[0]).path):
        return Report()
    service = api.get("/api/v1/namespaces/default/services/kubernetes") or {}
    address = (service["spec"]["clusterIP"], service["spec"]["ports"][0]["port"])

    outcomes = []
    _pod, start = _await_running(api, node, restart_plan.timeout)
    if start < restarts.started_before.on(node):
        outcomes.append(_replace(api, node, restart_plan.timeout, "evicted, so that it reads the new keys"))
    # In nftables mode, kube-proxy 1.34 can lose every Service when it starts on its own earlier rules.
    if not _is_routed(address):
        outcomes.append(_replace(api, node, restart_plan.timeout, "evicted, since it did not route the API's Service"))
    if not _is_routed(address):
        trouble = f"It cannot reach the API's Service at {address[0]}. See the log of its kube-proxy."
        outcomes.append(Outcome.failure(Ref("Node", "", node), trouble))
    return Report(tuple(outcomes))


def _await_running(api: NodeApi, node: str, seconds: float) -> tuple[Object, int]:
    """Returns the node's kube-proxy and its start, once it runs."""
    deadline = Deadline(seconds)
    while True:
        for pod in running_pods(api, field_selector=f"spec.nodeName={node}"):
            if is_kube_proxy(pod.obj) and "deletionTimestamp" not in pod.obj["metadata"]:
                return pod.obj, pod.started
        if not deadline.pause():
            raise KeelsonError(f"kube-proxy does not run on {node}. See its DaemonSet.")


def _replace(api: NodeApi, node: str, seconds: float, reason: str) -> Outcome:
    pod, _start = _await_running(api, node, seconds)
    evict(api, pod, seconds)
    _await_running(api, node, seconds)
    time.sleep(_FIRST_SYNC_SECONDS)
    return Outcome(ref_of(pod), Action.DELETED, (reason,))


def _is_routed(address: tuple[str, int]) -> bool:
    def connects() -> bool:
        with suppress(OSError), socket.create_connection(address, timeout=2):
            return True
        return False

    return wait_until(connects, _ROUTE_SECONDS)
