"""Encodes and decodes the bytes of ZAP: frames, the hello, and the KMS's calls and replies. Integers are
little-endian.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from ..core.errors import KeelsonError
from .errors import ZapError

MAX_FRAME = 10 * 1024 * 1024
MAX_NODE_ID = 60
LENGTH = struct.Struct("<I")

_MAGIC = b"ZAP\0"
_VERSIONS = (1, 2)
_HEADER = struct.Struct("<4sHBBII")  # It holds the magic, version, a spare byte, message type, root offset and size.
_HELLO = struct.Struct(f"<{MAX_NODE_ID}sI")  # It holds the node id and its length.
_CALL = struct.Struct("<II")  # It holds the request id and the kind.
_REQUEST, _REPLY = 1, 2
_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


class Opcode(IntEnum):
    GET = 0x40
    PUT = 0x41
    LIST = 0x42
    DELETE = 0x43
    KEY_EXCHANGE = 0xF0


class ReplyStatus(IntEnum):
    OK = 0
    NOT_FOUND = 1
    ERROR = 2
    FORBIDDEN = 3


class Call(NamedTuple):
    opcode: int
    body: bytes


class Reply(NamedTuple):
    status: int
    body: bytes


def encode_json(fields: Mapping[str, object]) -> bytes:
    """Writes JSON exactly as Go writes a struct."""
    try:
        return _JSON.encode(fields).translate(_GO_ESCAPES).encode()
    except UnicodeError:
        raise KeelsonError("A path, env or name is not valid Unicode. Correct it.") from None


def encode_body(fields: Mapping[str, str]) -> bytes:
    """Writes JSON exactly as Go writes a map."""
    return encode_json(dict(sorted(fields.items())))


def encode_hello(node_id: bytes) -> bytes:
    return _frame(_message(0, _HEADER.size, _HELLO.pack(node_id, len(node_id))))


def decode_hello(content: bytes) -> bytes:
    """Returns the peer's node id, from the content of its first frame."""
    data = _data(content)
    if len(data) < _HELLO.size:
        raise ZapError("sent a hello that is cut short")
    node_id, length = _HELLO.unpack_from(data)
    if not 1 <= length <= MAX_NODE_ID:
        raise ZapError("sent a hello with no valid node id")
    return bytes(node_id[:length])


def encode_call(request_id: int, call: Call, message_type: int | None = None) -> bytes:
    """Frames a call. The message type selects the server's handler, and is the opcode's low byte unless given."""
    kind = call.opcode & 0xFF if message_type is None else message_type
    return _frame(_CALL.pack(request_id, _REQUEST) + _message(kind, 0, struct.pack("<H", call.opcode) + call.body))


def encode_empty_call(request_id: int) -> bytes:
    """Frames a call that every generation answers at once, unsealed, with an error."""
    return _frame(_CALL.pack(request_id, _REQUEST) + _message(Opcode.LIST, 0, b""))


def decode_reply(content: bytes) -> tuple[int, Reply] | None:
    """Returns a frame's request id and reply, or None for a frame of another kind."""
    if len(content) < _CALL.size:
        raise ZapError("sent a frame that is cut short")
    request_id, kind = _CALL.unpack_from(content)
    if kind != _REPLY:
        return None
    data = _data(content[_CALL.size :])
    if not data:
        raise ZapError("sent a reply with no status")
    return request_id, Reply(data[0], data[1:])


def decode_length(prefix: bytes) -> int:
    if prefix == b"HTTP" or prefix[:2] == b"\x15\x03":
        raise ZapError(f"speaks {'HTTP' if prefix == b'HTTP' else 'TLS'} on this port, not plain ZAP")
    (length,) = LENGTH.unpack(prefix)
    if length > MAX_FRAME:
        raise ZapError(f"announced a frame above ZAP's limit of {MAX_FRAME} bytes, so it may not be speaking ZAP")
    return int(length)


def _frame(content: bytes) -> bytes:
    if len(content) > MAX_FRAME:
        raise ZapError(f"cannot take a request above ZAP's limit of {MAX_FRAME} bytes")
    return LENGTH.pack(len(content)) + content


def _message(message_type: int, root: int, data: bytes) -> bytes:
    return _HEADER.pack(_MAGIC, 1, 0, message_type, root, _HEADER.size + len(data)) + data


def _data(message: bytes) -> bytes:
    if len(message) < _HEADER.size or not message.startswith(_MAGIC):
        raise ZapError("sent something that is not a ZAP message")
    _magic, version, _unused, _type, _root, size = _HEADER.unpack_from(message)
    if version not in _VERSIONS:
        raise ZapError(f"speaks the unknown ZAP wire version {version}")
    if not _HEADER.size <= size <= len(message):
        raise ZapError("sent a message whose size does not fit its frame")
    return message[_HEADER.size : size]
