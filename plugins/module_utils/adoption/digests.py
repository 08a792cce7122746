"""Computes the digests of contracts and observations, which receipts record."""

from __future__ import annotations

import hashlib
import json


def canonical(document: object) -> bytes:
    """Encodes a document with sorted keys, Python's separators and ASCII. Every stored digest depends on this form."""
    return json.dumps(document, sort_keys=True).encode()


def sha256_of(document: object) -> str:
    return hashlib.sha256(canonical(document)).hexdigest()
