"""Reads an Application's live objects, and compares each with git and with a baseline."""

from __future__ import annotations

import hmac
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from ...core.document import at, dig
from ...core.errors import ConflictError, KeelsonError
from ...kube.errors import NotServedError
from ...kube.resources import NAMESPACES, Object, Resource
from ..contract import Contract
from ..model import Identity
from ..sync import managed_fields as managers
from ..sync.compare import Comparer, bookkeeping, free_fields
from ..sync.content import changed_fields, overwritten_fields, record_content, rewritten_fields
from ..sync.ignored import IgnoreRules
from ..sync.pointers import Pointer, format_pointer, outermost, outside, paths_of
from .argocd import SYNC_OPTIONS, is_destructive, own_sync_options
from .clusters import Clusters
from .tracking import ANNOTATION_FIELDS, Tracking, is_untracked
from .workloads import describe_object, fingerprint

Result = TypeVar("Result")
_READS = 4


@dataclass(frozen=True)
class Reader:
    clusters: Clusters
    contract: Contract
    tracking: Tracking
    digest_key: bytes

    @property
    def _ignore_rules(self) -> IgnoreRules:
        return IgnoreRules(self.contract.ignore_differences, self.clusters.jq)

    def comparer(self, identity: Identity, desired: Object) -> Comparer:
        return Comparer(self.clusters.dry_runs, self._ignore_rules, self.tracking.disregarded_label(identity, desired))

    def with_live(
        self, identity: Identity, desired: Object, work: Callable[[Resource, Object], Result], tries_left: int = _READS
    ) -> Result | None:
        """Does the work on the live object, and again if that changes meanwhile. Returns None if there is no object."""
        resource, is_namespaced = self.clusters.discovery.find(desired["apiVersion"], identity.kind)
        if is_namespaced != bool(identity.namespace):
            raise KeelsonError(f"{identity} must have {'a' if is_namespaced else 'no'} namespace in the contract.")
        live = self.clusters.workload.get(resource, identity.namespace, identity.name)
        try:
            return None if live is None else work(resource, live)
        except ConflictError:
            if tries_left == 1:
                raise
            return self.with_live(identity, desired, work, tries_left - 1)

    def marks(self, identity: Identity) -> list[Pointer]:
        """Lists the annotations by which Argo CD keeps its own books. A Namespace that git lacks gets one more."""
        is_added = identity[:2] == ("", "Namespace") and identity not in self.contract.resources
        return [*ANNOTATION_FIELDS, ("metadata", "annotations", SYNC_OPTIONS)] if is_added else list(ANNOTATION_FIELDS)

    def record(self, identity: Identity, desired: Object, live: Object) -> Object:
        """Returns what a baseline keeps of an object's state."""
        free = outermost(free_fields(self._ignore_rules, identity, live))
        whole = self._content(identity, desired, live, self.tracking.label_fields)
        return {
            **fingerprint(identity, live, self.digest_key),
            "generation": live["metadata"].get("generation"),
            "last_edited_at": managers.last_foreign_write(live),
            "was_tracked": not is_untracked(identity) and self.tracking.owns(self.contract.instance, identity, live),
            "content": self._content(identity, desired, live, free),
            "free_content": {format_pointer(pointer): dig(whole, *pointer) for pointer in free},
        }

    def observe(self, identity: Identity, desired: Object, before: Object | None) -> tuple[Object | None, Object]:
        """Returns the live object, and its entry in an observation. `before` is its entry in a baseline."""

        def describe(resource: Resource, live: Object) -> tuple[Object | None, Object]:
            has_content = at(before, "content") is not None
            return live, {
                **describe_object(identity, live, self.digest_key),
                **asdict(self.comparer(identity, desired).compare(resource, identity, desired, live)),
                "tracked": self.tracking.owns(self.contract.instance, identity, live),
                "replaced_on_sync": is_destructive([*own_sync_options(desired), *own_sync_options(live)]),
                "changed": self._changes(identity, desired, live, before) if has_content else None,
            }

        return self.with_live(identity, desired, describe) or (None, {**identity._asdict(), "uid": None})

    def observe_namespace(self, before: Object) -> Object:
        """Compares the Namespace that the Application manages, although git lacks it, with its entry in a baseline."""
        identity = Identity("", "Namespace", "", before["name"])
        live = self.clusters.workload.get(NAMESPACES, "", identity.name)
        changed = self._changes(identity, {}, live, before) if live and before["uid"] else []
        return {**identity._asdict(), "uid": at(live, "metadata.uid"), "changed": changed}

    def _content(self, identity: Identity, desired: Object, live: Object, left_out: Sequence[Pointer]) -> Object:
        key = hmac.digest(self.digest_key, str(identity).encode(), "sha256")
        return record_content(live, desired, [*left_out, *bookkeeping(live), *self.marks(identity)], key)

    def _changes(self, identity: Identity, desired: Object, live: Object, before: Any) -> list[str]:
        labels = self.tracking.label_fields
        free = [*free_fields(self._ignore_rules, identity, live), *bookkeeping(live), *labels]
        changed = changed_fields(before["content"], self._content(identity, desired, live, free), free)
        whole = self._content(identity, desired, live, labels)
        changed += overwritten_fields(before.get("free_content", {}), whole, live)  # Format 2 has none.
        rewritten = rewritten_fields(before["taken"], live, was_applied_by_kubectl=before["applied_by_kubectl"])
        changed += outside(rewritten, [*bookkeeping(live), *self.marks(identity), *labels, *changed])
        return paths_of(changed)

    def live_hook_times(self, name: str, hook: Object) -> list[str]:
        """Returns when each object of a hook was made. `name` is the hook's name in the contract."""
        try:
            resource, is_namespaced = self.clusters.discovery.find(hook["apiVersion"], hook["kind"])
        except NotServedError:
            return []
        client, metadata = self.clusters.workload, hook["metadata"]
        namespace = ""
        if is_namespaced:
            namespace = metadata.get("namespace") or self.contract.destination.get("namespace", "")
        if metadata.get("name") and not name.endswith("*"):
            objects = list(filter(None, [client.get(resource, namespace, metadata["name"])]))
        else:
            prefix = name.rpartition("/")[2].removesuffix("*").lower()
            objects = [
                obj for obj in client.list_all(resource, namespace) if obj["metadata"]["name"].startswith(prefix)
            ]
        return [obj["metadata"]["creationTimestamp"] for obj in objects]
