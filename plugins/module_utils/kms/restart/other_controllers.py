"""Finds the workloads of other controllers that use a changed Secret. We do not restart those, so we name them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from ...core.errors import KeelsonError
from ...core.outcomes import Ref
from ...kube.client import KubeClient
from ...kube.discovery import Discovery
from ...kube.errors import NotServedError
from ...kube.fields import field
from ...kube.reads import list_in
from ...kube.resources import Object
from .workloads import used_by

# Each kind runs pods from `spec.template`, and has its own way to restart them.
_KINDS = {
    ("argoproj.io", "Rollout"): "run `kubectl argo rollouts restart`",
    ("apps.kruise.io", "CloneSet"): "run `kubectl kruise rollout restart`",
    ("apps.kruise.io", "StatefulSet"): "run `kubectl kruise rollout restart`",
    ("apps.kruise.io", "DaemonSet"): "run `kubectl kruise rollout restart`",
    ("apps.openshift.io", "DeploymentConfig"): "run `oc rollout latest`",
    ("serving.knative.dev", "Service"): "make a new revision",
}


def find_other_consumers(
    client: KubeClient, changed: set[Ref], known: Mapping[Ref, Collection[Ref]]
) -> tuple[list[tuple[Ref, Object, str]], list[str]]:
    """Returns each such workload with why it is not restarted, and a warning for each kind that could not be listed.

    `known` has what each built-in workload uses, since an Argo Rollout can borrow a Deployment's pod template.
    """
    consumers, warnings = [], []
    namespaces = {target.namespace for target in changed}
    for (group, kind), advice in _KINDS.items():
        try:
            for workload in _list(client, group, kind, namespaces):
                ref = Ref(kind, workload["metadata"]["namespace"], workload["metadata"]["name"])
                if not changed.isdisjoint(_uses(workload, known)):
                    consumers.append((ref, workload, f"we do not restart a {kind} of {group}; {advice}"))
        except KeelsonError as error:
            warnings.append(f"Whether a {kind} of {group} uses a changed Secret is unknown. {error}")
    return consumers, warnings


def _list(client: KubeClient, group: str, kind: str, namespaces: set[str]) -> Iterator[Object]:
    with suppress(NotServedError):
        resource, _is_namespaced = Discovery(client).find_in_group(group, kind)
        yield from list_in(client, resource, namespaces)


def _uses(workload: Object, known: Mapping[Ref, Collection[Ref]]) -> Collection[Ref]:
    # The CRD is someone else's and may allow anything. What is no pod template runs no pod.
    with suppress(KeelsonError, KeyError, TypeError, AttributeError):
        if borrowed := field(workload, "spec.workloadRef", dict):
            return known.get(Ref(borrowed["kind"], workload["metadata"]["namespace"], borrowed["name"]), ())
        return used_by(workload)
    return ()
