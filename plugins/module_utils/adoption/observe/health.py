"""Makes the public health check."""

from __future__ import annotations

from ...core.errors import KeelsonError
from ...core.threads import within_seconds
from ...kube.resources import MANAGER, Object

_SECONDS = 30


def check_health(url: str) -> Object:
    """Returns where the redirects end, and the status there; or 0 if there is no answer. The body is not read."""
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import Request, build_opener

    def fetch() -> tuple[str, int]:
        try:
            with build_opener().open(Request(url, headers={"User-Agent": MANAGER}), timeout=_SECONDS) as response:
                return response.url, response.status
        except HTTPError as error:
            with error:
                return error.url, error.code

    try:
        final, status = within_seconds(_SECONDS, fetch, otherwise=KeelsonError())
    except (KeelsonError, OSError, HTTPException, ValueError):
        final, status = url, 0
    # A login page's address can hold a token.
    return {"url": url if final == url else final.partition("?")[0].partition(";")[0] + "#redirected", "status": status}
