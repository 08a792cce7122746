"""Defines what we present to an API server."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...core.errors import KeelsonError
from ...core.notices import Notice


@dataclass(frozen=True, repr=False)
class Credentials:
    authorization: str = ""  # The value of the HTTP header.
    certificate: bytes = b""
    key: bytes = b""
    good_until: float = math.inf  # After this Unix time they are obtained again.
    warnings: tuple[Notice, ...] = ()


def bearer(token: str) -> str:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise KeelsonError("The Kubernetes token holds a line break or another stray character. Paste it again.")
    return f"Bearer {token}"
