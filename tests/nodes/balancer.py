"""A TCP load balancer in front of the API servers, which passes over those that refuse a connection."""

from __future__ import annotations

import random
import select
import socket
import socketserver
import threading
from contextlib import suppress

from tests.nodes.hosts import HUB


class Balancer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__((HUB, 0), _Relay)
        self.backends: list[str] = []
        self.address = f"{HUB}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Relay(socketserver.BaseRequestHandler):
    server: Balancer

    def handle(self) -> None:
        for backend in random.sample(self.server.backends, len(self.server.backends)):
            try:
                upstream = socket.create_connection((backend, 6443), timeout=2)
            except OSError:
                continue
            with upstream, suppress(OSError):
                self._relay(upstream)
            return

    def _relay(self, upstream: socket.socket) -> None:
        other_end = {self.request: upstream, upstream: self.request}
        while True:
            for source in select.select(list(other_end), [], [])[0]:
                data = source.recv(65536)
                if not data:
                    return
                other_end[source].sendall(data)
