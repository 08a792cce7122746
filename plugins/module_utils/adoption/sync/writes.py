"""Sends one manifest as Argo CD would, but as a dry run, and returns what the object would become."""

from __future__ import annotations

from copy import deepcopy

from ...core.document import at, dig
from ...core.errors import ConflictError, KeelsonError
from ...kube.client import APPLY, JSON_PATCH, MERGE, STRATEGIC_MERGE, KubeClient
from ...kube.resources import Object, Resource, annotations_of
from .managed_fields import ARGO
from .migration import inherited_entries, pruned_fields
from .patches import LAST_APPLIED, apply_patch
from .pointers import format_pointer, outside, remove
from .schemas import Schemas

LAST_APPLIED_FIELD = ("metadata", "annotations", LAST_APPLIED)


class DryRuns:
    """Each method raises InvalidError if the server refuses, and ConflictError if the object changed since its read."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self.schemas = Schemas(client)

    def client_side(self, resource: Resource, manifest: Object, live: Object, *, records_itself: bool) -> Object:
        schema = self.schemas.for_patches(resource)
        patch = apply_patch(manifest, live, schema, records_itself=records_itself)
        if _is_reconciled(live) and live.get("aggregationRule") and not manifest.get("aggregationRule"):
            patch["aggregationRule"] = None
        if not patch:  # Then kubectl sends nothing either.
            return live
        return self.patch(resource, live, patch, STRATEGIC_MERGE if schema.is_strategic else MERGE)

    def server_side(self, resource: Resource, manifest: Object, live: Object) -> Object:
        return self.patch(resource, live, manifest, APPLY)

    def migrating(self, resource: Resource, manifest: Object, live: Object, manager: str) -> Object:
        """Applies server-side, as the heir of this field manager and of an earlier `kubectl apply`."""
        applied = self.server_side(resource, manifest, live)
        inherited = inherited_entries(applied, manager)
        if not inherited:
            return applied
        if any(entry["apiVersion"] != resource.api_version for entry in inherited):
            raise KeelsonError(
                f"{resource.ref(live)} was applied in another API version than git has, so what a server-side sync "
                "removes from it cannot be foreseen. Apply git's manifest with kubectl first."
            )
        pruned = pruned_fields(applied, inherited, self.schemas.of(resource))
        if not outside(pruned, [LAST_APPLIED_FIELD]):
            return applied
        # The server has the last word: it fills in defaults again, and lays a Secret's stringData over its data.
        remainder = deepcopy({**applied, "metadata": {**applied["metadata"], "managedFields": None}})
        remove(remainder, [*pruned, ("metadata", "managedFields")])
        if manifest.get("stringData"):
            remainder["stringData"] = manifest["stringData"]
        operations = [{"op": "remove", "path": format_pointer((key,))} for key in live.keys() - remainder.keys()]
        operations += [{"op": "add", "path": format_pointer((key,)), "value": part} for key, part in remainder.items()]
        return self.patch(resource, live, operations, JSON_PATCH)

    def patch(self, resource: Resource, live: Object, patch: object, kind: str) -> Object:
        reply = self._client.dry_run_patch(resource, live, patch, kind, ARGO)
        if reply["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"]:
            raise ConflictError(f"{resource.ref(live)} keeps changing while it is compared. Run again.")
        return reply


def recreates_binding(manifest: Object, live: Object) -> bool:
    """Returns whether a client-side sync deletes a binding and makes it anew. Even a left-out apiGroup does that."""
    if not (_is_reconciled(live) and "roleRef" in live):
        return False
    return any(dig(manifest, "roleRef", key) != at(live, f"roleRef.{key}") for key in ("apiGroup", "kind", "name"))


def _is_reconciled(live: Object) -> bool:
    """Returns whether Argo CD runs `kubectl auth reconcile` on the object before it applies it."""
    is_protected = annotations_of(live).get("rbac.authorization.kubernetes.io/autoupdate") == "false"
    return live["apiVersion"] == "rbac.authorization.k8s.io/v1" and not is_protected
