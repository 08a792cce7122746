"""Reads the options that reach Cloudflare, and the credentials in them."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ..core.errors import KeelsonError

CLOUDFLARE_OPTIONS: dict[str, dict[str, Any]] = {
    "api_token": {"type": "str", "no_log": True},
    "account_id": {"type": "str"},
    "api_url": {"type": "str", "default": "https://api.cloudflare.com/client/v4"},
    "rate_limit_wait": {"type": "float", "default": 330},
}


@dataclass(frozen=True, repr=False)
class AccountLogin:
    token: str
    account_id: str

    @classmethod
    def checked(cls, token: str, account_id: str) -> AccountLogin:
        """Checks and trims the credentials, since pasted ones often end in a line break."""
        token, account_id = token.strip(), account_id.strip().lower()
        if not re.fullmatch(r"[!-~]+", token):
            raise KeelsonError("The Cloudflare token is empty, or holds a space or another stray character.")
        if not re.fullmatch(r"[0-9a-f]{32}", account_id):
            raise KeelsonError("The Cloudflare account id must be 32 hex digits. It is on the account's home page.")
        return cls(token, account_id)

    @classmethod
    def of_task(cls, params: Mapping[str, Any], environ: Mapping[str, str]) -> AccountLogin:
        token = params["api_token"]
        if token is None:
            token = environ.get("CLOUDFLARE_API_TOKEN") or environ.get("CLOUDFLARE_TOKEN")
        account_id = params["account_id"] or environ.get("CLOUDFLARE_ACCOUNT_ID")
        if token is None or account_id is None:
            raise KeelsonError(
                "Give `api_token` and `account_id`, or set CLOUDFLARE_API_TOKEN and CLOUDFLARE_ACCOUNT_ID."
            )
        return cls.checked(token, account_id)


@dataclass(frozen=True)
class Api:
    url: str
    rate_limit_wait: float

    @classmethod
    def of_task(cls, params: Mapping[str, Any]) -> Api:
        with suppress(ValueError):
            url = urlsplit(params["api_url"].strip())
            host = url.hostname or ""
            is_safe = url.scheme == "https" or host == "localhost" or ipaddress.ip_address(host).is_loopback
            if url.scheme in ("http", "https") and host and url.port != 0 and is_safe and not url.username:
                return cls(url.geturl().rstrip("/"), params["rate_limit_wait"])
        raise KeelsonError(
            "`api_url` must be an https URL, or an http one on loopback, so that the token is protected."
        )
