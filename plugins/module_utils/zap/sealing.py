"""Implements the hybrid key exchange, X25519 with ML-KEM-768, and the encryption of bodies under its key."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from itertools import count

from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from .errors import RefusedError, TamperedError
from .wire import Reply, ReplyStatus

_HYBRID = b"\1\0"
_CLASSICAL = b"\0\0"


class KeyExchange:
    def __init__(self, classical: X25519PrivateKey | None = None, quantum: MLKEM768PrivateKey | None = None) -> None:
        self._classical = classical or X25519PrivateKey.generate()
        try:
            self._quantum = quantum or MLKEM768PrivateKey.generate()
        except UnsupportedAlgorithm:  # This is cryptography 47, or a later one on an old OpenSSL.
            raise ImportError from None
        self.offer = _HYBRID + b"".join(key.public_key().public_bytes_raw() for key in (self._classical, self._quantum))

    def finish(self, reply: Reply) -> Seal:
        answer = reply.body
        if reply.status == ReplyStatus.OK and answer.startswith(_CLASSICAL):
            raise RefusedError("left ML-KEM out of the key exchange, which is a downgrade. Check what lies in between")
        with suppress(ValueError):
            if reply.status == ReplyStatus.OK and answer.startswith(_HYBRID):
                shared = self._classical.exchange(X25519PublicKey.from_public_bytes(answer[2:34]))
                shared += self._quantum.decapsulate(answer[34:])
                salt = hashlib.sha256(self.offer + answer).digest()
                key = HKDF(SHA256(), 32, salt, b"kms/zap/v1/session").derive(shared)
                binding = HKDF(SHA256(), 32, salt, b"kms/zap/v1/bind").derive(shared)
                return Seal(key, binding)
        raise RefusedError("sent no valid answer to the key exchange. Check its log, and what lies in between")


class Seal:
    """Ids travel outside the seal, so replies are opened in the order of the calls: a swapped one fails to open."""

    def __init__(self, key: bytes, binding: bytes) -> None:
        self.binding = (
            binding  # Only the two ends of this connection know it, so a signature over it cannot be relayed.
        )
        self._cipher = AESGCM(key)
        self._sent = count(1)
        self._received = count(1)

    def close(self, body: bytes) -> bytes:
        return self._cipher.encrypt(b"C2S\0" + next(self._sent).to_bytes(8, "big"), body, None)

    def open(self, reply: Reply) -> Reply:
        try:
            body = self._cipher.decrypt(b"S2C\0" + next(self._received).to_bytes(8, "big"), reply.body, None)
        except InvalidTag:
            if b"decrypt failed" in reply.body:
                raise TamperedError("could not open our request, so it was tampered with on the way") from None
            raise TamperedError("sent a reply that does not open, so it was tampered with on the way") from None
        if not _agrees(reply.status, body):
            raise TamperedError("sent a status that its sealed reply contradicts, so it was tampered with on the way")
        return Reply(reply.status, body)


def _agrees(status: int, body: bytes) -> bool:
    """Checks a reply's status against its sealed body. The status is outside the seal too, and a forged "not
    found" would have a value overwritten.
    """
    if not body.startswith(b'{"error"'):
        return status == ReplyStatus.OK
    with suppress(ValueError, RecursionError):
        return status != ReplyStatus.OK and (status == ReplyStatus.NOT_FOUND) == (
            json.loads(body)["error"] == "not found"
        )
    return False
