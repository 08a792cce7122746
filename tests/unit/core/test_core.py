import json
import os
import signal
import stat
import threading
from dataclasses import dataclass
from typing import Optional

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core import files, records
from ansible_collections.keelson.cluster.plugins.module_utils.core.consent import Consent
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.core.http.proxies import proxy_from_environment
from ansible_collections.keelson.cluster.plugins.module_utils.core.outcomes import Action, Diff, Outcome, Ref, Report
from ansible_collections.keelson.cluster.plugins.module_utils.core.results import render, warnings_of
from ansible_collections.keelson.cluster.plugins.module_utils.core.threads import WORKERS, each


def test_a_huge_result_stays_under_the_awx_cap_with_failures_first():
    diff = Diff((), ("k" * 250,) * 50)
    many = [Outcome(Ref("Secret", "n" * 63, f"{n:0253}"), Action.UPDATED, ("r" * 2000,), diff) for n in range(5000)]
    result = render(Report((*many, Outcome.failure(Ref("Secret", "a", "last"), "Broken."))), with_diff=True)

    assert len(json.dumps(result)) < 600_000
    assert result["outcomes"][0] == {
        "kind": "Secret", "namespace": "a", "name": "last", "action": "failed", "reasons": ["Broken."],
    }  # fmt: skip
    assert len(result["outcomes"]) + result["outcomes_omitted"] == 5001
    assert result["summary"] == {"created": 0, "updated": 5000, "deleted": 0, "unchanged": 0, "failed": 1}
    failure, changes = result["msg"].splitlines()
    assert (result["changed"], result["failed"], failure) == (True, True, "Secret a/last: Broken.")
    assert changes.startswith("The other changes go ahead: Secret n")
    assert changes.endswith(" and 4990 more.")
    assert "more changes were left out" in result["diff"][-1]["prepared"]


def test_warnings_are_bounded():
    assert warnings_of(Report(warnings=tuple(map(str, range(25)))))[19:] == [
        "19",
        "5 more were left out. [more-notices]",
    ]


def test_a_key_is_private_from_its_first_byte(tmp_path, monkeypatch):
    modes, real_fchmod = [], os.fchmod
    monkeypatch.setattr(os, "fchmod", lambda fd, mode: (modes.append(os.fstat(fd).st_mode), real_fchmod(fd, mode)))
    old_umask = os.umask(0)
    try:
        files.write_atomically(tmp_path / "a.key", b"key", files.PRIVATE)
    finally:
        os.umask(old_umask)
    assert list(map(stat.S_IMODE, modes)) == [0o600]


def test_a_full_disk_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "a").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(KeelsonError, match=r"Cannot write .*/a: No space left on device"):
        files.write_atomically(tmp_path / "a", b"new", files.PUBLIC)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}


def test_a_replaced_file_keeps_its_owner(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    owner = (1234, 1234) if os.geteuid() == 0 else (os.getuid(), [os.getgid(), *os.getgroups()][-1])
    os.chown(tmp_path / "a", *owner)
    files.write_atomically(tmp_path / "a", b"new", files.PRIVATE)
    assert ((tmp_path / "a").stat().st_uid, (tmp_path / "a").stat().st_gid) == owner


def test_a_held_lock_is_not_awaited_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_LOCK_SECONDS", 0.2)
    with files.locked(tmp_path), pytest.raises(KeelsonError, match="Another run has held"), files.locked(tmp_path):
        pass


@dataclass(frozen=True)
class Sample:
    action: Action
    refs: dict[str, tuple[Ref, ...]]
    note: Optional[str] = None


def test_a_record_survives_json():
    sample = Sample(Action.CREATED, {"a": (Ref("K", "", "n"),)})
    assert records.load(Sample, records.dump(sample)) == sample


@pytest.mark.parametrize(
    "data",
    [
        None,
        {},
        {"action": "x", "refs": {}},
        {"action": "failed", "refs": {"a": "b"}},
        {"action": "failed", "refs": {}, "x": 1},
    ],
)
def test_a_malformed_record_is_refused(data):
    with pytest.raises(KeelsonError, match="malformed"):
        records.load(Sample, data)


@pytest.mark.parametrize(
    ("value", "covers"),
    [
        (None, False),
        (False, False),
        ("False", False),
        (True, True),
        ("yes", True),
        (["shop/*"], True),
        (["db"], False),
        ("a/b, shop/db", True),
        ("[a/b,shop/db]", True),
    ],
)
def test_consent(value, covers):
    assert Consent.parse("take_over", value).covers("shop/db") is covers


@pytest.mark.parametrize(
    ("exemptions", "exempt", "proxied"),
    [
        ("example.com", ["example.com", "api.example.com"], ["badexample.com"]),
        (".example.com", ["api.example.com"], ["example.com"]),
        ("a, *.EXAMPLE.com", ["api.example.com"], ["example.com"]),
        ("example.com:6443", ["example.com:6443"], ["example.com"]),
        ("10.0.0.0/8,[fd00::1]:443", ["10.1.2.3", "[fd00::1]"], ["11.0.0.1", "[fd00::1]:6443"]),
        ("", ["localhost", "127.0.0.2", "[::1]"], ["example.com"]),
    ],
)
def test_no_proxy_has_the_meaning_that_go_gives_it(exemptions, exempt, proxied):
    environ = {"HTTPS_PROXY": "proxy:3128", "no_proxy": exemptions}
    chosen = {host: proxy_from_environment(f"https://{host}", environ) for host in (*exempt, *proxied)}
    assert chosen == {**dict.fromkeys(exempt), **dict.fromkeys(proxied, "http://proxy:3128")}


def test_an_interrupted_pool_and_those_inside_it_start_nothing_more():
    started, released, workers = [], threading.Event(), set()
    all_busy = threading.Barrier(
        WORKERS, action=lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
    )

    def work(item):
        workers.add(threading.current_thread())
        started.append(item)
        all_busy.wait(10)
        released.wait(10)

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        each(lambda _: each(work, range(100)), [None])
    signal.signal(signal.SIGUSR1, previous)
    released.set()
    for worker in workers:
        worker.join()
    assert len(started) == WORKERS
