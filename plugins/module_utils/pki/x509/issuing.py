"""Makes requests and certificates, with the extensions that kubeadm's have."""

from __future__ import annotations

import ipaddress
import warnings
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from ...core.errors import KeelsonError
from ...core.names import is_dns_name
from ..model.plans import Leaf
from .certificates import USAGE_OIDS, Certificate, extension, load_certificate
from .keys import key_id, type_of

with suppress(ImportError):  # The module's own check names a missing library.
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec, rsa

if TYPE_CHECKING:
    from collections.abc import Mapping

    from .keys import PrivateKey

SUBJECT_PARTS = {"C": "2.5.4.6", "ST": "2.5.4.8", "L": "2.5.4.7", "O": "2.5.4.10", "OU": "2.5.4.11", "CN": "2.5.4.3"}
BACKDATE = timedelta(minutes=5)  # This allows for hosts whose clocks lag.


def make_request(key: PrivateKey, leaf: Leaf | None = None) -> str:
    """Makes a CSR. Without a leaf it only proves that we hold the key: our own authority takes the names from
    the inventory.
    """
    builder = x509.CertificateSigningRequestBuilder()
    builder = builder.subject_name(_name(leaf) if leaf else x509.Name([]))
    if leaf and leaf.sans:
        builder = builder.add_extension(x509.SubjectAlternativeName(list(map(_san, leaf.sans))), critical=False)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def make_ca(subject: Mapping[str, str] | Certificate, key: PrivateKey, days: int, now: datetime) -> Certificate:
    """Makes a self-signed CA certificate. The subject is given by its parts, or is that of a CA which this
    one succeeds.
    """
    if isinstance(subject, Certificate):
        name = _name_of_successor(subject, key)
    else:
        oids = {part: x509.ObjectIdentifier(oid) for part, oid in SUBJECT_PARTS.items() if part in subject}
        name = x509.Name([x509.NameAttribute(oid, subject[part]) for part, oid in oids.items()])
    builder = _builder(name, name, key.public_key(), now, now + timedelta(days), is_ca=True)
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    names = [str(part.value) for part in name.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]
    if sans := [x509.DNSName(text) for text in names if is_dns_name(text)]:
        builder = builder.add_extension(x509.SubjectAlternativeName(sans), critical=False)
    return _signed(builder, key)


def _name_of_successor(old: Certificate, key: PrivateKey) -> x509.Name:
    """OpenSSL tells two CAs of one name apart by their key identifiers, which kubeadm's older CAs lack."""
    if extension(old.parsed, x509.SubjectKeyIdentifier):
        return old.parsed.subject
    return x509.Name(
        [*old.parsed.subject, x509.NameAttribute(x509.NameOID.SERIAL_NUMBER, key_id(key.public_key())[:8])]
    )


def cross_sign(new: Certificate, old: Certificate, old_key: PrivateKey, now: datetime) -> Certificate:
    """Has the old CA vouch for the new one, so that whoever trusts only the old accepts what the new signs."""
    builder = x509.CertificateBuilder(
        issuer_name=old.parsed.subject,
        subject_name=new.parsed.subject,
        public_key=new.parsed.public_key(),
        serial_number=x509.random_serial_number(),
        extensions=list(new.parsed.extensions),
    )
    builder = builder.not_valid_before(now - BACKDATE).not_valid_after(min(old.not_after, new.not_after))
    return _signed(builder.add_extension(_authority_key_identifier(old), critical=False), old_key)


def _authority_key_identifier(ca: Certificate) -> x509.AuthorityKeyIdentifier:
    own = extension(ca.parsed, x509.SubjectKeyIdentifier)
    identifier = own or x509.SubjectKeyIdentifier.from_public_key(ca.parsed.public_key())
    return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(identifier)


def issue(leaf: Leaf, request: str, ca: Certificate, ca_key: PrivateKey, now: datetime) -> Certificate:
    """Takes the public key from the request, and all else from `leaf`. It ends no later than its CA."""
    end = min(now + timedelta(leaf.days), ca.not_after)
    name = _name(leaf)
    usages = [x509.ObjectIdentifier(USAGE_OIDS[usage]) for usage in leaf.usages]
    builder = (
        _builder(name, ca.parsed.subject, _requested_key(leaf, request), now, end, is_ca=False)
        .add_extension(x509.ExtendedKeyUsage(usages), critical=False)
        .add_extension(_authority_key_identifier(ca), critical=False)
    )
    if leaf.sans:
        builder = builder.add_extension(x509.SubjectAlternativeName(list(map(_san, leaf.sans))), critical=False)
    return _signed(builder, ca_key)


def _requested_key(leaf: Leaf, pem: str) -> rsa.RSAPublicKey | ec.EllipticCurvePublicKey:
    with suppress(ValueError, UnsupportedAlgorithm):
        request = x509.load_pem_x509_csr(pem.encode())
        key = request.public_key()
        is_as_ordered = request.is_signature_valid and type_of(key) == leaf.key_type
        if is_as_ordered and isinstance(key, (rsa.RSAPublicKey, ec.EllipticCurvePublicKey)):
            return key
    raise KeelsonError(f"The request for {leaf.pair.public} is not signed by a key of type {leaf.key_type}.")


def _builder(
    subject: x509.Name,
    issuer: x509.Name,
    key: rsa.RSAPublicKey | ec.EllipticCurvePublicKey,
    now: datetime,
    end: datetime,
    *,
    is_ca: bool,
) -> x509.CertificateBuilder:
    key_usage = x509.KeyUsage(
        digital_signature=True,
        key_encipherment=isinstance(key, rsa.RSAPublicKey),
        key_cert_sign=is_ca,
        content_commitment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - BACKDATE)
        .not_valid_after(end)
        .add_extension(x509.BasicConstraints(ca=is_ca, path_length=None), critical=True)
        .add_extension(key_usage, critical=True)
    )


def _signed(builder: x509.CertificateBuilder, key: PrivateKey) -> Certificate:
    digest = hashes.SHA384() if type_of(key.public_key()) == "ecdsa-p384" else hashes.SHA256()
    return load_certificate(builder.sign(key, digest).public_bytes(serialization.Encoding.PEM).decode())


def _name(leaf: Leaf) -> x509.Name:
    texts = [part.split("=", 1) for part in (*leaf.other_subject, *(f"O={name}" for name in leaf.organizations))]
    parts = [x509.NameAttribute(x509.ObjectIdentifier(SUBJECT_PARTS[kind]), text) for kind, text in texts]
    # Go allows a common name above 64 bytes, which a long node name needs. cryptography has no public way to.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return x509.Name([*parts, x509.NameAttribute(x509.NameOID.COMMON_NAME, leaf.common_name, _validate=False)])


def _san(text: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)
