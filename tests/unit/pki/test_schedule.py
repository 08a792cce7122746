"""The order of a run's calls, and what a failure stops."""

import json
import os

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.inspect import this_machine
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, NODE, age_leaves, changes
from tests.support.pki_role import NO_RESTARTS, Play, playing

BROKEN = {"failed": True, "msg": "It broke."}


@pytest.fixture
def due(built):
    for host in ("cp1", "cp2", "worker"):
        age_leaves(built.folder / host, built.folder / "vault", days_ago=300, days_left=60)
    for settings in built.hosts.values():
        settings["actions"] = NO_RESTARTS
    return built


def turns(play):
    return [hosts for title, hosts in play.rounds if ": change " in title]


def test_each_server_has_a_round_of_its_own_and_the_workers_share_the_last(due):
    play = Play(due.add("worker2", NODE))
    assert play.run("renew") == {}
    assert turns(play) == [["cp1"], ["cp2"], ["worker", "worker2"]]
    assert changes(due.plan()) == {}


def test_a_quiet_renewal_calls_a_worker_once(built):
    play = playing(built)
    assert play.run("renew") == {}
    assert [step for host, step in play.sent if host == "worker"] == ["INSPECT"]
    assert [step for host, step in play.sent if host == "vault"] == ["LOCK", "INSPECT", "UNLOCK"]


def test_clusters_roll_side_by_side(due):
    due.add("lab1", AUTHORITY, CONTROL_PLANE, cluster="lab", actions=NO_RESTARTS)
    Play(due).run("bootstrap", without=["vault", "cp1", "cp2", "worker"])
    (due.folder / "lab1/admin.conf").unlink()
    play = Play(due)
    assert play.run("renew") == {}
    assert turns(play) == [["cp1", "lab1"], ["cp2"], ["worker"]]


@pytest.mark.parametrize("result", [BROKEN, {"unreachable": True, "msg": "It broke."}])
@pytest.mark.parametrize("step", ["REQUEST", "TURN"])
def test_no_host_takes_its_turn_after_a_server_that_did_not_finish(due, step, result):
    play = Play(due)
    play.intercept = lambda *call: result if call == ("cp1", step) else None
    failures = play.run("renew")
    assert failures.keys() == {"cp1", "cp2", "worker"}
    assert "since cp1 did not finish: It broke." in failures["worker"]
    assert [host for host, sent in play.sent if sent == "TURN" and host != "cp1"] == []
    assert not (due.folder / "vault/pki/keelson-lease.json").exists()


@pytest.mark.parametrize("step", ["INSPECT", "SIGN"])
def test_an_authority_that_fails_releases_its_lock_and_nothing_changes(due, step):
    play = Play(due)
    play.intercept = lambda *call: BROKEN if call == ("vault", step) else None
    assert play.run("renew").keys() == due.hosts.keys()
    assert "TURN" not in {sent for _host, sent in play.sent}
    assert not (due.folder / "vault/pki/keelson-lease.json").exists()


def test_a_cluster_that_another_run_holds_is_not_even_inspected(due):
    lease = due.folder / "vault/pki/keelson-lease.json"
    lease.write_text(json.dumps({"format": 1, "machine": this_machine(), "process": os.getppid()}))
    play = Play(due)
    assert all("Another run holds" in cause for cause in play.run("renew").values())
    assert (play.sent, lease.exists()) == ([("vault", "LOCK")], True)
    assert play.run("renew", break_lock=True) == {}
    assert not lease.exists()


def test_a_rotation_inspects_once_and_backs_up_each_stage_before_a_host_depends_on_it(due):
    play = playing(due)
    assert play.run("rotate", rotate="ca,sa") == {}
    assert [host for host, step in play.sent if step == "INSPECT"] == list(due.hosts)
    steps = [step for _host, step in play.sent]
    entered = [position for position, step in enumerate(steps) if step == "ENTER_STAGE"]
    assert {steps[position + 1] for position in entered} == {"BACK_UP"}
    assert steps.count("BACK_UP") == len(list(play.backups.iterdir())) == len(entered) + 1

    assert play.run("rotate", rotate="ca,sa") == {}
    assert len(list(play.backups.iterdir())) == len(entered) + 1


def test_no_host_learns_of_a_key_that_could_not_be_backed_up(due):
    play = playing(due)
    play.intercept = lambda _host, step: BROKEN if step == "BACK_UP" and ("vault", "ENTER_STAGE") in play.sent else None
    assert play.run("rotate", rotate="ca").keys() == due.hosts.keys()
    assert turns(play) == []


def test_a_dry_run_says_what_a_real_one_does_and_writes_nothing(due):
    before, play = due.files(), Play(due)
    assert play.run("renew", is_dry=True) == {}
    assert (due.files(), {step for _host, step in play.sent}) == (before, {"INSPECT"})
    foretold = play.said
    play.run("renew")
    assert foretold == play.said != []


def test_the_hosts_must_agree_on_the_kind_of_rotation(built):
    assert "Name what to rotate" in Play(built).run("rotate")["vault"]
    built.hosts["cp1"]["drop_old"] = True
    assert "Some hosts set pki_drop_old" in Play(built).run("rotate", rotate="ca")["vault"]
