"""The KMSSecret resource."""

from __future__ import annotations

from ..kube.resources import Object, Resource

KMS_SECRETS = Resource("secrets.lux.network", "v1alpha1", "kmssecrets", "KMSSecret")
CONDITION = f"{KMS_SECRETS.group}/ReadyToSyncSecrets"


def _text(description: str) -> Object:
    return {"type": "string", "description": description}


def _open(**properties: Object) -> Object:
    # Unknown fields are kept, so that a field of a richer operator is reported and not silently pruned.
    return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": properties}


def _column(name: str, path: str, kind: str = "string") -> Object:
    return {"name": name, "type": kind, "jsonPath": path}


_SCOPE = _open(
    envSlug=_text("The KMS environment. Defaults to `default`."),
    secretsPath=_text("The KMS path. Defaults to `/`."),
    keys={"type": "array", "items": {"type": "string"}, "description": "The names to sync. Defaults to all."},
)
_SPEC = _open(
    hostAPI=_text("The KMS, as a host or URL. Defaults to http://zap.kms.svc.cluster.local."),
    authentication=_open(universalAuth=_open(secretsScope=_SCOPE)),
    managedSecretReference=_open(
        secretName=_text("The Secret to write."),
        secretNamespace=_text("Its namespace. Defaults to this resource's."),
        secretType=_text("Its type. Defaults to Opaque."),
    ),
)
_CONDITIONS = {"type": "array", "items": _open(type=_text("What the condition is about."))}

KMS_SECRET_VERSIONS = [
    {
        "name": KMS_SECRETS.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {
            "openAPIV3Schema": {
                "type": "object",
                "description": "Keeps a Secret equal to a path in a KMS.",
                "required": ["spec"],
                "properties": {"spec": _SPEC, "status": _open(conditions=_CONDITIONS)},
            }
        },
        "additionalPrinterColumns": [
            _column("Secret", ".spec.managedSecretReference.secretName"),
            _column("Synced", f'.status.conditions[?(@.type=="{CONDITION}")].status'),
            _column("Age", ".metadata.creationTimestamp", "date"),
        ],
    }
]
