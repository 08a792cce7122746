"""Reads the token with which a host logs in to a cfssl signer."""

from __future__ import annotations

import re


def bare_token(text: str) -> str:
    """Removes what an editor adds around a token."""
    return text.lstrip("\ufeff").strip()


def is_token(text: str) -> bool:
    return re.fullmatch(r"(?:[0-9a-fA-F]{2}){16,}", text) is not None
