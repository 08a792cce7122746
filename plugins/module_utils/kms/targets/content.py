"""Reads and sets the data of a Secret or ConfigMap, and foresees what the API server would refuse."""

from __future__ import annotations

import base64
import json
from collections.abc import Collection, Mapping

from ...core.errors import KeelsonError
from ...core.text import quoted
from ...kube.resources import SECRETS, Object

MAX_BYTES = 1024 * 1024
# Of each group, one key will do.
_REQUIRED_KEYS = {
    "kubernetes.io/tls": (("tls.crt",), ("tls.key",)),
    "kubernetes.io/dockerconfigjson": ((".dockerconfigjson",),),
    "kubernetes.io/dockercfg": ((".dockercfg",),),
    "kubernetes.io/ssh-auth": (("ssh-privatekey",),),
    "kubernetes.io/basic-auth": (("username", "password"),),
}


def values_of(obj: Object) -> dict[str, bytes]:
    is_secret = "type" in obj
    encoded = obj.get("data" if is_secret else "binaryData") or {}
    values = {key: base64.b64decode(value) for key, value in encoded.items()}
    if not is_secret:
        values.update({key: text.encode() for key, text in (obj.get("data") or {}).items()})
    return values


def with_data(
    obj: Object, kind: str, values: Mapping[str, bytes], templated: Collection[str], keep_binary: Collection[str] = ()
) -> Object:
    """Returns the object with these values. `templated` are the keys that a template made.

    A ConfigMap's values go into `data` if they are text, unless their keys are in `keep_binary`.
    """
    if sum(map(len, values.values())) > MAX_BYTES:
        raise KeelsonError("Its values exceed the 1 MiB that Kubernetes allows. Split them with `keys`.")
    if kind == SECRETS.kind:
        _check_type(obj["type"], values, templated)
        return {**obj, "data": {key: base64.b64encode(value).decode() for key, value in values.items()}}
    texts = {key: text for key, value in values.items() if (text := value.decode(errors="ignore")).encode() == value}
    texts = {key: text for key, text in texts.items() if key not in keep_binary}
    binary = {key: base64.b64encode(value).decode() for key, value in values.items() if key not in texts}
    return {**obj, "data": texts, "binaryData": binary}


def how_to_correct(key: str, templated: Collection[str]) -> str:
    return f"Correct the template for {quoted(key)}." if key in templated else "Correct it in the store."


def _check_type(secret_type: str, values: Mapping[str, bytes], templated: Collection[str]) -> None:
    if secret_type == "kubernetes.io/service-account-token":
        raise KeelsonError(f"Kubernetes itself fills Secrets of type {secret_type}. Choose another type.")
    for group in _REQUIRED_KEYS.get(secret_type, ()):
        key = group[0]
        if not any(one in values for one in group):
            advice = "Add a template for it." if templated else "Add it to the store, or `rename` a value to it."
            raise KeelsonError(f"Type {secret_type} needs the key {' or '.join(group)}. {advice}")
        if key == "ssh-privatekey" and not values[key]:
            raise KeelsonError(f"Type {secret_type} needs a value in {key}. {how_to_correct(key, templated)}")
        if key.startswith(".docker") and not _is_json_object(values[key]):
            raise KeelsonError(f"Type {secret_type} needs a JSON object in {key}. {how_to_correct(key, templated)}")


def _is_json_object(value: bytes) -> bool:
    try:
        return isinstance(json.loads(value.decode()), dict)
    except (ValueError, RecursionError):
        return False
