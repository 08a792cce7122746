"""Watches Leases, by which Nodes and leaders show that they are alive and that the API server accepts them."""

from __future__ import annotations

from collections.abc import Collection

from ...core.waiting import wait_until
from .api import NodeApi

NODE_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
LEADER_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"


def renewal_times(api: NodeApi, path: str) -> dict[str, str | None]:
    return {lease["metadata"]["name"]: lease["spec"].get("renewTime") for lease in api.items(path)}


def not_renewing(api: NodeApi, path: str, names: Collection[str], seconds: float) -> list[str]:
    """Waits until each of these Leases has been renewed, and returns those that were not. It trusts no clock."""
    before = renewal_times(api, path)
    waiting = set(names)

    def all_have_renewed() -> bool:
        now = renewal_times(api, path)
        waiting.difference_update([name for name in waiting if now.get(name) not in (None, before.get(name))])
        return not waiting

    wait_until(all_have_renewed, seconds)
    return sorted(waiting)
