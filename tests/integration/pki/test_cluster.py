"""The work on a running cluster that needs no kubelet, against the real API server."""

from dataclasses import replace

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.api import NodeApi
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.check import check_cluster
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.publish import publish
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.restarts import ClusterPlan

CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
DURING = ClusterPlan((), (), (), must_run=True, trusted=("old", "new"), signing_file="/pki/ca-signing.crt")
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
        report = check_cluster(node_api, ClusterPlan((), (ns.name, "unknown"), ("nobody",), must_run=True), 1)
    finally:
        api.delete(f"/api/v1/nodes/{ns.name}")
    causes = [
        (outcome.ref.name, outcome.action.value, outcome.reasons[0].partition(".")[0]) for outcome in report.outcomes
    ]
    assert causes == [
        (ns.name, "failed", "It does not renew its Lease"),
        ("nobody", "failed", "Nobody holds it"),
        (ns.name, "failed", "The API server cannot reach its kubelet, so logs and exec fail"),
    ]
    assert "no such Node: unknown" in report.warnings[0]
