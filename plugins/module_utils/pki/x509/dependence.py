"""Tells whether a text needs a key that a rotation is about to drop, whatever kind of file or object holds it."""

from __future__ import annotations

import json
import re
from base64 import b64decode, urlsafe_b64decode
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from ..model.calls import Retiring
from .certificates import PEM_CERTIFICATE, Certificate, load_certificate, public_id
from .keys import DamagedError

_ENCODED_PEM = re.compile(rb"LS0tLS1CRUdJTi[A-Za-z0-9+/]+")  # This is "-----BEGIN" in base64, as in a kubeconfig.
_TOKEN = re.compile(rb"eyJ[-\w]{8,2000}\.eyJ[-\w]+\.[-\w]+")
_LEGACY_ISSUER = "kubernetes/serviceaccount"


def dependence(content: bytes, retiring: Retiring) -> str:
    """Returns what in the content will cease to work, or nothing."""
    certificates = list(certificates_in(content))
    for name, old in retiring.old.items():
        if "PUBLIC KEY" in old:
            if any(_is_token_of(token.decode(), public_id(old)) for token in _TOKEN.findall(content)):
                return f"a token of the old {name}"
        elif need := _need_of_ca(certificates, load_certificate(old), public_id(retiring.new[name])):
            return f"{need} {name}"
    return ""


def certificates_in(content: bytes) -> Iterator[Certificate]:
    """Finds certificates in PEM, also indented in YAML, escaped in JSON, or once more in base64."""
    texts = [content.replace(b"\\r", b"").replace(b"\\n", b"\n")]
    for encoded in _ENCODED_PEM.findall(content):
        with suppress(ValueError):
            texts.append(b64decode(encoded + b"=="))
    for block in PEM_CERTIFICATE.findall(b"\n".join(texts)):
        with suppress(DamagedError):
            yield load_certificate("\n".join(line.strip() for line in block.decode(errors="replace").splitlines()))


def signing_key_id(token: str) -> str:
    """Returns the fingerprint of the key that signed a token, or nothing if the token does not say."""
    with suppress(ValueError, LookupError, TypeError):
        return urlsafe_b64decode(f"{token_part(token, 0)['kid']}==").hex()
    return ""


def token_part(token: str, position: int) -> Any:
    return json.loads(urlsafe_b64decode(f"{token.split('.')[position]}=="))


def _need_of_ca(certificates: list[Certificate], old: Certificate, new_key_id: str) -> str:
    now = datetime.now(timezone.utc)
    for certificate in certificates:
        is_of_the_rotation = certificate.key_id in (old.key_id, new_key_id)
        if not is_of_the_rotation and now < certificate.not_after and certificate.is_signed_by(old):
            return "a certificate under the old"
    key_ids = {certificate.key_id for certificate in certificates}
    return "trust in none but the old" if old.key_id in key_ids and new_key_id not in key_ids else ""


def _is_token_of(token: str, key_id: str) -> bool:
    with suppress(ValueError, TypeError, AttributeError):
        claims, signer = token_part(token, 1), signing_key_id(token)
        has_expired = claims.get("exp", float("inf")) < datetime.now(timezone.utc).timestamp()
        # Tokens from before Kubernetes 1.16 do not name their key.
        return not has_expired and (signer == key_id if signer else claims.get("iss") == _LEGACY_ISSUER)
    return False
