"""Reads what a kubelet keeps for itself: the certificates that it asked for, and the tokens of its pods."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from ...core.errors import KeelsonError
from ..model.facts import KubeletCredential
from ..model.layout import SELF_SIGNED
from ..x509.certificates import load_certificate, load_certificates
from ..x509.dependence import signing_key_id, token_part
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


def self_signed_certificate(kubelet_dir: str) -> str:
    """Returns the serving certificate that the kubelet made for itself, which it names after the time."""
    certificate = first_certificate(Path(kubelet_dir, SELF_SIGNED.public)) if kubelet_dir else None
    subject = load_certificate(certificate).subject if certificate else ()
    return certificate if certificate and any(re.fullmatch(r"CN=.+@\d+", part) for part in subject) else ""


def pod_tokens(kubelet_dir: str) -> dict[str, str]:
    """Returns the ids of the keys that signed each pod's tokens, joined by spaces."""
    key_ids: dict[str, set[str]] = {}
    files = Path(kubelet_dir).glob("pods/*/volumes/kubernetes.io~projected/*/..data/**/*") if kubelet_dir else ()
    for file in files:
        # Most of these files are no token, and the kubelet may be replacing any of them.
        with suppress(OSError, KeelsonError, ValueError, LookupError, TypeError):
            token = file.read_text()
            claims = token_part(token, 1)["kubernetes.io"]
            key_ids.setdefault(f"{claims['namespace']}/{claims['pod']['name']}", set()).add(signing_key_id(token))
    return {pod: " ".join(sorted(ids)) for pod, ids in key_ids.items()}


def first_certificate(file: Path) -> str | None:
    with suppress(KeelsonError):
        if found := read_file(file):
            return load_certificates(found[0])[0].pem
    return None
