"""Derives who we are to a signed KMS: an ML-DSA-65 key that follows from a mnemonic and a service path."""

from __future__ import annotations

import base64
import hashlib
import hmac
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ..core.errors import KeelsonError
from .wire import Call, encode_json

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA65PrivateKey

_KEY_DOMAIN = b"lux-svc-mldsa-v1"
_ENVELOPE_DOMAIN = b"lux-svc-envelope-v1"
_SCHEME = 0x42
_HARDENED = 2**31
_SECP256K1_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
NEEDS_NEWER_CRYPTOGRAPHY = "Sealed, signed and bound ZAP need ML-KEM and ML-DSA. Install cryptography 48 or later."


@dataclass(frozen=True, repr=False)
class ServiceIdentity:
    mnemonic: str
    service_path: str

    @classmethod
    def parse(cls, mnemonic: str, service_path: str) -> ServiceIdentity:
        """Reads a mnemonic. The words count, not how they were spaced or saved: hashed as typed, a newline
        would be another identity.
        """
        from mnemonic import Mnemonic

        words = " ".join(mnemonic.lstrip("\ufeff").lower().split())
        if not Mnemonic("english").check(words):
            raise KeelsonError("The mnemonic fails its BIP-39 check: a word is wrong, missing or out of order.")
        path = re.sub(r"[ \t\r\n]", "", service_path).strip("/")
        if not path:
            raise KeelsonError("An identity needs a service path beside its mnemonic. Set `service_path`.")
        return cls(words, path)

    @cached_property
    def key(self) -> MLDSA65PrivateKey:
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives.hashes import SHA3_256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        path = self.service_path.encode()
        index = int.from_bytes(hashlib.sha256(path).digest()[:4], "big") % _HARDENED
        material = _shake(32, _KEY_DOMAIN, _bip32_key(self.mnemonic, (44, 9000, index, 0, 0)), path)
        try:
            from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA65PrivateKey

            return MLDSA65PrivateKey.from_seed_bytes(HKDF(SHA3_256(), 32, None, _KEY_DOMAIN).derive(material))
        except (ImportError, UnsupportedAlgorithm):
            raise KeelsonError(NEEDS_NEWER_CRYPTOGRAPHY) from None

    @cached_property
    def digest(self) -> bytes:
        chain = hashlib.sha256(b"lux-service-identity").digest()
        return _shake(48, b"NODE_ID_V1", chain, bytes([_SCHEME]), self.key.public_key().public_bytes_raw())

    @cached_property
    def node(self) -> str:
        """Returns the NodeID that the KMS's administrator enrols. It is public."""
        short = self.digest[:20]
        return f"NodeID-{_base58(short + hashlib.sha256(short).digest()[-4:])}"

    def envelope(self, call: Call, now: int, nonce: bytes, binding: bytes = b"") -> bytes:
        """Signs a call. The server rebuilds the signed text with Go's encoder, so the order of its keys is fixed."""
        bind = b',"bind":"%s"' % base64.b64encode(binding) if binding else b""
        text = b'{"v":1,"id":%s,"ts":%d,"nonce":"%s","op":%d,"req":%s%s}' % (
            self._introduction,
            now,
            base64.b64encode(nonce),
            call.opcode,
            call.body,
            bind,
        )
        signature = self.key.sign(_shake(32, _ENVELOPE_DOMAIN, self.digest, text), _ENVELOPE_DOMAIN)
        return b'%s,"sig":"%s"}' % (text[:-1], base64.b64encode(signature))

    @cached_property
    def _introduction(self) -> bytes:
        digest, public = (base64.b64encode(x).decode() for x in (self.digest, self.key.public_key().public_bytes_raw()))
        return encode_json(
            {"scheme": _SCHEME, "node": self.node, "digest": digest, "path": self.service_path, "pubkey": public}
        )


def _bip32_key(mnemonic: str, hardened_steps: tuple[int, ...]) -> bytes:
    node = hmac.digest(b"Bitcoin seed", hashlib.pbkdf2_hmac("sha512", mnemonic.encode(), b"mnemonic", 2048), "sha512")
    key, chain = node[:32], node[32:]
    for step in hardened_steps:
        node = hmac.digest(chain, b"\0" + key + (step + _HARDENED).to_bytes(4, "big"), "sha512")
        number = (int.from_bytes(node[:32], "big") + int.from_bytes(key, "big")) % _SECP256K1_ORDER
        key, chain = number.to_bytes(32, "big"), node[32:]
    return key


def _shake(size: int, *parts: bytes) -> bytes:
    """Hashes several parts. Each part follows its length in bits, as SP 800-185's left_encode writes it."""
    state = hashlib.shake_256()
    for part in parts:
        bits = 8 * len(part)
        width = max(1, (bits.bit_length() + 7) // 8)
        state.update(bytes([width]) + bits.to_bytes(width, "big") + part)
    return state.digest(size)


def _base58(data: bytes) -> str:
    number, digits = int.from_bytes(data, "big"), ""
    while number:
        number, digit = divmod(number, 58)
        digits = _BASE58[digit] + digits
    return "1" * (len(data) - len(data.lstrip(b"\0"))) + digits
