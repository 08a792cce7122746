"""Reads the settings of Argo CD itself."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap

from ...core.document import Node, at
from ...core.errors import KeelsonError
from ...kube.client import KubeClient
from ...kube.resources import CONFIG_MAPS, DEPLOYMENTS, STATEFUL_SETS, Object
from ...manifests.application_fields import unknown_settings
from ...manifests.applications import Platform
from ...manifests.overrides import mapping_in
from ...manifests.rendering import Capabilities
from .tracking import DEFAULT_LABEL, Tracking, major_of

_CUSTOMIZATIONS = "resource.customizations"
_RULE_LISTS = ("jsonPointers", "jqPathExpressions", "managedFieldsManagers")


@dataclass(frozen=True)
class ArgoSettings:
    tracking: Tracking
    kustomize_options: str
    ignore_differences: Sequence[Object]  # These hold for every Application.
    ignores_status: bool
    retyped_kinds: Collection[tuple[str, str]]  # Argo CD passes parts of these groups and kinds through Go's types.
    unknown_keys: Sequence[str]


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
    customizations = _customizations(data)
    retyped = [_group_and_kind(subject) for subject, entry in customizations.items() if entry.get("knownTypeFields")]
    comparison = mapping_in(data.get("resource.compareoptions", ""), "argocd-cm's resource.compareoptions")
    return ArgoSettings(
        tracking=tracking,
        kustomize_options=data.get("kustomize.buildOptions", ""),
        ignore_differences=list(filter(None, starmap(_global_rule, customizations.items()))),
        ignores_status=comparison.get("ignoreResourceStatusField") not in ("crd", "none", "off", "false", False),
        retyped_kinds=[("argoproj.io", "Rollout"), *retyped],
        unknown_keys=unknown_settings(data),
    )


def read_platform(workload: KubeClient, settings: ArgoSettings) -> Platform:
    return Platform(Capabilities(workload.server_version(), tuple(workload.served_apis())), settings.kustomize_options)


def _customizations(data: Mapping[str, str]) -> dict[str, Object]:
    """Returns the settings for each GROUP/KIND. A key of their own beats the older key that holds them all."""
    place = f"argocd-cm's {_CUSTOMIZATIONS}"
    older = Node(mapping_in(data.get(_CUSTOMIZATIONS, ""), place), (place,))
    customizations = {subject: dict(older.get(subject, {}).require(dict)) for subject in older.value}
    for key, text in data.items():
        if parts := re.fullmatch(rf"{re.escape(_CUSTOMIZATIONS)}\.(\w+)\.(.+)", key):
            subject = "*/*" if parts[2] == "all" else parts[2].replace("_", "/")
            customizations.setdefault(subject, {})[parts[1]] = text
    return customizations


def _group_and_kind(subject: str) -> tuple[str, str]:
    group, _slash, kind = subject.rpartition("/")
    return group, kind


def _global_rule(subject: str, customization: Object) -> Object | None:
    place = f"argocd-cm's ignoreDifferences for {subject}"
    text = Node(customization, (place,)).get("ignoreDifferences", "").require(str)
    fields = Node(mapping_in(text, place), (place,))
    lists = {key: fields.get(key, []).texts() for key in _RULE_LISTS}
    # Argo CD looks managers up by the exact GROUP/KIND, so it never finds those under a pattern or a bare kind.
    if subject != "*/*" and ("/" not in subject or "*" in subject):
        lists["managedFieldsManagers"] = []
    group, kind = _group_and_kind(subject)
    return {"group": group, "kind": kind, **lists} if any(lists.values()) else None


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
