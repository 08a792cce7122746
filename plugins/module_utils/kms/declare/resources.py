"""Reads a KMSSecret, in either operator's flavour."""

from __future__ import annotations

from contextlib import suppress

from ...core.errors import KeelsonError, attempt
from ...core.outcomes import Ref
from ...core.text import quoted
from ...kube.client import KubeClient
from ...kube.fields import field, known_fields, required, unknown_fields
from ...kube.resources import CONFIG_MAPS, SECRETS, Object
from ..settings import SyncSettings
from ..stores.base import Scope
from .crd import KMS_SECRETS, is_set
from .resource_access import authorize, check_reach, is_hanzo_flavour
from .sources import (
    Input,
    KeyMapping,
    Origin,
    Source,
    checked_keys,
    checked_ref,
    checked_type,
    parse_templates,
    reads_within,
)

_SCOPE = "spec.authentication.universalAuth.secretsScope"
_ONE, _SECRETS, _CONFIG_MAPS = "managedSecretReference", "managedKubeSecretReferences", "managedKubeConfigMapReferences"
_TARGET_FIELDS = (_ONE, _SECRETS, _CONFIG_MAPS)


_TEMPLATE = known_fields("includeAllSecrets", "data")
_SECRET = known_fields("secretName", "secretNamespace", "secretType", "creationPolicy", template=_TEMPLATE)
# To ignore any other field could write a Secret other than the one asked for.
_KNOWN = known_fields(
    "hostAPI",
    "resyncInterval",
    "servicePath",
    mnemonicSecretRef=known_fields("secretName", "secretNamespace"),
    tls=known_fields(caRef=known_fields("secretName", "secretNamespace", "key")),
    authentication=known_fields(
        universalAuth=known_fields(
            "credentialsRef",
            secretsScope=known_fields("projectSlug", "envSlug", "secretsPath", "keys", "recursive", "version"),
        )
    ),
    managedSecretReference=_SECRET,
    managedKubeSecretReferences=_SECRET,
    managedKubeConfigMapReferences=known_fields(
        "configMapName", "configMapNamespace", "creationPolicy", template=_TEMPLATE
    ),
)


def origin_of(resource: Object) -> Origin:
    group, _slash, version = resource["apiVersion"].partition("/")
    return Origin(group, KMS_SECRETS.ref(resource), version, resource["metadata"]["uid"])


def resource_reads_within(resource: Object, top: str) -> bool:
    """Returns whether it takes values from `top` or below. One whose path is malformed takes none."""
    try:
        return reads_within(_path_of(resource), top, recursive=_is_recursive(resource))
    except KeelsonError:
        return False


def targets_of(resource: Object) -> list[tuple[Ref, Object]]:
    """Returns each target, with the block that declares it."""
    blocks = [(name, block) for name in _TARGET_FIELDS for block in _blocks_in(resource, name)]
    if {_ONE, _SECRETS} <= {name for name, _block in blocks}:
        raise KeelsonError(f"It has both {_ONE} and {_SECRETS}. Keep one.")
    return [(_target_in(resource, name, block), block) for name, block in blocks or [(_ONE, {})]]


def named_by(resource: Object) -> set[Ref]:
    """Returns the targets that can be made out, even if a mistake beside them fails the resource."""
    named: set[Ref | KeelsonError] = set()
    for name in _TARGET_FIELDS:
        with suppress(KeelsonError):
            named |= {attempt(_target_in, resource, name, block) for block in _blocks_in(resource, name)}
    return {target for target in named if isinstance(target, Ref)}


def from_resource(resource: Object, settings: SyncSettings, client: KubeClient) -> list[Source]:
    if unknown := next(unknown_fields("spec", resource.get("spec"), _KNOWN, is_set), None):
        raise KeelsonError(f"{quoted(unknown, 200)} is not supported, so nothing was synced. Remove it.")
    required(resource, _SCOPE, dict)
    origin, targets = origin_of(resource), targets_of(resource)
    for target, _block in targets:
        check_reach("target", target, origin, settings)
    scope = authorize(_wanted_scope(resource, origin, settings), resource, origin, settings, client)
    return [_source(origin, target, block, scope) for target, block in targets]


def _blocks_in(resource: Object, name: str) -> list[Object]:
    if name != _ONE:
        return field(resource, f"spec.{name}", list) or []
    block = field(resource, f"spec.{_ONE}", dict)
    return [block] if block and is_set(block) else []


def _target_in(resource: Object, name: str, block: Object) -> Ref:
    kind, prefix = (CONFIG_MAPS.kind, "configMap") if name == _CONFIG_MAPS else (SECRETS.kind, "secret")
    namespace = field({name: block}, f"{name}.{prefix}Namespace", str) or resource["metadata"]["namespace"]
    return checked_ref(Ref(kind, namespace, required({name: block}, f"{name}.{prefix}Name", str)))


def _path_of(resource: Object) -> str:
    return field(resource, f"{_SCOPE}.secretsPath", str) or "/"


def _is_recursive(resource: Object) -> bool:
    return bool(field(resource, f"{_SCOPE}.recursive", bool))


def _source(origin: Origin, target: Ref, block: Object, scope: Scope) -> Source:
    policy = field(block, "creationPolicy", str) or "Orphan"
    if policy not in ("Orphan", "Owner"):
        raise KeelsonError(f"creationPolicy {quoted(policy)} is not supported. Use Orphan or Owner.")
    if policy == "Owner" and target.namespace != origin.ref.namespace:
        raise KeelsonError(f"It cannot own {target}: Kubernetes has no owners across namespaces. Use Orphan.")
    include_all, templates = field(block, "template.includeAllSecrets", bool), field(block, "template.data", dict)
    if include_all is False and not templates:
        raise KeelsonError(f"The template of {target} selects nothing. Give it `data`, or remove it.")
    mapping = KeyMapping(parse_templates(templates), include_all=bool(include_all) or not templates)
    # Where X may be stored as X.b64, a template's names do not tell which values to read.
    one = Input(scope, decodes_b64=True) if is_hanzo_flavour(origin) else Input(mapping.narrow(scope))
    secret_type = checked_type(field(block, "secretType", str) or "Opaque")
    return Source(origin, target, secret_type, (one,), mapping, owned=policy == "Owner")


def _wanted_scope(resource: Object, origin: Origin, settings: SyncSettings) -> Scope:
    store = settings.stores.named(None)
    path = _path_of(resource)
    scope = Scope(
        store=store,
        path=path.strip().strip("/") if is_hanzo_flavour(origin) else path,
        env=field(resource, f"{_SCOPE}.envSlug", str) or "default",
        keys=checked_keys(field(resource, f"{_SCOPE}.keys", list)),
        recursive=_is_recursive(resource),
        version=field(resource, f"{_SCOPE}.version", int),
    )
    return store.checked(scope)
