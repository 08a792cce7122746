"""Reads an Application's live objects, and compares each with git and with a baseline."""

from __future__ import annotations

import hmac
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from ...core.document import at
from ...core.errors import ConflictError, KeelsonError
from ...kube.client import KubeClient
from ...kube.discovery import Discovery
from ...kube.errors import NotServedError
from ...kube.resources import Object, Resource, annotations_of
from ..contract import Contract
from ..drift.compare import MAX_PATHS, Comparer, bookkeeping
from ..drift.content import changed_fields, record_content, rewritten_fields
from ..drift.ignored import IgnoreRules
from ..drift.jq_paths import Jq
from ..drift.patches import Pointer, format_pointers, outside
from ..model import Identity
from .argocd import is_destructive
from .tracking import ANNOTATION_FIELDS, Tracking
from .workloads import describe_object

Result = TypeVar("Result")
_READS = 4


@dataclass(frozen=True)
class Reader:
    client: KubeClient
    discovery: Discovery
    comparer: Comparer
    contract: Contract
    tracking: Tracking
    digest_key: bytes

    def with_live(
        self, identity: Identity, desired: Object, work: Callable[[Resource, Object], Result], tries_left: int = _READS
    ) -> Result | None:
        """Does the work on the live object, and again if that changes meanwhile. Returns None if there is no object."""
        resource, is_namespaced = self.discovery.find(desired["apiVersion"], identity.kind)
        if is_namespaced != bool(identity.namespace):
            raise KeelsonError(f"{identity} must have {'a' if is_namespaced else 'no'} namespace in the contract.")
        live = self.client.get(resource, identity.namespace, identity.name)
        try:
            return None if live is None else work(resource, live)
        except ConflictError:
            if tries_left == 1:
                raise
            return self.with_live(identity, desired, work, tries_left - 1)

    def observe(self, identity: Identity, desired: Object, before: Object | None) -> tuple[Object | None, Object]:
        """Returns the live object, and its entry in an observation. `before` is its entry in a baseline."""

        def describe(resource: Resource, live: Object) -> tuple[Object | None, Object]:
            return live, {
                **describe_object(identity, live, self.digest_key),
                **asdict(self.comparer.compare(resource, identity, desired, live)),
                "tracked": self.tracking.owns(self.contract.instance, identity, live),
                "replaced_on_sync": is_destructive([*own_sync_options(desired), *own_sync_options(live)]),
                "changed": self._changes(identity, desired, live, before)
                if at(before, "content") is not None
                else None,
            }

        return self.with_live(identity, desired, describe) or (None, {**identity._asdict(), "uid": None})

    def content(self, identity: Identity, desired: Object, live: Object, free: Sequence[Pointer]) -> Object:
        key = hmac.digest(self.digest_key, str(identity).encode(), "sha256")
        return record_content(live, desired, [*free, *ANNOTATION_FIELDS], key)

    def _changes(self, identity: Identity, desired: Object, live: Object, before: Any) -> list[str]:
        labels = self.tracking.label_fields
        free = [*self.comparer.free_fields(identity, live), *labels]
        changed = changed_fields(before["content"], self.content(identity, desired, live, free), free)
        rewritten = rewritten_fields(before["taken"], live, was_applied_by_kubectl=before["applied_by_kubectl"])
        rewritten_content = outside(rewritten, [*bookkeeping(live), *ANNOTATION_FIELDS, *labels, *changed])
        return format_pointers([*changed, *rewritten_content])[:MAX_PATHS]

    def live_hook_times(self, hook: Object) -> list[str]:
        try:
            resource, is_namespaced = self.discovery.find(hook["apiVersion"], hook["kind"])
        except NotServedError:
            return []
        metadata = hook["metadata"]
        namespace = ""
        if is_namespaced:
            namespace = metadata.get("namespace") or self.contract.destination.get("namespace", "")
        if metadata.get("name"):
            found = list(filter(None, [self.client.get(resource, namespace, metadata["name"])]))
        else:
            everything = self.client.list_all(resource, namespace)
            found = [obj for obj in everything if obj["metadata"]["name"].startswith(metadata["generateName"].lower())]
        return [obj["metadata"]["creationTimestamp"] for obj in found]


@contextmanager
def reader_for(client: KubeClient, contract: Contract, tracking: Tracking, digest_key: bytes) -> Iterator[Reader]:
    with closing(Jq()) as jq:
        comparer = Comparer(client, IgnoreRules(contract.ignore_differences, jq))
        yield Reader(client, Discovery(client), comparer, contract, tracking, digest_key)


def own_sync_options(obj: Object) -> list[str]:
    options = str(annotations_of(obj).get("argocd.argoproj.io/sync-options", ""))
    return [option.strip() for option in options.split(",")]
