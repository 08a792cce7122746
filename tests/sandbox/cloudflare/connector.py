"""Plays cloudflared in a connector's pods. Nothing runs: it only connects to the stand-in as they would."""

from __future__ import annotations

import base64
import json

from ..api import Api
from ..kubelet import Kubelet, Workload
from .envelope import Json
from .server import FakeCloudflare


class Connectors:
    """Give `start` to the kubelet as its `on_started`."""

    def __init__(self, cloudflare: FakeCloudflare, api: Api) -> None:
        self._cloudflare, self._api = cloudflare, api
        self._of_deployment: dict[str, list[Json]] = {}

    def start(self, workload: Workload) -> None:
        """Connects each pod that mounts a live tunnel's credentials, in place of the pods before it."""
        pod = workload["spec"]["template"]["spec"]
        container = next((container for container in pod["containers"] if container["name"] == "cloudflared"), None)
        for credentials in self._mounted(pod, workload["metadata"]["namespace"]) if container else ():
            tunnel = self._cloudflare.tunnels.all.get(credentials["TunnelID"])
            if container is None or tunnel is None or tunnel.deleted_at or tunnel.secret != credentials["TunnelSecret"]:
                continue
            version, uid = container["image"].rpartition(":")[2], workload["metadata"]["uid"]
            old = self._of_deployment.get(uid, [])
            self._of_deployment[uid] = [tunnel.connect(version=version) for _pod in range(workload["spec"]["replicas"])]
            tunnel.connectors = [(row, secret) for row, secret in tunnel.connectors if row not in old]

    def _mounted(self, pod: Json, namespace: str) -> list[Json]:
        sources = [part for volume in pod.get("volumes", ()) for part in volume.get("projected", {}).get("sources", ())]
        names = [source["secret"]["name"] for source in sources if "secret" in source]
        secrets = [self._api.get(f"/api/v1/namespaces/{namespace}/secrets/{name}") or {} for name in names]
        files = [text for secret in secrets for key, text in secret.get("data", {}).items() if key.endswith(".json")]
        return [json.loads(base64.b64decode(text)) for text in files]


def kubelet_with_connectors(cloudflare: FakeCloudflare, api: Api, namespace: str = "") -> Kubelet:
    """Returns a kubelet to enter, on which connectors come up."""
    kubelet = Kubelet(api, namespace)
    kubelet.on_started = Connectors(cloudflare, api).start
    return kubelet
