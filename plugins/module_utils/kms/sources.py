"""What to sync: KMSSecret resources and inline declarations, read into one shape."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..core.errors import KeelsonError
from ..core.names import is_dns_label, is_dns_name
from ..core.outcomes import Ref, quoted
from ..kube.fields import field, required
from ..kube.resources import SECRETS, Object
from ..zap.address import Address, parse_host_api
from .crd import KMS_SECRETS
from .settings import Settings

DEFAULT_HOST_API = "http://zap.kms.svc.cluster.local"

_SCOPE = "spec.authentication.universalAuth.secretsScope"
_TARGET = "spec.managedSecretReference"
# Richer operators know these. To ignore one would write a Secret other than the one asked for.
_UNSUPPORTED = {
    f"{_SCOPE}.recursive": bool,
    f"{_TARGET}.template": dict,
    "spec.managedKubeSecretReferences": list,
    "spec.managedKubeConfigMapReferences": list,
    "spec.tls.caRef.secretName": str,
}


@dataclass(frozen=True)
class Scope:
    """The values wanted from a KMS: all at a path, or just `keys`."""

    address: Address
    path: str
    env: str
    keys: tuple[str, ...] | None


@dataclass(frozen=True)
class Source:
    resource: Ref | None  # None for an inline declaration
    target: Ref
    type: str
    scope: Scope

    def __str__(self) -> str:
        return str(self.resource or "an entry of `secrets`")


def is_secret_key(name: str) -> bool:
    return re.fullmatch(r"[-._a-zA-Z0-9]{1,253}", name) is not None and name != "." and not name.startswith("..")


def target_of(resource: Object) -> Ref:
    namespace = field(resource, f"{_TARGET}.secretNamespace", str) or resource["metadata"]["namespace"]
    return _checked(Ref(SECRETS.kind, namespace, required(resource, f"{_TARGET}.secretName", str)))


def from_resource(resource: Object, settings: Settings) -> Source:
    _refuse_unsupported(resource)
    required(resource, _SCOPE, dict)
    ref, target = KMS_SECRETS.ref(resource), target_of(resource)
    if target.namespace != ref.namespace and not settings.allow_cross_namespace.covers(target.path):
        raise KeelsonError(f"Its target {target} is in another namespace. Allow that with `allow_cross_namespace`.")
    scope = Scope(
        address=_address(field(resource, "spec.hostAPI", str), settings),
        path=field(resource, f"{_SCOPE}.secretsPath", str) or "/",
        env=field(resource, f"{_SCOPE}.envSlug", str) or "default",
        keys=_keys(field(resource, f"{_SCOPE}.keys", list)),
    )
    return Source(ref, target, field(resource, f"{_TARGET}.secretType", str) or "Opaque", scope)


def inline_target(entry: Mapping[str, Any], settings: Settings) -> Ref:
    return Ref(SECRETS.kind, entry["namespace"] or settings.namespace, entry["name"])


def from_inline(entry: Mapping[str, Any], settings: Settings) -> Source:
    target = inline_target(entry, settings)
    if not target.namespace:
        raise KeelsonError("It has no namespace. Set `namespace` on the entry or on the task.")
    scope = Scope(_address(None, settings), entry["path"], entry["env"], _keys(entry["keys"]))
    return Source(None, _checked(target), entry["type"] or "Opaque", scope)


def _address(host_api: str | None, settings: Settings) -> Address:
    return settings.endpoint or parse_host_api(host_api or DEFAULT_HOST_API, settings.zap_port)


def _checked(target: Ref) -> Ref:
    if not is_dns_label(target.namespace) or not is_dns_name(target.name):
        raise KeelsonError(f"{quoted(target.path)} cannot name a Secret. Use lower-case letters, digits, '-' and '.'.")
    return target


def _keys(keys: list[Any] | None) -> tuple[str, ...] | None:
    if keys is None:
        return None
    if not keys:
        raise KeelsonError("`keys` is empty. Name some, or leave it out to sync the whole path.")
    for key in keys:
        if not isinstance(key, str) or not is_secret_key(key):
            raise KeelsonError(f"{quoted(key)} cannot be a key of a Secret. Use letters, digits, '-', '_' and '.'.")
    return tuple(sorted(set(keys)))


def _refuse_unsupported(resource: Object) -> None:
    unsupported = [path for path, kind in _UNSUPPORTED.items() if field(resource, path, kind)]
    if field(resource, f"{_TARGET}.creationPolicy", str) not in (None, "", "Orphan"):
        unsupported.append(f"{_TARGET}.creationPolicy")
    if unsupported:
        raise KeelsonError(f"{unsupported[0]} is not supported, so nothing was synced. Remove it.")
