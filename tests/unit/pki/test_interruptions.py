"""A run that is killed anywhere is finished by the next, and two runs can overlap."""

import os
import shutil
from itertools import count

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.pki.authority.sign import sign
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.install import install
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.request import request
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, Fleet, changes, killed_at_rename


@pytest.fixture
def pair_of_hosts(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # only the process dies here, so this is just slow
    return Fleet(tmp_path / "hosts").add("vault", AUTHORITY).add("cp", CONTROL_PLANE)


def test_a_first_run_killed_at_each_rename(pair_of_hosts):
    fleet = pair_of_hosts
    fleet.run()
    clean = fleet.files().keys()
    for point in count():
        shutil.rmtree(fleet.folder)
        if not killed_at_rename(point, fleet.run):
            break
        placed = {name: content for name, content in fleet.files().items() if name in clean}
        assert fleet.run().refusals == {}
        assert fleet.files().keys() == clean
        assert placed.items() <= fleet.files().items()
        assert changes(fleet.plan()) == {}
    assert point > 50


def test_an_interrupted_swap_is_finished_with_the_key_that_was_staged(pair_of_hosts):
    fleet = pair_of_hosts
    fleet.run()
    fleet.hosts["cp"]["api_sans"] = ["new.example.com"]
    assert killed_at_rename(3, fleet.run)  # the key has moved in, and its certificate has not
    halfway = fleet.files()

    reasons = changes(fleet.run())
    assert list(reasons.values()) == ["finishes an interrupted run's work on pki/apiserver.crt"]
    assert fleet.files()["cp/pki/apiserver.key"] == halfway["cp/pki/apiserver.key"]
    assert fleet.files()["cp/pki/apiserver.crt"] == halfway["cp/pki/.apiserver.crt.new"]
    assert changes(fleet.plan()) == {}


def test_two_first_runs_in_lockstep_agree(pair_of_hosts):
    host_plans = [host_plan for _run in range(2) for host_plan in pair_of_hosts.plan().host_plans.values()]
    requests = [request(host_plan) for host_plan in host_plans]
    grants = [sign(host_plan, sent) for host_plan, sent in zip(host_plans, requests)]
    reports = [install(host_plan, signed) for host_plan, signed in zip(host_plans, grants)]
    assert {outcome.action.value for report in reports for outcome in report.outcomes} == {"created"}
    assert changes(pair_of_hosts.plan()) == {}
