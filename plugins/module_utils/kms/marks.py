"""The labels and annotations that say whose a Secret is. They are a stored format, at version 1."""

from __future__ import annotations

from ..core.errors import KeelsonError
from ..core.names import is_dns_label, is_dns_name
from ..core.outcomes import Ref, quoted
from ..kube.resources import MANAGED_BY, MANAGER, Object, annotations_of, labels_of
from .crd import KMS_SECRETS
from .sources import Source

FORMAT_LABEL = "keelson.cluster/kms-format"
SOURCE_ANNOTATION = "keelson.cluster/kms-source"
PATH_ANNOTATION = "keelson.cluster/kms-path"
_FORMAT = "1"
_INLINE = "inline"
_OPERATOR = "lux-kms-operator"
_OPERATOR_SOURCE_LABEL = "kmssecret.secrets.lux.network/source"
_MAX_LABEL_VALUE = 63


def is_ours(secret: Object) -> bool:
    version = labels_of(secret).get(FORMAT_LABEL)
    if version not in (None, _FORMAT):
        raise KeelsonError(f"A later release wrote it (format {quoted(version)}). Upgrade keelson.cluster.")
    return version is not None


def is_the_operators(secret: Object) -> bool:
    return labels_of(secret).get(MANAGED_BY) == _OPERATOR


def was_declared_inline(secret: Object) -> bool:
    return annotations_of(secret).get(SOURCE_ANNOTATION) == _INLINE


def came_from_another_path(secret: Object, source: Source) -> bool:
    return annotations_of(secret).get(PATH_ANNOTATION) not in (None, _path(source))


def recorded_resource(secret: Object) -> Ref | None:
    """The KMSSecret that last wrote this Secret. The operator recorded a name alone, so its namespace is a guess."""
    recorded = annotations_of(secret).get(SOURCE_ANNOTATION)
    if recorded is None:
        namespace, name = secret["metadata"]["namespace"], labels_of(secret).get(_OPERATOR_SOURCE_LABEL, "")
    else:
        namespace, _slash, name = recorded.removeprefix(f"{KMS_SECRETS.full_name}/").partition("/")
    return Ref(KMS_SECRETS.kind, namespace, name) if is_dns_label(namespace) and is_dns_name(name) else None


def marked(secret: Object, source: Source) -> Object:
    """The Secret's metadata with our marks, and everyone else's labels and annotations as they were."""
    labels, annotations = labels_of(secret), annotations_of(secret)
    labels[FORMAT_LABEL] = _FORMAT
    if labels.get(MANAGED_BY, _OPERATOR) == _OPERATOR:
        labels[MANAGED_BY] = MANAGER
    labels.pop(_OPERATOR_SOURCE_LABEL, None)
    if source.resource and len(source.resource.name) <= _MAX_LABEL_VALUE:
        labels[_OPERATOR_SOURCE_LABEL] = source.resource.name  # people select by it
    annotations[SOURCE_ANNOTATION] = f"{KMS_SECRETS.full_name}/{source.resource.path}" if source.resource else _INLINE
    annotations[PATH_ANNOTATION] = _path(source)
    return {**secret["metadata"], "labels": labels, "annotations": annotations}


def _path(source: Source) -> str:
    return f"{source.scope.env}:{source.scope.path}"
