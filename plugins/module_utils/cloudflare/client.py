"""Calls Cloudflare's API through the SDK's generic verbs, whose typed resources take two seconds to import."""

from __future__ import annotations

import os
from collections.abc import Mapping
from itertools import count
from typing import Any

from ..core.errors import ConflictError, KeelsonError
from ..core.waiting import Deadline
from .errors import CloudflareAttempt, Refusal, explain
from .options import AccountLogin, Api

_REQUEST_SECONDS = 30
_RETRIES = 3
_MAX_PAGES = 200


class CloudflareClient:
    """Safe to share between threads."""

    def __init__(self, api: Api, login: AccountLogin, *, read_only: bool) -> None:
        # The SDK lets these replace the token, redirect it, or log request bodies.
        for name in [name for name in os.environ if name.startswith("CLOUDFLARE_")]:
            os.environ.pop(name, None)
        from cloudflare import Cloudflare

        # Its own retries would repeat a create whose answer was lost.
        self._sdk = Cloudflare(api_token=login.token, base_url=api.url, max_retries=0, timeout=_REQUEST_SECONDS)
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
        patience, backoff, faults = Deadline(self._api.rate_limit_wait), Deadline(_REQUEST_SECONDS * _RETRIES), count()
        while isinstance(answer := self._send(verb, path, query, body), Refusal):
            error = explain(attempt, answer, self._api.url, self._token)
            if answer.is_rate_limit:
                if not patience.pause(answer.retry_after or min(30, 2**patience.pauses)):
                    raise error
            elif answer.is_passing and verb != "get":
                raise ConflictError(f"{error} It may have taken effect.", maybe_ours=True)
            elif not (answer.is_passing and next(faults) < _RETRIES and backoff.pause()):
                raise error
        return answer

    def _send(self, verb: str, path: str, query: Mapping[str, object], body: object) -> Any:
        from cloudflare import APIConnectionError, APIStatusError

        arguments = {"cast_to": object, "options": {"params": query, "follow_redirects": False}}
        try:
            answer = getattr(self._sdk, verb)(path, **arguments, **({} if body is None else {"body": body}))
        except APIStatusError as error:
            return Refusal.of(error.status_code, error.body, error.response.headers.get("retry-after", ""))
        except (APIConnectionError, ValueError):
            return Refusal(0, ())
        is_success = isinstance(answer, dict) and answer.get("success") is True and "result" in answer
        return answer if is_success else Refusal.of(200, answer)
