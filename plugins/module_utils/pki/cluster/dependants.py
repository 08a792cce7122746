"""Asks the running cluster what depends on the keys that a rotation replaces."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Iterator

from ...core.document import dig
from ..model.calls import Retiring
from ..model.facts import CaDependants
from ..x509.dependence import dependence, signing_key_id
from .aggregated import API_SERVICES
from .api import NodeApi, Object
from .leases import NODE_LEASES, not_renewing, renewal_times
from .pods import TOKEN_SECRET, ref_of, running_pods, token_secrets

_MAX_PODS = 5000
_HEARTBEAT_SECONDS = 45  # A kubelet renews its Lease every 10 s, and a Node that has not for 40 s is not ready.
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1"
_HOLDERS = {
    "secret": "/api/v1/secrets",
    "configmap": "/api/v1/configmaps",
    "apiservice": API_SERVICES,
    "validatingwebhookconfiguration": f"{_WEBHOOKS}/validatingwebhookconfigurations",
    "mutatingwebhookconfiguration": f"{_WEBHOOKS}/mutatingwebhookconfigurations",
}


def find_dependants(api: NodeApi, retiring: Retiring | None = None) -> CaDependants:
    """Lists the Nodes and the pods. Before a drop, it also searches objects, and waits for each Node's heartbeat."""
    nodes = tuple(node["metadata"]["name"] for node in api.items("/api/v1/nodes"))
    secrets = token_secrets(api)
    pods = [pod for pod in running_pods(api, secrets) if pod.token_since is not None]
    oldest = sorted(pods, key=lambda pod: (pod.token_since, pod.ref))[:_MAX_PODS]
    with_leases = renewal_times(api, NODE_LEASES).keys() & set(nodes) if retiring else set()
    return CaDependants(
        nodes=nodes,
        pods={pod.ref.path: pod.token_since or 0 for pod in oldest},
        token_secrets=dict(_signers_of(secrets)),
        silent_nodes=tuple(not_renewing(api, NODE_LEASES, with_leases, _HEARTBEAT_SECONDS)),
        node_of={pod.ref.path: pod.node for pod in oldest},
        objects=dict(_dependent_objects(api, retiring)) if retiring else {},
    )


def _signers_of(secrets: list[Object]) -> Iterator[tuple[str, str]]:
    for secret in secrets:
        if token := b64decode(dig(secret, "data", "token") or "").decode(errors="replace"):
            yield ref_of(secret).path, signing_key_id(token)


def _dependent_objects(api: NodeApi, retiring: Retiring) -> Iterator[tuple[str, str]]:
    for kind, path in _HOLDERS.items():
        for obj in api.items(path):
            if need := dependence(b"\n".join(_values(kind, obj)), retiring):
                yield f"{kind}/{ref_of(obj).path}", need


def _values(kind: str, obj: Object) -> Iterator[bytes]:
    data = dict(obj.get("data") or {})
    if obj.get("type") == TOKEN_SECRET:  # Its token has a guard of its own, and Kubernetes keeps its CA current.
        return
    if kind == "configmap":
        yield from (text.encode(errors="replace") for text in data.values())
        data = obj.get("binaryData") or {}
    bundles = [dig(webhook, "clientConfig", "caBundle") for webhook in obj.get("webhooks") or ()]
    yield from map(b64decode, filter(None, [*data.values(), *bundles, dig(obj, "spec", "caBundle")]))
