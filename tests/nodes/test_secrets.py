"""Secrets on a real cluster: restarts of real pods, and the sync as a pod of its own."""

import base64
import json
import secrets
import shutil
import time
from pathlib import Path

import pytest

from tests.nodes.cluster import Cluster
from tests.nodes.hosts import HUB
from tests.nodes.rootfs import IMAGE
from tests.nodes.sync_image import SYNC_IMAGE, write_image
from tests.sandbox.processes import wait_until
from tests.sandbox.vault_cluster import RaftNode
from tests.support.leaks import leaks
from tests.support.playbooks import run_playbook

READER = 'echo "$PASSWORD" >/seen; [ "$PASSWORD" != broken ] && sleep infinity'
OF_THE_SYNC = "-n keelson-system"


@pytest.fixture(scope="module")
def cluster():
    running = Cluster(1)
    try:
        running.start_with_kubeadm_alone()
        running.kubectl("create namespace shop")
        yield running
    finally:
        running.remove()


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    node = RaftNode(tmp_path_factory.mktemp("vault"), HUB)
    node.start()
    try:
        node.initialise()
        yield node
    finally:
        node.stop()


@pytest.fixture
def play(cluster, vault):
    def run(playbook, **variables):
        kubeconfig = cluster.control_planes[0].run("cat /etc/kubernetes/admin.conf")
        variables.update(cluster_connection={"kubeconfig_content": kubeconfig}, kms_store="vault")
        return run_playbook(
            playbook, variables=variables, environment={"VAULT_ADDR": vault.url, "VAULT_TOKEN": vault.token}
        )

    return run


def add_reader(cluster, name):
    container = {
        "name": "app",
        "image": IMAGE,
        "command": ["sh", "-c", READER],
        "envFrom": [{"secretRef": {"name": "db"}}],
    }
    pod = {"containers": [container], "terminationGracePeriodSeconds": 0}
    spec = {"minReadySeconds": 2, "selector": {"matchLabels": {"app": name}}}
    spec["template"] = {"metadata": {"labels": {"app": name}}, "spec": pod}
    metadata = {"name": name, "namespace": "shop", "annotations": {"keelson.cluster/auto-reload": "true"}}
    cluster.kubectl(
        "create -f -", json.dumps({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
    )


def test_a_rotated_password_restarts_real_pods_and_one_that_crashes_them_stops_at_the_first_batch(cluster, vault, play):
    def rotate(password, **variables):
        vault.put("secret/shop/db", {"PASSWORD": password})
        entries = [{"name": "db", "namespace": "shop", "path": "secret/shop/db"}]
        return play("reconcile", kms_secrets=entries, **variables)

    def seen():
        return [cluster.kubectl(f"-n shop exec deployment/{name} -- cat /seen").strip() for name in "abcd"]

    def restarted_for():
        listing = json.loads(cluster.kubectl("-n shop get deployments -o json"))["items"]
        return [item["spec"]["template"]["metadata"]["annotations"]["keelson.cluster/kms-revision"] for item in listing]

    assert rotate("first").ok
    for name in "abcd":
        add_reader(cluster, name)
    cluster.kubectl("-n shop wait --for condition=Available deployments --all --timeout 90s --request-timeout 90s")
    assert rotate("second").failures == {}
    assert seen() == ["second"] * 4

    before = restarted_for()
    assert (
        "Deployment shop/a: Its rollout took over 10 s"
        in rotate("broken", kms_restart_timeout=10).failures["localhost"]
    )
    assert [old != new for old, new in zip(before, restarted_for(), strict=True)] == [True, True, True, False]
    assert rotate("third").failures == {}
    assert seen() == ["third"] * 4
    cluster.kubectl("-n shop delete deployments --all")


def resource(name):
    scope = {"universalAuth": {"secretsScope": {"secretsPath": f"secret/shop/{name}"}}}
    spec = {"authentication": scope, "managedSecretReference": {"secretName": name}}
    return {"apiVersion": "secrets.lux.network/v1alpha1", "kind": "KMSSecret", "metadata": {"name": name}, "spec": spec}


def trust_the_cluster(vault, cluster):
    authority = cluster.control_planes[0].run("cat /etc/kubernetes/pki/ca.crt")
    vault.call("POST", "sys/auth/kubernetes", {"type": "kubernetes"})
    reviewer = {"kubernetes_host": f"https://{cluster.balancer.address}", "kubernetes_ca_cert": authority}
    vault.call("POST", "auth/kubernetes/config", {**reviewer, "disable_local_ca_jwt": True})
    role = {"bound_service_account_names": "keelson-sync", "bound_service_account_namespaces": "keelson-system"}
    role["token_policies"] = [vault.policy({"secret/data/shop/*": "read"})]
    vault.call("POST", "auth/kubernetes/role/keelson-sync", role)


def test_the_sync_runs_as_a_pod(cluster, vault, play, tmp_path):
    worker, planted = cluster.workers[0], {name: secrets.token_urlsafe() for name in ("first", "second", "later")}

    def holds(name, password):
        data = cluster.kubectl(f"-n shop get secret {name} -o jsonpath={{.data.PASSWORD}}", check=False)
        return base64.b64decode(data).decode() == password

    def declare(password, *names):
        for name in names:
            vault.put(f"secret/shop/{name}", {"PASSWORD": password})
        cluster.kubectl(
            "-n shop create -f -", json.dumps({"apiVersion": "v1", "kind": "List", "items": list(map(resource, names))})
        )

    def seconds_until(condition, what, limit):
        started = time.monotonic()
        wait_until(condition, what, limit)
        return time.monotonic() - started

    def usage():
        """Returns the pod's seconds of CPU, and its peak of memory in MB."""
        fields, status = worker.run(
            "cd /proc/$(grep -l 'plugin_utils[.]agent' /proc/[0-9]*/cmdline | cut -d/ -f3); cat stat; grep VmHWM status"
        ).splitlines()
        return sum(map(int, fields.split()[13:15])) / 100, int(status.split()[1]) / 1024

    shutil.move(write_image(tmp_path), Path(f"/proc/{worker._init}/root/var/lib/containerd/sync.tar"))
    worker.run("ctr -n k8s.io images import /var/lib/containerd/sync.tar")
    trust_the_cluster(vault, cluster)
    cluster.kubectl("create namespace keelson-system")
    cluster.kubectl("label namespace keelson-system pod-security.kubernetes.io/enforce=restricted")
    assert play("install", install_image=SYNC_IMAGE, install_wait_timeout=120).failures == {}

    declare(planted["first"], *(f"s{number}" for number in range(99)))
    wait_until(lambda: holds("s98", planted["first"]), "the first 99 Secrets")
    declare(planted["first"], "new")
    arrival = seconds_until(lambda: holds("new", planted["first"]), "the new resource's Secret", 10)
    time.sleep(3)
    (cpu_before, _memory), started = usage(), time.monotonic()
    vault.put("secret/shop/new", {"PASSWORD": planted["second"]})
    change = seconds_until(lambda: holds("new", planted["second"]), "the changed value", 70)
    cpu, megabytes = usage()
    share = (cpu - cpu_before) / (time.monotonic() - started)
    print(
        f"A new resource: {arrival:.1f} s. A changed value: {change:.0f} s. {share:.1%} of a core, {megabytes:.0f} MB."
    )
    assert share < 0.05
    assert megabytes < 150

    vault.stop()
    cluster.control_planes[0].run("crictl stop $(crictl ps --quiet --name kube-apiserver)")
    vault.start()
    vault.unseal()
    wait_until(lambda: cluster.kubectl("get --raw /readyz", check=False), "the API server", 120)
    declare(planted["later"], "later")
    wait_until(lambda: holds("later", planted["later"]), "a Secret after both restarts", 70)
    assert cluster.kubectl(f"{OF_THE_SYNC} get pods -o jsonpath={{..restartCount}}") == "0"
    log = cluster.kubectl(f"{OF_THE_SYNC} logs deployment/keelson-sync")
    assert "updated Secret shop/new" in log
    assert not leaks(log, {name: password.encode() for name, password in planted.items()})

    assert play("install", install_state="absent").failures == {}
    assert cluster.kubectl(f"{OF_THE_SYNC} get deployments -o name") == ""
    assert holds("later", planted["later"])
