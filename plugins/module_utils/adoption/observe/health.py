"""Makes the public health check."""

from __future__ import annotations

import os

from ...core.http.exchange import whole_reply
from ...core.http.proxies import proxy_from_environment
from ...core.http.tls import client_context
from ...kube.resources import MANAGER, Object

_SECONDS = 30


def check_health(url: str) -> Object:
    """Returns the URL's own status, or 0 if there is no answer. No redirect is followed, and the body is not read."""
    from http.client import HTTPException
    from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request, UnknownHandler

    def fetch() -> int:
        request, proxy = Request(url, headers={"User-Agent": MANAGER}), proxy_from_environment(url, os.environ)
        proxies = ProxyHandler({request.type: proxy} if proxy else {})
        opener = OpenerDirector()
        for handler in (proxies, HTTPHandler(), HTTPSHandler(context=client_context()), UnknownHandler()):
            opener.add_handler(handler)
        with opener.open(request, timeout=_SECONDS) as response:
            return int(response.status)

    try:
        return {"url": url, "status": whole_reply(_SECONDS, fetch)}
    except (OSError, HTTPException, ValueError):
        return {"url": url, "status": 0}
