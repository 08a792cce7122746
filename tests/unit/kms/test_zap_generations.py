"""What we count on from a KMS, through kms_secret and the lookup, for each generation."""

import base64
import random
import sys
import time
from functools import partial

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.zap.address import Address
from ansible_collections.keelson.cluster.plugins.module_utils.zap.dialing import Dialing
from ansible_collections.keelson.cluster.plugins.module_utils.zap.identity import ServiceIdentity
from tests.sandbox.kms import GET, PUT
from tests.support.fetching import fetch, zap_scope
from tests.support.identities import IDENTITY, MNEMONIC, NODE, serve
from tests.support.leaks import leaks
from tests.support.modules import actions, run_module
from tests.support.playbooks import run_playbook

GENERATIONS = ["plain", "sealed", "signed", "bound"]
STORED = {"OLD": b"the-value-that-was-there"}
OTHER_MNEMONIC = "zoo " * 11 + "wrong"


@pytest.fixture
def write(kms):
    kms.put("app", "dev", STORED)
    return partial(run_module, "kms_secret", path="app", env="dev")


@pytest.mark.parametrize("generation", GENERATIONS)
def test_a_day_in_the_life(kms, write, generation):
    write = partial(write, **serve(kms, generation), min_generation=generation)
    blob = bytes(range(256))
    wishes = {"values": {"é<&>": "text\u2028 of mine", "EMPTY": ""}, "generate": ["OLD", "NEW"]}
    wishes["base64_values"] = {"BLOB": base64.encodebytes(blob).decode()}
    planned = write(check=True, **wishes)
    assert kms.values["app", "dev"] == STORED

    first, stored = write(**wishes), dict(kms.values["app", "dev"])
    assert (first["outcomes"], first["summary"]["created"]) == (planned["outcomes"], 4)
    assert stored == {**STORED, "é<&>": "text\u2028 of mine".encode(), "EMPTY": b"", "BLOB": blob, "NEW": stored["NEW"]}
    assert (len(stored["NEW"]), stored["NEW"].isalnum()) == (32, True)
    assert (write(**wishes)["changed"], kms.values["app", "dev"]) == (False, stored)
    assert not leaks([planned, first], {name: value for name, value in stored.items() if value})

    assert actions(write(values={"OLD": "another value"})) == {"OLD": "updated"}
    assert actions(write(state="absent", keys=["OLD", "NEVER"])) == {"OLD": "deleted", "NEVER": "unchanged"}
    assert "OLD" not in kms.values["app", "dev"]


def flip(offset, mask):
    """Spoils each reply after those of the key exchange and the probes."""
    return lambda sent: sent[:offset] + bytes([sent[offset] ^ mask]) + sent[offset + 1 :] if sent[4] > 4 else sent


@pytest.mark.parametrize(
    ("generation", "switches", "options", "expected"),
    [
        ("signed", {"spoil": flip(35, 1)}, {}, "does not open, so it was tampered with"),
        ("signed", {"spoil": flip(28, 1)}, {}, "status that its sealed reply contradicts"),
        ("signed", {"hybrid": False}, {}, "left ML-KEM out of the key exchange, which is a downgrade"),
        ("plain", {}, IDENTITY, "only the plain protocol, and an identity demands at least sealed"),
        ("plain", {}, {"min_generation": "sealed"}, "`min_generation` demands at least sealed"),
        ("sealed", {}, {**IDENTITY, "min_generation": "signed"}, "only the sealed protocol"),
        ("sealed", {}, {"min_generation": "signed"}, "needs an identity"),
        ("signed", {}, {"mnemonic": MNEMONIC.replace("about", "above")}, "fails its BIP-39 check"),
        ("signed", {}, {"mnemonic": OTHER_MNEMONIC}, "the mnemonic or the service path is wrong"),
        ("signed", {}, {"mnemonic": None, "service_path": None}, "accepts only signed requests"),
        ("signed", {}, {"service_path": None}, "Set `service_path`"),
        ("signed", {}, {"service_path": "test/reader"}, "read but not write. Add it to KMS_CONSENSUS_OPERATORS"),
        ("signed", {"validators": set()}, {}, f"has not enrolled {NODE}"),
        ("signed", {"clock": lambda: time.time() + 4000}, {}, "finds our clock off by 400"),
        ("signed", {"validators": set()}, {}, "if KMS_CONSENSUS_FILE is set, to `validators` in that file"),
        ("signed", {}, {"min_generation": "bound"}, "only the signed protocol"),
        ("bound", {}, {"mnemonic": None, "service_path": None}, "accepts only signed requests"),
    ],
)
def test_each_refusal_names_its_cause_and_changes_nothing(kms, write, generation, switches, options, expected):
    usual = serve(kms, generation)
    for name, value in switches.items():
        setattr(kms.gate if hasattr(kms.gate, name) else kms, name, value)
    result = write(**{**usual, **options}, values={"OLD": "a-new-value"})
    assert expected in result["msg"]
    assert (result["changed"], kms.values["app", "dev"]) == (False, STORED)
    assert generation != "plain" or kms.requests == []
    assert not leaks(result, {**STORED, "words": b"abandon abandon"})


def test_a_relay_that_agrees_keys_with_each_side_is_explained(kms, write):
    def give_the_server_another_binding(sent):
        for cipher in kms.ciphers.values():
            cipher.binding = bytes(32)
        return sent

    kms.spoil = give_the_server_another_binding
    assert "`wrong channel`: something in between" in write(**serve(kms, "bound"), generate=["A"])["msg"]
    assert kms.values["app", "dev"] == STORED


def test_a_downgrade_gets_no_envelope_that_a_server_would_accept(kms, write):
    write(**serve(kms, "signed"), min_generation="bound", generate=["A"])
    assert kms.gate.callers == []


def test_a_value_that_zap_cannot_read_can_be_written_again_but_is_never_generated_anew(kms, write):
    kms.intercept = lambda request: request.reply(2, {"error": "no wrapped key"}) if request.opcode == GET else None
    assert "written over its HTTP API" in write(endpoint=kms.endpoint, generate=["OLD"])["msg"]
    assert actions(write(endpoint=kms.endpoint, values={"OLD": "again"})) == {"OLD": "updated"}
    assert kms.values["app", "dev"] == {"OLD": b"again"}


ENV_FILE = """# The database
export USER=shop  # not part of it

PASSWORD='p@ss #1 $HOME'
KEY="one
two"
EMPTY=
"""


@pytest.mark.parametrize("saved", [ENV_FILE, "\ufeff" + ENV_FILE.replace("\n", "\r\n"), ENV_FILE + "USER=shop"])
def test_an_env_file_as_people_save_it(kms, write, tmp_path, saved):
    (tmp_path / ".env").write_bytes(saved.encode())
    write = partial(write, endpoint=kms.endpoint, env_file=str(tmp_path / ".env"))
    assert (write()["summary"]["created"], write()["changed"]) == (4, False)
    imported = {"USER": b"shop", "PASSWORD": b"p@ss #1 $HOME", "KEY": b"one\ntwo", "EMPTY": b""}
    assert kms.values["app", "dev"] == {**STORED, **imported}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"A=1\n\n\nhunter2hunter2\n", "Line 4 of"),
        (b"A=1\nB='hunter2hunter2\n", "Line 2 of"),
        (b"A=hunter2hunter2\nA=2\n", "'A' a second, different value"),
        ("A=hunter2".encode("utf-16"), "is not UTF-8"),
        (b"# nothing\n", "holds no NAME=value"),
        (b"#" * (4 * 2**20 + 1), "larger than 4 MiB"),
    ],
    ids=range(6),
)
def test_a_doubtful_env_file_imports_nothing(kms, write, tmp_path, content, cause):
    (tmp_path / ".env").write_bytes(content)
    result = write(endpoint=kms.endpoint, env_file=str(tmp_path / ".env"))
    assert cause in result["msg"]
    assert (leaks(result, {"value": b"hunter2hunter2"}), kms.node_ids) == ([], [])


def test_an_identity_works_with_a_sealed_server_and_survives_a_restart(kms, write):
    def hang_up_once(request):
        if request.opcode == PUT and len(kms.node_ids) == 1:
            raise ConnectionError

    kms.intercept = hang_up_once
    assert write(**serve(kms, "sealed"), **IDENTITY, node_id="awx", values={"A": "some value"})["changed"]
    assert kms.values["app", "dev"]["A"] == b"some value"


def test_a_short_value_is_not_given_away_by_a_mask(kms, write):
    result = write(endpoint=kms.endpoint, values={"DEBUG": "0", "PASSWORD": "app"})
    assert (result["summary"]["failed"], result["outcomes"][0]["namespace"]) == (0, "dev:app")
    assert not write(endpoint=kms.endpoint, state="absent", keys=[], values={"DEBUG": "0"})["changed"]


def test_a_write_whose_answer_was_lost_is_a_change(kms, write):
    kms.spoil = lambda sent: b"" if b'"ok"' in sent else sent
    assert actions(write(endpoint=kms.endpoint, generate=["NEW"], kms_timeout=0.5)) == {"NEW": "created"}


def test_an_old_cryptography_speaks_plain_only_where_that_is_allowed(kms, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "ansible_collections.keelson.cluster.plugins.module_utils.zap.sealing", None)
    write = partial(write, **serve(kms, "sealed"), generate=["A"])
    assert "cryptography 48" in write(min_generation="sealed")["msg"]
    assert write()["changed"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"values": {"PIN": 987654}}, "'PIN' is not a string. Quote it"),
        ({"values": {"A/B": "some value"}}, "cannot be a name"),
        ({"values": {"A": "some value"}, "generate": ["A"]}, "more than once"),
        ({"base64_values": {"A": "?!"}}, "is not base64"),
        ({"values": {"A": "x" * (3 * 2**20 + 1)}}, "limit of 3 MiB"),
        ({"keys": ["OLD"]}, "what `state: absent` deletes"),
        ({"values": {"A": "some value"}, "rotation": "Q1"}, "replaces the values in `generate`"),
        ({"generate": ["A"], "length": 4}, "between 16 and 4096"),
    ],
)
def test_bad_input_is_refused_before_any_call(kms, write, options, expected):
    assert expected in write(endpoint=kms.endpoint, **options)["msg"]
    assert kms.node_ids == []


@pytest.mark.parametrize("generation", GENERATIONS)
def test_cut_reordered_and_corrupted_frames_give_the_right_values_or_an_error(kms, generation):
    """Plain ZAP cannot notice a changed value or id, so there only the framing is corrupted."""
    rng = random.Random(6)
    identity = ServiceIdentity.parse(**IDENTITY) if "mnemonic" in serve(kms, generation) else None
    values = {name: rng.randbytes(24) for name in "ABCD"}
    kms.put("app", "dev", values)
    scope = zap_scope(Address("127.0.0.1", kms.port), Dialing(0.1, identity=identity), "app", "dev")

    def corrupt(sent, held):
        at = rng.choice([*range(4), *range(8, 28)]) if generation == "plain" else rng.randrange(len(sent))
        return sent[:at] + bytes([sent[at] ^ 1 << rng.randrange(8)]) + sent[at + 1 :]

    def swap_ids(sent, held):
        return sent[:4] + bytes([sent[4] ^ 1]) + sent[5:]

    faults = [corrupt, corrupt, corrupt, lambda sent, held: sent[: rng.randrange(len(sent))]]
    faults += [lambda sent, held: sent * 2, lambda sent, held: held.append(sent) or b""]
    faults += [] if generation == "plain" else [swap_ids]
    errors = 0
    for _ in range(60):
        plan, held = iter([*[None] * rng.randrange(7), *[rng.choice(faults)] * rng.randint(1, 2)]), []

        def spoil(sent, plan=plan, held=held):
            fault = next(plan, None)
            return fault(sent, held) if fault else sent + (held.pop() if held else b"")

        kms.spoil = spoil
        result = fetch([scope])[scope]
        if isinstance(result, KeelsonError):
            errors += 1
            assert not leaks(str(result), values)
        else:
            assert result.values == values
    assert errors > 20


def test_the_lookup_returns_values_as_text_that_is_never_evaluated(kms):
    kms.put("app", "dev", {"A": b"{{ 6 * 7 }}", "BLOB": b"\xff"})
    serve(kms, "signed")
    call = "query('keelson.cluster.kms', %s, path='app', env='dev')"
    checks = [f"{call % repr('A')}[0] | length == 11", call % "'BLOB', encoding='base64'" + " == ['/w==']"]
    bad = [
        {"debug": {"msg": "{{ %s }}" % (call % terms)}, "ignore_errors": True}
        for terms in ("'BLOB'", "'X'", "'A', evn='x'")
    ]
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"assert": {"that": checks}}, *bad]}
    environment = {
        f"KEELSON_KMS_{name.upper()}": value for name, value in {**IDENTITY, "endpoint": kms.endpoint}.items()
    }
    run = run_playbook([play], environment=environment)
    assert run.ok, run.stdout
    assert all(cause in run.stdout for cause in ("is not UTF-8", "The store has no 'X'", "has no option evn"))


def test_a_user_prints_their_node_id():
    run = run_playbook("kms_identity", variables={f"kms_{name}": value for name, value in IDENTITY.items()})
    assert NODE in run.stdout
    assert not run.leaks({"mnemonic": MNEMONIC.encode()})
