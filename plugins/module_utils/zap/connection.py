"""Holds one pipelined ZAP connection."""

from __future__ import annotations

import secrets
import socket
import ssl
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count

from ..core.threads import stop_if_interrupted
from ..core.waiting import Deadline
from . import wire
from .address import Address
from .dialing import Dialing
from .errors import ConnectionLostError, UnreachableError, ZapError
from .wire import Call, Reply

# The server stops reading while it is blocked writing, so a client that only writes would deadlock.
MAX_CALLS_IN_FLIGHT = 32
MAX_BYTES_IN_FLIGHT = 64 * 1024
_TRIES_BETWEEN_CHECKS = 10


class ZapConnection:
    def __init__(self, stream: socket.socket, timeout: float) -> None:
        self._stream = stream
        self._timeout = timeout
        self._buffer = bytearray()
        self._ids = count(1)

    @classmethod
    def open(cls, address: Address, dialing: Dialing) -> ZapConnection:
        if dialing.node_id is None:
            return cls._open_anonymously(address, dialing)
        # A server hangs up on a node id that is still connected, so clients that share one take turns.
        turn = Deadline(dialing.node_id_timeout)
        while (connection := cls._try_as(dialing.node_id, address, dialing)) is None:
            if turn.pauses % _TRIES_BETWEEN_CHECKS == 0:  # A server that hangs up on everyone is not worth the wait.
                cls._open_anonymously(address, dialing).close()
            if not turn.pause():
                raise UnreachableError(
                    f"did not admit us within `node_id_timeout` ({dialing.node_id_timeout:g} s), "
                    "because another client holds this `node_id`"
                )
        return connection

    @classmethod
    def _open_anonymously(cls, address: Address, dialing: Dialing) -> ZapConnection:
        deadline = Deadline(dialing.timeout)
        while (connection := cls._try_as(f"keelson-{secrets.token_hex(8)}", address, dialing)) is None:
            if deadline.pauses >= 2 or not deadline.pause():
                raise UnreachableError("closed the connection in place of its hello")
        return connection

    @classmethod
    def _try_as(cls, node_id: str, address: Address, dialing: Dialing) -> ZapConnection | None:
        """Returns None if the server hangs up in place of its hello."""
        stop_if_interrupted()
        connection = cls(_dial(address, dialing), dialing.timeout)
        try:
            connection._greet(node_id)
        except ZapError as error:
            connection.close()
            if isinstance(error, ConnectionLostError):
                return None
            raise UnreachableError(str(error)) from None
        return connection

    def pipeline(self, calls: Iterable[Call]) -> Iterator[Reply]:
        """Yields the replies in the order of the calls, with several calls under way."""
        frames = ((number, wire.encode_call(number, call)) for call, number in zip(calls, self._ids))
        waiting = next(frames, None)
        in_flight: dict[int, int] = {}
        order: deque[int] = deque()
        arrived: dict[int, Reply] = {}
        while waiting or order:
            stop_if_interrupted()
            burst = []
            if len(order) <= MAX_CALLS_IN_FLIGHT // 2:
                room = MAX_BYTES_IN_FLIGHT - sum(in_flight.values())
                while waiting and len(order) < MAX_CALLS_IN_FLIGHT and (len(waiting[1]) <= room or not order):
                    number, frame = waiting
                    in_flight[number] = len(frame)
                    room -= len(frame)
                    order.append(number)
                    burst.append(frame)
                    waiting = next(frames, None)
            if burst:
                self._send(b"".join(burst))
            self._await(order[0], in_flight, arrived)
            yield arrived.pop(order.popleft())

    def probe(self, call: Call) -> Reply | None:
        """Sends a call, and returns None if the server ignores it. The server answers in order, so a second
        call tells that without a wait.
        """
        first, second = next(self._ids), next(self._ids)
        self._send(wire.encode_call(first, call) + wire.encode_empty_call(second))
        arrived: dict[int, Reply] = {}
        self._await(second, {first: 0, second: 0}, arrived)
        return arrived.get(first)

    def close(self) -> None:
        self._stream.close()

    def _greet(self, node_id: str) -> None:
        self._send(wire.encode_hello(node_id.encode()))
        wire.decode_hello(self._read_frame(Deadline(self._timeout)))

    def _await(self, wanted: int, in_flight: dict[int, int], arrived: dict[int, Reply]) -> None:
        deadline = Deadline(self._timeout)
        while wanted not in arrived:
            decoded = wire.decode_reply(self._read_frame(deadline))
            if decoded is not None:
                number, arrived[number] = decoded
                if in_flight.pop(number, None) is None:
                    raise ZapError("answered a call that was not made")

    def _send(self, frames: bytes) -> None:
        # In one piece: the server throws away a frame that is still partial after a second.
        with self._worded():
            self._stream.settimeout(self._timeout)
            self._stream.sendall(frames)

    def _read_frame(self, deadline: Deadline) -> bytes:
        return self._read(wire.decode_length(self._read(wire.LENGTH.size, deadline)), deadline)

    def _read(self, size: int, deadline: Deadline) -> bytes:
        while len(self._buffer) < size:
            with self._worded():
                if not (remaining := deadline.remaining):
                    raise socket.timeout
                self._stream.settimeout(remaining)
                chunk = self._stream.recv(256 * 1024)
                if not chunk:
                    raise ConnectionResetError
            self._buffer += chunk
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    @contextmanager
    def _worded(self) -> Iterator[None]:
        try:
            yield
        except socket.timeout:
            raise ZapError(f"did not answer within {self._timeout:g} s") from None
        except OSError:
            raise ConnectionLostError("closed the connection") from None


def _dial(address: Address, dialing: Dialing) -> socket.socket:
    ca = "tls.caRef" if dialing.ca_pem else "`kms_ca_cert`"
    try:
        context = ssl.create_default_context(cafile=dialing.ca_cert, cadata=dialing.ca_pem) if address.tls else None
    except (OSError, TypeError, ValueError):
        raise UnreachableError(f"cannot be verified, since {ca} is missing or not PEM") from None
    try:
        stream = socket.create_connection((address.host, address.port), dialing.timeout)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return context.wrap_socket(stream, server_hostname=address.host) if context else stream
    except ssl.SSLCertVerificationError as error:
        raise UnreachableError(f"has a certificate that {ca} rejects ({error.verify_message})") from None
    except OSError as error:
        if isinstance(error, ssl.SSLError) or (address.tls and isinstance(error, ConnectionResetError)):
            raise UnreachableError("does not speak TLS, which an https address asks for") from None
        raise UnreachableError(f"cannot be reached ({error.strerror or 'timed out'})") from None
