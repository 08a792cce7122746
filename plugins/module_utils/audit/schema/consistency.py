"""Finds the commonest refusals that depend on two parts of an object."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from ...core.document import at, dig
from ...core.names import is_dns_label, is_dns_name
from ...core.quantities import parse_quantity
from ...core.text import listed
from ...manifests.documents import Key
from ..model.joins import selector_of
from ..model.subjects import Subject
from .definitions import definition_refusals
from .formats import FORMATS
from .validation import Violation

_ANY_NAME = ("rbac.authorization.k8s.io", "certificates.k8s.io", "apiregistration.k8s.io", "networking.k8s.io")
_LABEL_NAMES = ("Service", "Namespace")
_SECRET_KEYS = {
    "kubernetes.io/tls": ("tls.crt", "tls.key"),
    "kubernetes.io/dockerconfigjson": (".dockerconfigjson",),
    "kubernetes.io/ssh-auth": ("ssh-privatekey",),
}
_READ = {
    *("apiVersion", "kind", "metadata", "name", "labels", "spec", "template", "jobTemplate", "schedule"),
    *("containers", "initContainers", "volumes", "volumeMounts", "mountPath", "volumeClaimTemplates"),
    *("resources", "requests", "limits", "ports", "port", "protocol", "data", "stringData", "binaryData", "type"),
    *("selector", "matchLabels", "matchExpressions", "key", "operator", "values"),
    *("scaleTargetRef", "minReplicas", "maxReplicas"),
}
_MOST_REFUSALS = 15
_LONGEST_CRON_JOB_NAME = 52
_RESOURCES = ("cpu", "memory", "ephemeral-storage")


def can_be_checked(refusals: Sequence[Violation]) -> bool:
    """Returns whether the schema has passed every field whose type the checks below rely on."""
    if len(refusals) > _MOST_REFUSALS:  # The list may have been cut.
        return False
    refused = [refusal.keys for refusal in refusals if refusal.code != "SCHEMA_UNKNOWN_FIELD"]
    return not any(next((key for key in reversed(keys) if isinstance(key, str)), "spec") in _READ for keys in refused)


def inconsistencies(subject: Subject, kubernetes_version: str) -> Iterator[Violation]:
    yield from _name(subject)
    if (subject.group, subject.kind) == ("autoscaling", "HorizontalPodAutoscaler"):
        yield from _autoscaler(subject.value, kubernetes_version)
    if subject.pod and subject.workload and subject.workload.template is not None and "." not in subject.group:
        yield from _pod(subject, (*subject.workload.template, "spec"))
    if subject.group == "apps" and subject.workload:
        yield from _selector(subject)
    if check := _OF_KIND.get((subject.group, subject.kind)):
        yield from check(subject.value)


def _invalid(keys: Sequence[Key], problem: str) -> Violation:
    return Violation("SCHEMA_INVALID", tuple(keys), problem)


def _name(subject: Subject) -> Iterator[Violation]:
    name, keys = at(subject.value, "metadata.name"), ("metadata", "name")
    if not subject.name:
        yield Violation("SCHEMA_MISSING_FIELD", keys, "is missing")
    elif not name or (subject.group in _ANY_NAME and subject.kind not in ("Ingress", "NetworkPolicy")):
        return
    elif not subject.group and subject.kind in _LABEL_NAMES and not is_dns_label(name):
        yield _invalid(keys, f"must be {FORMATS['dns-label'].words}")
    elif not is_dns_name(name) and subject.kind not in ("PodDisruptionBudget", "Event", "CSIDriver"):
        yield _invalid(keys, "must be at most 253 small letters, digits, and inner dashes and dots")
    elif (subject.group, subject.kind) == ("batch", "CronJob") and len(name) > _LONGEST_CRON_JOB_NAME:
        yield _invalid(keys, f"must have at most {_LONGEST_CRON_JOB_NAME} characters")


def _pod(subject: Subject, keys: tuple[Key, ...]) -> Iterator[Violation]:
    spec = dig(subject.pod, "spec") or {}
    volumes = [dig(volume, "name") for volume in spec.get("volumes") or ()]
    yield from _repeated(volumes, (*keys, "volumes"))
    claims = [at(claim, "metadata.name") for claim in at(subject.value, "spec.volumeClaimTemplates") or ()]
    names: set[str] = set()
    for field in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(field) or ()):
            if container is None:
                yield Violation("SCHEMA_MISSING_FIELD", (*keys, field, index), "is empty")
                continue
            if container["name"] in names:
                yield _invalid((*keys, field, index, "name"), "is that of an earlier container")
            names.add(container["name"])
            yield from _container(container, (*keys, field, index), {*volumes, *claims})


def _container(container: Any, keys: tuple[Key, ...], volumes: Collection[str]) -> Iterator[Violation]:
    mounts = container.get("volumeMounts") or ()
    for index, mount in enumerate(mounts):
        if dig(mount, "name") not in volumes:
            yield _invalid((*keys, "volumeMounts", index, "name"), "names no volume of the pod")
    yield from _repeated([dig(mount, "mountPath") for mount in mounts], (*keys, "volumeMounts"), "mountPath")
    yield from _repeated([dig(port, "name") for port in container.get("ports") or ()], (*keys, "ports"))
    yield from _resources(container.get("resources") or {}, (*keys, "resources"))


def _resources(resources: Any, keys: tuple[Key, ...]) -> Iterator[Violation]:
    requests, limits = (resources.get(part) or {} for part in ("requests", "limits"))
    for part, amounts in (("requests", requests), ("limits", limits)):
        for name in amounts:
            if name not in _RESOURCES and "/" not in name and not name.startswith("hugepages-"):
                yield Violation("SCHEMA_UNKNOWN_FIELD", (*keys, part, name), f"is unknown; use {listed(_RESOURCES)}")
    for name in requests.keys() & limits.keys():
        limit = parse_quantity(limits[name])
        if limit is not None and (parse_quantity(requests[name]) or 0) > limit:
            yield _invalid((*keys, "requests", name), "is above its limit")


def _repeated(values: Sequence[object], keys: tuple[Key, ...], field: str = "name") -> Iterator[Violation]:
    seen = set()
    for index, value in enumerate(values):
        if value and value in seen:
            yield _invalid((*keys, index, field), "is that of an earlier item")
        seen.add(value)


def _selector(subject: Subject) -> Iterator[Violation]:
    terms = selector_of(subject)
    labels = at(subject.pod, "metadata.labels") or {}
    if terms == []:
        yield _invalid(("spec", "selector"), "is empty")
    elif terms and not all(term.holds(labels) for term in terms):
        yield _invalid(("spec", "selector"), "does not match the labels of the pod template")


def _service(service: Any) -> Iterator[Violation]:
    ports = at(service, "spec.ports") or ()
    yield from _repeated([dig(port, "name") for port in ports], ("spec", "ports"))
    yield from _repeated(
        [(dig(port, "port"), dig(port, "protocol") or "TCP") for port in ports], ("spec", "ports"), "port"
    )


def _data_keys(obj: Any) -> Iterator[Violation]:
    for field in ("data", "stringData", "binaryData"):
        # The key is not named, since a slip in the indentation can put a value in its place.
        if not all(re.fullmatch(r"[-._a-zA-Z0-9]{1,253}", key) for key in obj.get(field) or ()):
            yield _invalid((field,), "has a key with more than letters, digits, dashes, underscores and dots")


def _secret(secret: Any) -> Iterator[Violation]:
    yield from _data_keys(secret)
    present = {*(secret.get("data") or ()), *(secret.get("stringData") or ())}
    for key in _SECRET_KEYS.get(secret.get("type"), ()):
        if key not in present:
            yield Violation("SCHEMA_MISSING_FIELD", ("data", key), "is missing, and the Secret's type needs it")


def _autoscaler(autoscaler: Any, version: str) -> Iterator[Violation]:
    target = at(autoscaler, "spec.scaleTargetRef")
    if version >= "1.34" and "/" not in (target.get("apiVersion") or "") and target["kind"] != "ReplicationController":
        yield Violation("SCHEMA_MISSING_FIELD", ("spec", "scaleTargetRef", "apiVersion"), "needs an API group")
    if (at(autoscaler, "spec.minReplicas") or 1) > at(autoscaler, "spec.maxReplicas"):
        yield _invalid(("spec", "minReplicas"), "is above maxReplicas")


def _cron_job(job: Any) -> Iterator[Violation]:
    schedule = at(job, "spec.schedule")
    if not schedule.startswith("@") and len(schedule.split()) != 5:
        yield _invalid(("spec", "schedule"), "must have five fields, or be a word such as @daily")


_OF_KIND: dict[tuple[str, str], Callable[[Any], Iterator[Violation]]] = {
    ("apiextensions.k8s.io", "CustomResourceDefinition"): definition_refusals,
    ("", "Service"): _service,
    ("", "Secret"): _secret,
    ("", "ConfigMap"): _data_keys,
    ("batch", "CronJob"): _cron_job,
}
