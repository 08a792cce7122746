"""The playbook `install`, and the pod's program as a process with the pod's account. `make nodes` runs the real pod."""

import json
import secrets
import sys
from functools import partial

import pytest
import urllib3

from ansible_collections.keelson.cluster.plugins.module_utils.fleet.agent.changes import note_event
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.agent.passes import Passes
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.model import ClusterReport
from tests.sandbox.kubelet import Kubelet
from tests.sandbox.processes import free_port, server, wait_until
from tests.support.leaks import leaks
from tests.support.modules import actions, run_module
from tests.support.objects import token_of
from tests.support.playbooks import run_playbook

SYSTEM = "namespaces/keelson-system"
DEPLOYMENT = f"/apis/apps/v1/{SYSTEM}/deployments/keelson-sync"


@pytest.fixture
def install(sandbox, api):
    run = partial(run_module, "cluster_install", kubeconfig=str(sandbox.admin_conf), image="keelson:1")
    with Kubelet(api, "keelson-system") as kubelet:
        run.kubelet = kubelet
        yield run
    run(state="absent")


def settings_in(api):
    return api.get(f"/api/v1/{SYSTEM}/configmaps/keelson-sync")["data"]


def test_the_playbook_carries_the_inventorys_settings_over_and_no_secret(install, sandbox, api, ns, tmp_path):
    token = secrets.token_urlsafe()
    variables = {"install_image": "keelson:1", "kms_store": "vault", "kms_vault_token": token, "kms_prune": True}
    variables.update(kms_secrets=[{"name": "db", "values": {"A": token}}], install_variables={"kms_restart_batch": 1})
    environment = {"KUBECONFIG": str(sandbox.admin_conf), "VAULT_ADDR": "https://vault.invalid"}
    environment["VAULT_CACERT"] = str(sandbox.root / "pki/ca.crt")
    run = run_playbook("install", variables=variables, environment=environment)
    assert (run.failures, run.leaks({"token": token.encode()})) == ({}, [])
    files = settings_in(api)
    assert json.loads(files["settings.json"])["variables"] == {
        "kms_store": "vault",
        "kms_prune": True,
        "kms_restart_batch": 1,
        "kms_vault_addr": "https://vault.invalid",
        "kms_vault_ca_cert": "/etc/keelson/kms_vault_ca_cert.crt",
        "kms_vault_role": "keelson-sync",
        "tunnel_resources": True,
    }
    assert files["kms_vault_ca_cert.crt"].startswith("-----BEGIN CERTIFICATE")


def test_a_day_in_the_life_of_the_deployment(install, api, new_namespace):
    assert actions(install(check=True), "Deployment") == {"keelson-sync": "created"}
    assert api.get(DEPLOYMENT) is None
    assert not install(environment_secret="login")["failed"]
    assert not install(environment_secret="login")["changed"]
    before = api.get(DEPLOYMENT)["spec"]["template"]
    install(interval=30)
    after = api.get(DEPLOYMENT)["spec"]["template"]
    assert "envFrom" not in after["spec"]["containers"][0]
    assert after["metadata"]["annotations"] != before["metadata"]["annotations"]

    restricted = new_namespace(**{"pod-security.kubernetes.io/enforce": "restricted"})
    api.post(f"{restricted.core}/serviceaccounts", {"metadata": {"name": "keelson-sync"}})
    assert api.post(f"{restricted.core}/pods", {"metadata": {"name": "sync"}, "spec": after["spec"]})

    install.kubelet.crashes = lambda workload: True
    assert "has not taken a pass" in install(image="broken:1", wait_timeout=0.5)["msg"]
    assert "would be readable in a ConfigMap" in install(variables={"kms_vault_token": "a"})["msg"]
    assert set(actions(install(state="absent")).values()) == {"deleted"}
    assert api.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/kmssecrets.secrets.lux.network")


def test_the_program_syncs_on_a_change_and_outlives_a_failed_pass(install, sandbox, api, ns, kms, tmp_path):
    install(variables={"kms_endpoint": kms.endpoint, "kms_namespace": ns.name, "tunnel_resources": True}, interval=3600)
    (tmp_path / "settings.json").write_text(settings_in(api)["settings.json"])
    program = api.get(DEPLOYMENT)["spec"]["template"]["spec"]["containers"][0]["command"][1:-1]
    login = {"K8S_AUTH_HOST": api.url, "K8S_AUTH_API_KEY": token_of(api, "sync")}
    login["K8S_AUTH_SSL_CA_CERT"] = str(sandbox.root / "pki/ca.crt")
    port, pool, password = free_port(), urllib3.PoolManager(retries=False), secrets.token_urlsafe().encode()

    def get(path):
        try:
            reply = pool.request("GET", f"http://127.0.0.1:{port}{path}")
        except urllib3.exceptions.HTTPError:
            return None
        return reply.status == 200 and (reply.data.decode() or "ok")

    command = [sys.executable, *program, f"{tmp_path}/settings.json", "127.0.0.1", str(port)]
    with server(command, tmp_path / "log", lambda: get("/readyz"), login):
        ns.add_kms_secret("bad", "", scope={"secretsPath": f"{ns.name}/nothing"})
        wait_until(lambda: 'failures{cluster="local",mode="run"} 1' in get("/metrics"), "the failed pass")
        kms.put(ns.name, "dev", {"PASSWORD": password})
        ns.add_kms_secret("db", "", scope={"secretsPath": ns.name})
        wait_until(lambda: ns.data("db") == {"PASSWORD": password}, "the Secret")
        wait_until(lambda: f"created Secret {ns.name}/db" in (tmp_path / "log").read_text(), "its line in the log")
        assert get("/livez")
    assert not leaks(
        (tmp_path / "log").read_text(), {"password": password, "token": login["K8S_AUTH_API_KEY"].encode()}
    )


def test_our_own_write_of_a_status_causes_no_pass():
    def event(kind="MODIFIED", **metadata):
        return {"type": kind, "object": {"metadata": {"uid": "1", "generation": 1, **metadata}}}

    events = [event("ADDED"), event(resourceVersion="2"), event(generation=2), event(generation=2, labels={"a": "b"})]
    seen = {}
    assert [note_event(one, seen) for one in (*events, event("DELETED"))] == [True, False, True, True, True]


def test_the_liveness_probe_fails_once_passes_have_stopped(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    passes = Passes(lambda: ClusterReport("local", ()), 60, lambda line: None)
    now[0] = 350
    assert passes.is_alive
    now[0] = 370
    assert not passes.is_alive
    passes.take_one()
    assert passes.is_alive
