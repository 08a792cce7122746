"""Answers the kubelet's probes, and Prometheus."""

from __future__ import annotations

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .passes import Passes


def open_server(address: tuple[str, int], passes: Passes) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            answers = {
                "/livez": (200 if passes.is_alive else 503, ""),
                "/readyz": (200 if passes.has_worked else 503, ""),
                "/metrics": (200, passes.metrics),
            }
            status, text = answers.get(self.path, (404, ""))
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_arguments: object) -> None:
            """Keeps the probes out of the log."""

    return ThreadingHTTPServer(address, Handler)
