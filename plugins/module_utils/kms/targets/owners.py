"""Keeps a target's owner references right. Kubernetes deletes an object when the last of its owners goes."""

from __future__ import annotations

from ...core.text import listed
from ...kube.resources import Object, annotations_of, labels_of
from ..declare.crd import KMS_SECRETS
from ..declare.sources import Source

# By these labels External Secrets finds the Secrets that it cleans up, whoever owns them.
_EXTERNAL_SECRETS_LABELS = "reconcile.external-secrets.io/"


def with_owners(obj: Object, source: Source, *, drops: list[Object]) -> Object:
    """Returns the object without the owners in `drops`, and owned by its KMSSecret only if that asks for it."""
    origin = source.origin if source.owned else None
    metadata = dict(obj["metadata"])
    owners = [
        owner
        for owner in metadata.pop("ownerReferences", None) or ()
        if owner not in drops and (owner["kind"] != KMS_SECRETS.kind or (origin and owner["uid"] == origin.uid))
    ]
    if origin and not any(owner["uid"] == origin.uid for owner in owners):
        has_controller = any(owner.get("controller") for owner in owners)
        identity = {"apiVersion": origin.resource.api_version, "kind": origin.ref.kind, "name": origin.ref.name}
        owners.append({**identity, "uid": origin.uid, "controller": not has_controller})
    if owners:
        metadata["ownerReferences"] = owners
    if drops:
        labels = labels_of(obj).items()
        metadata["labels"] = {key: value for key, value in labels if not key.startswith(_EXTERNAL_SECRETS_LABELS)}
    return {**obj, "metadata": metadata}


def foreign_owners(obj: Object, *, only_controllers: bool) -> list[Object]:
    owners = [owner for owner in obj["metadata"].get("ownerReferences") or () if owner["kind"] != KMS_SECRETS.kind]
    return [owner for owner in owners if owner.get("controller") or not only_controllers]


def names_of(owners: list[Object]) -> str:
    return listed(f"{owner['kind']} {owner['name']}" for owner in owners)


def other_ways_to_lose(obj: Object) -> list[str]:
    """Warns of tools that keep their own list of objects, which taking one over cannot change."""
    annotations, notes = annotations_of(obj), []
    if "meta.helm.sh/release-name" in annotations and annotations.get("helm.sh/resource-policy") != "keep":
        notes.append("Helm deletes it with its release, unless it has the annotation helm.sh/resource-policy: keep")
    if "argocd.argoproj.io/tracking-id" in annotations:
        notes.append("Argo CD may revert or prune it, unless its annotation argocd.argoproj.io/tracking-id is removed")
    return notes
