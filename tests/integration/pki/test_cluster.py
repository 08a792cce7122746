"""The work on a running cluster that needs no kubelet, against the real API server."""

import socket
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import AlteredError
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.aggregated import (
    API_SERVICES,
    check_api_services,
)
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.api import NodeApi
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.check import check_cluster
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.dependants import find_dependants
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.pods import restart_pods
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.publish import publish
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.work import finish_roll
from ansible_collections.keelson.cluster.plugins.module_utils.pki.config.settings import parse_settings
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.restarts import (
    ClusterPlan,
    Moment,
    NodeChoice,
    PodRestarts,
)
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.kubeconfigs import Kubeconfig
from tests.support.pki_hosts import CONTROL_PLANE, variables

CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
DURING = ClusterPlan((), (), trusted=("old", "new"), signing_file="/pki/ca-signing.crt")
FLAG = "cluster-signing-cert-file"


@pytest.fixture
def node_api(sandbox):
    return NodeApi.of_kubeconfig(sandbox.admin_conf, 10)


@pytest.mark.parametrize(
    ("version", "given", "during"),
    [
        ("v1beta3", {"v": "2"}, {"v": "2", FLAG: DURING.signing_file}),
        ("v1beta4", [], [{"name": FLAG, "value": DURING.signing_file}]),
        ("v1beta4", [{"name": FLAG, "value": "/own.crt"}], [{"name": FLAG, "value": "/own.crt"}]),
    ],
)
def test_kubeadms_signing_flag_comes_and_goes_and_a_users_own_stays(api, node_api, version, given, during):
    def flags():
        stored = api.get(f"{CONFIG_MAPS}/kubeadm-config")["data"]["ClusterConfiguration"]
        return yaml.safe_load(stored)["controllerManager"]["extraArgs"]

    configuration = {"apiVersion": f"kubeadm.k8s.io/{version}", "controllerManager": {"extraArgs": given}}
    data = {"ClusterConfiguration": yaml.safe_dump(configuration)}
    api.post(CONFIG_MAPS, {"metadata": {"name": "kubeadm-config"}, "data": data})
    try:
        for cluster_plan, expected in ((DURING, during), (replace(DURING, trusted=("new",)), given)):
            assert (len(list(publish(node_api, cluster_plan))), flags()) == (int(given != during), expected)
            assert list(publish(node_api, cluster_plan)) == []
    finally:
        api.delete(f"{CONFIG_MAPS}/kubeadm-config")


def test_a_silent_node_and_a_missing_leader_fail_the_check(api, node_api, ns):
    api.post("/api/v1/nodes", {"metadata": {"name": ns.name}})
    try:
        failures = check_cluster(node_api, ClusterPlan((ns.name, "unknown"), ("nobody",)), 1)
    finally:
        api.delete(f"/api/v1/nodes/{ns.name}")
    causes = [(outcome.ref.name, outcome.action.value, outcome.reasons[0].partition(".")[0]) for outcome in failures]
    assert causes == [
        (ns.name, "failed", "It does not renew its Lease"),
        ("nobody", "failed", "Nobody holds it"),
        (ns.name, "failed", "The API server cannot reach its kubelet, so logs and exec fail"),
        ("unknown", "failed", "The cluster has no such Node"),
    ]


def test_another_api_server_is_asked_if_the_first_is_down(sandbox):
    running = urlsplit(Kubeconfig.parse(sandbox.admin_conf.read_bytes()).server).netloc
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        own = {"root": str(sandbox.admin_conf.parent), "address": "127.0.0.1", "ports": {"kube-apiserver": port}}
        settings = parse_settings(variables("cp", CONTROL_PLANE, timeout=1, **own))
        alone = ClusterPlan((), ("nobody",), api_servers=(f"127.0.0.1:{port}",))
        assert "None of its API servers listens" in finish_roll(alone, settings).outcomes[0].reasons[0]
        report = finish_roll(replace(alone, api_servers=(*alone.api_servers, running)), settings)
    assert [(outcome.ref.name, outcome.action.value) for outcome in report.outcomes] == [("nobody", "failed")]


def test_a_pod_is_restarted_by_its_own_nodes_clock(api, node_api, ns):
    pods = f"/api/v1/namespaces/{ns.name}/pods"
    api.post(f"/api/v1/namespaces/{ns.name}/serviceaccounts", {"metadata": {"name": "web"}})
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": True}
    spec = {"nodeName": "ahead", "serviceAccountName": "web", "containers": [{"name": "web", "image": "web"}]}
    pod = api.post(pods, {"metadata": {"name": "web", "ownerReferences": [owner]}, "spec": spec})
    state = {"running": {"startedAt": "1970-01-01T00:10:00Z"}}
    pod["status"]["containerStatuses"] = [{"name": "web", "image": "web", "state": state}]
    api.put(f"{pods}/web/status", pod)
    assert find_dependants(node_api).node_of[f"{ns.name}/web"] == "ahead"

    def evicted(moment):
        outcomes = restart_pods(node_api, PodRestarts(moment, (f"{ns.name}/*",), (), 1), 0)
        return [outcome.ref.name for outcome in outcomes if outcome.action.value == "deleted"]

    assert [evicted(Moment(500)), evicted(Moment(500, {"ahead": 180}))] == [[], ["web"]]


def running_pod(api, ns, name, node="here", owner="ReplicaSet", **spec):
    """Makes a pod that says that it has run since second 600."""
    pods = f"/api/v1/namespaces/{ns.name}/pods"
    api.post(f"/api/v1/namespaces/{ns.name}/serviceaccounts", {"metadata": {"name": name}})
    owners = [{"apiVersion": "apps/v1", "kind": owner, "name": name, "uid": name, "controller": True}]
    spec = {"nodeName": node, "serviceAccountName": name, "automountServiceAccountToken": False, **spec}
    spec["containers"] = [{"name": "web", "image": "web"}]
    pod = api.post(pods, {"metadata": {"name": name, "ownerReferences": owners}, "spec": spec})
    state = {"running": {"startedAt": "1970-01-01T00:10:00Z"}}
    pod["status"]["containerStatuses"] = [{"name": "web", "image": "web", "state": state}]
    api.put(f"{pods}/{name}/status", pod)


def test_a_pod_that_mounts_a_replaced_file_is_restarted_or_named(api, node_api, ns):
    for name, node, path in (("cni", "here", "/pki/etcd/"), ("far", "gone", "/pki/etcd"), ("logs", "here", "/var")):
        running_pod(api, ns, name, node, volumes=[{"name": "host", "hostPath": {"path": path}}])

    def outcomes(written=700, chosen=(), ignored=()):
        written_at = {node: {"/pki/etcd": written} for node in ("here", "gone")}
        restarts = PodRestarts(Moment(0), chosen, ignored, 1, NodeChoice(("here",), ("*",)), written_at)
        return [(outcome.ref.name, outcome.action.value) for outcome in restart_pods(node_api, restarts, 0)]

    assert outcomes(written=500) == outcomes(ignored=(f"{ns.name}/cni",)) == []
    assert outcomes() == [("cni", "failed")]
    assert outcomes(chosen=(f"{ns.name}/*",))[0] == ("cni", "deleted")


def test_a_pod_that_mounts_a_token_secret_counts_as_old_if_the_token_is_newer(api, node_api, ns):
    running_pod(api, ns, "ci", volumes=[{"name": "token", "secret": {"secretName": "ci"}}])
    assert f"{ns.name}/ci" not in find_dependants(node_api).pods
    metadata = {"name": "ci", "annotations": {"kubernetes.io/service-account.name": "ci"}}
    secret = {"metadata": metadata, "type": "kubernetes.io/service-account-token", "stringData": {"token": "new"}}
    api.post(f"/api/v1/namespaces/{ns.name}/secrets", secret)
    assert find_dependants(node_api).pods[f"{ns.name}/ci"] == 0


def test_an_api_service_that_worked_must_still_work(api, node_api):
    name, service = "v1.down.example.com", {"namespace": "default", "name": "nobody"}
    spec = {"group": "down.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    api.post(API_SERVICES, {"metadata": {"name": name}, "spec": {**spec, "service": service}})
    try:
        assert list(check_api_services(node_api, [], 0)) == []
        assert [outcome.ref.name for outcome in check_api_services(node_api, [name, "v1.removed"], 0)] == [name]
    finally:
        api.delete(f"{API_SERVICES}/{name}")


def test_a_write_that_the_server_alters_does_not_count(api, node_api, ns):
    path = f"/api/v1/namespaces/{ns.name}/configmaps"
    stored = api.post(path, {"metadata": {"name": "altered"}, "data": {"a": "1"}})
    with pytest.raises(AlteredError):
        node_api.replace(f"{path}/altered", {**stored, "data": {"a": None}})  # The server stores an empty text.
