"""A loopback HTTP server that logs requests and can spoil them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the PKI's tests also run on Python 3.9
    from typing import Self

RESET = "reset"  # hang up before the request is acted on
LOSE_ANSWER = "lose answer"  # hang up after that

Answer = tuple[int, bytes, Mapping[str, object]]


@dataclass
class Seen:
    method: str
    path: str
    query: str
    headers: dict[str, str]
    body: bytes

    @property
    def is_write(self) -> bool:
        return self.method != "GET" and "dryRun=All" not in self.query


Intercept = Callable[[Seen], "Answer | str | None"]


def once(fault: Any, when: Callable[[Seen], bool] = lambda request: True) -> Intercept:
    """Spoils the first matching request. `fault` can be a function that runs just before it."""
    unspent = threading.Semaphore()

    def intercept(request: Seen) -> Any:
        if when(request) and unspent.acquire(blocking=False):
            return fault() if callable(fault) else fault
        return None

    return intercept


class FaultyServer(ThreadingHTTPServer):
    """`intercept` sees each request, and returns None, RESET, LOSE_ANSWER or an answer to send instead."""

    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen: list[Seen] = []
        self.intercept: Intercept = lambda request: None

    @property
    def writes(self) -> list[Seen]:
        return [request for request in self.seen if request.is_write]

    def answer(self, request: Seen) -> Answer:
        raise NotImplementedError

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: Any) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FaultyServer

    def serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        request = Seen(self.command, path, query, dict(self.headers), body)
        self.server.seen.append(request)
        answer = self.server.intercept(request) or self.server.answer(request)
        if isinstance(answer, str):
            if answer == LOSE_ANSWER:
                self.server.answer(request)
            self.close_connection = True
            return
        code, content, headers = answer
        self.send_response(code)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815

    def log_message(self, *arguments: Any) -> None:
        pass
