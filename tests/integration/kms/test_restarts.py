"""Restarts after a change. No controller runs here, so the tests write each rollout's status."""

import pytest

from tests.sandbox.faulty_http import LOSE_ANSWER, once
from tests.support.modules import actions, run_module, run_module_apart
from tests.support.objects import add_open_crd, remove_crd
from tests.support.proxy import status
from tests.support.syncs import VALUES, converge, writes_a_secret

OPT_IN = {"secrets.lux.network/auto-reload": "true"}
USES = {
    "deployments": {"containers": [{"envFrom": [{"secretRef": {"name": "db"}}]}]},
    "statefulsets": {
        "containers": [{"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "USER"}}}]}]
    },
    "daemonsets": {
        "containers": [{}],
        "volumes": [{"name": "v", "projected": {"sources": [{"secret": {"name": "db"}}]}}],
    },
}


class Workload:
    def __init__(self, ns, name, plural="deployments", annotations=OPT_IN, pod=None, **spec):
        pod = pod or USES[plural]
        pod = {**pod, "containers": [{"name": "app", "image": "app", **pod["containers"][0]}]}
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
        collection = f"/apis/apps/v1/namespaces/{ns.name}/{plural}"
        self.api, self.path = ns.api, f"{collection}/{name}"
        self._template = ns.api.post(
            collection, {"metadata": {"name": name, "annotations": annotations}, "spec": spec}
        )["spec"]["template"]

    def restarted(self):
        """Since this was last asked."""
        before, self._template = self._template, self.api.get(self.path)["spec"]["template"]
        return before != self._template

    def report(self, *, healthy):
        counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "desiredNumberScheduled")
        counts = dict.fromkeys((*counts, "updatedNumberScheduled", "numberAvailable"), 1)
        stalled = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
        state = {**counts, "conditions": []} if healthy else {"updatedReplicas": 0, "conditions": [stalled]}
        generation = self.api.get(self.path)["metadata"]["generation"]
        self.api.patch(f"{self.path}/status", {"status": {**state, "observedGeneration": generation}})


@pytest.fixture
def rotate(sync, declare, kms):
    declare()
    sync()
    return lambda value=b"rotated": kms.put("db", "dev", {"PASSWORD": value})


def restarts(request):
    return request.is_write and b"kms-revision" in request.body


def test_those_that_opt_in_restart_once_and_the_others_are_listed(sync, ns, rotate):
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
def test_first_adoption_restarts_nothing(sync, declare, ns, proxy, theirs):
    declare()
    Workload(ns, "web")
    if theirs:
        ns.add_secret("db", theirs)
    result = converge(sync, take_over=True)
    assert not [request for request in proxy.writes if "/deployments" in request.path]
    assert len(result["not_restarted"]) == (theirs not in (None, VALUES))


def test_a_run_that_ends_between_the_secret_and_the_restart_is_finished_by_the_next(sync, ns, proxy, rotate):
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


def test_a_replacement_that_meets_a_conflict_still_restarts_in_that_run(sync, ns, proxy, rotate):
    web = Workload(ns, "web")
    ns.api.patch(f"{ns.secrets}/db", {"immutable": True})
    rotate()
    proxy.intercept = once(status(409), lambda request: request.method == "POST" and request.is_write)
    assert (sync(allow_replace=True)["failed"], web.restarted()) == (False, True)


def test_overlapping_runs_restart_once(sync, ns, proxy, rotate, sandbox):
    Workload(ns, "web")
    rotate()
    other = {"kubeconfig": str(sandbox.admin_conf), "namespace": ns.name}
    seen = []
    proxy.intercept = once(lambda: seen.append(actions(run_module_apart("kms_secret_sync", **other))), restarts)
    assert [actions(sync())["web"], seen[0]["web"]] == ["unchanged", "updated"]


def test_batches_stop_at_a_failed_rollout_until_it_has_recovered(sync, ns, proxy, rotate):
    workloads = {name: Workload(ns, name) for name in "abc"} | {"d": Workload(ns, "d", "statefulsets")}
    broken = {"b"}

    def act_as_the_controller(request):
        if request.method == "GET" and (name := request.path.rpartition("/")[2]) in workloads:
            workloads[name].report(healthy=name not in broken)

    proxy.intercept = act_as_the_controller
    rotate()
    for restarted in ("ab", ""):
        result = sync(restart_batch=1)
        assert f"Deployment {ns.name}/b: Its rollout has stalled" in result["msg"]
        assert [name for name, workload in workloads.items() if workload.restarted()] == list(restarted)
        assert [row["name"] for row in result["not_restarted"]] == ["c", "d"]
    assert sync(restart_batch=1, check=True)["msg"] == result["msg"]
    broken.clear()
    assert not sync(restart_batch=1)["failed"]
    assert [name for name, workload in workloads.items() if workload.restarted()] == ["c", "d"]


def test_the_last_rollout_fails_each_run_while_it_is_stalled(sync, ns, rotate):
    workload = Workload(ns, "web")
    rotate()
    sync()
    workload.report(healthy=False)
    for check in (True, False):
        assert "Its rollout has stalled" in sync(restart_batch=1, check=check)["msg"]
    workload.report(healthy=True)
    assert not sync(restart_batch=1)["failed"]


@pytest.mark.parametrize("plural", USES)
def test_a_restart_that_has_left_old_pods_is_named_until_they_are_gone(sync, ns, rotate, plural):
    workload = Workload(ns, "web", plural)
    rotate()
    sync()
    counts = {"desiredNumberScheduled": 1, "currentNumberScheduled": 1} if plural == "daemonsets" else {"replicas": 1}
    ns.api.patch(f"{workload.path}/status", {"status": counts})
    result = sync()
    assert [row["reason"] for row in result["not_restarted"]] == ["its restart has not yet replaced every pod"]
    assert (len(result["warnings"]), result["changed"]) == (1, False)
    workload.report(healthy=True)
    assert sync()["not_restarted"] == []


def test_someone_elses_later_rollout_is_not_taken_for_our_restart(sync, ns, rotate):
    workload = Workload(ns, "web")
    rotate()
    sync()
    workload.report(healthy=True)
    ns.api.patch(workload.path, {"spec": {"replicas": 2}})
    workload.report(healthy=False)
    assert sync(restart_batch=1)["failed"]
    ns.api.patch(workload.path, {"spec": {"template": {"spec": {"hostname": "changed"}}}})
    workload.report(healthy=False)
    result = sync(restart_batch=1)
    assert (result["failed"], result["warnings"], result["not_restarted"]) == (False, [], [])


def test_a_rollout_that_never_ends_times_out(sync, ns, rotate):
    Workload(ns, "agent", "daemonsets")
    rotate()
    assert "took over 0.3 s" in sync(restart_batch=5, restart_timeout=0.3)["msg"]


def test_without_rights_on_workloads_a_change_warns(sandbox, ns, kms):
    options = {"kubeconfig": str(sandbox.admin_conf), "api_key": ns.token(("", "secrets", "get create update"))}
    options.update(endpoint=kms.endpoint, secrets=[{"name": "db", "namespace": ns.name}])
    warnings = []
    for value, restart in ((b"1", None), (b"2", None), (b"3", False)):
        kms.put("/", "default", {"A": value})
        warnings.append(len(run_module("kms_secret_sync", restart=restart, **options)["warnings"]))
    assert warnings == [0, 1, 0]
    assert "may not list deployments.apps" in run_module("kms_secret_sync", restart=True, **options)["msg"]


def test_pods_that_a_partition_holds_back_are_named(sync, ns, rotate):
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


def test_an_argo_rollout_is_named_with_the_way_to_restart_it(sync, api, ns, rotate):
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
    result = converge(sync)
    remove_crd(api, "rollouts.argoproj.io")
    assert [row["name"] for row in result["not_restarted"] if row["kind"] == "Rollout"] == ["borrowing", "own"]
    assert all("kubectl argo rollouts restart" in warning for warning in result["warnings"])
    assert len(result["warnings"]) == 2
