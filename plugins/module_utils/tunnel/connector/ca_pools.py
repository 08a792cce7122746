"""Gives the connector's pods the CA certificates that rules name. Without one, cloudflared rejects all the rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...core.document import at, dig
from ...core.errors import KeelsonError
from ...core.names import is_within
from ...core.outcomes import Ref
from ...core.text import quoted
from ...kube.client import KubeClient
from ...kube.resources import CONFIG_MAPS, SECRETS, Object
from ..spec.desired import Connector
from ..spec.origin_request import CA_FOLDER
from ..spec.rules import IngressRule

_IN_THE_IMAGE = "/etc/ssl/certs"


class CaPool(NamedTuple):
    kind: str  # This is "secret" or "configMap".
    name: str
    key: str

    def projection(self, mounted_at: str) -> Object:
        path = "/".join((CA_FOLDER.removeprefix(f"{mounted_at}/"), *self))
        return {self.kind: {"name": self.name, "items": [{"key": self.key, "path": path}]}}


def ca_pools_of(rules: Sequence[IngressRule]) -> list[CaPool]:
    parts = (
        path.removeprefix(f"{CA_FOLDER}/").split("/") for path in _paths(rules) if path.startswith(f"{CA_FOLDER}/")
    )
    return [CaPool(*three) for three in parts if len(three) == 3 and three[0] in ("secret", "configMap")]


def check_ca_pools(
    rules: Sequence[IngressRule], connector: Connector | None, deployment: Object | None, kube: KubeClient | None
) -> None:
    pools = ca_pools_of(rules)
    if connector is None or kube is None:
        if pools:
            raise KeelsonError(
                "A `ca_pool` from a Secret or a ConfigMap needs `connector`. Give a file's path instead."
            )
        return
    for pool in pools:
        resource = SECRETS if pool.kind == "secret" else CONFIG_MAPS
        if dig(kube.get(resource, connector.namespace, pool.name), "data", pool.key) is None:
            ref = Ref(resource.kind, connector.namespace, pool.name)
            raise KeelsonError(f"`ca_pool` needs the key {pool.key} of {ref}, which is not there. Create it first.")
    _check_mounted(rules, deployment)


def _check_mounted(rules: Sequence[IngressRule], deployment: Object | None) -> None:
    containers = at(deployment, "spec.template.spec.containers") or ()
    mounts = [mount for container in containers for mount in container.get("volumeMounts", ())]
    folders = [_IN_THE_IMAGE, CA_FOLDER, *(mount["mountPath"] for mount in mounts if mount["name"] != "config")]
    for path in _paths(rules):
        if not any(is_within(path, folder) for folder in folders):
            raise KeelsonError(
                f"The connector has no file {quoted(path)}. Give `ca_pool` as {{secret: NAME}} or {{config_map: NAME}}."
            )


def _paths(rules: Sequence[IngressRule]) -> list[str]:
    return sorted({rule.origin_request["caPool"] for rule in rules if rule.origin_request.get("caPool")})
