"""Keeps a target's owner references right. Kubernetes deletes an object when the last of its owners goes."""

from __future__ import annotations

from ...core.text import listed
from ...kube.resources import Object, annotations_of, labels_of
from ..declare.crd import KMS_SECRETS
from ..declare.sources import Origin, Source

# By these labels External Secrets finds the Secrets that it cleans up, whoever owns them.
_EXTERNAL_SECRETS_LABELS = "reconcile.external-secrets.io/"


def with_owners(obj: Object, source: Source, *, drops: list[Object]) -> Object:
    """Returns the object without the owners in `drops`, and owned by its KMSSecret only if that asks for it."""
    origin = source.origin if source.owned else None
    our_uid = origin.uid if origin else None
    metadata = dict(obj["metadata"])
    owners = []
    for owner in metadata.pop("ownerReferences", None) or ():
        is_a_former_source = owner["kind"] == KMS_SECRETS.kind and owner["uid"] != our_uid
        if owner not in drops and not is_a_former_source:
            owners.append(owner)
    if origin and our_uid not in [owner["uid"] for owner in owners]:
        owners.append(_reference_to(origin, owners))
    if owners:
        metadata["ownerReferences"] = owners
    return {**obj, "metadata": metadata}


def without_external_secrets_labels(obj: Object) -> Object:
    labels = {key: value for key, value in labels_of(obj).items() if not key.startswith(_EXTERNAL_SECRETS_LABELS)}
    return {**obj, "metadata": {**obj["metadata"], "labels": labels}}


def _reference_to(origin: Origin, others: list[Object]) -> Object:
    return {
        "apiVersion": origin.resource.api_version,
        "kind": origin.ref.kind,
        "name": origin.ref.name,
        "uid": origin.uid,
        "controller": not any(owner.get("controller") for owner in others),
    }


def foreign_owners(obj: Object, *, only_controllers: bool) -> list[Object]:
    owners = [owner for owner in obj["metadata"].get("ownerReferences") or () if owner["kind"] != KMS_SECRETS.kind]
    return [owner for owner in owners if owner.get("controller") or not only_controllers]


def names_of(owners: list[Object]) -> str:
    return listed(f"{owner['kind']} {owner['name']}" for owner in owners)


def other_ways_to_lose(obj: Object) -> list[str]:
    """Names the tools that keep their own list of objects, which taking one over cannot change."""
    annotations, notes = annotations_of(obj), []
    if "meta.helm.sh/release-name" in annotations and annotations.get("helm.sh/resource-policy") != "keep":
        notes.append("Helm deletes it with its release, unless it has the annotation helm.sh/resource-policy: keep")
    if "argocd.argoproj.io/tracking-id" in annotations:
        notes.append("Argo CD may revert or prune it, unless its annotation argocd.argoproj.io/tracking-id is removed")
    return notes
