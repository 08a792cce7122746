"""A forward proxy that speaks HTTP's CONNECT and SOCKS5. Whatever it is asked for, it leads to one loopback port."""

from __future__ import annotations

import base64
import http.client
import select
import socket
import socketserver
import threading
from contextlib import suppress
from typing import Self


class ForwardProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.target_port = target_port
        self.asked: set[tuple[str, str]] = set()  # Each host that was asked for, with the login that was given.

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    server: ForwardProxy

    def handle(self) -> None:
        is_socks = self.rfile.read(1) == b"\5"
        self.server.asked.add(self._greet_socks() if is_socks else self._greet_http())
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            other = {self.connection: target, target: self.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def _greet_http(self) -> tuple[str, str]:
        host = self.rfile.readline().split()[1].decode().rpartition(":")[0]
        login = http.client.parse_headers(self.rfile).get("Proxy-Authorization", "").removeprefix("Basic ")
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return host, base64.b64decode(login).decode()

    def _greet_socks(self) -> tuple[str, str]:
        has_login = 2 in self._counted()
        self.wfile.write(b"\5\2" if has_login else b"\5\0")
        login = b""
        if has_login:
            self.rfile.read(1)
            login = self._counted() + b":" + self._counted()
            self.wfile.write(b"\1\0")
        is_name = self.rfile.read(4)[3] == 3
        host = self._counted().decode() if is_name else socket.inet_ntoa(self.rfile.read(4))
        self.rfile.read(2)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        return host, login.decode()

    def _counted(self) -> bytes:
        return self.rfile.read(self.rfile.read(1)[0])
