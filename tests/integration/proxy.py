"""A loopback proxy to the real API server, which logs requests and can spoil them."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RESET = "reset"  # hang up before the server sees the request
LOSE_ANSWER = "lose answer"  # hang up after it has acted


@dataclass
class Seen:
    method: str
    path: str
    query: str
    headers: dict
    body: bytes

    @property
    def is_write(self):
        return self.method != "GET" and "dryRun=All" not in self.query


def status(code, message="", **headers):
    return code, json.dumps({"kind": "Status", "code": code, "message": message}).encode(), headers


def once(fault, when=lambda request: True):
    """An `intercept` that spoils the first matching request. `fault` can be a function that runs just before it."""
    unspent = threading.Semaphore()

    def intercept(request):
        if when(request) and unspent.acquire(blocking=False):
            return fault() if callable(fault) else fault
        return None

    return intercept


class Proxy(ThreadingHTTPServer):
    """`intercept` sees each request, and returns None, RESET, LOSE_ANSWER or (code, body, headers)."""

    request_queue_size = 64

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api = api
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.intercept = lambda request: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def writes(self):
        return [request for request in self.seen if request.is_write]

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        request = Seen(self.command, path, query, dict(self.headers), body)
        self.server.seen.append(request)
        answer = fault = self.server.intercept(request)
        if fault in (None, LOSE_ANSWER):
            headers = {name: self.headers[name] for name in ("Accept", "Content-Type") if name in self.headers}
            api = self.server.api
            response = api.pool.request(self.command, api.url + self.path, body=body or None, headers=headers)
            answer = response.status, response.data, {}
        if fault in (RESET, LOSE_ANSWER):
            self.close_connection = True
            return
        code, content, headers = answer
        self.send_response(code)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward  # noqa: N815

    def log_message(self, *arguments):
        pass
