"""Gives a cluster what clusters collect over the years, and tells whether each of those still works."""

from __future__ import annotations

import http.client
import json
import ssl
import tempfile
import threading
from base64 import b64decode
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import yaml

from tests.nodes.cluster import Cluster
from tests.nodes.rootfs import IMAGE
from tests.sandbox.processes import wait_until

CNI_KUBECONFIG = "/etc/cni/net.d/calico-kubeconfig"
HOME_KUBECONFIG = "/root/.kube/config"
# The image has few programs, so these pods borrow their host's.
_BORROWED = {"usr": "/usr", "lib": "/lib", "lib64": "/lib64"}
_VIP = "while true; do kubectl --kubeconfig /admin.conf get --raw /readyz --request-timeout 3s; echo; sleep 4; done"


def _borrowing(container: dict[str, Any], volume: dict[str, Any], path: str) -> dict[str, Any]:
    mounts = [{"name": name, "mountPath": folder, "readOnly": True} for name, folder in _BORROWED.items()]
    volumes = [{"name": name, "hostPath": {"path": folder}} for name, folder in _BORROWED.items()]
    container = {
        "name": "main",
        "image": IMAGE,
        **container,
        "volumeMounts": [*mounts, {"name": "own", "mountPath": path}],
    }
    volumes.append({"name": "own", **volume})
    return {"containers": [container], "volumes": volumes, "hostNetwork": True, "terminationGracePeriodSeconds": 1}


def start_static_pod(cluster: Cluster) -> None:
    """Mounts admin.conf as kube-vip does, and so keeps the file that was there at its start."""
    admin = {"hostPath": {"path": "/etc/kubernetes/admin.conf"}}
    spec = _borrowing({"command": ["/usr/bin/sh", "-c", _VIP]}, admin, "/admin.conf")
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "vip", "namespace": "kube-system"}, "spec": spec}
    cluster.control_planes[0].write("/etc/kubernetes/manifests/vip.json", json.dumps(pod))


def start_aggregated_server(cluster: Cluster) -> None:
    own = "/var/lib/kubelet/pki/kubelet"
    cluster.kubectl(f"create secret tls aggregated --cert {own}.crt --key {own}.key")
    role = "--role extension-apiserver-authentication-reader --serviceaccount default:default"
    cluster.kubectl(f"create rolebinding aggregated -n kube-system {role}")
    program = Path(__file__).with_name("aggregated_server.py").read_text()
    container = {"command": ["/usr/bin/python3", "-c", program], "readinessProbe": {"tcpSocket": {"port": 8443}}}
    spec = _borrowing(container, {"secret": {"secretName": "aggregated"}}, "/serving")
    labels = {"app": "aggregated"}
    template = {"metadata": {"labels": labels}, "spec": {**spec, "nodeName": cluster.workers[0].name}}
    service = {"name": "aggregated", "namespace": "default", "port": 8443}
    api = {"group": "lived.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
    for api_version, kind, name, spec in (
        ("apps/v1", "Deployment", "aggregated", {"selector": {"matchLabels": labels}, "template": template}),
        ("v1", "Service", "aggregated", {"selector": labels, "ports": [{"port": 8443}]}),
        ("apiregistration.k8s.io/v1", "APIService", "v1.lived.example.com", {**api, "service": service}),
    ):
        spec = {**spec, "insecureSkipTLSVerify": True} if kind == "APIService" else spec
        obj = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}
        cluster.kubectl("create -f -", json.dumps(obj))


def hand_out_logins(cluster: Cluster) -> None:
    """Copies admin.conf to root's home, and gives the worker's network plugin a token and the CA, as Calico has."""
    admin = cluster.control_planes[0].run("cat /etc/kubernetes/admin.conf")
    cluster.control_planes[0].write(HOME_KUBECONFIG, admin)
    config = yaml.safe_load(admin)
    config["users"][0]["user"] = {"token": cluster.kubectl("create token default --duration 24h").strip()}
    cluster.workers[0].write(CNI_KUBECONFIG, yaml.safe_dump(config))


def assert_all_work(cluster: Cluster) -> None:
    for host, file in ((cluster.control_planes[0], HOME_KUBECONFIG), (cluster.workers[0], CNI_KUBECONFIG)):
        assert "APIVersions" in host.run(f"kubectl --kubeconfig {file} get --raw /api")

    def static_pod_is_let_in() -> bool:
        return cluster.kubectl("logs -n kube-system vip-cp1 --tail 1", check=False).strip() == "ok"

    def aggregated_server_answers() -> bool:
        return "APIResourceList" in cluster.kubectl("get --raw /apis/lived.example.com/v1", check=False)

    wait_until(static_pod_is_let_in, "the static pod to reach the API", 60)
    wait_until(aggregated_server_answers, "the aggregated API server", 120)


class Outsider(threading.Thread):
    """Keeps calling the API with a copy of admin.conf as it is now, and notes each time that it is turned away."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(daemon=True)
        self._address = cluster.balancer.address
        self._done = threading.Event()
        self._answers: list[object] = []
        config = yaml.safe_load(cluster.control_planes[0].run("cat /etc/kubernetes/admin.conf"))
        user, server = config["users"][0]["user"], config["clusters"][0]["cluster"]
        self._context = ssl.create_default_context(cadata=b64decode(server["certificate-authority-data"]).decode())
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(b64decode(user["client-certificate-data"]) + b64decode(user["client-key-data"]))
            self._context.load_cert_chain(file.name)

    def run(self) -> None:
        while not self._done.wait(1):
            connection = http.client.HTTPSConnection(self._address, timeout=3, context=self._context)
            with suppress(OSError, http.client.HTTPException), closing(connection):  # A server may be restarting.
                try:
                    connection.request("GET", "/api")
                    self._answers.append(connection.getresponse().status)
                except ssl.SSLCertVerificationError as error:
                    self._answers.append(error.verify_message)

    def refusals(self) -> list[object]:
        self._done.set()
        self.join()
        assert 200 in self._answers
        return [answer for answer in self._answers if answer == 401 or isinstance(answer, str)]
