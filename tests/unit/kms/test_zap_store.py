import threading
import time

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.kms.stores.base import MAX_KEYS
from ansible_collections.keelson.cluster.plugins.module_utils.zap.address import Address, parse_endpoint, parse_host_api
from ansible_collections.keelson.cluster.plugins.module_utils.zap.connection import MAX_CALLS_IN_FLIGHT
from ansible_collections.keelson.cluster.plugins.module_utils.zap.dialing import Dialing
from tests.sandbox.kms import GET, LIST, FakeKms, frame, message, reply_frame
from tests.sandbox.processes import free_port
from tests.support.fetching import fetch, zap_scope

PATIENT = Dialing(timeout=20)
HASTY = Dialing(timeout=0.5)


def read(kms, *paths, keys=None, recursive=False, dialing=PATIENT):
    """Each path's values, or its error's text."""
    scopes = [zap_scope(Address("127.0.0.1", kms.port), dialing, path, "dev", keys, recursive) for path in paths]
    results = fetch(scopes)
    values = [str(results[s]) if isinstance(results[s], KeelsonError) else results[s].values for s in scopes]
    return values[0] if len(paths) == 1 else values


@pytest.mark.parametrize("subtree", [False, True])
def test_both_list_shapes_give_the_values_at_exactly_that_path(kms, subtree):
    kms.subtree = subtree
    kms.put("app", "dev", {"BLOB": bytes(range(256)), "EMPTY": b""})
    kms.put("app/child", "dev", {"CHILD": b"x"})
    kms.put("app", "prod", {"OTHER": b"x"})
    assert read(kms, "app") == {"BLOB": bytes(range(256)), "EMPTY": b""}


def test_slashes_count_only_on_the_exact_store(kms):
    kms.put("app", "dev", {"A": b"1"})
    assert "holds nothing at path '/app/' in env 'dev'" in read(kms, "/app/")
    kms.subtree = True
    assert read(kms, "/app/") == {"A": b"1"}
    assert "holds nothing" in read(kms, "/")


def test_keys_need_no_listing(kms):
    kms.put("app", "dev", {"A": b"1", "B": b"2"})
    assert read(kms, "app", keys=("B",)) == {"B": b"2"}
    assert [request.opcode for request in kms.requests] == [GET]
    assert "has no 'C' at path 'app'" in read(kms, "app", keys=("A", "C"))


def test_recursive_reads_whole_segments_and_refuses_one_name_at_two_paths(kms):
    kms.put("app", "dev", {"A": b"1"})
    assert "cannot list what lies below" in read(kms, "app", recursive=True)
    kms.subtree = True
    kms.put("app/child", "dev", {"B": b"2"})
    kms.put("application", "dev", {"C": b"3"})
    assert read(kms, "app", recursive=True) == {"A": b"1", "B": b"2"}
    kms.put("app/other", "dev", {"B": b"3"})
    assert "'B' at path 'app/child' in env 'dev', and again at 'app/other'" in read(kms, "app", recursive=True)
    assert read(kms, "app", recursive=True, keys=("A",)) == {"A": b"1"}


def test_scopes_that_share_a_path_fetch_each_value_once_and_fail_alone(kms):
    kms.put("app", "dev", {"A": b"1", "B": b"2"})
    scopes = [
        zap_scope(Address("127.0.0.1", kms.port), PATIENT, "app", "dev", keys) for keys in (None, ("A",), ("A", "X"))
    ]
    whole, one, bad = fetch(scopes).values()
    assert (whole.values, one.values, "has no 'X'" in str(bad)) == ({"A": b"1", "B": b"2"}, {"A": b"1"}, True)
    assert sorted(request.name for request in kms.requests) == ["", "A", "B", "X"]


def test_a_path_past_its_size_limit_is_refused(kms):
    kms.put("app", "dev", dict.fromkeys("ABCDE", bytes(5 * 2**20)))
    assert "exceed 32 MiB" in read(kms, "app")


def test_a_listed_name_with_no_value_fails_its_path(kms):
    kms.put("app", "dev", {"A": b"1"})
    kms.put("app/dev", "prod", {"DEEP": b"2"})
    assert "lists 'DEEP'" in read(kms, "app")


@pytest.mark.parametrize(
    ("opcode", "status", "body", "expected"),
    [
        (LIST, 0, {"names": None}, "holds nothing"),
        (LIST, 0, {}, "malformed listing"),
        (LIST, 0, {"names": "AB"}, "malformed listing"),
        (LIST, 0, rb'{"names":["\ud800"]}', "malformed listing"),
        (LIST, 0, {"names": [1]}, "malformed listing"),
        (LIST, 0, {"secrets": [{"name": "A"}]}, "malformed listing"),
        (LIST, 0, {"names": ["A"], "truncated": True}, "cut its listing"),
        (LIST, 0, {"names": [f"K{n}" for n in range(MAX_KEYS + 1)]}, f"more than {MAX_KEYS}"),
        (LIST, 3, {"error": "forbidden"}, "forbids us to list"),
        (GET, 0, {}, "malformed value"),
        (GET, 0, {"value": "hunter2!"}, "malformed value"),
        (GET, 2, {"error": "cannot decode hunter2"}, "failed to read 'A'"),
        (GET, 2, {"error": "no wrapped key"}, "written over its HTTP API"),
        (GET, 3, {"error": "forbidden: path-outside-scope"}, "Add it to `scopes`"),
        (GET, 9, ["hunter2"], "status 9"),
    ],
)
def test_a_doubtful_reply_fails_its_path_alone(kms, opcode, status, body, expected):
    for path in ("bad", "good"):
        kms.put(path, "dev", {"A": b"1", "B": b"2"})
    kms.intercept = lambda r: r.reply(status, body) if (r.path, r.opcode) == ("bad", opcode) else None
    bad, good = read(kms, "bad", "good")
    assert expected in bad
    assert "hunter2" not in bad
    assert good == {"A": b"1", "B": b"2"}
    assert len(kms.node_ids) == 1


BROKEN = [
    (b"\xff\xff\xff\x7f", "above ZAP's limit"),
    (b"HTTP/1.1 400 Bad Request\r\n\r\n", "speaks HTTP"),
    (frame(b"\1\0\0\0\2\0\0\0" + b"garbage!" * 4), "not a ZAP message"),
    (b"", "did not answer within 0.5 s"),
    (frame(message(bytes(64)))[:30], "did not answer within 0.5 s"),
]


@pytest.mark.parametrize(("sent", "expected"), BROKEN)
def test_a_broken_hello_is_a_clear_error_for_every_path(kms, sent, expected):
    kms.greeting = sent
    for error in read(kms, "a", "b", "c", dialing=HASTY):
        assert error.startswith(f"The KMS at {kms.endpoint} ")
        assert expected in error
    assert len(kms.node_ids) == 1


@pytest.mark.parametrize(("sent", "expected"), [*BROKEN, (reply_frame(99, 0, {}), "call that was not made")])
def test_a_broken_reply_is_a_clear_error(kms, sent, expected):
    kms.intercept = lambda request: sent
    assert expected in read(kms, "app", dialing=HASTY)


def test_a_server_that_answers_nothing_is_given_up(kms):
    kms.intercept = lambda request: b""
    assert all("did not answer" in error for error in read(kms, *map(str, range(50)), dialing=HASTY))
    assert len(kms.node_ids) == 2 * 3  # So many paths take two connections, and each is tried three times.


@pytest.mark.parametrize(("node_id", "connections"), [(None, 8), ("fixed", 1)])
def test_a_large_read_takes_several_connections_unless_the_node_id_is_fixed(kms, node_id, connections):
    paths = [f"app-{number}" for number in range(300)]
    for path in paths:
        kms.put(path, "dev", {"A": path.encode()})
    values = read(kms, *paths, dialing=Dialing(timeout=20, node_id=node_id))
    assert (values, len(kms.node_ids)) == ([{"A": path.encode()} for path in paths], connections)


def test_frames_of_another_kind_are_skipped_but_buy_no_time(kms):
    other = frame(b"\1\0\0\0\1\0\0\0")
    kms.intercept = lambda request: other + request.reply(0, {"value": "MQ=="})
    assert read(kms, "app", keys=("A",)) == {"A": b"1"}
    kms.intercept = lambda request: other
    assert "did not answer" in read(kms, "app", keys=("A",), dialing=HASTY)


def test_calls_are_pipelined_up_to_the_cap_and_matched_by_id(kms):
    held = []

    def answer_a_full_window_backwards(request):
        held.append(request.reply(0, {"value": request.name}))
        return b"".join(reversed(held)) if len(held) == MAX_CALLS_IN_FLIGHT else b""

    kms.intercept = answer_a_full_window_backwards
    keys = tuple(f"K{n:03}" for n in range(MAX_CALLS_IN_FLIGHT))
    assert len(set(read(kms, "app", keys=keys).values())) == MAX_CALLS_IN_FLIGHT
    assert read(kms, "app", keys=(*keys, "MORE"), dialing=HASTY).startswith("The KMS")
    assert len(held) == 2 * MAX_CALLS_IN_FLIGHT


def test_a_restart_in_mid_read_is_survived(kms):
    kms.put("app", "dev", {f"K{n}": b"%d" % n for n in range(100)})

    def hang_up_once(request):
        if request.name == "K50" and len(kms.node_ids) == 1:
            raise ConnectionError

    kms.intercept = hang_up_once
    assert read(kms, "app") == kms.values["app", "dev"]


def test_each_connection_has_its_own_node_id(kms):
    kms.put("app", "dev", {"A": b"1"})
    assert all(read(kms, "app") == {"A": b"1"} for _ in range(50))
    assert len(kms.node_ids) == len(set(kms.node_ids)) == 50


def test_a_fixed_node_id_waits_until_it_is_free(kms):
    kms.put("app", "dev", {"A": b"1"})
    kms.allows = lambda node_id, path: node_id == "awx"
    kms.connected.add("awx")
    assert "holds this `node_id`" in read(kms, "app", dialing=Dialing(5, "awx", node_id_timeout=0.5))
    threading.Timer(2, kms.connected.clear).start()  # The other client needs longer than a reply may take.
    assert read(kms, "app", dialing=Dialing(1, "awx")) == {"A": b"1"}


def test_a_server_that_hangs_up_on_everyone_is_not_waited_for(kms):
    class Everyone(set):
        def __contains__(self, node_id):
            return True

    kms.connected = Everyone()
    assert "closed the connection in place of its hello" in read(kms, "app", dialing=Dialing(5, "awx"))


@pytest.mark.parametrize("opcode", [LIST, GET])
def test_a_slow_path_does_not_starve_those_after_it(kms, opcode):
    for path in ("slow", "fast"):
        kms.put(path, "dev", dict.fromkeys("ABCDE", b"1"))
    kms.intercept = lambda request: time.sleep(3) if (request.path, request.opcode) == ("slow", opcode) else None
    slow, fast = read(kms, "slow", "fast", dialing=Dialing(1))
    assert "did not answer" in slow
    assert fast == dict.fromkeys("ABCDE", b"1")


def test_a_dead_kms_does_not_affect_another(kms):
    kms.put("app", "dev", {"A": b"1"})
    dead, alive = (zap_scope(Address("127.0.0.1", port), PATIENT, "app", "dev") for port in (free_port(), kms.port))
    results = fetch([dead, alive])
    assert "cannot be reached (Connection refused)" in str(results[dead])
    assert results[alive].values == {"A": b"1"}


@pytest.mark.parametrize(
    ("host_api", "zap_port", "expected"),
    [
        ("http://kms.svc", None, Address("kms.svc", 9999)),
        ("http://kms.svc:80/api", None, Address("kms.svc", 9999)),
        ("HTTP://KMS.svc:7000", None, Address("kms.svc", 7000)),
        ("http://kms.svc:8080", 9999, Address("kms.svc", 9999)),
        (" kms.svc:80\n", None, Address("kms.svc", 80)),
        ("kms.svc/api", 7000, Address("kms.svc", 7000)),
        ("http://[fd00::1]:7000", None, Address("fd00::1", 7000)),
        ("fd00::1", None, Address("fd00::1", 9999)),
        ("https://kms.svc", None, Address("kms.svc", 9999, tls=True)),
    ],
)
def test_host_api_keeps_its_port_brackets_and_scheme(host_api, zap_port, expected):
    assert parse_host_api(host_api, zap_port) == expected


def test_an_endpoint_keeps_its_own_port():
    assert parse_endpoint("https://kms:443", 7000) == Address("kms", 443, tls=True)
    assert str(parse_endpoint("[::1]", 7000)) == "[::1]:7000"


@pytest.mark.parametrize(
    "text", ["", "ftp://kms", "kms:port", "kms:70000", "a b", "http://", "a..b", "::1%" + "a" * 70, "u:hunter2@:1"]
)
def test_a_bad_address_is_refused_and_not_quoted(text):
    with pytest.raises(KeelsonError, match=r"^hostAPI must be a host, host:port, or an http, https or zap URL.$"):
        parse_host_api(text, None)


def test_https_never_falls_back_to_plain():
    with FakeKms() as plain:
        scope = zap_scope(Address("127.0.0.1", plain.port, tls=True), PATIENT, "app", "dev")
        assert "does not speak TLS" in str(fetch([scope])[scope])
        assert plain.node_ids == []
