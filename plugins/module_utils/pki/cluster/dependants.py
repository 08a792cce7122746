"""Asks the running cluster what depends on the keys that a rotation replaces."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Iterator

from ...core.document import dig
from ..host.kubelet import signing_key_id
from ..model.facts import CaDependants
from .api import NodeApi
from .leases import NODE_LEASES, not_renewing, renewal_times
from .pods import pods_with_tokens, ref_of

_MAX_PODS = 5000
_HEARTBEAT_SECONDS = 45  # A kubelet renews its Lease every 10 s, and a Node that has not for 40 s is not ready.


def find_dependants(api: NodeApi, *, awaits_heartbeats: bool) -> CaDependants:
    nodes = tuple(node["metadata"]["name"] for node in api.items("/api/v1/nodes"))
    starts, node_of = {}, {}
    for pod, start in pods_with_tokens(api):
        starts[ref_of(pod).path] = start
        node_of[ref_of(pod).path] = pod["spec"]["nodeName"]
    oldest = sorted(starts, key=lambda pod: (starts[pod], pod))[:_MAX_PODS]
    with_leases = renewal_times(api, NODE_LEASES).keys() & set(nodes) if awaits_heartbeats else set()
    return CaDependants(
        nodes=nodes,
        pods={pod: starts[pod] for pod in oldest},
        token_secrets=dict(_token_secrets(api)),
        silent_nodes=tuple(not_renewing(api, NODE_LEASES, with_leases, _HEARTBEAT_SECONDS)),
        node_of={pod: node_of[pod] for pod in oldest},
    )


def _token_secrets(api: NodeApi) -> Iterator[tuple[str, str]]:
    for secret in api.items("/api/v1/secrets", "type=kubernetes.io/service-account-token"):
        if token := b64decode(dig(secret, "data", "token") or "").decode(errors="replace"):
            yield f"{secret['metadata']['namespace']}/{secret['metadata']['name']}", signing_key_id(token)
