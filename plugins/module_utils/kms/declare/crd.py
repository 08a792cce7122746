"""Defines the KMSSecret resource."""

from __future__ import annotations

from ...kube.resources import Resource
from ...kube.schemas import open_object, text, versions

KMS_SECRETS = Resource("secrets.lux.network", "v1alpha1", "kmssecrets", "KMSSecret")
LATER_GROUP = "kms.hanzo.ai"
READY = "ReadyToSyncSecrets"

_SCOPE = open_object(
    envSlug=text("The KMS environment. Defaults to `default`."),
    secretsPath=text("The KMS path. Defaults to `/`."),
    keys={"type": "array", "items": {"type": "string"}, "description": "The names to sync. Defaults to all."},
)
_SPEC = open_object(
    hostAPI=text("The KMS, as a host or URL. Defaults to http://zap.kms.svc.cluster.local."),
    authentication=open_object(universalAuth=open_object(secretsScope=_SCOPE)),
    managedSecretReference=open_object(
        secretName=text("The Secret to write."),
        secretNamespace=text("Its namespace. Defaults to this resource's."),
        secretType=text("Its type. Defaults to Opaque."),
    ),
)
_CONDITIONS = {"type": "array", "items": open_object(type=text("What the condition is about."))}

KMS_SECRET_VERSIONS = versions(
    KMS_SECRETS,
    "Keeps a Secret equal to a path in a KMS.",
    spec=_SPEC,
    status=open_object(conditions=_CONDITIONS),
    columns={
        "Secret": ".spec.managedSecretReference.secretName",
        "Synced": f'.status.conditions[?(@.type=="{KMS_SECRETS.group}/{READY}")].status',
    },
)

# The operators' own CRDs fill these in, even in a block that the author left empty.
_DEFAULTS = ({"secretType": "Opaque"}, {"creationPolicy": "Orphan"})


def is_set(value: object) -> bool:
    """Tells whether an author wrote a field. The operators' Go types write every block, with empty strings in it."""
    if isinstance(value, dict):
        return any({key: child} not in _DEFAULTS and is_set(child) for key, child in value.items())
    return bool(value)
