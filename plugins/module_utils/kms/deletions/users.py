"""Finds what still needs a Secret or ConfigMap that is about to be deleted."""

from __future__ import annotations

from collections.abc import Collection

from ...core.document import at
from ...core.outcomes import Ref
from ...core.threads import each
from ...kube.client import KubeClient
from ...kube.reads import list_in
from ...kube.resources import SECRETS, Object, Resource
from ..restart.workloads import WORKLOADS, read_by

_INGRESSES = Resource("networking.k8s.io", "v1", "ingresses", "Ingress")
# Each kind has the place of its pod. The pods themselves stand for Jobs, and for other controllers' workloads.
_PLACES = {
    **dict.fromkeys(WORKLOADS.values(), "spec.template.spec"),
    Resource("batch", "v1", "cronjobs", "CronJob"): "spec.jobTemplate.spec.template.spec",
    Resource("", "v1", "pods", "Pod"): "spec",
}


def find_users(client: KubeClient, targets: Collection[Ref]) -> dict[Ref, Ref]:
    """Returns one user for each target that has any, and prefers a workload to its pods."""
    namespaces, doomed = {target.namespace for target in targets}, set(targets)

    def users_among(resource: Resource) -> dict[Ref, Ref]:
        objects = list_in(client, resource, namespaces, keep=lambda obj: _needs(resource, obj) & doomed)
        return {target: resource.ref(obj) for obj in objects for target in _needs(resource, obj) & doomed}

    users: dict[Ref, Ref] = {}
    for of_one_kind in each(users_among, [*_PLACES, _INGRESSES]):
        users = {**of_one_kind, **users}
    return users


def _needs(resource: Resource, obj: Object) -> set[Ref]:
    namespace = obj["metadata"]["namespace"]
    if resource is _INGRESSES:
        return {Ref(SECRETS.kind, namespace, tls.get("secretName", "")) for tls in at(obj, "spec.tls") or ()}
    if at(obj, "status.phase") in ("Succeeded", "Failed") or obj["metadata"].get("deletionTimestamp"):
        return set()
    pod = at(obj, _PLACES[resource])
    pull_secrets = {Ref(SECRETS.kind, namespace, one.get("name", "")) for one in pod.get("imagePullSecrets", ())}
    return read_by(pod, namespace) | pull_secrets
