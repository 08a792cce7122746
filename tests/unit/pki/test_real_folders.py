"""Folders, clocks and commands as real hosts have them."""

import os
import shutil
import stat
import subprocess
import time
from dataclasses import replace
from datetime import datetime, timezone

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.core.files import write_atomically
from ansible_collections.keelson.cluster.plugins.module_utils.core.waiting import wait_until
from ansible_collections.keelson.cluster.plugins.module_utils.pki.authority import backup, backup_file
from ansible_collections.keelson.cluster.plugins.module_utils.pki.config.settings import parse_settings
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.info import survey
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.inspect import inspect
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.clocks import clock_offset
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.clusters import Host
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.phases import RENEW
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.plan import PlanOptions, plan
from ansible_collections.keelson.cluster.plugins.module_utils.pki.restart.commands import restart
from ansible_collections.keelson.cluster.plugins.module_utils.pki.restart.restarts import HostRestarts
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificate
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.kubeconfigs import Kubeconfig
from tests.support.pki_hosts import (
    AUTHORITY,
    CONTROL_PLANE,
    ETCD,
    NODE,
    Fleet,
    age_leaves,
    changes,
    give_kubelet_its_own,
    restart_plan_of,
)


def problems_in(folder):
    rows = survey(folder, datetime.now(timezone.utc), 30)["certificates"]
    return {row["file"]: " / ".join(row["problems"]) for row in rows if row["problems"]}


@pytest.mark.parametrize("is_named", [True, False])
def test_a_kubelets_overdue_certificate_is_replaced_and_an_old_one_left_to_it(built, tmp_path_factory, is_named):
    config = built.folder / "worker/kubelet.conf"
    sound = config.read_bytes()
    for days_left, is_replaced in ((60, False), (10, True), (-1, True)):
        config.write_bytes(sound)
        age_leaves(built.folder / "worker", built.folder / "vault", days_ago=400, days_left=days_left)
        own = give_kubelet_its_own(built, "worker", tmp_path_factory.mktemp("kubelet"), is_named=is_named)
        before = own.read_bytes()
        planned = built.run(PlanOptions(RENEW))
        assert ("the kubelet's own certificate" in changes(planned).get("worker/kubelet.conf", "")) == is_replaced
        assert (own.read_bytes() != before, changes(built.plan())) == (is_replaced, {})
    assert problems_in(own.parent) == {}


@pytest.mark.parametrize(
    ("offsets", "refused"),
    [
        ({"vault": 1200}, {"vault", "cp1", "cp2", "worker"}),
        ({"worker": -1200}, {"worker"}),
        ({"worker": 100}, set()),
        (dict.fromkeys(["vault", "cp1", "cp2", "worker"], 1200), set()),
    ],
)
def test_a_clock_counts_as_wrong_unless_others_confirm_it(built, offsets, refused):
    hosts = []
    for name, variables in built.hosts.items():
        settings = parse_settings(variables)
        hosts.append(Host(name, "", settings.groups, settings, inspect(settings), offsets.get(name, 0)))
    refusals = plan(hosts).refusals
    assert (refusals.keys(), all("clock" in text and "20 minutes" in text for text in refusals.values())) == (
        refused,
        True,
    )


def test_a_slow_inspection_is_no_wrong_clock():
    assert [clock_offset(host_time, 1000, 2000) for host_time in (700, 1000, 1900, 2300)] == [-300, 0, 0, 300]


def test_a_backup_from_a_clock_that_ran_ahead_does_not_stay_the_newest(tmp_path):
    passphrase = "long enough to be let through"
    backup_file.save(b"old", tmp_path, "", passphrase, check_mode=False)
    (first,) = tmp_path.iterdir()
    first.rename(first.with_name(first.name.replace(f"-{datetime.now(timezone.utc).year}", "-2999")))
    backup_file.save(b"new", tmp_path, "", passphrase, check_mode=False)
    assert backup_file.load(backup_file.newest_in(tmp_path, ""), "", passphrase) == b"new"


def test_an_etcd_ca_that_someone_else_keeps_is_no_loss_but_one_that_we_made_is(tmp_path):
    fleet = Fleet(tmp_path).add("cp1", AUTHORITY, CONTROL_PLANE, has_etcd=False)
    fleet.run()
    (tmp_path / "cp1/pki/etcd/ca.key").unlink()
    assert "etcd/ca.key is missing" in fleet.plan().refusals["cp1"]

    (tmp_path / "cp1/pki/keelson.json").unlink()
    theirs = (tmp_path / "cp1/pki/apiserver-etcd-client.crt").read_bytes()
    (tmp_path / "cp1/pki/apiserver.crt").unlink()
    fleet.hosts["cp1"]["take_over"] = True
    planned = fleet.run(PlanOptions(RENEW))
    assert changes(planned).keys() == {"cp1/pki/apiserver.crt", "cp1/pki/keelson.json"}
    (warning,) = planned.warnings
    assert "pki/apiserver-etcd-client.crt is not renewed" in warning
    assert (changes(fleet.plan()), (tmp_path / "cp1/pki/apiserver-etcd-client.crt").read_bytes()) == ({}, theirs)

    settings = parse_settings(fleet.hosts["cp1"])
    payload = backup.gather(settings)
    (tmp_path / "cp1/pki/ca.key").unlink()
    backup.restore(settings, payload, "cp1")
    assert changes(fleet.plan()) == {}


def test_a_write_goes_through_a_link_and_never_replaces_a_pipe(built, tmp_path_factory):
    disk = tmp_path_factory.mktemp("disk")
    links = [built.folder / "worker" / file for file in ("pki/kubelet.crt", "pki/kubelet.key", "kubelet.conf")]
    age_leaves(built.folder / "worker", built.folder / "vault", days_ago=300, days_left=10)
    for link in links:
        link.symlink_to(shutil.move(link, disk / link.name))
    built.run()
    assert ([link.is_symlink() for link in links], changes(built.plan())) == ([True] * 3, {})
    assert sorted(path.name for path in disk.iterdir()) == sorted(link.name for link in links)
    os.mkfifo(disk / "pipe")
    with pytest.raises(KeelsonError, match="not a regular file"):
        write_atomically(disk / "pipe", b"", 0o644)


def test_no_mode_depends_on_the_umask(tmp_path):
    modes = []
    for umask in (0o077, 0o000):
        earlier = os.umask(umask)
        try:
            Fleet(tmp_path / str(umask)).add("cp1", AUTHORITY, CONTROL_PLANE, ETCD).run()
        finally:
            os.umask(earlier)
        paths = (tmp_path / str(umask)).rglob("*")
        modes.append({path.parts[len(tmp_path.parts) + 1 :]: stat.S_IMODE(path.stat().st_mode) for path in paths})
    assert modes[0] == modes[1]
    assert (modes[0]["cp1", "pki"], modes[0]["cp1", "pki", "keelson-issued.jsonl"]) == (0o755, 0o644)


def test_a_command_that_leaves_a_daemon_has_succeeded(built):
    command = ("sh", "-c", "(sleep 3; touch survived) &")
    restart_plan = replace(parse_settings(built.hosts["worker"]).restart_plan, commands={"web": command}, timeout=2)
    restart("web", restart_plan)
    assert wait_until((built.folder / "worker/survived").exists, 20)


def test_a_turn_waits_for_the_restart_of_a_run_that_was_killed(built):
    marker, done = built.folder / "cp1/pki/keelson.json", built.folder / "done"
    script = f"echo held; sleep 1; touch {done}"
    with subprocess.Popen(["flock", marker, "sh", "-c", script], stdout=subprocess.PIPE) as orphan:
        orphan.stdout.readline()
        HostRestarts(restart_plan_of(built, "cp1")).run()
        assert done.exists()


def test_a_longer_validity_says_when_it_takes_effect(built):
    assert built.plan().warnings == ()
    built.hosts["worker"]["leaf_days"] = 730
    (warning,) = built.plan().warnings
    assert f"the first from {time.strftime('%Y', time.gmtime(time.time() + 243 * 86400))}-" in warning
    assert ("`pki_leaf_days`" in warning, changes(built.plan())) == (True, {})


@pytest.mark.filterwarnings("ignore:Attribute's length")
@pytest.mark.parametrize("name", ["101", "10.0.0.7", f"{'a' * 60}.compute.example.com"])
def test_any_name_that_kubernetes_gives_a_node_is_taken(built, name):
    built.add("other", NODE, ETCD, node_name=name).run()
    certificate = Kubeconfig.parse((built.folder / "other/kubelet.conf").read_bytes()).certificate
    assert f"CN=system:node:{name}" in load_certificate(certificate.decode()).subject
    assert changes(built.plan()) == {}


def test_a_survey_follows_links_and_judges_what_kubeconfigs_trust(built, tmp_path_factory):
    root, disk = built.folder / "cp1", tmp_path_factory.mktemp("disk")
    (root / "pki").symlink_to(shutil.move(root / "pki", disk / "pki"))
    (disk / "pki/loop").symlink_to(root)
    assert problems_in(root) == {}
    config = Kubeconfig.parse((root / "admin.conf").read_bytes())
    (root / "k3s.yaml").write_bytes(replace(config, ca=(root / "pki/etcd/ca.crt").read_bytes()).render("user"))
    (root / "k3s.yaml").chmod(0o600)
    (root / "pod.yaml").write_text("- --kubelet-client-certificate=x")
    (root / "pki/apiserver.key").chmod(0o644)
    (root / os.fsdecode(b"\x1b[2J\xff.crt")).write_text("damaged")
    assert problems_in(root) == {
        "k3s.yaml": "does not trust the CA of the API server's certificate",
        "pki/apiserver.crt": "has a key that is open to other users",
        r"\x1b[2J\udcff.crt": "is not a PEM certificate",
    }
