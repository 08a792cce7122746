"""Reads what a kubelet keeps for itself: the certificates that it asked for, and the tokens of its pods."""

from __future__ import annotations

import json
from base64 import urlsafe_b64decode
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core.errors import KeelsonError
from ..model.facts import KubeletCredential
from ..x509.certificates import load_certificates
from ..x509.keys import DamagedError
from ..x509.kubeconfigs import Kubeconfig
from .folder import read_file


def own_credential(root: Path, kubeconfig: str, kubelet_dir: str) -> KubeletCredential | None:
    """Finds the client certificate that the kubelet renews by itself, if it has a readable one.

    A kubelet that rotates its certificates prefers the one in its own folder, even if its kubeconfig embeds another.
    """
    found = read_file(root / kubeconfig) if kubeconfig else None
    try:
        named = Kubeconfig.parse(found[0]).paths[1:] if found else ()
    except DamagedError:
        named = ()
    if named:
        certificate_file, key_file = (root / path for path in named)
    elif kubelet_dir:
        certificate_file = key_file = Path(kubelet_dir, "pki/kubelet-client-current.pem")
    else:
        return None
    if certificate := first_certificate(certificate_file):
        return KubeletCredential(kubeconfig, str(certificate_file), str(key_file), certificate, bool(named))
    return None


def own_serving_certificate(kubelet_dir: str) -> dict[str, str]:
    """Returns the file and the PEM of the certificate that `serverTLSBootstrap` got, if there is one."""
    file = Path(kubelet_dir, "pki/kubelet-server-current.pem")
    certificate = first_certificate(file) if kubelet_dir else None
    return {str(file): certificate} if certificate else {}


def pod_tokens(kubelet_dir: str) -> dict[str, str]:
    """Returns the ids of the keys that signed each pod's tokens, joined by spaces."""
    key_ids: dict[str, set[str]] = {}
    files = Path(kubelet_dir).glob("pods/*/volumes/kubernetes.io~projected/*/..data/**/*") if kubelet_dir else ()
    for file in files:
        # Most of these files are no token, and the kubelet may be replacing any of them.
        with suppress(OSError, KeelsonError, ValueError, LookupError, TypeError):
            token = file.read_text()
            claims = _decoded(token.split(".")[1])["kubernetes.io"]
            key_ids.setdefault(f"{claims['namespace']}/{claims['pod']['name']}", set()).add(signing_key_id(token))
    return {pod: " ".join(sorted(ids)) for pod, ids in key_ids.items()}


def signing_key_id(token: str) -> str:
    """Returns the fingerprint of the key that signed a token, or nothing if the token does not say."""
    with suppress(ValueError, LookupError, TypeError):
        return urlsafe_b64decode(f"{_decoded(token.split('.')[0])['kid']}==").hex()
    return ""


def _decoded(part: str) -> Any:
    return json.loads(urlsafe_b64decode(f"{part}=="))


def first_certificate(file: Path) -> str | None:
    with suppress(KeelsonError):
        if found := read_file(file):
            return load_certificates(found[0])[0].pem
    return None
