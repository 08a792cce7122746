"""Defines the labels and annotations that say whose a Secret or ConfigMap is. They are a stored format, at
version 1.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...core.errors import KeelsonError
from ...core.names import is_dns_label, is_dns_name
from ...core.outcomes import Ref
from ...core.text import quoted
from ...kube.resources import MANAGED_BY, MANAGER, Object, annotations_of, labels_of
from ..declare.crd import KMS_SECRETS, LATER_GROUP
from ..declare.sources import Origin, Source

FORMAT_LABEL = "keelson.cluster/kms-format"
SOURCE_ANNOTATION = "keelson.cluster/kms-source"
PATH_ANNOTATION = "keelson.cluster/kms-path"
TARGET_ANNOTATION = "keelson.cluster/kms-target"  # This tells the object from a copy of it.
MERGED_ANNOTATION = "keelson.cluster/kms-merged"  # On someone else's object, this lists each key of ours with its path.
# On a workload, this lists each target with the revision that its pods have.
SEEN_ANNOTATION = "keelson.cluster/kms-seen"
# On a workload, this has the pod template's digest and the time of our restart, until that is seen to have ended.
RESTARTED_ANNOTATION = "keelson.cluster/kms-restarted"
# This lists the labels and annotations that an entry set, and so may remove.
DECLARED_ANNOTATION = "keelson.cluster/kms-declared"
# This lists the workloads of other controllers that must restart for the data, each with its state before.
AWAITED_ANNOTATION = "keelson.cluster/kms-awaited"
VERSIONS_ANNOTATION = "keelson.cluster/kms-versions"  # This has the version of each path at the data's last change.
FORMER_PATH_ANNOTATION = "keelson.cluster/kms-former-path"
# The brake has held this object back, in a run that made its set larger. Only consent or a new declaration lifts that.
HELD_ANNOTATION = "keelson.cluster/kms-held"
SELECTED_LABEL = "keelson.cluster/kms-selected"  # Each copy that a namespace selector placed has this.
SELECTOR_ANNOTATION = "keelson.cluster/kms-selector"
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


def is_a_copy(obj: Object, ref: Ref) -> bool:
    """Returns whether the object has our marks only because someone copied it from one of ours."""
    return annotations_of(obj).get(TARGET_ANNOTATION, ref.path) != ref.path


def is_the_operators(obj: Object) -> bool:
    return labels_of(obj).get(MANAGED_BY) == _OPERATOR or bool(_OPERATOR_STAMPS & annotations_of(obj).keys())


def inline_set(obj: Object) -> str | None:
    """Returns the `set_name` under which it was declared, which may be empty, or None if it came from a resource."""
    kind, _slash, name = annotations_of(obj).get(SOURCE_ANNOTATION, "").partition("/")
    return name if kind == _INLINE else None


def came_from_another_path(obj: Object, source: Source) -> bool:
    return annotations_of(obj).get(PATH_ANNOTATION) not in (None, path_mark(source))


def recorded_origin(obj: Object) -> Origin | None:
    """Returns the KMSSecret that last wrote this object. Lux's operator recorded no namespace, so that is a guess."""
    guess = f"{KMS_SECRETS.full_name}/{obj['metadata']['namespace']}/{labels_of(obj).get(_OPERATOR_SOURCE_LABEL, '')}"
    kind, _slash, path = annotations_of(obj).get(SOURCE_ANNOTATION, guess).partition("/")
    (plural, _dot, group), (namespace, _slash, name) = kind.partition("."), path.partition("/")
    is_valid = plural == KMS_SECRETS.plural and is_dns_name(group) and is_dns_label(namespace) and is_dns_name(name)
    return Origin(group, Ref(KMS_SECRETS.kind, namespace, name)) if is_valid else None


def with_marks(obj: Object, source: Source, set_name: str) -> Object:
    """Returns the object with our marks and the entry's labels and annotations. Everyone else's stay as they were."""
    labels, annotations = labels_of(obj), annotations_of(obj)
    old_labels, old_annotations = declared_metadata(obj)
    for key in (*old_labels, SELECTED_LABEL, _OPERATOR_SOURCE_LABEL):
        labels.pop(key, None)
    for key in (*old_annotations, SELECTOR_ANNOTATION, MERGED_ANNOTATION, HELD_ANNOTATION):
        annotations.pop(key, None)

    labels[FORMAT_LABEL] = str(_FORMAT)
    if labels.get(MANAGED_BY, _OPERATOR) == _OPERATOR:
        labels[MANAGED_BY] = MANAGER
    if source.origin and len(source.origin.ref.name) <= _MAX_LABEL_VALUE:
        labels[_OPERATOR_SOURCE_LABEL] = source.origin.ref.name  # People select by it.
    if source.namespace_selector:
        labels[SELECTED_LABEL] = "true"
        annotations[SELECTOR_ANNOTATION] = source.namespace_selector
    annotations[SOURCE_ANNOTATION] = _source_mark(source.origin, set_name)
    annotations[PATH_ANNOTATION] = path_mark(source)
    annotations[TARGET_ANNOTATION] = source.target.path

    labels.update(source.labels)
    annotations.update(source.annotations)
    declared = {"labels": ",".join(sorted(source.labels)), "annotations": ",".join(sorted(source.annotations))}
    marked = {**obj, "metadata": {**obj["metadata"], "labels": labels, "annotations": annotations}}
    return with_record(marked, DECLARED_ANNOTATION, {part: keys for part, keys in declared.items() if keys})


def declared_metadata(obj: Object) -> tuple[list[str], list[str]]:
    """Returns the keys of the labels and of the annotations that an entry put on the object."""
    record = record_in(obj, DECLARED_ANNOTATION)
    labels, annotations = (list(filter(None, record.get(part, "").split(","))) for part in ("labels", "annotations"))
    return labels, annotations


def seen_key(target: Ref) -> str:
    return f"{target.kind}/{target.name}"


def selector_of(obj: Object) -> str:
    return annotations_of(obj).get(SELECTOR_ANNOTATION, "")


def path_mark(source: Source) -> str:
    """Names a source's paths. It leaves out a pinned version, so that a rollback still counts as the same source."""
    return ",".join(one.scope.label for one in source.inputs)


def merge_mark(source: Source, set_name: str) -> str:
    return f"{path_mark(source)} for {set_name}" if set_name else path_mark(source)


def merged_in_any_set(obj: Object, source: Source) -> list[str]:
    """Returns the keys that were merged from this source's paths, under whichever `set_name`."""
    record, path = record_in(obj, MERGED_ANNOTATION), path_mark(source)
    return [key for key, mark in record.items() if mark == path or mark.startswith(f"{path} for ")]


def _source_mark(origin: Origin | None, set_name: str) -> str:
    if origin:
        return f"{origin.resource.full_name}/{origin.ref.path}"
    return f"{_INLINE}/{set_name}" if set_name else _INLINE


def record_in(obj: Object, annotation: str) -> dict[str, str]:
    text = annotations_of(obj).get(annotation)
    if text is None:
        return {}
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        record = json.loads(text)
        if record["format"] != _FORMAT:
            raise _later_release(record["format"])
        if all(isinstance(value, str) for value in record["entries"].values()):
            return dict(record["entries"])
    raise KeelsonError(f"Its annotation {annotation} is damaged. Remove it.")


def with_record(obj: Object, annotation: str, entries: Mapping[str, str]) -> Object:
    annotations = {key: value for key, value in annotations_of(obj).items() if key != annotation}
    if entries:
        record = {"format": _FORMAT, "entries": entries}
        annotations[annotation] = json.dumps(record, separators=(",", ":"), sort_keys=True)
    return {**obj, "metadata": {**obj["metadata"], "annotations": annotations}}


def _later_release(version: Any) -> KeelsonError:
    return KeelsonError(f"A later release wrote it (format {quoted(version)}). Upgrade keelson.cluster.")
