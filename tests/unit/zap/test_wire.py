import json
import random
import socket
from contextlib import suppress

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.zap import wire
from ansible_collections.keelson.cluster.plugins.module_utils.zap.errors import ZapError
from tests.sandbox.environment import CHECKOUT
from tests.sandbox.kms import frame, message

VECTORS = json.loads((CHECKOUT / "tests/vectors/zap-plain.json").read_text())
EXCHANGES = VECTORS["exchanges"]


def test_hello_matches_the_recording():
    hello = VECTORS["hello"]
    assert wire.encode_hello(hello["client_node_id"].encode()).hex() == hello["client_hex"]
    assert wire.decode_hello(bytes.fromhex(hello["server_hex"])[4:]).decode() == hello["server_node_id"]


@pytest.mark.parametrize("exchange", EXCHANGES, ids=lambda exchange: exchange["name"])
def test_calls_match_the_recording(exchange):
    text = exchange["request_body"]
    body = wire.encode_body(json.loads(text)) if text.endswith("}") else text.encode()
    request = wire.encode_call(
        exchange["request_id"], wire.Call(exchange["opcode"], body), exchange["message_type"] and None
    )
    assert request.hex() == exchange["request_hex"]

    reply = bytes.fromhex(exchange["reply_hex"])
    assert wire.decode_length(reply[:4]) == len(reply) - 4
    assert wire.decode_reply(reply[4:]) == (
        exchange["request_id"],
        (exchange["status"], exchange["reply_body"].encode()),
    )


def test_the_stand_in_replays_the_recording(kms):
    kms.allows = lambda node_id, path: path != "denied"
    pairs = [(VECTORS["hello"]["client_hex"], VECTORS["hello"]["server_hex"])]
    pairs += [(exchange["request_hex"], exchange["reply_hex"]) for exchange in EXCHANGES]
    with socket.create_connection(("127.0.0.1", kms.port), 5) as stream, stream.makefile("rb") as reader:
        for request, reply in pairs:
            stream.sendall(bytes.fromhex(request))
            assert reader.read(len(reply) // 2).hex() == reply


def test_version_2_and_trailing_bytes_are_accepted():
    content = bytearray(b"\7\0\0\0\2\0\0\0" + message(b"\0{}") + b"ignored")
    content[12] = 2
    assert wire.decode_reply(bytes(content)) == (7, (0, b"{}"))


@pytest.mark.parametrize("length", [0, 61])
def test_a_hello_needs_a_valid_id_length(length):
    with pytest.raises(ZapError, match="no valid node id"):
        wire.decode_hello(message(bytes(60) + length.to_bytes(4, "little")))


def test_the_frame_limit_holds_in_both_directions():
    assert wire.decode_length(frame(bytes(wire.MAX_FRAME))[:4]) == wire.MAX_FRAME
    with pytest.raises(ZapError, match="limit"):
        wire.decode_length((wire.MAX_FRAME + 1).to_bytes(4, "little"))
    with pytest.raises(ZapError, match="limit"):
        wire.encode_call(1, wire.Call(wire.Opcode.PUT, bytes(wire.MAX_FRAME)))


def test_any_text_survives_encoding():
    rng = random.Random(1)
    for _ in range(500):
        fields = {"name": "".join(rng.choices('a"\\<>&\n\0é\u2028😀', k=rng.randrange(12)))}
        body = wire.encode_body(fields)
        assert json.loads(body) == fields
        assert not set(body.decode()) & set("<>&\u2028")


def test_a_damaged_frame_is_refused_or_read_within_its_bounds():
    rng = random.Random(2)
    read = 0
    for _ in range(5000):
        content = bytearray(bytes.fromhex(rng.choice(EXCHANGES)["reply_hex"])[4:])
        content[rng.randrange(24)] = rng.randrange(256)
        content = bytes(content[: rng.choice([len(content), rng.randrange(len(content))])])
        with suppress(ZapError):
            if decoded := wire.decode_reply(content):
                assert content[24:].startswith(bytes([decoded[1].status]) + decoded[1].body)
                read += 1
    assert 0 < read < 5000
