"""Calls Cloudflare's API through the SDK's generic verbs, whose typed resources take two seconds to import."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ..core.errors import ConflictError, KeelsonError
from ..core.http.exchange import whole_reply
from ..core.http.proxies import proxy_from_environment
from ..core.http.retries import PassingError, keep_trying, retry_after
from ..core.http.tls import client_context
from .errors import CloudflareAttempt, Refusal, explain
from .options import AccountLogin, Api

_REQUEST_SECONDS = 30
_READ_TRIES = 4
_RATE_LIMIT_PAUSE = 2  # It applies where Cloudflare names none.
_MAX_PAGES = 200


class _RefusedForNowError(PassingError):
    def __init__(self, error: KeelsonError, **bounds: float) -> None:
        super().__init__(str(error), **bounds)
        self.error = error


class CloudflareClient:
    """Safe to share between threads."""

    def __init__(self, api: Api, login: AccountLogin, *, read_only: bool) -> None:
        # The SDK lets these replace the token, redirect it, or log request bodies.
        for name in [name for name in os.environ if name.startswith("CLOUDFLARE_")]:
            os.environ.pop(name, None)
        from cloudflare import Cloudflare

        # Its own retries would repeat a create whose answer was lost.
        self._sdk = Cloudflare(
            api_token=login.token,
            base_url=api.url,
            max_retries=0,
            timeout=_REQUEST_SECONDS,
            http_client=_http_client(api.url),
        )
        self._api = api
        self._token = login.token
        self._read_only = read_only
        self.account_id = login.account_id

    def close(self) -> None:
        self._sdk.close()

    def get(self, attempt: CloudflareAttempt, path: str) -> Any:
        return self._call("get", attempt, path, {})["result"]

    def list_all(self, attempt: CloudflareAttempt, path: str, query: Mapping[str, object], per_page: int) -> list[Any]:
        """Goes by `total_count`, which every list has, so that no request is spent on an empty last page."""
        items: dict[str, Any] = {}
        for page in range(1, _MAX_PAGES + 1):
            answer = self._call("get", attempt, path, {**query, "page": page, "per_page": per_page})
            known, rows = len(items), answer["result"] or []
            items.update((row["id"], row) for row in rows)
            total = (answer.get("result_info") or {}).get("total_count")
            if len(rows) < per_page if total is None else len(items) >= total:
                return list(items.values())
            if len(items) == known:
                break
        raise KeelsonError(f"Cannot {attempt.what}: the pages do not add up to the whole list. Run again.")

    def write(self, verb: str, attempt: CloudflareAttempt, path: str, body: object = None) -> Any:
        """Raises ConflictError if it is unknown whether the write took effect."""
        if self._read_only:
            raise AssertionError("a write in check mode")
        return self._call(verb, attempt, path, {}, body)["result"]

    def _call(
        self, verb: str, attempt: CloudflareAttempt, path: str, query: Mapping[str, object], body: object = None
    ) -> Any:
        try:
            return keep_trying(partial(self._try, verb, attempt, path, query, body))
        except _RefusedForNowError as fault:
            raise fault.error from None

    def _try(self, verb: str, attempt: CloudflareAttempt, path: str, query: Mapping[str, object], body: object) -> Any:
        answer = self._send(verb, path, query, body)
        if not isinstance(answer, Refusal):
            return answer
        error = explain(attempt, answer, self._api.url, self._token)
        if answer.is_rate_limit:
            pause = answer.retry_after or _RATE_LIMIT_PAUSE
            raise _RefusedForNowError(error, seconds=self._api.rate_limit_wait, retry_after=pause)
        if answer.is_passing and verb != "get":
            raise ConflictError(f"{error} It may have taken effect.", maybe_ours=True)
        if answer.is_passing:
            raise _RefusedForNowError(error, seconds=_REQUEST_SECONDS * _READ_TRIES, tries=_READ_TRIES)
        raise error

    def _send(self, verb: str, path: str, query: Mapping[str, object], body: object) -> Any:
        from cloudflare import APIConnectionError, APIStatusError

        arguments = {"cast_to": object, "options": {"params": query, "follow_redirects": False}}
        call = partial(getattr(self._sdk, verb), path, **arguments, **({} if body is None else {"body": body}))
        try:
            answer = whole_reply(_REQUEST_SECONDS, call)
        except APIStatusError as error:
            pause = retry_after(error.response.headers.get("retry-after"))
            return replace(Refusal.of(error.status_code, error.body), retry_after=pause)
        except (APIConnectionError, TimeoutError, ValueError):
            return Refusal(0, ())
        is_success = isinstance(answer, dict) and answer.get("success") is True and "result" in answer
        return answer if is_success else Refusal.of(200, answer)


def _http_client(url: str) -> Any:
    """Left to itself, httpx reads the proxy variables by rules of its own, and ignores the system's CAs."""
    import httpx

    try:
        return httpx.Client(trust_env=False, proxy=proxy_from_environment(url, os.environ), verify=client_context())
    except (ValueError, httpx.InvalidURL):
        raise KeelsonError("HTTPS_PROXY must be a URL such as http://proxy.example.com:3128, or socks5.") from None
