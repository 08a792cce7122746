"""A change that breaks a server is taken back."""

import ssl
from dataclasses import replace

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.pki.authority.sign import sign
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.install import install
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.request import request
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.layout import COMPONENTS
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.restarts import Probe
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.phases import RENEW
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.plan import PlanOptions
from ansible_collections.keelson.cluster.plugins.module_utils.pki.restart import restarts
from tests.sandbox.faulty_http import FaultyServer
from tests.support.pki_hosts import age_leaves, restart_plan_of


@pytest.fixture
def turn(built, monkeypatch):
    """Gives cp1 a scheduler that is healthy only while its kubeconfig is the one that it had at first."""
    monkeypatch.setattr(restarts, "_RELOAD_SECONDS", 0)
    root = built.folder / "cp1"
    age_leaves(root, built.folder / "vault", days_ago=300, days_left=10)
    working = (root / "scheduler.conf").read_bytes()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(root / "pki/apiserver.crt", root / "pki/apiserver.key")
    server = FaultyServer()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.intercept = lambda _: (200 if (root / "scheduler.conf").read_bytes() == working else 500, b"", {})
    with server:
        restart_plan = restart_plan_of(built, "cp1")
        commands = dict.fromkeys(COMPONENTS, ())
        commands["kube-scheduler"] = ("sh", "-c", "echo restarted >>../log")
        probes = {"kube-scheduler": Probe("127.0.0.1", server.server_port)}
        yield replace(restart_plan, probes=probes, commands=commands, timeout=1)


def change(fleet, restart_plan):
    host_plan = fleet.plan(PlanOptions(RENEW)).host_plans["cp1"]
    restarts.HostRestarts(restart_plan).before_change(host_plan)
    install(host_plan, sign(host_plan, request(host_plan)))


@pytest.mark.parametrize("is_killed_first", [False, True])
@pytest.mark.parametrize("has_restart", [True, False])
def test_the_old_files_come_back_and_the_turn_fails(built, turn, is_killed_first, has_restart):
    if not has_restart:
        turn = replace(turn, commands=dict.fromkeys(COMPONENTS, ()))
    before = built.files()
    change(built, turn)
    if is_killed_first:
        change(built, turn)
    assert built.files() != before
    failure, *_restarts = restarts.HostRestarts(turn).run().outcomes
    assert "The change broke kube-scheduler. The old files were put back, and it is healthy again" in failure.reasons[0]
    assert built.files() == {**before, **({"log": b"restarted\n" * 2} if has_restart else {})}
    assert not (built.folder / "cp1/pki/keelson-pending.json").exists()


def test_a_killed_change_that_no_restart_has_tried_is_taken_back_with_the_rest(built, turn):
    before = built.files()
    host_plan = built.plan(PlanOptions(RENEW)).host_plans["cp1"]
    restarts.HostRestarts(turn).before_change(host_plan)
    harmless = replace(host_plan, issue=tuple(leaf for leaf in host_plan.issue if leaf.pair.public != "scheduler.conf"))
    install(harmless, sign(harmless, request(harmless)))
    change(built, turn)
    assert "The old files were put back" in restarts.HostRestarts(turn).run().outcomes[0].reasons[0]
    assert built.files() == {**before, "log": b"restarted\n" * 2}


def test_a_server_that_was_down_before_takes_nothing_back(built, turn):
    (built.folder / "cp1/scheduler.conf").write_text("damaged")
    change(built, turn)
    assert [outcome.action.value for outcome in restarts.HostRestarts(turn).run().outcomes] == ["updated"]
    assert not any(change.action.is_change for change in built.plan().host_plans["cp1"].changes)


def test_a_restart_that_fails_on_the_new_files_is_run_again_on_the_old(built, turn):
    command = ("sh", "-c", "echo tried >>../log; test $(wc -l <../log) = 2", "a-secret")
    turn = replace(turn, commands={**turn.commands, "kube-scheduler": command})
    change(built, turn)
    reasons = [outcome.reasons[0] for outcome in restarts.HostRestarts(turn).run().outcomes]
    assert ("healthy again" in reasons[0], "the command for kube-scheduler exited with 1" in reasons[1]) == (True, True)
    assert (built.folder / "log").read_text() == "tried\n" * 2


def test_a_server_that_stays_down_stops_later_runs_too(built, turn, monkeypatch):
    change(built, turn)
    monkeypatch.setattr(restarts.Health, "is_healthy", lambda _health, _name: False)
    for _run in range(2):
        assert "kube-scheduler is still not healthy" in restarts.HostRestarts(turn).run().outcomes[0].reasons[0]
        change(built, turn)
