"""Encrypts a shared key to a one-time key of its receiver, since Ansible prints raw module output at -vvv.

Ephemeral X25519, HKDF-SHA256 and AES-256-GCM. The label binds a box to the one file that it is for.
"""

from __future__ import annotations

from base64 import b64decode, b64encode
from contextlib import suppress

from ...core.errors import KeelsonError

with suppress(ImportError):  # The module's own check names a missing library.
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_KEY_BYTES = 32
_NONCE = bytes(12)  # Each AES key seals one message.


def new_transport_key() -> bytes:
    raw = serialization.Encoding.Raw, serialization.PrivateFormat.Raw, serialization.NoEncryption()
    return X25519PrivateKey.generate().private_bytes(*raw)


def public_part(transport_key: bytes) -> str:
    return b64encode(_public_bytes(X25519PrivateKey.from_private_bytes(transport_key))).decode()


def seal(secret: bytes, receiver: str, label: str) -> str:
    ephemeral = X25519PrivateKey.generate()
    sender = _public_bytes(ephemeral)
    try:
        shared = ephemeral.exchange(X25519PublicKey.from_public_bytes(b64decode(receiver)))
    except ValueError:
        raise KeelsonError(f"The request for {label} holds no valid transport key.") from None
    return b64encode(
        sender + _cipher(shared, sender + b64decode(receiver)).encrypt(_NONCE, secret, label.encode())
    ).decode()


def unseal(box: str, transport_key: bytes, label: str) -> bytes | None:
    """Decrypts a message, or returns None if it was not sealed to this key under this label."""
    with suppress(InvalidTag, ValueError):
        key, data = X25519PrivateKey.from_private_bytes(transport_key), b64decode(box)
        sender, ciphertext = data[:_KEY_BYTES], data[_KEY_BYTES:]
        shared = key.exchange(X25519PublicKey.from_public_bytes(sender))
        return _cipher(shared, sender + _public_bytes(key)).decrypt(_NONCE, ciphertext, label.encode())
    return None


def _cipher(shared: bytes, both_public_keys: bytes) -> AESGCM:
    return AESGCM(HKDF(hashes.SHA256(), _KEY_BYTES, both_public_keys, b"keelson.cluster/pki/seal/v1").derive(shared))


def _public_bytes(key: X25519PrivateKey) -> bytes:
    return key.public_key().public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)
