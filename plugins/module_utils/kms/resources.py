"""Reads a KMSSecret, in either operator's flavour."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..core.errors import KeelsonError
from ..core.outcomes import Ref, quoted
from ..kube.client import KubeClient
from ..kube.fields import field, required
from ..kube.resources import CONFIG_MAPS, SECRETS, Object
from ..zap.address import DEFAULT_HOST, parse_host_api
from ..zap.dialing import Dialing, Generation
from ..zap.identity import Identity
from .crd import KMS_SECRETS
from .settings import Settings
from .sources import Origin, Scope, Shape, Source, checked_keys, checked_ref

_SCOPE = "spec.authentication.universalAuth.secretsScope"
_ONE, _SECRETS, _CONFIG_MAPS = "managedSecretReference", "managedKubeSecretReferences", "managedKubeConfigMapReferences"


def _known(*leaves: str, **branches: Object) -> Object:
    return {**dict.fromkeys(leaves), **branches}


_TEMPLATE = _known("includeAllSecrets", "data")
_SECRET = _known("secretName", "secretNamespace", "secretType", "creationPolicy", template=_TEMPLATE)
# To ignore any other field could write a Secret other than the one asked for.
_KNOWN = _known(
    "hostAPI",
    "resyncInterval",
    "servicePath",
    mnemonicSecretRef=_known("secretName", "secretNamespace"),
    tls=_known(caRef=_known("secretName", "secretNamespace", "key")),
    authentication=_known(
        universalAuth=_known(
            "credentialsRef", secretsScope=_known("projectSlug", "envSlug", "secretsPath", "keys", "recursive")
        )
    ),
    managedSecretReference=_SECRET,
    managedKubeSecretReferences=_SECRET,
    managedKubeConfigMapReferences=_known("configMapName", "configMapNamespace", "creationPolicy", template=_TEMPLATE),
)
# What the operators' own CRDs fill in, even in a block that the author left empty.
_DEFAULTS = ({"secretType": "Opaque"}, {"creationPolicy": "Orphan"})


def origin_of(resource: Object) -> Origin:
    group, _slash, version = resource["apiVersion"].partition("/")
    return Origin(group, KMS_SECRETS.ref(resource), version, resource["metadata"]["uid"])


def path_of(resource: Object) -> str:
    return field(resource, f"{_SCOPE}.secretsPath", str) or "/"


def targets_of(resource: Object) -> list[tuple[Ref, Object]]:
    """Each target, with the block that declares it."""
    one, secrets = field(resource, f"spec.{_ONE}", dict), field(resource, f"spec.{_SECRETS}", list) or []
    config_maps = field(resource, f"spec.{_CONFIG_MAPS}", list) or []
    if _is_set(one) and secrets:
        raise KeelsonError(f"It has both {_ONE} and {_SECRETS}. Keep one.")
    blocks = [(_SECRETS, block) for block in secrets] + [(_CONFIG_MAPS, block) for block in config_maps]
    if _is_set(one) or not blocks:
        blocks.insert(0, (_ONE, one))
    targets = []
    for name, block in blocks:
        kind, prefix = (CONFIG_MAPS.kind, "configMap") if name == _CONFIG_MAPS else (SECRETS.kind, "secret")
        namespace = field({name: block}, f"{name}.{prefix}Namespace", str) or resource["metadata"]["namespace"]
        targets.append((checked_ref(Ref(kind, namespace, required({name: block}, f"{name}.{prefix}Name", str))), block))
    return targets


def from_resource(resource: Object, settings: Settings, client: KubeClient) -> list[Source]:
    if unknown := next(_unknown("spec", resource.get("spec"), _KNOWN), None):
        raise KeelsonError(f"{quoted(unknown, 200)} is not supported, so nothing was synced. Remove it.")
    required(resource, _SCOPE, dict)
    origin, targets = origin_of(resource), targets_of(resource)
    for target, _block in targets:
        _check_reach("target", target, origin, settings)
    scope = _scope(resource, origin, settings, client)
    return [_source(origin, target, block, scope) for target, block in targets]


def _source(origin: Origin, target: Ref, block: Object, scope: Scope) -> Source:
    policy = field(block, "creationPolicy", str) or "Orphan"
    if policy not in ("Orphan", "Owner"):
        raise KeelsonError(f"creationPolicy {quoted(policy)} is not supported. Use Orphan or Owner.")
    if policy == "Owner" and target.namespace != origin.ref.namespace:
        raise KeelsonError(f"It cannot own {target}: Kubernetes has no owners across namespaces. Use Orphan.")
    include_all, templates = field(block, "template.includeAllSecrets", bool), field(block, "template.data", dict)
    if include_all is False and not templates:
        raise KeelsonError(f"The template of {target} selects nothing. Give it `data`, or remove it.")
    shape = Shape.parse(templates, {}, include_all=bool(include_all))
    secret_type = field(block, "secretType", str) or "Opaque"
    return Source(origin, target, secret_type, shape.narrowed(scope), shape, owned=policy == "Owner")


def _scope(resource: Object, origin: Origin, settings: Settings, client: KubeClient) -> Scope:
    path, env = path_of(resource), field(resource, f"{_SCOPE}.envSlug", str) or "default"
    keys = checked_keys(field(resource, f"{_SCOPE}.keys", list))
    recursive = bool(field(resource, f"{_SCOPE}.recursive", bool))
    dialing = settings.dialing
    if own := _own_identity(resource, origin, client):
        # Our name in an ACL is not theirs to use. And only a signed server checks theirs, so with any other an
        # invented mnemonic would lift the bounds that our identity sets.
        minimum = Generation.SIGNED if dialing.identity else dialing.min_generation
        dialing = replace(dialing, identity=own, node_id=None, min_generation=minimum)
    as_us = dialing.identity is not None and own is None
    settings.tenancy.check_path(origin.ref.namespace, path, env, as_us=as_us)
    if settings.endpoint:
        return Scope(settings.endpoint, dialing, path, env, keys, recursive)
    address = parse_host_api(field(resource, "spec.hostAPI", str) or DEFAULT_HOST, settings.zap_port)
    settings.tenancy.check_host(address, settings.zap_port, as_us=as_us or dialing.node_id is not None)
    if _is_set(field(resource, "spec.tls", dict)):
        if not address.tls:
            raise KeelsonError("It has tls.caRef, but its hostAPI is not https. Correct one of them.")
        dialing = _with_own_ca(dialing, resource, origin, settings, client)
    return Scope(address, dialing, path, env, keys, recursive)


def _own_identity(resource: Object, origin: Origin, client: KubeClient) -> Identity | None:
    """Never made from our mnemonic: by choosing a service path, an author could become any service."""
    path = field(resource, "spec.servicePath", str)
    is_asked_for = path or _is_set(field(resource, "spec.mnemonicSecretRef", dict))
    if not is_asked_for and origin.version == KMS_SECRETS.version:
        return None
    ref = _secret_ref(resource, "spec.mnemonicSecretRef", origin, f"{origin.ref.name}-mnemonic")
    if ref.namespace != origin.ref.namespace:
        raise KeelsonError(f"Its mnemonic, {ref}, is in another namespace. Keep it beside the resource.")
    secret = client.get(SECRETS, ref.namespace, ref.name)
    if secret is None and not is_asked_for:
        return None
    return Identity.parse(_text(secret, ref, "mnemonic"), path or f"hanzo/{origin.ref.name}")


def _with_own_ca(usual: Dialing, resource: Object, origin: Origin, settings: Settings, client: KubeClient) -> Dialing:
    ref = _secret_ref(resource, "spec.tls.caRef", origin, required(resource, "spec.tls.caRef.secretName", str))
    _check_reach("CA", ref, origin, settings)
    pem = _text(client.get(SECRETS, ref.namespace, ref.name), ref, required(resource, "spec.tls.caRef.key", str))
    return replace(usual, ca_cert=None, ca_pem=pem)


def _secret_ref(resource: Object, path: str, origin: Origin, default_name: str) -> Ref:
    namespace = field(resource, f"{path}.secretNamespace", str) or origin.ref.namespace
    return checked_ref(Ref(SECRETS.kind, namespace, field(resource, f"{path}.secretName", str) or default_name))


def _text(secret: Object | None, ref: Ref, key: str) -> str:
    if not (encoded := ((secret or {}).get("data") or {}).get(key)):
        raise KeelsonError(f"It needs the key {quoted(key)} of {ref}, which is missing. Add it.")
    return base64.b64decode(encoded).decode("utf-8-sig", "replace")


def _check_reach(role: str, ref: Ref, origin: Origin, settings: Settings) -> None:
    if ref.namespace != origin.ref.namespace and not settings.allow_cross_namespace.covers(ref.path):
        raise KeelsonError(f"Its {role} {ref} is in another namespace. Allow that with `allow_cross_namespace`.")


def _unknown(path: str, value: object, known: Object) -> Iterator[str]:
    for block in value if isinstance(value, list) else [value]:
        for key, child in block.items() if isinstance(block, dict) else ():
            if key not in known and _is_set(child):
                yield f"{path}.{key}"
            elif known.get(key):
                yield from _unknown(f"{path}.{key}", child, known[key])


def _is_set(value: Any) -> bool:
    """The operators' Go types write every block, with empty strings in those that are not in use."""
    if isinstance(value, dict):
        return any({key: child} not in _DEFAULTS and _is_set(child) for key, child in value.items())
    return bool(value)
