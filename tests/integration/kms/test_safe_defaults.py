"""With default settings, what is wrong is mended or fails: deletions, tenants, pins and admission webhooks."""

import json
import re
from functools import partial

import pytest
import yaml

from tests.sandbox.webhook import webhook
from tests.support.modules import actions, reasons, run_module
from tests.support.syncs import VALUES, assert_refused, converge
from tests.support.workloads import Workload, crashing

POD = {"containers": [{"name": "app", "image": "app"}]}
READER = {**POD, "volumes": [{"name": "v", "secret": {"secretName": "db"}}]}
JOB = {"template": {"spec": {**READER, "restartPolicy": "Never"}}}
TLS = {"tls": [{"secretName": "db"}], "rules": [{"host": "example.com"}]}
USERS = {
    "Pod": ("/api/v1", "pods", {**POD, "imagePullSecrets": [{"name": "db"}], "serviceAccountName": "default"}),
    "CronJob": ("/apis/batch/v1", "cronjobs", {"schedule": "0 0 * * *", "jobTemplate": {"spec": JOB}}),
    "Ingress": ("/apis/networking.k8s.io/v1", "ingresses", TLS),
}


@pytest.fixture
def declared(sync, kms):
    kms.put("/", "default", VALUES)

    def run(*names, **options):
        return sync(endpoint=kms.endpoint, secrets=[{"name": name} for name in names], set_name="all", **options)

    return run


@pytest.mark.parametrize("kind", ["Deployment", *USERS])
def test_a_secret_in_use_is_pruned_only_with_consent_by_name(declared, ns, kind):
    declared("a", "b", "db")
    if kind == "Deployment":
        Workload(ns, "web", annotations={})
    else:
        root, plural, spec = USERS[kind]
        ns.api.post(f"{ns.core}/serviceaccounts", {"metadata": {"name": "default"}})
        ns.api.post(f"{root}/namespaces/{ns.name}/{plural}", {"metadata": {"name": "web"}, "spec": spec})
    rest = partial(declared, "a", "b")
    assert_refused(rest, ns, f"{kind} {ns.name}/web uses it", prune=True, allow_deletion="other/db")
    assert actions(rest(prune=[f"{ns.name}/db"], check=True))["db"] == "deleted"
    assert actions(converge(rest, prune=True, allow_deletion=f"{ns.name}/db"))["db"] == "deleted"


def test_most_of_a_set_goes_only_with_consent(declared, ns):
    declared("a", "b", "c", "d", "db")
    hiding = partial(declared, "a", "b", "x", "y", "z", prune=True)
    for check in (True, False):
        assert "3 of the 5 objects in the set all" in hiding(check=check)["msg"]
    assert_refused(hiding, ns, "together with most of the others")  # They are now only 3 of 8.
    assert (
        converge(partial(declared, *"abcdxyz"), prune=True, allow_deletion=f"{ns.name}/db")["summary"]["deleted"] == 1
    )
    assert converge(partial(declared, *"abxyz"), prune=True)["summary"]["deleted"] == 2


def test_nothing_is_pruned_whose_users_cannot_be_seen(declared, ns, sandbox, api):
    declared("a", "b", "db")
    token = ns.token(("", "secrets", "get list delete"), ("", "configmaps", "list"))
    limited = {"host": api.url, "ca_cert": str(sandbox.root / "pki/ca.crt"), "api_key": token, "prune": True}
    assert_refused(partial(declared, "a", "b"), ns, "it may still be in use", **limited)


@pytest.mark.parametrize("grants", [None, {"other": ["theirs"]}])
def test_the_grant_in_a_refusal_can_be_pasted_and_shows_no_other(sync, ns, kms, grants):
    for name, path in (("own", ns.name), ("db", "shared/db")):
        kms.put(path, "dev", VALUES)
        ns.add_kms_secret(name, "", scope={"secretsPath": path})
    sync = partial(sync, endpoint=kms.endpoint)
    refusal = reasons(sync(allowed_paths=grants), "db")
    assert "theirs" not in refusal
    if grants is None:
        pasted = yaml.safe_load(re.search(r"`(allowed_paths: .*)`", refusal)[1])["allowed_paths"]
        assert not sync(allowed_paths=pasted)["failed"]
    else:
        sync(allowed_paths={**grants, **yaml.safe_load(refusal.partition("`allowed_paths`: ")[2].split(" its ")[0])})
    assert ns.data("db") == VALUES


@pytest.mark.parametrize("path", ["/", "a/{{ lookup('pipe', 'id') }}", "{namespace}"])
def test_no_grant_is_offered_that_would_do_more_than_it_seems_to(sync, ns, kms, path):
    ns.add_kms_secret("db", "", scope={"secretsPath": path})
    assert_refused(sync, ns, "Name a narrower or plainer path", endpoint=kms.endpoint)


def test_a_namespace_that_does_not_exist_is_no_empty_one(sync):
    assert "Namespace misspelt does not exist" in sync(namespace="misspelt")["msg"]


def test_a_pin_is_named_and_fails_an_emergency(sync, ns, vault):
    path = f"secret/{ns.name}/db"
    sync = partial(sync, **vault.options)
    for password in ("leaked", "second"):
        vault.put(path, {"PASSWORD": password})
    sync(secrets=[{"name": "db", "path": path}])
    sync = partial(sync, secrets=[{"name": "db", "path": path, "version": 1}])
    assert f"version 1 of {path}, was 2" in reasons(converge(sync), "db")
    assert [row["reason"] for row in sync()["pinned"]] == [f"pinned to version 1 of {path}"]
    assert_refused(sync, ns, "no new value would reach it", only_path=path, emergency=True)
    assert not sync(only_path=path, emergency=True, allow_pinned=f"{ns.name}/db")["failed"]


@pytest.mark.parametrize("key", ["PASSWORD", "ADDED"])
def test_a_write_that_admission_changes_fails_and_restarts_nothing(declared, ns, kms, sandbox, kubelet, key):
    declared("db")
    web = Workload(ns, "web")
    kms.put("/", "default", {"PASSWORD": b"rotated"})
    with webhook(ns.api, sandbox.root, ns.name, patch=[{"op": "add", "path": f"/data/{key}", "value": "b3RoZXI="}]):
        results = [declared("db") for _run in range(2)]
    assert all("stores something else than we sent, in 'data" in result["msg"] for result in results)
    assert results[0]["changed"]
    assert "b3RoZXI" not in json.dumps(results)
    assert not web.restarted()


def test_admission_may_add_to_a_workload_but_not_undo_its_restart(declared, ns, kms, sandbox, kubelet):
    declared("db")
    Workload(ns, "web")
    sidecar = {"op": "add", "path": "/spec/template/spec/initContainers", "value": [{"name": "mesh", "image": "mesh"}]}
    undoing = {"op": "add", "path": "/spec/template/metadata/annotations", "value": {}}
    kms.put("/", "default", {"PASSWORD": b"rotated"})
    with webhook(ns.api, sandbox.root, ns.name, patch=[undoing], resource="deployments"):
        assert all(actions(declared("db"))["web"] == "failed" for _run in range(2))
    kubelet.crashes = crashing("web")
    with webhook(ns.api, sandbox.root, ns.name, patch=[sidecar], resource="deployments"):
        assert "Its rollout took over" in declared("db", restart_timeout=0.3)["msg"]


@pytest.mark.parametrize(("seconds", "cause"), [(1, "webhook edit.example.com"), (5, "An admission webhook may hang")])
def test_a_webhook_that_hangs_fails_its_namespace_alone(ns, new_namespace, kms, sandbox, kubelet, seconds, cause):
    lab = new_namespace()
    entries = [{"name": "db", "namespace": space.name} for space in (ns, lab)]
    sync = partial(run_module, "kms_secret_sync", kubeconfig=str(sandbox.admin_conf), endpoint=kms.endpoint)
    kms.put("/", "default", VALUES)
    sync(secrets=entries)
    web = Workload(ns, "web")
    kms.put("/", "default", {"PASSWORD": b"rotated"})
    with webhook(ns.api, sandbox.root, lab.name, patch=None, seconds=seconds):
        result = sync(secrets=entries, request_timeout=3)
    assert cause in result["msg"]
    assert [row["namespace"] for row in result["outcomes"] if row["action"] == "failed"] == [lab.name]
    assert web.restarted()


def test_a_resources_text_stays_text_and_within_the_results_cap(sync, declare, ns):
    declare(target={"secretType": "\x1b[2J"})
    declare("long", target={"secretName": "n" * 900_000})
    declare("keyed", scope={"keys": ["k" * 900_000]})
    result = sync()
    assert result["summary"]["failed"] == 3
    assert len(json.dumps(result)) < 10_000
    assert "\\u001b" not in json.dumps(result)
