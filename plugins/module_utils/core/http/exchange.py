"""Makes one HTTP exchange within a deadline, and without a library where a host has none."""

from __future__ import annotations

import base64
import http.client
import socket
import ssl
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

from ..threads import within_seconds

Result = TypeVar("Result")
Headers = Iterable[tuple[str, str]]  # A name can come more than once.


@dataclass(frozen=True, repr=False)
class HttpReply:
    status: int
    body: bytes
    headers: Mapping[str, str]  # The names are in lower case, and the values of one name are joined with commas.

    @classmethod
    def of(cls, status: int, body: bytes, headers: Headers) -> HttpReply:
        joined: dict[str, str] = {}
        for name, value in headers:
            earlier = joined.get(name.lower())
            joined[name.lower()] = value if earlier is None else f"{earlier}, {value}"
        return cls(status, body, joined)


def whole_reply(seconds: float, exchange: Callable[[], Result]) -> Result:
    """Raises TimeoutError after so many seconds. Libraries limit only each pause, so a trickle would never end."""
    return within_seconds(seconds + 0.2, exchange, otherwise=TimeoutError())


def send_directly(
    method: str,
    url: str,
    *,
    context: ssl.SSLContext | None,
    seconds: float,
    body: bytes | None = None,
    headers: Headers = (),
    tls_name: str = "",
) -> HttpReply:
    """Uses no proxy and follows no redirect. Every failure is an OSError."""
    parts = urlsplit(url)
    host, has_tls = parts.hostname or "", parts.scheme == "https"
    port = parts.port or (443 if has_tls else 80)

    def exchange() -> HttpReply:
        with closing(http.client.HTTPConnection(host, port)) as connection:
            connection.sock = socket.create_connection((host, port), seconds)
            if has_tls and context:
                connection.sock = context.wrap_socket(connection.sock, server_hostname=tls_name or host)
            connection.putrequest(method, parts._replace(scheme="", netloc="").geturl() or "/")
            for name, value in (*headers, ("Content-Length", str(len(body or b"")))):
                connection.putheader(name, value)
            connection.endheaders(body)
            response = connection.getresponse()
            return HttpReply.of(response.status, response.read(), response.getheaders())

    if has_tls and context is None:
        raise AssertionError("https without TLS settings")
    try:
        return whole_reply(seconds, exchange)
    except http.client.HTTPException:
        raise ConnectionResetError from None


def basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
