"""Defines a document as rules see it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Optional

from ...core.document import at, dig
from ...manifests.documents import Document, Key

ANY_VALUE = "*"
CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")


@dataclass(frozen=True)
class Workload:
    """How a kind makes pods. With `labels` in place of a `template`, they count for selectors but cannot be judged."""

    template: tuple[str, ...] | None = None
    labels: tuple[str, ...] | None = None
    adds_labels: Mapping[str, str] = field(default_factory=dict)


Workloads = Mapping[tuple[str, str], Workload]  # The keys are an API group and a kind.
# This finds the file and the line from which a part of a rendered object came.
Origin = Callable[["Subject", tuple[Key, ...]], tuple[str, Optional[int]]]


def _adds(*labels: str) -> dict[str, str]:
    return dict.fromkeys(labels, ANY_VALUE)


_TEMPLATE = ("spec", "template")
_REVISION = "controller-revision-hash"
_ORDINAL = _adds("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", _REVISION)
_JOB = _adds("job-name", "controller-uid", "batch.kubernetes.io/job-name", "batch.kubernetes.io/controller-uid")
_APPS = {
    "Deployment": Workload(_TEMPLATE, adds_labels=_adds("pod-template-hash")),
    "ReplicaSet": Workload(_TEMPLATE),
    "StatefulSet": Workload(_TEMPLATE, adds_labels=_ORDINAL),
    "DaemonSet": Workload(_TEMPLATE, adds_labels=_adds(_REVISION, "pod-template-generation")),
}
_OPERATED = {"Prometheus": "prometheus", "Alertmanager": "alertmanager", "ThanosRuler": "thanos-ruler"}
BUILT_IN_WORKLOADS: Workloads = {
    ("", "Pod"): Workload(()),
    ("", "PodTemplate"): Workload(("template",)),
    ("", "ReplicationController"): Workload(_TEMPLATE),
    **{(group, kind): workload for group in ("apps", "extensions") for kind, workload in _APPS.items()},
    ("batch", "Job"): Workload(_TEMPLATE, adds_labels=_JOB),
    ("batch", "CronJob"): Workload(("spec", "jobTemplate", *_TEMPLATE), adds_labels=_JOB),
    ("argoproj.io", "Rollout"): Workload(_TEMPLATE, adds_labels=_adds("rollouts-pod-template-hash")),
    ("postgresql.cnpg.io", "Cluster"): Workload(
        labels=("spec", "inheritedMetadata", "labels"),
        adds_labels=_adds("cnpg.io/cluster", "cnpg.io/instanceName", "cnpg.io/instanceRole", "cnpg.io/podRole", "role"),
    ),
    **{
        ("monitoring.coreos.com", kind): Workload(
            labels=("spec", "podMetadata", "labels"),
            adds_labels={"app.kubernetes.io/name": name, **_adds(name, "app.kubernetes.io/instance"), **_ORDINAL},
        )
        for kind, name in _OPERATED.items()
    },
}


class Subject:
    """`kind` is empty for what is no whole object, such as a patch. Only subjects of one `scope` are joined."""

    __slots__ = (
        "containers", "document", "group", "has_pod", "kind", "name", "namespace", "origin", "pod", "render", "scope",
        "source", "value", "workload",
    )  # fmt: skip

    def __init__(
        self, document: Document, source: str, scope: str, workloads: Workloads, *, is_object: bool = True
    ) -> None:
        self.document, self.value, self.source, self.scope = document, document.value, source, scope
        self.origin: Origin | None = None
        self.render = scope  # This tells apart the renders of one scope.
        fields = _mapping(self.value)
        metadata = _mapping(fields.get("metadata"))
        self.kind = _text(fields.get("kind")) if is_object else ""
        self.group = _text(fields.get("apiVersion")).rpartition("/")[0]
        self.name = _text(metadata.get("name") or metadata.get("generateName"))
        self.namespace = _text(metadata.get("namespace"))
        self.workload = workloads.get((self.group, self.kind))
        template = self.workload.template if self.workload else None
        self.pod = None if template is None else dig(self.value, *template)  # This holds the pod's metadata and spec.
        # A built-in workload must have a pod, so there its absence is for the rules to report.
        self.has_pod = template is not None and ("." not in self.group or self.pod is not None)
        self.containers = _containers(self.pod) if self.pod else []

    def place_of(self, keys: tuple[Key, ...]) -> tuple[str, int | None]:
        """Returns the file and the line in which a part of it is written."""
        return self.origin(self, keys) if self.origin else (self.document.file, self.document.line_of(keys))

    @property
    def labels(self) -> Mapping[str, Any]:
        return _mapping(dig(self.value, "metadata", "labels"))

    @property
    def pod_labels(self) -> Mapping[str, Any]:
        workload = self.workload or Workload()
        own = dig(self.value, *workload.labels) if workload.labels else dig(self.pod, "metadata", "labels")
        return {**workload.adds_labels, **_mapping(own)}


def is_encrypted(subject: Subject) -> bool:
    """SOPS adds a field of its own, and the object is decrypted before it is applied."""
    return at(subject.value, "sops.mac") is not None


def _containers(pod: Any) -> list[Any]:
    lists = map(_mapping(dig(pod, "spec")).get, CONTAINER_LISTS)
    return [container for found in lists if found for container in (found if isinstance(found, list) else [None])]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}
