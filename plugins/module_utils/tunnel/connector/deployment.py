"""Builds the connector's Deployment. It sets our fields on what is there, so other controllers' fields
survive.

Values that the API server would default are spelled out, so that an unchanged object compares equal.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from ...core.document import at
from ...core.quantities import parse_quantity
from ...kube.resources import Object
from ...kube.revisions import REVISION
from ..spec.desired import Connector
from ..spec.ownership import digest
from .ca_pools import CaPool

CONFIG_FOLDER = "/config"  # Users of cloudflare-tunnel-operator point their own arguments here.
CONFIG_FILE = "config.yaml"
_CONTAINER = "cloudflared"
_VOLUME = "config"
# We replace cloudflare-tunnel-operator's volumes, whose subPath mounts never refresh.
_OUR_VOLUMES = (_VOLUME, "cloudflared-config", "cloudflared-creds")
_METRICS_PORT = 2000
_USER = 65532
_KEPT_FLAGS = ("protocol", "region", "edge-ip-version")
_DEFAULT_REPLICAS = 2
_GRACE_SECONDS = 45  # cloudflared drains for 30 seconds.


def pod_selector(connector: Connector) -> dict[str, str]:
    """Returns the labels of the connector's pods. No application's Service selects by them."""
    return {"keelson.cluster/connector": digest(connector.name, length=12)}


def credentials_key(tunnel_id: str) -> str:
    return f"{tunnel_id}.json"


@dataclass(frozen=True)
class Launch:
    """What cloudflared is started with."""

    tunnel_id: str
    is_local: bool
    flags: Mapping[str, str]
    ca_pools: Sequence[CaPool]


def kept_flags(live: Object | None, old_file: Mapping[str, Any], connector: Connector) -> dict[str, str]:
    """Returns the settings that no remote configuration has a place for. Pass the file if it is about to go."""
    containers = at(live, "spec.template.spec.containers") or ()
    arguments = [
        word for container in containers if container["name"] == _CONTAINER for word in container.get("args", ())
    ]
    given = {**old_file, **{word.removeprefix("--"): value for word, value in zip(arguments, arguments[1:])}}
    given.update({"protocol": connector.protocol} if connector.protocol else {})
    return {name: str(given[name]) for name in _KEPT_FLAGS if re.fullmatch(r"\w+", str(given.get(name) or ""))}


def deployment_spec(live: Object | None, connector: Connector, launch: Launch, revision: str) -> Object:
    spec: Object = deepcopy(live["spec"]) if live else _first_spec(connector)
    if connector.replicas is not None:
        spec["replicas"] = connector.replicas
    metadata, pod = spec["template"]["metadata"], spec["template"]["spec"]
    metadata["labels"] = {**metadata["labels"], **pod_selector(connector)}
    metadata["annotations"] = {**metadata.get("annotations", {}), REVISION: revision}
    pod["automountServiceAccountToken"] = False
    pod["terminationGracePeriodSeconds"] = max(_GRACE_SECONDS, pod.get("terminationGracePeriodSeconds", 0))
    pod["securityContext"] = {
        **pod.get("securityContext", {}),
        "runAsNonRoot": True,
        "runAsUser": _USER,
        "runAsGroup": _USER,
        "fsGroup": _USER,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    sources: list[Object] = [{"secret": {"name": connector.name}}]
    sources += [{"configMap": {"name": connector.name}}] if launch.is_local else []
    sources += [pool.projection(CONFIG_FOLDER) for pool in launch.ca_pools]
    volume = {"name": _VOLUME, "projected": {"defaultMode": 0o440, "sources": sources}}
    pod["volumes"] = _with(pod.get("volumes", ()), volume, _OUR_VOLUMES)
    current: Object = next((container for container in pod["containers"] if container["name"] == _CONTAINER), {})
    pod["containers"] = _with(pod["containers"], _container(current, connector, _arguments(launch)), (_CONTAINER,))
    return spec


def differences(old: object, new: object, path: str = "spec") -> list[str]:
    """Returns the paths at which two specs differ. Values stay out, since other people's can be secrets."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(dict.fromkeys(found for pair in zip(old, new) for found in differences(*pair, path)))
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in {**old, **new} for found in differences(old.get(key), new.get(key), f"{path}.{key}")]
    return [] if old == new else [path]


def _first_spec(connector: Connector) -> Object:
    """Returns what is set only on creation, and can be tuned by hand afterwards. A selector can never change."""
    selector = {"matchLabels": pod_selector(connector)}
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
    return {
        "replicas": _DEFAULT_REPLICAS,
        "selector": selector,
        "strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "template": {
            "metadata": {"labels": {"app.kubernetes.io/name": _CONTAINER}},
            "spec": {
                "containers": [],
                "enableServiceLinks": False,  # A Service named `tunnel` would set cloudflared's TUNNEL_* variables.
                "topologySpreadConstraints": [{**spread, "labelSelector": selector}],
            },
        },
    }


def _container(current: Object, connector: Connector, arguments: Sequence[str]) -> Object:
    has_probes = not connector.args  # Other arguments may serve no metrics, or on another port.
    mount = {"name": _VOLUME, "mountPath": CONFIG_FOLDER, "readOnly": True}
    port = {"name": "metrics", "containerPort": _METRICS_PORT, "protocol": "TCP"}
    ours = {
        "name": _CONTAINER,
        "image": connector.image,
        "imagePullPolicy": connector.pull_policy,
        "command": list(connector.command or (_CONTAINER,)),
        "args": list(connector.args or arguments),
        "ports": _with(current.get("ports", ()), port, ("metrics",)) if has_probes else current.get("ports"),
        # Where UDP is blocked, cloudflared takes up to three minutes to fall back to HTTP/2.
        "startupProbe": _probe(period=5, failures=72) if has_probes else None,
        "readinessProbe": _probe(period=5, failures=2) if has_probes else None,
        "livenessProbe": _probe(period=10, failures=6) if has_probes else None,
        "resources": _resources(current.get("resources", {}), connector.resources),
        "securityContext": {
            **current.get("securityContext", {}),
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": _with(current.get("volumeMounts", ()), mount, _OUR_VOLUMES),
    }
    return {key: value for key, value in {**current, **ours}.items() if value is not None}


def _arguments(launch: Launch) -> list[str]:
    flags = [word for name, value in launch.flags.items() for word in (f"--{name}", value)]
    common = ["tunnel", "--no-autoupdate", "--metrics", f"0.0.0.0:{_METRICS_PORT}", *flags]
    if launch.is_local:
        return [*common, "--config", f"{CONFIG_FOLDER}/{CONFIG_FILE}", "run"]
    credentials = f"{CONFIG_FOLDER}/{credentials_key(launch.tunnel_id)}"
    return [*common, "run", "--credentials-file", credentials, launch.tunnel_id]


def _probe(*, period: int, failures: int) -> Object:
    return {
        "httpGet": {"path": "/ready", "port": "metrics", "scheme": "HTTP"},
        "periodSeconds": period,
        "failureThreshold": failures,
        "successThreshold": 1,
        "timeoutSeconds": 2,
    }


def _resources(current: Object, wanted: Object) -> Object:
    """Keeps the server's spelling of an equal amount: it stores 0.5 as 500m."""

    def amounts(resources: Object) -> Object:
        return {
            key: {n: parse_quantity(q) for n, q in resources.get(key, {}).items()} for key in ("requests", "limits")
        }

    return current if amounts(current) == amounts(wanted) else wanted


def _with(items: Sequence[Object], ours: Object, our_names: Sequence[str]) -> list[Object]:
    """Returns the list with our item in place of any earlier ones of ours, in the same position."""
    names = [item.get("name") for item in items]
    position = next((index for index, name in enumerate(names) if name in our_names), 0)
    others = [item for item, name in zip(items, names) if name not in our_names]
    return [*others[:position], ours, *others[position:]]
