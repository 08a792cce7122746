"""Real Kubernetes programs accept what the PKI role wrote."""

import base64
import json
import re
import subprocess

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509 import keys
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificate
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.issuing import make_request
from tests.sandbox.api import Api, ApiError
from tests.sandbox.control_plane import ControlPlane
from tests.sandbox.processes import free_port, wait_until
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, Fleet, changes

REVIEW = "/apis/authentication.k8s.io/v1/selfsubjectreviews", {}


@pytest.fixture(scope="module")
def full_plane(sandbox, tmp_path_factory):
    """On ECDSA, with the key that a control plane received sealed. Its controllers would disturb the shared one."""
    folder, port = tmp_path_factory.mktemp("full"), free_port()
    address = {"address": "127.0.0.1", "api_endpoint": f"https://127.0.0.1:{port}"}
    Fleet(folder).add("vault", AUTHORITY).add("cp", CONTROL_PLANE, ETCD, **address).run()
    # A control plane that kubeadm joins during a rotation takes its key and its certificate from one such file.
    pki = folder / "cp/pki"
    both = (pki / "ca.key").read_bytes() + (pki / "ca.crt").read_bytes()
    for name in ("ca.key", "ca-signing.crt"):
        (pki / name).write_bytes(both)
    with ControlPlane(folder / "cp", folder, port).running() as plane, plane.controller_manager(), plane.scheduler():
        yield plane


def test_the_controller_manager_and_scheduler_run_a_deployment(full_plane):
    api = full_plane.api
    room = {"cpu": "1", "memory": "1Gi", "pods": "10"}
    Api(full_plane.root / "kubelet.conf").post(
        "/api/v1/nodes", {"metadata": {"name": "cp"}, "status": {"capacity": room}}
    )
    pod = {"containers": [{"name": "web", "image": "web"}], "tolerations": [{"operator": "Exists"}]}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    api.post("/apis/apps/v1/namespaces/default/deployments", {"metadata": {"name": "web"}, "spec": spec})

    def nodes():
        return [pod["spec"].get("nodeName") for pod in api.get("/api/v1/namespaces/default/pods")["items"]]

    wait_until(lambda: any(nodes()), "a pod to be bound")
    assert nodes() == ["cp"]


def test_the_controller_manager_signs_with_the_shared_ca_key(full_plane):
    api, path = full_plane.api, "/apis/certificates.k8s.io/v1/certificatesigningrequests"
    csr = make_request(keys.generate("ecdsa-p256"))
    spec = {"request": base64.b64encode(csr.encode()).decode(), "signerName": "kubernetes.io/kube-apiserver-client"}
    made = api.post(path, {"metadata": {"name": "someone"}, "spec": {**spec, "usages": ["client auth"]}})
    api.put(f"{path}/someone/approval", {**made, "status": {"conditions": [{"type": "Approved", "status": "True"}]}})
    wait_until(lambda: "certificate" in api.get(f"{path}/someone")["status"], "the certificate")

    issued = base64.b64decode(api.get(f"{path}/someone")["status"]["certificate"])
    ca = load_certificate((full_plane.root.parent / "vault/pki/ca.crt").read_text())
    assert load_certificate(issued.decode()).is_signed_by(ca)


def test_a_nodes_kubeconfigs_log_in_with_just_their_rights(sandbox):
    kubelet, proxy = (Api(sandbox.folder / "worker1" / name) for name in ("kubelet.conf", "kube-proxy.conf"))
    assert kubelet.post(*REVIEW)["status"]["userInfo"]["username"] == "system:node:worker1"
    assert proxy.get("/api/v1/services")["items"]
    with pytest.raises(ApiError, match="403"):
        kubelet.get("/api/v1/secrets")


def test_etcd_admits_only_certificates_of_its_own_ca(sandbox):
    assert sandbox.plane.etcdctl("get", "x").returncode == 0
    pair = sandbox.root / "pki/apiserver-kubelet-client"
    assert sandbox.plane.etcdctl(f"--cert={pair}.crt", f"--key={pair}.key", "get", "x").returncode != 0


def kubeadm(root, *arguments):
    config = [
        {
            "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": "192.0.2.10"},
            "nodeRegistration": {"name": "cp1", "criSocket": f"unix://{root}/none"},
        },
        {
            "kind": "ClusterConfiguration",
            "kubernetesVersion": "v1.34.3",
            "certificatesDir": f"{root}/pki",
            "controlPlaneEndpoint": "192.0.2.10:6443",
        },
    ]
    file = root.with_suffix(".yml")
    file.write_text(yaml.safe_dump_all({"apiVersion": "kubeadm.k8s.io/v1beta4", **part} for part in config))
    done = subprocess.run(["kubeadm", *arguments, "--config", file], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_kubeadm_reads_our_folder(sandbox):
    output = kubeadm(
        sandbox.root, "certs", "check-expiration", "--kubeconfig", str(sandbox.admin_conf) + ".none", "-o", "json"
    )
    report = json.loads(re.search(r"\{.*\}", output, re.DOTALL)[0])
    days = {
        row["name"]: round(row["residualTime"] / 86400)
        for row in report["certificates"] + report["certificateAuthorities"]
        if not row["name"].endswith(".conf")  # it looks for those in /etc/kubernetes alone
    }
    leaves = "apiserver apiserver-etcd-client apiserver-kubelet-client etcd-healthcheck-client etcd-peer etcd-server"
    assert days == {
        **dict.fromkeys([*leaves.split(), "front-proxy-client"], 365),
        **dict.fromkeys(["ca", "etcd-ca", "front-proxy-ca"], 3650),
    }


def test_what_kubeadm_makes_is_what_our_table_says(tmp_path):
    kubeadm(tmp_path / "cp1", "init", "phase", "certs", "all")
    kubeadm(tmp_path / "cp1", "init", "phase", "kubeconfig", "all", "--kubeconfig-dir", str(tmp_path / "cp1"))
    fleet = Fleet(tmp_path).add(
        "cp1", AUTHORITY, CONTROL_PLANE, ETCD, key_type="rsa-2048", api_endpoint="https://192.0.2.10:6443"
    )
    assert changes(fleet.plan()) == dict.fromkeys(["cp1/pki/ca-signing.crt", "cp1/pki/keelson.json"], "missing")
