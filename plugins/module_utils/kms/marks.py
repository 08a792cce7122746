"""The labels and annotations that say whose a Secret or ConfigMap is. They are a stored format, at version 1."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..core.errors import KeelsonError
from ..core.names import is_dns_label, is_dns_name
from ..core.outcomes import Ref, quoted
from ..kube.resources import MANAGED_BY, MANAGER, Object, annotations_of, labels_of
from .crd import KMS_SECRETS, LATER_GROUP
from .sources import Origin, Source

FORMAT_LABEL = "keelson.cluster/kms-format"
SOURCE_ANNOTATION = "keelson.cluster/kms-source"
PATH_ANNOTATION = "keelson.cluster/kms-path"
TARGET_ANNOTATION = "keelson.cluster/kms-target"  # tells the object from a copy of it
MERGED_ANNOTATION = "keelson.cluster/kms-merged"  # on someone else's object: each key of ours, with its path
SEEN_ANNOTATION = "keelson.cluster/kms-seen"  # on a workload: each target, with the revision that its pods have
_FORMAT = 1
_INLINE = "inline"
_OPERATOR = "lux-kms-operator"
_OPERATOR_SOURCE_LABEL = "kmssecret.secrets.lux.network/source"
_OPERATOR_STAMPS = {f"{KMS_SECRETS.group}/version", f"{LATER_GROUP}/version"}
_MAX_LABEL_VALUE = 63


def is_ours(obj: Object) -> bool:
    version = labels_of(obj).get(FORMAT_LABEL)
    if version not in (None, str(_FORMAT)):
        raise _later_release(version)
    return version is not None


def is_the_operators(obj: Object) -> bool:
    return labels_of(obj).get(MANAGED_BY) == _OPERATOR or bool(_OPERATOR_STAMPS & annotations_of(obj).keys())


def inline_set(obj: Object) -> str | None:
    """The `set_name` under which it was declared, which may be empty, or None if it came from a resource."""
    kind, _slash, name = annotations_of(obj).get(SOURCE_ANNOTATION, "").partition("/")
    return name if kind == _INLINE else None


def came_from_another_path(obj: Object, source: Source) -> bool:
    return annotations_of(obj).get(PATH_ANNOTATION) not in (None, path_mark(source))


def recorded_origin(obj: Object) -> Origin | None:
    """The KMSSecret that last wrote this object. The operator recorded a name alone, so its namespace is a guess."""
    guess = f"{KMS_SECRETS.full_name}/{obj['metadata']['namespace']}/{labels_of(obj).get(_OPERATOR_SOURCE_LABEL, '')}"
    kind, _slash, path = annotations_of(obj).get(SOURCE_ANNOTATION, guess).partition("/")
    (plural, _dot, group), (namespace, _slash, name) = kind.partition("."), path.partition("/")
    is_valid = plural == KMS_SECRETS.plural and is_dns_name(group) and is_dns_label(namespace) and is_dns_name(name)
    return Origin(group, Ref(KMS_SECRETS.kind, namespace, name)) if is_valid else None


def marked(obj: Object, source: Source, set_name: str) -> Object:
    """The object's metadata with our marks, and everyone else's labels, annotations and owners as they were."""
    labels, annotations, origin = labels_of(obj), annotations_of(obj), source.origin
    labels[FORMAT_LABEL] = str(_FORMAT)
    if labels.get(MANAGED_BY, _OPERATOR) == _OPERATOR:
        labels[MANAGED_BY] = MANAGER
    labels.pop(_OPERATOR_SOURCE_LABEL, None)
    if origin and len(origin.ref.name) <= _MAX_LABEL_VALUE:
        labels[_OPERATOR_SOURCE_LABEL] = origin.ref.name  # people select by it
    inline = f"{_INLINE}/{set_name}" if set_name else _INLINE
    annotations[SOURCE_ANNOTATION] = f"{origin.resource.full_name}/{origin.ref.path}" if origin else inline
    annotations[PATH_ANNOTATION] = path_mark(source)
    annotations[TARGET_ANNOTATION] = source.target.path
    annotations.pop(MERGED_ANNOTATION, None)
    metadata = {**obj["metadata"], "labels": labels, "annotations": annotations}
    metadata.pop("ownerReferences", None)
    owners = _owners(obj["metadata"].get("ownerReferences") or [], origin if source.owned else None)
    return {**metadata, "ownerReferences": owners} if owners else metadata


def path_mark(source: Source) -> str:
    return f"{source.scope.env}:{source.scope.path}"


def record_in(obj: Object, annotation: str) -> dict[str, str]:
    try:
        record = json.loads(annotations_of(obj).get(annotation, '{"format":1,"entries":{}}'))
        if record["format"] != _FORMAT:
            raise _later_release(record["format"])
        return {key: "" + value for key, value in record["entries"].items()}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise KeelsonError(f"Its annotation {annotation} is damaged. Remove it.") from None


def with_record(obj: Object, annotation: str, entries: Mapping[str, str]) -> Object:
    annotations = {key: value for key, value in annotations_of(obj).items() if key != annotation}
    if entries:
        record = {"format": _FORMAT, "entries": entries}
        annotations[annotation] = json.dumps(record, separators=(",", ":"), sort_keys=True)
    return {**obj, "metadata": {**obj["metadata"], "annotations": annotations}}


def _owners(old: list[Object], origin: Origin | None) -> list[Object]:
    """A former source that stayed an owner would take the object with it."""
    owners = [owner for owner in old if owner["kind"] != KMS_SECRETS.kind or (origin and owner["uid"] == origin.uid)]
    if origin is None or any(owner["uid"] == origin.uid for owner in owners):
        return owners
    ours = {"apiVersion": origin.resource.api_version, "kind": origin.ref.kind, "name": origin.ref.name}
    return [*owners, {**ours, "uid": origin.uid, "controller": not any(owner.get("controller") for owner in owners)}]


def _later_release(version: Any) -> KeelsonError:
    return KeelsonError(f"A later release wrote it (format {quoted(version)}). Upgrade keelson.cluster.")
