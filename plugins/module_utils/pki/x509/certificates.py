"""Reads certificates into plain facts. Works with cryptography 38 and later."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ..model.layout import Usage
from .keys import DamagedError, key_id, load_public, type_of

with suppress(ImportError):  # The module's own check names a missing library.
    from cryptography import x509
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

if TYPE_CHECKING:
    from ..model.plans import Leaf

USAGE_OIDS = {Usage.SERVER: "1.3.6.1.5.5.7.3.1", Usage.CLIENT: "1.3.6.1.5.5.7.3.2"}
PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Certificate:
    parsed: x509.Certificate
    key_id: str
    key_type: str
    subject: frozenset[str]  # This is a set of parts such as CN=etcd-ca, since issuers group them differently.
    sans: frozenset[str]
    hosts: frozenset[str]  # These are the SANs that are DNS names or addresses.
    usages: frozenset[str]
    can_sign: bool
    not_before: datetime
    not_after: datetime

    @property
    def pem(self) -> str:
        return self.parsed.public_bytes(serialization.Encoding.PEM).decode()

    @property
    def may_certify_a_ca(self) -> bool:
        constraints = extension(self.parsed, x509.BasicConstraints)
        return self.can_sign and constraints.path_length != 0

    def ends_within(self, window: timedelta, now: datetime) -> bool:
        """Counts only the last quarter of its life, or a short-lived certificate would always be near its end."""
        return self.not_after - now < min(window, (self.not_after - self.not_before) / 4)

    def is_signed_by(self, issuer: Certificate) -> bool:
        key, leaf = issuer.parsed.public_key(), self.parsed
        with suppress(InvalidSignature, UnsupportedAlgorithm):
            digest = leaf.signature_hash_algorithm
            if digest is None or leaf.issuer != issuer.parsed.subject:
                return False
            if isinstance(key, rsa.RSAPublicKey):
                key.verify(leaf.signature, leaf.tbs_certificate_bytes, padding.PKCS1v15(), digest)
                return True
            if isinstance(key, ec.EllipticCurvePublicKey):
                key.verify(leaf.signature, leaf.tbs_certificate_bytes, ec.ECDSA(digest))
                return True
        return False


def load_certificates(pem: bytes) -> list[Certificate]:
    """Reads every certificate in a PEM text, and fails if there is none."""
    blocks = PEM_CERTIFICATE.findall(pem)
    if not blocks or len(blocks) != pem.count(b"-----BEGIN CERTIFICATE-----"):
        raise DamagedError("is not a PEM certificate")
    try:
        return [_read(x509.load_pem_x509_certificate(block)) for block in blocks]
    except (ValueError, TypeError, KeyError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension):
        raise DamagedError("is a corrupt certificate") from None


@lru_cache(maxsize=256)
def load_certificate(pem: str) -> Certificate:
    return load_certificates(pem.encode())[0]


def public_id(pem: str) -> str:
    """Returns the key id of a certificate or of a bare public key."""
    return key_id(load_public(pem.encode())[0]) if "PUBLIC KEY" in pem else load_certificate(pem).key_id


def subject_of(leaf: Leaf) -> frozenset[str]:
    organizations = (f"O={organization}" for organization in leaf.organizations)
    return frozenset({f"CN={leaf.common_name}", *organizations, *leaf.other_subject})


def extension(certificate: x509.Certificate, kind: Any) -> Any:
    return next((found.value for found in certificate.extensions if isinstance(found.value, kind)), None)


def _read(parsed: x509.Certificate) -> Certificate:
    usages = {oid.dotted_string for oid in extension(parsed, x509.ExtendedKeyUsage) or ()}
    names = {oid: usage.value for usage, oid in USAGE_OIDS.items()}
    sans = extension(parsed, x509.SubjectAlternativeName) or ()
    parsed.issuer.rfc4514_string()  # The issuer is parsed lazily, and damage must show here.
    return Certificate(
        parsed=parsed,
        key_id=key_id(parsed.public_key()),
        key_type=type_of(parsed.public_key()),
        subject=frozenset(f"{part.rfc4514_attribute_name}={part.value!s}" for part in parsed.subject),
        sans=frozenset(str(name.value).lower() for name in sans),
        hosts=frozenset(str(name.value).lower() for name in sans if isinstance(name, (x509.DNSName, x509.IPAddress))),
        usages=frozenset(names.get(oid, oid) for oid in usages),
        can_sign=_can_sign(parsed),
        not_before=_time(parsed, "not_valid_before"),
        not_after=_time(parsed, "not_valid_after"),
    )


def _can_sign(parsed: x509.Certificate) -> bool:
    constraints = extension(parsed, x509.BasicConstraints)
    key_usage = extension(parsed, x509.KeyUsage)
    return bool(constraints and constraints.ca and (key_usage is None or key_usage.key_cert_sign))


def _time(parsed: x509.Certificate, name: str) -> datetime:
    moment: datetime = getattr(parsed, f"{name}_utc", None) or getattr(parsed, name)  # _utc came in version 42
    return moment.replace(tzinfo=timezone.utc)
