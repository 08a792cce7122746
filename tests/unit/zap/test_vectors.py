"""The sealed and signed generations, byte for byte against the recordings."""

import base64
import json
import socket

import pytest
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.zap import wire
from ansible_collections.keelson.cluster.plugins.module_utils.zap.identity import ServiceIdentity
from ansible_collections.keelson.cluster.plugins.module_utils.zap.sealing import KeyExchange
from tests.sandbox.kms_crypto import DOMAIN, Cipher, signed_digest
from tests.support.identities import MNEMONIC, NODE, serve, zap_vectors

HYBRID, CLASSICAL = zap_vectors("handshake")["cases"]
RECORDING = zap_vectors("signed")
unhex = bytes.fromhex


def exchange():
    return KeyExchange(
        X25519PrivateKey.from_private_bytes(unhex(HYBRID["client_x25519_private_hex"])),
        MLKEM768PrivateKey.from_seed_bytes(unhex(HYBRID["client_mlkem_seed_hex"])),
    )


def split(envelope):
    text, _, signature = envelope.partition(b',"sig":"')
    return text + b"}", base64.b64decode(signature[:-2])


@pytest.mark.parametrize("case", zap_vectors("identity")["cases"])
def test_identities(case):
    identity = ServiceIdentity.parse(case["mnemonic"], case["service_path_input"])
    assert identity.key.public_key().public_bytes_raw().hex() == case["public_key_hex"]
    assert (identity.service_path, identity.digest.hex()) == (case["service_path"], case["digest_hex"])
    assert identity.node == case["node_id"]


@pytest.mark.parametrize("saved", [f"\ufeff{MNEMONIC}\r\n", MNEMONIC.upper(), MNEMONIC.replace(" ", "\n  ")])
def test_a_mnemonic_counts_by_its_words(saved):
    assert ServiceIdentity.parse(saved, "hanzo/kms-operator").node == NODE


@pytest.mark.parametrize("case", zap_vectors("envelope")["cases"], ids=lambda case: case["name"])
def test_envelopes(case):
    identity = ServiceIdentity.parse(MNEMONIC, case["service_path"])
    call = wire.Call(case["op"], wire.encode_body(case["req"]))
    binding = unhex(case["bind_hex"] or "")
    text, signature = split(identity.envelope(call, case["ts"], base64.b64decode(case["nonce"]), binding))
    public, recorded = identity.key.public_key(), case["canonical"].encode()

    assert text == recorded
    assert signed_digest(identity.digest, recorded).hex() == case["signed_digest_hex"]
    public.verify(unhex(case["signature_hex"]), unhex(case["signed_digest_hex"]), DOMAIN)
    public.verify(signature, signed_digest(identity.digest, text), DOMAIN)


def test_the_key_exchange_and_its_seals():
    assert exchange().offer.hex() == HYBRID["client_hello_hex"]
    seal = exchange().finish(wire.Reply(0, unhex(HYBRID["server_hello_hex"])))
    for message in HYBRID["sealed"]:
        plain, sealed = message["plaintext"].encode(), unhex(message["sealed_hex"])
        if message["direction"] == "client_to_server":
            assert seal.close(plain) == sealed
        else:
            assert seal.open(wire.Reply(int(b"not found" in plain), sealed)).body == plain


def test_the_recorded_exchange_without_ml_kem_is_refused():
    with pytest.raises(KeelsonError, match="downgrade"):
        exchange().finish(wire.Reply(0, unhex(CLASSICAL["server_hello_hex"])))


def test_the_client_makes_and_reads_the_recorded_frames():
    _bare, handshake, *signed, _unsealed = RECORDING["exchanges"]
    assert wire.encode_call(2, wire.Call(0xF0, exchange().offer), 0).hex() == handshake["request_hex"]
    seal = exchange().finish(wire.decode_reply(unhex(handshake["reply_hex"])[4:])[1])
    server = Cipher(unhex(RECORDING["session_key_hex"]))
    for step in signed:
        recorded = server.open(unhex(step["request_hex"])[30:])
        identity, call = (
            ServiceIdentity.parse(MNEMONIC, step["service_path"]),
            wire.Call(step["opcode"], step["req"].encode()),
        )
        assert split(identity.envelope(call, step["ts"], base64.b64decode(step["nonce"])))[0] == split(recorded)[0]
        frame = wire.encode_call(step["request_id"], wire.Call(step["opcode"], seal.close(recorded)))
        assert frame.hex() == step["request_hex"]
        reply = seal.open(wire.decode_reply(unhex(step["reply_hex"])[4:])[1])
        assert (reply.status, json.loads(reply.body)) == (step["status"], json.loads(step["reply_body"]))


def test_the_stand_in_replays_the_recording(kms):
    serve(kms, "signed")
    kms.put("app", "dev", {"DB_PASSWORD": b"hunter2"})
    kms.gate.clock = lambda: RECORDING["server_clock"]
    with socket.create_connection(("127.0.0.1", kms.port), 5) as stream, stream.makefile("rb") as reader:
        stream.sendall(wire.encode_hello(b"recorded"))
        reader.read(84)
        for step in RECORDING["exchanges"]:
            stream.sendall(unhex(step["request_hex"]))
            answer = reader.read(len(step["reply_hex"]) // 2)
            if step["name"] == "handshake":  # its keys are random
                kms.ciphers["recorded"] = Cipher(unhex(RECORDING["session_key_hex"]))
            else:
                assert answer.hex() == step["reply_hex"], step["name"]


def test_the_binding_and_a_bound_envelope(kms):
    case = zap_vectors("bound")["cases"][0]
    seal = exchange().finish(wire.Reply(0, unhex(HYBRID["server_hello_hex"])))
    call = wire.Call(0x40, wire.encode_body({"env": "dev", "name": "A", "path": "app"}))
    envelope = ServiceIdentity.parse(MNEMONIC, "hanzo/kms-operator").envelope(
        call, 1717267200, bytes(range(16)), seal.binding
    )
    assert (seal.binding.hex(), split(envelope)[0].decode()) == (case["bind_hex"], case["get"]["canonical"])
    assert seal.close(case["get"]["envelope"].encode()).hex() == case["get"]["sealed_counter_1_hex"]

    serve(kms, "bound")
    kms.gate.clock = lambda: 1717267200
    admitted = kms.gate.admit(json.loads(case["get"]["envelope"]), 0x40, writes=False, binding=seal.binding)
    assert admitted == json.loads(call.body)
