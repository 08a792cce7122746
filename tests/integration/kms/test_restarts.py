"""Restarts after a change. No controller runs here, so the sandbox or the test writes each rollout's status."""

from functools import partial

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core import progress
from tests.sandbox.faulty_http import LOSE_ANSWER, once
from tests.support.modules import actions, run_module, run_module_apart
from tests.support.objects import add_open_crd, remove_crd
from tests.support.proxy import status
from tests.support.schedules import clock
from tests.support.syncs import VALUES, assert_refused, converge, granted, writes_a_secret
from tests.support.workloads import OPT_IN, STALLED, USES, Workload, crashing


@pytest.fixture
def rotate(sync, declare, kms):
    declare()
    sync()
    return lambda value=b"rotated": kms.put("db", "dev", {"PASSWORD": value})


def restarts(request):
    return request.is_write and b"kms-revision" in request.body


def test_those_that_opt_in_restart_once_and_the_others_are_listed(sync, ns, rotate, kubelet):
    ours = [Workload(ns, plural, plural) for plural in USES]
    others = [Workload(ns, "silent", annotations={}), Workload(ns, "paused", paused=True)]
    others.append(Workload(ns, "unrelated", pod={"containers": [{"envFrom": [{"configMapRef": {"name": "db"}}]}]}))
    assert not sync()["changed"]
    for value in (b"one", b"two"):
        rotate(value)
        result = converge(sync)
        assert [workload.restarted() for workload in ours + others] == [True] * 3 + [False] * 3
        assert [row["name"] for row in result["not_restarted"]] == ["paused", "silent"]
    revision = ns.secret("db")["metadata"]["annotations"]["keelson.cluster/revision"]
    seen = ns.api.get(ours[0].path)["metadata"]["annotations"]["keelson.cluster/kms-seen"]
    assert seen == f'{{"entries":{{"Secret/db":"{revision}"}},"format":1}}'
    Workload(ns, "newcomer")
    assert not sync()["changed"]
    ns.api.patch(others[1].path, {"spec": {"paused": False}})
    assert actions(converge(sync)) == {"db": "unchanged", "paused": "updated"}


@pytest.mark.parametrize("theirs", [VALUES, {**VALUES, "USER": b"stale"}, None])
def test_a_first_sync_restarts_running_pods_unless_they_have_its_values(sync, declare, ns, kubelet, theirs):
    declare()
    web = Workload(ns, "web")
    web.report(healthy=True)
    if theirs:
        ns.add_secret("db", theirs)
    converge(sync, take_over=True)
    assert web.restarted() == (theirs != VALUES)


def test_pods_that_wait_for_a_new_secret_are_left_alone(sync, declare, ns, proxy):
    declare()
    Workload(ns, "web")
    converge(sync)
    assert not [request for request in proxy.writes if "/deployments" in request.path]


def test_a_run_that_ends_between_the_secret_and_the_restart_is_finished_by_the_next(sync, ns, proxy, rotate, kubelet):
    web = Workload(ns, "web")
    rotate()
    proxy.intercept = lambda request: status(400) if restarts(request) else None
    assert (actions(sync()), web.restarted()) == ({"db": "updated", "web": "failed"}, False)
    proxy.intercept = once(LOSE_ANSWER, restarts)
    assert (actions(converge(sync)), web.restarted()) == ({"db": "unchanged", "web": "updated"}, True)


def test_a_secret_waits_for_its_workloads_record_and_a_failed_write_restarts_nothing(sync, ns, proxy, rotate):
    web = Workload(ns, "web")
    rotate()
    proxy.intercept = lambda r: status(400) if r.is_write and "/deployments" in r.path else None
    assert ("held back" in sync()["msg"], ns.data("db")) == (True, VALUES)
    proxy.intercept = lambda request: status(400) if writes_a_secret(request) else None
    assert (sync()["failed"], web.restarted()) == (True, False)


def test_a_replacement_that_meets_a_conflict_still_restarts_in_that_run(sync, ns, proxy, rotate, kubelet):
    web = Workload(ns, "web")
    ns.api.patch(f"{ns.secrets}/db", {"immutable": True})
    rotate()
    proxy.intercept = once(status(409), lambda request: request.method == "POST" and request.is_write)
    assert (sync(allow_replace=True)["failed"], web.restarted()) == (False, True)


def test_overlapping_runs_restart_once(sync, ns, kms, proxy, rotate, sandbox, kubelet):
    Workload(ns, "web")
    rotate()
    other = {"kubeconfig": str(sandbox.admin_conf), "namespace": ns.name}
    other.update(granted(kms))
    seen = []
    proxy.intercept = once(lambda: seen.append(actions(run_module_apart("kms_secret_sync", **other))), restarts)
    assert [actions(sync())["web"], seen[0]["web"]] == ["unchanged", "updated"]


def test_batches_stop_at_a_failed_rollout_until_it_has_recovered(sync, ns, rotate, kubelet):
    workloads = {name: Workload(ns, name) for name in "abcd"} | {"e": Workload(ns, "e", "statefulsets")}
    kubelet.crashes = crashing("b")
    sync = partial(sync, restart_timeout=2)
    rotate()
    for restarted in ("abc", ""):
        result = sync()
        assert f"Deployment {ns.name}/b: Its rollout took over 2 s" in result["msg"]
        assert [name for name, workload in workloads.items() if workload.restarted()] == list(restarted)
        assert [row["name"] for row in result["not_restarted"]] == ["d", "e"]
    assert sync(check=True)["msg"] == result["msg"]
    workloads["b"].report(healthy=True)
    assert not sync(restart_timeout=30)["failed"]
    assert [name for name, workload in workloads.items() if workload.restarted()] == ["d", "e"]
    assert not sync()["changed"]


def test_a_stalled_restart_holds_up_no_other_value_and_is_mended_by_a_rollback(sync, ns, kms, declare, rotate, kubelet):
    declare("mail")
    web = Workload(ns, "web")
    mailer = Workload(ns, "mailer", pod={"containers": [{"envFrom": [{"secretRef": {"name": "mail"}}]}]})
    sync()
    mailer.restarted()
    kubelet.crashes = crashing("web")
    rotate()
    assert actions(sync(restart_timeout=0.3))["web"] == "updated"
    kms.put("mail", "dev", {"PASSWORD": b"rotated"})
    ns.api.patch(f"{web.path}/status", {"status": {"conditions": [STALLED]}})
    assert actions(sync(), "Deployment") == {"web": "failed", "mailer": "updated"}
    kubelet.crashes = crashing()
    rotate(VALUES["PASSWORD"])
    assert actions(converge(sync), "Deployment") == {"web": "updated"}


@pytest.mark.parametrize("plural", USES)
def test_a_restart_that_never_ends_fails_each_run_at_once_until_it_has(sync, ns, rotate, plural, monkeypatch):
    workload = Workload(ns, "web", plural)
    rotate()
    assert "took over 0.3 s" in sync(restart_timeout=0.3)["msg"]
    workload.report(healthy=False)
    with clock(3600):
        monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("A run with nothing to do has waited."))
        for check in (True, False):
            assert "took over 300 s" in sync(check=check)["msg"]
        assert not sync(allow_old_values=[f"{ns.name}/web"])["failed"]
    workload.report(healthy=True)
    assert [row["reasons"] for row in converge(sync)["outcomes"] if row["name"] == "web"] == [["its restart has ended"]]
    workload.report(healthy=False)  # A pod that fails later is no longer our restart's fault.
    assert not sync()["failed"]


def test_a_long_wait_says_what_it_waits_for(sync, ns, rotate, monkeypatch):
    Workload(ns, "web")
    rotate()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.1)
    lines = []
    with progress.shown_by(lines.append):
        sync(restart_timeout=1)
    assert any(line.startswith(f"Waiting for Deployment {ns.name}/web to roll out") for line in lines)


def test_someone_elses_later_rollout_is_not_taken_for_our_restart(sync, ns, rotate):
    workload = Workload(ns, "web")
    rotate()
    assert sync(restart_timeout=0.3)["failed"]
    ns.api.patch(workload.path, {"spec": {"replicas": 2}})
    assert sync(restart_timeout=0.3)["failed"]
    ns.api.patch(workload.path, {"spec": {"template": {"spec": {"hostname": "changed"}}}})
    result = sync()
    assert (result["failed"], result["warnings"], result["not_restarted"]) == (False, [], [])


def test_pods_that_only_a_deletion_replaces_fail_until_they_are_deleted(sync, ns, rotate, kubelet):
    agent = Workload(ns, "agent", "daemonsets", updateStrategy={"type": "OnDelete"})
    web = Workload(ns, "web")
    kubelet.crashes = crashing("agent")  # One of its two pods is still of the old template.
    rotate()
    for _run in range(2):
        assert "replaced only when deleted" in sync(restart_batch=1)["msg"]
    assert web.restarted()
    agent.report(healthy=True)
    assert not sync()["failed"]


def test_without_rights_on_workloads_a_change_waits_for_consent(sandbox, ns, kms):
    options = {"kubeconfig": str(sandbox.admin_conf), "api_key": ns.token(("", "secrets", "get create update"))}
    sync = partial(run_module, "kms_secret_sync", endpoint=kms.endpoint, namespace=ns.name, **options)
    sync = partial(sync, secrets=[{"name": "db"}])
    kms.put("/", "default", {"A": b"1"})
    assert not sync()["failed"]
    for value, consent in ((b"2", {"restart": False}), (b"3", {"allow_old_values": f"{ns.name}/*"})):
        kms.put("/", "default", {"A": value})
        assert_refused(sync, ns, "may not list")
        assert converge(sync, **consent)["warnings"] == []
        assert ns.data("db") == {"A": value}
    assert "may not list deployments.apps" in sync(restart=True)["msg"]


def test_pods_that_a_partition_holds_back_are_named(sync, ns, rotate, kubelet):
    held, half = (
        Workload(ns, name, "statefulsets", replicas=4, updateStrategy={"rollingUpdate": {"partition": partition}})
        for name, partition in (("held", 4), ("half", 2))
    )
    rotate()
    result = sync()
    assert {row["name"]: row["reason"] for row in result["not_restarted"]} == {
        "half": "its partition holds back 2 of its 4 pods",
        "held": "its partition holds back every pod",
    }
    assert (held.restarted(), half.restarted(), len(result["warnings"])) == (False, True, 2)
    assert [row["name"] for row in sync()["not_restarted"]] == ["held"]
    ns.api.patch(held.path, {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}})
    assert (sync()["not_restarted"], held.restarted()) == ([], True)


def test_an_argo_rollout_fails_each_run_until_someone_restarts_it(sync, api, ns, rotate):
    rollouts = add_open_crd(api, "argoproj.io/v1alpha1", "Rollout").format(ns.name)
    Workload(ns, "template", annotations={}, replicas=0)
    specs = {
        "own": {"template": {"spec": USES["deployments"]}},
        "borrowing": {"workloadRef": {"kind": "Deployment", "name": "template"}},
        "malformed": {"template": "x"},
    }
    for name, spec in specs.items():
        metadata = {"name": name, "annotations": OPT_IN}
        api.post(
            rollouts, {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": metadata, "spec": spec}
        )
    rotate()
    try:
        for check in (True, False, False):
            result = sync(check=check)
            assert actions(result, "Rollout") == {"borrowing": "failed", "own": "failed"}
            assert "kubectl argo rollouts restart" in result["msg"]
        api.patch(f"{rollouts}/own", {"spec": {"restartAt": "2027-01-01T00:00:00Z"}})
        assert actions(sync(), "Rollout") == {"borrowing": "failed"}
        assert not sync(allow_old_values=f"{ns.name}/borrowing")["failed"]
    finally:
        remove_crd(api, "rollouts.argoproj.io")
