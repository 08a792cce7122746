"""Turns fetched values into a target's data, and foresees what the API server would refuse."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping

from ..core.errors import KeelsonError
from ..core.outcomes import quoted
from ..kube.resources import SECRETS, Object
from .fetch import Fetched
from .sources import Shape

MAX_BYTES = 1024 * 1024
# Of each group, one key will do.
_REQUIRED_KEYS = {
    "kubernetes.io/tls": (("tls.crt",), ("tls.key",)),
    "kubernetes.io/dockerconfigjson": ((".dockerconfigjson",),),
    "kubernetes.io/dockercfg": ((".dockercfg",),),
    "kubernetes.io/ssh-auth": (("ssh-privatekey",),),
    "kubernetes.io/basic-auth": (("username", "password"),),
}


def shaped(shape: Shape, fetched: Fetched) -> dict[str, bytes]:
    included = fetched.values if shape.include_all else {}
    if missing := sorted(shape.rename.keys() - included.keys()):
        raise KeelsonError(f"`rename` names {quoted(missing[0])}, which is not among the keys synced. Correct it.")
    values = {shape.rename.get(name, name): value for name, value in included.items()}
    if len(values) < len(included):
        raise KeelsonError("`rename` gives two values the same key. Correct it.")
    rendered = {key: template.parts(fetched.values, fetched.paths) for key, template in shape.templates.items()}
    _check_size(sum(len(part) for parts in rendered.values() for part in parts))
    return {**values, **{key: b"".join(parts) for key, parts in rendered.items()}}


def values_of(obj: Object) -> dict[str, bytes]:
    """Only a Secret has a type, and only a ConfigMap keeps text as it is."""
    data = obj.get("data") or {}
    encoded, texts = (data, {}) if "type" in obj else (obj.get("binaryData") or {}, data)
    return {**{k: base64.b64decode(v) for k, v in encoded.items()}, **{k: v.encode() for k, v in texts.items()}}


def holding(obj: Object, kind: str, values: Mapping[str, bytes]) -> Object:
    _check_size(sum(map(len, values.values())))
    if kind == SECRETS.kind:
        _check_type(obj["type"], values)
        return {**obj, "data": {key: base64.b64encode(value).decode() for key, value in values.items()}}
    texts = {key: text for key, value in values.items() if (text := value.decode(errors="ignore")).encode() == value}
    binary = {key: base64.b64encode(value).decode() for key, value in values.items() if key not in texts}
    return {**obj, "data": texts, "binaryData": binary}


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise KeelsonError("Its values exceed the 1 MiB that Kubernetes allows. Split them with `keys`.")


def _check_type(secret_type: str, values: Mapping[str, bytes]) -> None:
    if secret_type == "kubernetes.io/service-account-token":
        raise KeelsonError(f"Kubernetes itself fills Secrets of type {secret_type}. Choose another type.")
    for group in _REQUIRED_KEYS.get(secret_type, ()):
        if not any(key in values for key in group):
            raise KeelsonError(f"Type {secret_type} needs the key {' or '.join(group)}. Add it to the KMS.")
        if group == ("ssh-privatekey",) and not values[group[0]]:
            raise KeelsonError(f"Type {secret_type} needs a value in {group[0]}. Correct it in the KMS.")
        if group[0].startswith(".docker") and not _is_json_object(values[group[0]]):
            raise KeelsonError(f"Type {secret_type} needs a JSON object in {group[0]}. Correct it in the KMS.")


def _is_json_object(value: bytes) -> bool:
    try:
        return isinstance(json.loads(value.decode()), dict)
    except (ValueError, RecursionError):
        return False
