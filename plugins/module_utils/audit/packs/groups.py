"""Checks that judge whole groups of objects.

They are Python and no rules, so that the pods behind a selector are summed up once however many objects share it.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ...core.document import at, dig
from ...core.text import quoted
from ...manifests.documents import children
from ..model.findings import Finding
from ..model.joins import Joins, Term, selector_of
from ..model.locating import finding_at
from ..model.subjects import Subject

_BLOCKS = Finding(
    "DISRUPTION_BUDGET_BLOCKS_EVICTION",
    "warning",
    "minAvailable takes every replica.",
    "Let at least one pod go, or no node that runs one can be drained.",
)
_NO_PORT = Finding(
    "SERVICE_TARGET_PORT_MISSING", "warning", "", "Give a container's port that name, or use its number."
)


class Pods(NamedTuple):
    """What all the workloads behind one selector have together. None stands for what cannot be known."""

    fewest_replicas: int | None
    port_names: set[str] | None


def selected_pods(subjects: Sequence[Subject], joins: Joins) -> Iterator[Finding]:
    @cache
    def pods_of(scope: str, namespace: str, terms: tuple[Term, ...]) -> Pods:
        workloads = list(joins.selected((scope, namespace), None, terms, by_pod=True))
        return Pods(_fewest_replicas(workloads, joins), _port_names(workloads))

    for subject in subjects:
        is_service = (subject.group, subject.kind) == ("", "Service")
        terms = selector_of(subject) if is_service or subject.kind == "PodDisruptionBudget" else None
        if terms is not None:
            pods = pods_of(subject.scope, joins.namespace_of(subject), tuple(terms))
            yield from _missing_ports(subject, pods, joins) if is_service else _blocked_evictions(subject, pods, joins)


def repeated_objects(subjects: Sequence[Subject], joins: Joins) -> Iterator[Finding]:
    """Two files can be alternatives that are never applied together, so only a repeat within one is an error."""
    first: dict[tuple[str, ...], Subject] = {}
    for subject in subjects:
        if not (subject.kind and at(subject.value, "metadata.name")) or subject.group == "kustomize.config.k8s.io":
            continue
        earlier = first.setdefault(
            (subject.render, subject.group, subject.kind, joins.namespace_of(subject), subject.name), subject
        )
        if earlier is not subject and not _is_hook(subject):
            is_together = earlier.document.file == subject.document.file or subject.source in ("helm", "kustomize")
            place = ":".join(str(part) for part in (earlier.document.file, earlier.document.line_of()) if part)
            message = f"It is also defined in {place}, and the last one to be applied wins."
            found = Finding(
                "OBJECT_DEFINED_TWICE", "error" if is_together else "warning", message, "Keep one of the two."
            )
            yield finding_at(subject, ("metadata", "name"), joins, found)


def _is_hook(subject: Subject) -> bool:
    """Returns whether it is a Helm hook, which may share its name with an ordinary object."""
    return dig(subject.value, "metadata", "annotations", "helm.sh/hook") is not None


def _blocked_evictions(budget: Subject, pods: Pods, joins: Joins) -> Iterator[Finding]:
    wanted = at(budget.value, "spec.minAvailable")
    if not pods.fewest_replicas or wanted == "100%":  # A rule reports that whatever the pods are.
        return
    if isinstance(wanted, str) and re.fullmatch(r"[0-9]{1,9}%", wanted):
        wanted = math.ceil(int(wanted[:-1]) * pods.fewest_replicas / 100)
    if isinstance(wanted, int) and wanted >= pods.fewest_replicas:
        yield finding_at(budget, ("spec", "minAvailable"), joins, _BLOCKS)


def _missing_ports(service: Subject, pods: Pods, joins: Joins) -> Iterator[Finding]:
    for index, port in children(at(service.value, "spec.ports")):
        name = dig(port, "targetPort")
        if isinstance(name, str) and name and pods.port_names is not None and name not in pods.port_names:
            found = _NO_PORT._replace(message=f"None of its pods has a port named {quoted(name)}.")
            yield finding_at(service, ("spec", "ports", index, "targetPort"), joins, found)


def _fewest_replicas(workloads: Sequence[Subject], joins: Joins) -> int | None:
    if any(workload.kind == "DaemonSet" for workload in workloads):
        return None
    counts = []
    for workload in workloads:
        if at(workload.value, "metadata.ownerReferences") is None:
            place = (workload.scope, joins.namespace_of(workload))
            autoscaler = next(joins.named(place, "HorizontalPodAutoscaler", workload.name, _scaled_names), None)
            if autoscaler and not {"minReplicas", "maxReplicas"} & set(at(autoscaler.value, "spec")):
                return None
            count = at(autoscaler.value, "spec.minReplicas") if autoscaler else at(workload.value, "spec.replicas")
            counts.append(count if isinstance(count, int) else 1)
    return sum(counts)


def _scaled_names(autoscaler: Subject) -> list[str]:
    name = at(autoscaler.value, "spec.scaleTargetRef.name")
    return [name] if isinstance(name, str) else []


def _port_names(workloads: Sequence[Subject]) -> set[str] | None:
    # An operator's pods have ports that are in no manifest.
    if not workloads or not all(workload.has_pod and "." not in workload.group for workload in workloads):
        return None
    containers = (container for workload in workloads for container in workload.containers)
    return {str(dig(port, "name")) for container in containers for _index, port in children(dig(container, "ports"))}
