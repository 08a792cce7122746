"""Reads the settings of Argo CD itself."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.document import at
from ...core.errors import KeelsonError
from ...kube.client import KubeClient
from ...kube.resources import CONFIG_MAPS, DEPLOYMENTS, STATEFUL_SETS, Object
from ...manifests.applications import Platform
from ...manifests.overrides import mapping_in
from ...manifests.rendering import Capabilities
from .tracking import DEFAULT_LABEL, Tracking, major_of

_GLOBAL_RULE = "resource.customizations.ignoreDifferences."


@dataclass(frozen=True)
class ArgoSettings:
    tracking: Tracking
    kustomize_options: str
    ignore_differences: Sequence[Object]  # These hold for every Application.


def read_settings(client: KubeClient, namespace: str, workload: str) -> ArgoSettings:
    config = client.get(CONFIG_MAPS, namespace, "argocd-cm")
    if config is None:
        raise KeelsonError(f"ConfigMap {namespace}/argocd-cm does not exist. Check `argocd_namespace`.")
    data = config.get("data") or {}
    version = _controller_version(client, namespace, workload)
    tracking = Tracking(
        data.get("application.resourceTrackingMethod") or _default_tracking_method(version),
        version,
        data.get("installationID", ""),
        data.get("application.instanceLabelKey") or DEFAULT_LABEL,
    )
    rules = [_global_rule(key, text) for key, text in data.items() if key.startswith(_GLOBAL_RULE)]
    return ArgoSettings(tracking, data.get("kustomize.buildOptions", ""), rules)


def read_platform(workload: KubeClient, settings: ArgoSettings) -> Platform:
    return Platform(Capabilities(workload.server_version(), tuple(workload.served_apis())), settings.kustomize_options)


def _global_rule(key: str, text: str) -> Object:
    subject = key.removeprefix(_GLOBAL_RULE)
    group, _underscore, kind = ("*_*" if subject == "all" else subject).rpartition("_")
    return {**mapping_in(text, f"argocd-cm's {key}"), "group": group, "kind": kind}


def _controller_version(client: KubeClient, namespace: str, workload: str) -> str:
    """Returns the tag of the controller's image, or nothing if it has none."""
    controller = client.get(STATEFUL_SETS, namespace, workload)
    if not at(controller, "spec.replicas"):
        controller = client.get(DEPLOYMENTS, namespace, workload)
    containers = at(controller, "spec.template.spec.containers") or [{"name": "", "image": ""}]
    named = [container for container in containers if container["name"].endswith("application-controller")]
    image = (named or containers)[0]["image"]
    tag = re.search(r":([^:/]+)$", image.partition("@")[0])
    return tag[1] if tag else ""


def _default_tracking_method(version: str) -> str | None:
    major = major_of(version)
    if not major:
        return None
    return "label" if major < 3 else "annotation"
