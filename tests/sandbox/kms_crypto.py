"""The stand-in KMS's side of the key exchange, and its checks of a signed envelope."""

from __future__ import annotations

import base64
import hashlib
import json
import time
from collections.abc import Callable
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA65PublicKey
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

DOMAIN = b"lux-svc-envelope-v1"


class DeniedError(Exception):
    pass


class Cipher:
    def __init__(self, key: bytes, binding: bytes = b"") -> None:
        self.binding = binding
        self._aes = AESGCM(key)
        self._opened = self._sealed = 0

    def open(self, body: bytes) -> bytes:
        plain = self._aes.decrypt(b"C2S\0" + (self._opened + 1).to_bytes(8), body, None)
        self._opened += 1
        return plain

    def seal(self, body: bytes) -> bytes:
        self._sealed += 1
        return self._aes.encrypt(b"S2C\0" + self._sealed.to_bytes(8), body, None)


def exchange(offer: bytes, *, hybrid: bool) -> tuple[bytes, Cipher]:
    private = X25519PrivateKey.generate()
    secret, ciphertext = MLKEM768PublicKey.from_public_bytes(offer[34:]).encapsulate() if hybrid else (b"", b"")
    answer = bytes([hybrid, 0]) + private.public_key().public_bytes_raw() + ciphertext
    shared = private.exchange(X25519PublicKey.from_public_bytes(offer[2:34])) + secret
    salt = hashlib.sha256(offer + answer).digest()
    key, binding = (HKDF(SHA256(), 32, salt, b"kms/zap/v1/" + use).derive(shared) for use in (b"session", b"bind"))
    return answer, Cipher(key, binding)


def go_json(value: object) -> bytes:
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    for character in "<>&\u2028\u2029":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text.encode()


def signed_digest(identity_digest: bytes, text: bytes) -> bytes:
    parts = (DOMAIN, identity_digest, text)
    lengths = [(8 * len(part)).to_bytes(8).lstrip(b"\0") for part in parts]
    return hashlib.shake_256(
        b"".join(bytes([len(n)]) + n + part for n, part in zip(lengths, parts, strict=True))
    ).digest(32)


class Gate:
    """Admits the envelopes of enrolled nodes: `validators` may read, and those also in `operators` may write."""

    def __init__(self) -> None:
        self.validators: set[str] = set()
        self.operators: set[str] = set()
        self.clock: Callable[[], float] = time.time
        self.callers: list[str] = []
        self._nonces: set[tuple[str, str]] = set()

    def admit(self, envelope: dict[str, Any], opcode: int, *, writes: bool, binding: bytes | None) -> dict[str, Any]:
        """A bound server passes its connection's `binding`. The checks are in the order of luxfi/kms."""
        if envelope.get("v") != 1:
            raise DeniedError("envelope: envelope: unsupported version 0")
        claimed = base64.b64decode(envelope.get("bind", ""))
        if binding is not None and len(claimed) != 32:
            raise DeniedError(f"envelope: envelope: binding length={len(claimed)}, want 32")
        if envelope["op"] != opcode:
            raise DeniedError("envelope: op mismatch")
        if (skew := abs(int(self.clock()) - envelope["ts"])) > 300:
            raise DeniedError(f"envelope: stale (skew={skew}s)")
        _verify(envelope, is_bound=binding is not None)
        if binding is not None and claimed != binding:
            raise DeniedError("envelope: wrong channel")
        node = envelope["id"]["node"]
        self.callers.append(node)
        if (node, envelope["nonce"]) in self._nonces:
            raise DeniedError("envelope: replay-detected")
        self._nonces.add((node, envelope["nonce"]))
        if node not in self.validators:
            raise DeniedError("forbidden: not-a-validator")
        if writes and node not in self.operators:
            raise DeniedError("forbidden: not-an-operator")
        return dict(envelope["req"])


def _verify(envelope: dict[str, Any], *, is_bound: bool) -> None:
    identity = {key: envelope["id"][key] for key in ("scheme", "node", "digest", "path", "pubkey")}
    signed = ["ts", "nonce", "op", "req", *(["bind"] if is_bound else [])]
    text = go_json({"v": 1, "id": identity, **{key: envelope[key] for key in signed}})
    message = signed_digest(base64.b64decode(identity["digest"]), text)
    try:
        public = MLDSA65PublicKey.from_public_bytes(base64.b64decode(identity["pubkey"]))
        public.verify(base64.b64decode(envelope["sig"]), message, DOMAIN)
    except InvalidSignature:
        raise DeniedError("envelope: signature verification failed") from None
