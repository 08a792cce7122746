"""Decides which server a KMSSecret is read from and under whose identity, within the bounds set for its author."""

from __future__ import annotations

import base64
from dataclasses import dataclass, replace

from ...core.errors import KeelsonError
from ...core.outcomes import Ref
from ...core.text import quoted
from ...kube.client import KubeClient
from ...kube.errors import ForbiddenError
from ...kube.fields import field, required
from ...kube.resources import SECRETS, Object
from ...zap.address import DEFAULT_HOST, parse_host_api
from ...zap.dialing import Dialing, Generation
from ...zap.identity import ServiceIdentity
from ..settings import SyncSettings
from ..stores.base import Scope
from ..stores.zap import ZapStore
from .crd import KMS_SECRETS, is_set
from .sources import Origin, checked_ref

# Hanzo's operator keeps its own identity, which may read everything, beside those of the resources.
_OPERATORS_OWN_MNEMONIC = "kms-operator-mnemonic"


@dataclass(frozen=True, repr=False)
class _ResourceIdentity:
    identity: ServiceIdentity
    is_authors_own: bool  # The mnemonic lies in the resource's namespace, so its author could use it anyway.
    is_asked_for: bool


def is_hanzo_flavour(origin: Origin) -> bool:
    """Returns whether Hanzo's conventions apply. Only its operator serves another group or version than Lux's."""
    return (origin.group, origin.version) != (KMS_SECRETS.group, KMS_SECRETS.version)


def check_reach(role: str, ref: Ref, origin: Origin, settings: SyncSettings) -> None:
    if ref.namespace != origin.ref.namespace and not settings.allow_cross_namespace.covers(ref.path):
        raise KeelsonError(f"Its {role} {ref} is in another namespace. Allow that with `allow_cross_namespace`.")


def authorize(wanted: Scope, resource: Object, origin: Origin, settings: SyncSettings, client: KubeClient) -> Scope:
    """Returns the scope with the store to read it from. `wanted` has the task's own store."""
    namespace = origin.ref.namespace
    if not isinstance(wanted.store, ZapStore):
        # Our token goes only to the task's own address, so `hostAPI`, `tls` and identities do not apply.
        settings.tenancy.check_vault_path(namespace, wanted.path)
        return wanted
    settings.tenancy.check_path(namespace, wanted.path, wanted.env)
    ours = wanted.store.dialing
    theirs = _identity_of(resource, origin, settings, client, has_ours=ours.identity is not None)
    dialing = _dialing_as(theirs, ours) if theirs else ours
    if settings.stores.zap_endpoint:
        return replace(wanted, store=ZapStore(settings.stores.zap_endpoint, dialing))
    address = parse_host_api(field(resource, "spec.hostAPI", str) or DEFAULT_HOST, settings.zap_port)
    settings.tenancy.check_host(address)
    if is_set(field(resource, "spec.tls", dict)):
        if not address.tls:
            raise KeelsonError("It has tls.caRef, but its hostAPI is not https. Correct one of them.")
        dialing = replace(dialing, ca_cert=None, ca_pem=_own_ca(resource, origin, settings, client))
    return replace(wanted, store=ZapStore(address, dialing))


def _dialing_as(theirs: _ResourceIdentity, ours: Dialing) -> Dialing:
    # Only a signed server checks an identity. With any other, an invented mnemonic would pass.
    minimum = max(ours.min_generation, Generation.SIGNED) if ours.identity else ours.min_generation
    if not (theirs.is_asked_for or theirs.is_authors_own):
        return replace(ours, identity=theirs.identity, identity_is_optional=True)
    # Our name in an ACL is not theirs to use.
    return replace(ours, identity=theirs.identity, node_id=None, min_generation=minimum)


def _secret_at(client: KubeClient, ref: Ref, *, must_be_readable: bool) -> Object | None:
    try:
        return client.get(SECRETS, ref.namespace, ref.name)
    except ForbiddenError:
        if must_be_readable:
            raise
        return None


def _identity_of(
    resource: Object, origin: Origin, settings: SyncSettings, client: KubeClient, *, has_ours: bool
) -> _ResourceIdentity | None:
    """Finds a resource's own identity. It is never made from our mnemonic: by choosing a service path, an
    author could become any service.
    """
    service_path = field(resource, "spec.servicePath", str)
    is_asked_for = bool(service_path) or is_set(field(resource, "spec.mnemonicSecretRef", dict))
    if not (is_asked_for or is_hanzo_flavour(origin)):
        return None
    places = _mnemonic_places(resource, origin, settings)
    if has_ours and not is_asked_for:
        places = places[:1]
    for ref in places:
        is_authors_own = ref.namespace == origin.ref.namespace
        secret = _secret_at(client, ref, must_be_readable=is_asked_for or is_authors_own)
        if secret is not None:
            identity = ServiceIdentity.parse(_text(secret, ref, "mnemonic"), service_path or f"hanzo/{origin.ref.name}")
            return _ResourceIdentity(identity, is_authors_own, is_asked_for)
    if is_asked_for:
        raise KeelsonError(f"It needs the key 'mnemonic' of {' or '.join(map(str, places))}, which is missing. Add it.")
    return None


def _mnemonic_places(resource: Object, origin: Origin, settings: SyncSettings) -> list[Ref]:
    """Returns where its mnemonic may lie, in order: beside the resource, and where Hanzo's operator keeps them."""
    usual_name = f"{origin.ref.name}-mnemonic"
    named = _secret_ref(resource, "spec.mnemonicSecretRef", origin, usual_name)
    central = replace(named, namespace=settings.mnemonic_namespace)
    is_resources_own = named.name == usual_name != _OPERATORS_OWN_MNEMONIC
    may_use_central = bool(central.namespace) and is_hanzo_flavour(origin)
    may_use_central &= is_resources_own or settings.allow_shared_mnemonic.covers(central.path)
    if named.namespace != origin.ref.namespace:
        if not (may_use_central and named == central):
            raise KeelsonError(
                f"Its mnemonic, {named}, is in another namespace. Keep it beside the resource, or in "
                "`mnemonic_namespace` with `allow_shared_mnemonic`."
            )
        return [named]
    names_a_namespace = bool(field(resource, "spec.mnemonicSecretRef.secretNamespace", str))
    return [named, central] if may_use_central and not names_a_namespace and central != named else [named]


def _own_ca(resource: Object, origin: Origin, settings: SyncSettings, client: KubeClient) -> str:
    ref = _secret_ref(resource, "spec.tls.caRef", origin, required(resource, "spec.tls.caRef.secretName", str))
    check_reach("CA", ref, origin, settings)
    return _text(client.get(SECRETS, ref.namespace, ref.name), ref, required(resource, "spec.tls.caRef.key", str))


def _secret_ref(resource: Object, path: str, origin: Origin, default_name: str) -> Ref:
    namespace = field(resource, f"{path}.secretNamespace", str) or origin.ref.namespace
    return checked_ref(Ref(SECRETS.kind, namespace, field(resource, f"{path}.secretName", str) or default_name))


def _text(secret: Object | None, ref: Ref, key: str) -> str:
    encoded = ((secret or {}).get("data") or {}).get(key)
    if not encoded:
        raise KeelsonError(f"It needs the key {quoted(key)} of {ref}, which is missing. Add it.")
    return base64.b64decode(encoded).decode("utf-8-sig", "replace")
