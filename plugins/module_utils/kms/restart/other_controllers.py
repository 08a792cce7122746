"""Follows the workloads of other controllers that use a changed Secret. We cannot restart those.

The Secret records, in the same write as its new data, how each that opted in looked then.
A run fails while one still looks so.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ...core.document import at
from ...core.errors import KeelsonError
from ...core.outcomes import Ref
from ...kube.client import KubeClient
from ...kube.discovery import Discovery
from ...kube.errors import NotServedError
from ...kube.fields import field
from ...kube.reads import list_in
from ...kube.resources import Object
from .unfinished import digest_of
from .workloads import opts_in, used_by

# Each kind runs pods from `spec.template`, and has its own way to restart them.
_KINDS = {
    ("argoproj.io", "Rollout"): "run `kubectl argo rollouts restart`",
    ("apps.kruise.io", "CloneSet"): "run `kubectl kruise rollout restart`",
    ("apps.kruise.io", "StatefulSet"): "run `kubectl kruise rollout restart`",
    ("apps.kruise.io", "DaemonSet"): "run `kubectl kruise rollout restart`",
    ("apps.openshift.io", "DeploymentConfig"): "run `oc rollout latest`",
    ("serving.knative.dev", "Service"): "make a new revision",
}
_CHANGED_BY_A_RESTART = ("spec.template", "spec.restartAt", "status.currentPodHash", "status.latestVersion")


@dataclass(frozen=True)
class OtherConsumer:
    ref: Ref
    group: str
    uses: frozenset[Ref]
    opts_in: bool
    state: str  # A digest that its next restart changes.

    @property
    def key(self) -> str:
        return f"{self.group}/{self.ref.kind}/{self.ref.name}"

    @property
    def reason(self) -> str:
        return f"we do not restart a {self.ref.kind} of {self.group}; {_KINDS[self.group, self.ref.kind]}"


def find_other_consumers(
    client: KubeClient, namespaces: Collection[str], known: Mapping[Ref, Collection[Ref]]
) -> Iterator[OtherConsumer]:
    """`known` has what each built-in workload uses, since an Argo Rollout can borrow a Deployment's pod template."""
    for group, kind in _KINDS if namespaces else ():
        for workload in _list(client, group, kind, namespaces):
            ref = Ref(kind, workload["metadata"]["namespace"], workload["metadata"]["name"])
            state = digest_of([at(workload, path) for path in _CHANGED_BY_A_RESTART])
            yield OtherConsumer(ref, group, frozenset(_uses(workload, known)), opts_in(workload), state)


def _list(client: KubeClient, group: str, kind: str, namespaces: Collection[str]) -> Iterator[Object]:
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
