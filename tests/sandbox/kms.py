"""A stand-in for luxfi/kms's ZAP server, with fault switches. It shares no code with the collection's client."""

from __future__ import annotations

import base64
import json
import socket
import socketserver
import ssl
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cryptography.exceptions import InvalidTag

from tests.sandbox.kms_crypto import Cipher, DeniedError, Gate, exchange, go_json

GET, PUT, LIST, DELETE, KEY_EXCHANGE = 0x40, 0x41, 0x42, 0x43, 0xF0


@dataclass(frozen=True)
class Request:
    id: int
    opcode: int
    path: str
    env: str
    name: str
    value: str
    cipher: Cipher | None

    def reply(self, status: int, body: object) -> bytes:
        return reply_frame(self.id, status, body, self.cipher)


def message(data: bytes, root: int = 0) -> bytes:
    return b"ZAP\0" + struct.pack("<HHII", 1, 0, root, 16 + len(data)) + data


def frame(content: bytes) -> bytes:
    return struct.pack("<I", len(content)) + content


def reply_frame(request_id: int, status: int, body: object, cipher: Cipher | None = None) -> bytes:
    data = body if isinstance(body, bytes) else go_json(body)
    return frame(struct.pack("<II", request_id, 2) + message(bytes([status]) + (cipher.seal(data) if cipher else data)))


class FakeKms:
    """Switches:

    - `generation`: plain, sealed, signed or bound. `gate` holds the enrolments of the last two.
    - `hybrid`: whether the key exchange has ML-KEM.
    - `spoil`: changes each frame after the hello on its way out.
    - `subtree`: answer as the later store does, with `secrets` in place of `names`.
    - `greeting`: bytes to send in place of the hello.
    - `intercept`: sees each request. Bytes that it returns are sent in place of the reply, so b"" is silence.
      It hangs up by raising ConnectionError.
    - `allows`: the ACL, given a node id and a path.
    """

    def __init__(self, host: str = "127.0.0.1", tls: ssl.SSLContext | None = None) -> None:
        self.values: dict[tuple[str, str], dict[str, bytes]] = {}
        self.generation = "plain"
        self.hybrid = True
        self.gate = Gate()
        self.ciphers: dict[str, Cipher] = {}  # by node id, even after a disconnect
        self.spoil: Callable[[bytes], bytes] = lambda sent: sent
        self.subtree = False
        self.greeting: bytes | None = None
        self.intercept: Callable[[Request], bytes | None] = lambda request: None
        self.allows: Callable[[str, str], bool] = lambda node_id, path: True
        self.node_ids: list[str] = []  # one for each connection
        self.requests: list[Request] = []
        self.connected: set[str] = set()
        self._tls = tls
        self._server = _Server(host, self._serve)
        self.port: int = self._server.socket.getsockname()[1]
        self.endpoint = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"

    def __enter__(self) -> FakeKms:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def put(self, path: str, env: str, values: dict[str, bytes]) -> None:
        self.values.setdefault(self._place(path, env), {}).update(values)

    def _place(self, path: str, env: str) -> tuple[str, str]:
        return path.strip("/") if self.subtree else path, env

    def _serve(self, stream: socket.socket) -> None:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream = self._tls.wrap_socket(stream, server_side=True) if self._tls else stream
        with stream, stream.makefile("rb") as reader:
            hello = _read_frame(reader)
            node_id = hello[16 : 16 + struct.unpack_from("<I", hello, 76)[0]].decode()
            self.node_ids.append(node_id)
            if node_id in self.connected:
                return
            self.connected.add(node_id)
            try:
                own = frame(message(struct.pack("<60sI", b"kms-0-secrets", 13), root=16))
                stream.sendall(own if self.greeting is None else self.greeting)
                while True:
                    if answer := self._answer(node_id, _read_frame(reader)):
                        stream.sendall(self.spoil(answer))
            finally:
                self.connected.discard(node_id)

    def _answer(self, node_id: str, content: bytes) -> bytes:
        (request_id,), message_type, data = struct.unpack_from("<I", content), content[15], content[24:]
        opcodes = (GET, PUT, LIST, DELETE, *([] if self.generation == "plain" else [KEY_EXCHANGE]))
        if message_type not in (0, *opcodes):
            return b""
        if len(data) < 2:
            return reply_frame(request_id, 2, {"error": "empty payload"})
        opcode = message_type or struct.unpack_from("<H", data)[0]
        if opcode not in opcodes:
            return reply_frame(request_id, 2, {"error": "unknown opcode"})
        if opcode == KEY_EXCHANGE:
            answer, self.ciphers[node_id] = exchange(data[2:], hybrid=self.hybrid)
            return reply_frame(request_id, 0, answer)
        return self._call(node_id, request_id, opcode, data[2:])

    def _call(self, node_id: str, request_id: int, opcode: int, body: bytes) -> bytes:
        cipher = self.ciphers.get(node_id)
        if self.generation == "bound" and cipher is None:
            return reply_frame(request_id, 3, {"error": "no session"})
        binding = cipher.binding if cipher and self.generation == "bound" else None
        try:
            fields = json.loads(cipher.open(body) if cipher else body)
            if self.generation in ("signed", "bound"):
                fields = self.gate.admit(fields, opcode, writes=opcode in (PUT, DELETE), binding=binding)
        except InvalidTag:
            return reply_frame(request_id, 2, {"error": "session decrypt failed"})
        except ValueError:
            return reply_frame(request_id, 2, {"error": "unexpected end of JSON input"}, cipher)
        except DeniedError as denial:
            return reply_frame(request_id, 3, {"error": str(denial)}, cipher)
        path, env, name, value = (fields.get(key, "") for key in ("path", "env", "name", "value"))
        request = Request(request_id, opcode, path, env, name, value, cipher)
        self.requests.append(request)
        if (instead := self.intercept(request)) is not None:
            return instead
        if not self.allows(node_id, request.path):
            return request.reply(3, {"error": "forbidden"})
        return request.reply(*self.handle(request))

    def handle(self, request: Request) -> tuple[int, object]:
        if request.opcode == LIST:
            return 0, self._list_subtree(request) if self.subtree else self._list_exact(request)
        if request.opcode == PUT:
            try:
                self.put(request.path, request.env, {request.name: base64.b64decode(request.value, validate=True)})
            except ValueError:
                return 2, {"error": "bad base64"}
            return 0, {"ok": True}
        stored = self.values.get(self._place(request.path, request.env), {})
        if request.name not in stored:
            return 1, {"error": "not found"}
        if request.opcode == DELETE:
            del stored[request.name]
            return 0, {"ok": True}
        return 0, {"value": base64.b64encode(stored[request.name]).decode()}

    def _list_exact(self, request: Request) -> object:
        """Matches by key prefix, so it also returns the names below a path that is spelled `path/env`."""
        prefix = f"{request.path}/{request.env}/"
        places = [(f"{path}/{env}/", names) for (path, env), names in list(self.values.items())]
        keys = sorted((place + name, name) for place, names in places if place.startswith(prefix) for name in names)
        return {"names": [name for _key, name in keys]}

    def _list_subtree(self, request: Request) -> object:
        top = request.path.strip("/")
        return {
            "secrets": [
                {"path": path, "env": env, "name": name}
                for (path, env), names in sorted(self.values.items())
                if request.env in ("", env) and (not top or f"{path}/".startswith(f"{top}/"))
                for name in sorted(names)
            ]
        }


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, host: str, serve: Callable[[socket.socket], None]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._serve = serve
        super().__init__((host, 0), socketserver.BaseRequestHandler)

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError):
            self._serve(request)


def _read_frame(reader: Any) -> bytes:
    prefix = reader.read(4)
    length = int.from_bytes(prefix, "little")
    if len(prefix) < 4 or length > 10 * 1024 * 1024 or len(content := bytes(reader.read(length))) < length:
        raise ConnectionResetError
    return content
