"""Whatever the world does to a renewal or a rotation, a green run leaves credentials that work."""

import os
import re
import shutil
from itertools import count

import pytest
from cryptography import x509

from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.layout import COMPONENTS
from tests.support.oracles.handshakes import failed_handshakes, from_files, from_kubeconfig, refusal
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, NODE, Fleet, age_leaves
from tests.support.pki_role import CONTROLLER, playing
from tests.support.release import SECOND_COMMIT, released
from tests.support.schedules import CLOCK, LINKS, SETTING, UPGRADE, move_behind_link, schedules, skew

ADDRESS = "192.0.2.10"
HOSTS = {"vault": [AUTHORITY], "cp1": [CONTROL_PLANE, ETCD], "cp2": [CONTROL_PLANE, ETCD], "worker": [NODE]}
DAMAGE, CALLS = "lost or stale file", "failed or lost call"
BAD_SETTINGS = [
    {"api_endpoint": "https://api.example.org:6443"},
    {"api_endpoint": "https://api.example.org:6443", "drop_sans": True},
    {"service_cidr": "10.32.0.0/16"},
    {"cluster_domain": "example.internal", "drop_sans": True},
    {"node_name": "cp2"},
    {"leaf_days": 0},
    {"leaf_days": 40000},
    {"ca_days": 1},
    {"key_type": "ecdsa-p384"},
    {"owner": "no-such-user"},
    {"layout": "kubespray"},
    {"cluster": "another"},
    {"certificates": {"apiserver": {"sans": ["api.example.org"]}}},
]


def fleet_in(folder):
    fleet = Fleet(folder)
    for name, groups in HOSTS.items():
        fleet.add(name, *groups, control_planes=2, actions=dict.fromkeys(COMPONENTS, ()))
    return fleet


def broken_connections(folder):
    return failed_handshakes([folder / "cp1", folder / "cp2"], [folder / "worker"], ADDRESS, "api.example.com")


def serials(folder):
    leaves = [folder / host / "pki/kubelet.crt" for host in HOSTS if host != "vault"]
    return {x509.load_pem_x509_certificate(path.read_bytes()).serial_number for path in leaves}


@pytest.fixture(scope="module")
def due(tmp_path_factory):
    """A cluster whose leaves are due for renewal."""
    fleet = fleet_in(tmp_path_factory.mktemp("hosts"))
    fleet.run()
    for host in HOSTS:
        age_leaves(fleet.folder / host, fleet.folder / "vault", days_ago=300, days_left=20)
    return fleet.folder


@pytest.fixture(scope="module")
def second_release(tmp_path_factory):
    with released(tmp_path_factory.mktemp("release"), SECOND_COMMIT) as running:
        yield running


@pytest.fixture
def fleet(due, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    return fleet_in(shutil.copytree(due, tmp_path / "hosts"))


def some_file(fleet, chance, hosts=HOSTS):
    root = fleet.folder / chance.choice(sorted(hosts))
    return chance.choice(sorted(path for path in root.rglob("[!.]*") if path.suffix in (".crt", ".key", ".conf")))


def break_a_call(play, chance):
    """One call fails, or its host is gone, either before it is made or after, when only its reply is lost."""
    doomed, calls, answer = chance.randrange(chance.choice([20, 90])), count(), play.intercept
    result = chance.choice([{"failed": True, "msg": "It broke."}, {"unreachable": True, "msg": "It is gone."}])
    if chance.random() < 0.5:
        play.intercept = lambda *call: result if next(calls) == doomed else answer(*call)
    else:
        play.on_reply = lambda reply: result if next(calls) == doomed else reply


def spoil(fleet, play, faults, chance):
    if CLOCK in faults:
        play.clocks[chance.choice([*HOSTS, CONTROLLER])] = skew(chance)
    if SETTING in faults:
        setting = chance.choice(BAD_SETTINGS)
        for host in chance.choice([HOSTS, ["cp1"], ["worker"]]):
            fleet.hosts[host].update(setting)
    if DAMAGE in faults:
        path = some_file(fleet, chance)
        chance.choice([path.unlink, lambda: path.write_text(""), lambda: shutil.copy(path, f"{path}.bak")])()
    if CALLS in faults:
        break_a_call(play, chance)
    if LINKS in faults:
        play.umasks = {host: chance.choice([0, 0o077, 0o027]) for host in HOSTS}
        path = chance.choice([some_file(fleet, chance), fleet.folder / chance.choice(sorted(HOSTS)) / "pki"])
        move_behind_link(path, fleet.folder.parent / "elsewhere")


@schedules([CLOCK, SETTING, LINKS, DAMAGE, CALLS, UPGRADE], share=0.12)
def test_a_green_run_leaves_every_handshake_working(fleet, due, faults, chance, old_release, request, record_property):
    trust_roots = chance.choice([(), (), (), ("ca",), ("ca", "etcd/ca", "front-proxy-ca", "sa")])
    if UPGRADE in faults:
        killed_at = chance.randrange(300 if trust_roots else 110)
        release = chance.choice([old_release, request.getfixturevalue("second_release")])
        release.run("pki", folder=str(fleet.folder), hosts=HOSTS, trust_roots=trust_roots, killed_at=killed_at)
    play = playing(fleet)
    spoil(fleet, play, faults, chance)

    def run(**options):
        """Runs the job, and once more after a broken call, as its user would. No warning excuses anything."""
        failures = play.run("rotate" if trust_roots else "renew", rotate=trust_roots, **options)
        assert all(re.search(r" \[pki-[-a-z]+\]$", warning) for warning in play.warnings)
        if not any("It broke" in cause or "It is gone" in cause for cause in failures.values()):
            return failures
        assert {DAMAGE, UPGRADE} & set(faults) or broken_connections(fleet.folder) == []
        failures = run(**options)
        assert not failures or {CLOCK, SETTING, DAMAGE} & set(faults), "a rerun did not finish the work"
        return failures

    failures = run()
    if trust_roots and not failures:
        assert broken_connections(fleet.folder) == []
        if UPGRADE not in faults:  # An earlier release may have begun to sign with no chain.
            copy = from_kubeconfig(due / "cp1/admin.conf")[0]
            assert refusal(copy, from_files(fleet.folder / "cp1", "apiserver", "ca"), ADDRESS) is None
        failures = run(drop_old=True)
    record_property("ended", "red" if failures else "green")

    assert "Unexpected" not in str(failures)
    if not failures or not {DAMAGE, UPGRADE} & set(faults):  # A refusal must not break what worked, either.
        assert broken_connections(fleet.folder) == []
    secret_files = [path for path in fleet.folder.parent.rglob("*") if path.suffix in (".key", ".conf")]
    assert [path for path in secret_files if path.stat().st_mode & 0o077] == []
    if not failures:
        assert not serials(fleet.folder) & serials(due), "a leaf was not renewed"
    if trust_roots and not failures:
        old_admin, name = from_kubeconfig(due / "cp1/admin.conf")
        apiserver = from_files(fleet.folder / "cp1", "apiserver", "ca")
        assert refusal(old_admin._replace(trusts=apiserver.trusts), apiserver, name), "the old CA is still trusted"


def test_the_oracle_sees_a_host_that_was_left_behind(fleet, due):
    play = playing(fleet)
    assert (
        play.run("rotate", rotate="ca"),
        play.run("rotate", rotate="ca", drop_old=True),
        broken_connections(fleet.folder),
    ) == ({}, {}, [])
    shutil.copy(due / "worker/kubelet.conf", fleet.folder / "worker")
    assert {line.split()[0] for line in broken_connections(fleet.folder)} == {"worker/kubelet.conf"}


@pytest.mark.parametrize(
    ("host", "setting", "refusal_text"),
    [
        ("worker", {"api_endpoint": "https://api.example.org"}, "which no API server's certificate has"),
        ("cp1", {"api_endpoint": "https://api.example.org", "drop_sans": True}, "would lose the name api.example.com"),
    ],
)
def test_a_name_that_a_kubeconfig_dials_stays_in_the_certificates(fleet, host, setting, refusal_text):
    fleet.hosts[host].update(setting)
    assert refusal_text in playing(fleet).run("renew")[host]
    for settings in fleet.hosts.values():
        settings.update(setting)
    assert (playing(fleet).run("renew"), broken_connections(fleet.folder)) == ({}, [])


def test_a_rotation_does_not_start_on_a_misspelt_root(fleet):
    fleet.hosts["worker"]["root"] += "-misspelt"
    before = fleet.files()
    assert "worker has no files in" in playing(fleet).run("rotate", rotate="ca")["vault"]
    assert fleet.files() == before
