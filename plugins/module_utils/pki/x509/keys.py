"""Makes and reads RSA and ECDSA keys, with cryptography 38 or later."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Union

from ...core.errors import KeelsonError

with suppress(ImportError):  # The module's own check names a missing library.
    import cryptography
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec, rsa

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

    PrivateKey = Union[rsa.RSAPrivateKey, ec.EllipticCurvePrivateKey]

KEY_TYPES = ("rsa-2048", "rsa-3072", "rsa-4096", "ecdsa-p256", "ecdsa-p384")


class DamagedError(KeelsonError):
    """Content is not what its name says. The message completes a sentence about the file."""


def generate(key_type: str) -> PrivateKey:
    if key_type.startswith("rsa-"):
        return rsa.generate_private_key(65537, int(key_type.removeprefix("rsa-")))
    return ec.generate_private_key({"ecdsa-p256": ec.SECP256R1, "ecdsa-p384": ec.SECP384R1}[key_type]())


def type_of(key: PublicKeyTypes) -> str:
    if isinstance(key, rsa.RSAPublicKey):
        return f"rsa-{key.key_size}"
    if isinstance(key, ec.EllipticCurvePublicKey):
        return "ecdsa-" + key.curve.name.replace("secp", "p").removesuffix("r1")
    return "neither RSA nor ECDSA"


def key_id(key: PublicKeyTypes) -> str:
    """Returns the fingerprint of a public key, as in kubeadm's CA pin."""
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(der).hexdigest()


def private_pem(key: PrivateKey) -> bytes:
    plain = serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, plain)


def public_pem(key: PublicKeyTypes) -> str:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


@lru_cache(maxsize=64)
def load_private(pem: bytes) -> PrivateKey:
    # The library's own check of an RSA key costs 50 ms, nearly all of it in testing the primes.
    # Damage shows just as well in the arithmetic below.
    can_skip = int(cryptography.__version__.partition(".")[0]) >= 39
    options = {"unsafe_skip_rsa_key_validation": True} if can_skip else {}
    try:
        key = serialization.load_pem_private_key(pem, None, **options)
    except TypeError:
        raise DamagedError("is encrypted") from None
    except (ValueError, UnsupportedAlgorithm):
        raise DamagedError("is not a PEM private key") from None
    if not isinstance(key, (rsa.RSAPrivateKey, ec.EllipticCurvePrivateKey)):
        raise DamagedError("is neither an RSA nor an ECDSA key")
    if not _is_consistent(key):
        raise DamagedError("is a corrupt key")
    return key


def load_public(pem: bytes) -> list[PublicKeyTypes]:
    """Reads every public key in a PEM text, and fails if there is none."""
    try:
        blocks = pem.split(b"-----BEGIN")[1:] or [b""]
        return [serialization.load_pem_public_key(b"-----BEGIN" + block) for block in blocks]
    except (ValueError, UnsupportedAlgorithm):
        raise DamagedError("is not a PEM public key") from None


def is_key_for(pem: bytes | None, wanted: str) -> bool:
    with suppress(DamagedError):
        return key_id(load_private(pem or b"").public_key()) == wanted
    return False


def _is_consistent(key: PrivateKey) -> bool:
    try:
        if isinstance(key, ec.EllipticCurvePrivateKey):
            derived = ec.derive_private_key(key.private_numbers().private_value, key.curve)
            return key_id(derived.public_key()) == key_id(key.public_key())
        numbers = key.private_numbers()
        p, q, d, e = numbers.p, numbers.q, numbers.d, numbers.public_numbers.e
        return (
            p * q == numbers.public_numbers.n
            and (numbers.dmp1, numbers.dmq1) == (d % (p - 1), d % (q - 1))
            and d * e % (p - 1) == d * e % (q - 1) == numbers.iqmp * q % p == 1
        )
    except (ValueError, ZeroDivisionError):
        return False
