"""Builds TLS settings that trust what Go's programs trust, and that leave no key on the disk."""

from __future__ import annotations

import ssl
import tempfile

from ..errors import KeelsonError

_PARTIAL_CHAIN = 0x80000  # Python 3.9 has no name for X509_V_FLAG_PARTIAL_CHAIN.


class UnusablePemError(KeelsonError):
    """A CA, a certificate or a key could not be loaded. The caller knows which option gave it."""


def client_context(authority: bytes | None = None, *, verify: bool = True) -> ssl.SSLContext:
    """Trusts the CAs in `authority`, or without it the system's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # An intermediate CA may be the root of trust, and old CAs may lack what Python's strict mode wants.
    context.verify_flags = ssl.VerifyFlags(_PARTIAL_CHAIN)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if authority is None:
        context.load_default_certs()
        return context
    try:
        context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
    except (OSError, ValueError):
        raise UnusablePemError("The CA is missing or not PEM.") from None
    return context


def add_client_certificate(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    """Python reads keys only from files. These have no name, so not even a kill leaves them behind."""
    with tempfile.TemporaryFile() as certificate_file, tempfile.TemporaryFile() as key_file:
        certificate_file.write(certificate)
        key_file.write(key or certificate)
        certificate_file.seek(0)
        key_file.seek(0)
        try:
            context.load_cert_chain(f"/dev/fd/{certificate_file.fileno()}", f"/dev/fd/{key_file.fileno()}", password="")
        except OSError:
            raise UnusablePemError(
                "The client certificate or its key is missing, encrypted or not PEM, or they are no pair."
            ) from None
