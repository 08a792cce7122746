"""Brings a cluster up on real hosts with kubeadm, and looks at it as its users would."""

from __future__ import annotations

import json
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tests.nodes.balancer import Balancer
from tests.nodes.hosts import Host
from tests.nodes.rootfs import ETCD_TAG, IMAGE, KUBERNETES, REPOSITORY
from tests.sandbox.processes import wait_until

_KUBEADM = "kubeadm.k8s.io/v1beta4"
_TOKEN = "abcdef.0123456789abcdef"
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "cgroupfs",
    "oomScoreAdj": 0,
    "failSwapOn": False,
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%", "nodefs.inodesFree": "0%"},
    "imageGCHighThresholdPercent": 100,
    "featureGates": {"KubeletInUserNamespace": True},
}
_PROXY = {
    "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
    "kind": "KubeProxyConfiguration",
    "mode": "nftables",
    "oomScoreAdj": 0,
    "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
}
# etcd 3.4 has neither /livez nor /readyz.
_ETCD_PROBES = dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe"), {"httpGet": {"path": "/health"}})  # noqa: RUF024
# Like client-go, the caller reads its CA once, and its token again and again.
_CALLER = """cd /var/run/secrets/kubernetes.io/serviceaccount; cp ca.crt /ca.crt
while sleep 1; do
  curl -s -m 3 -o /dev/null -w '%{http_code}\\n' --cacert /ca.crt -H "Authorization: Bearer $(cat token)" \
    https://$KUBERNETES_SERVICE_HOST/api
done"""


class Cluster:
    """Booted hosts, which become a cluster through `init` and `join`."""

    def __init__(self, control_planes: int, workers: int = 1) -> None:
        names = [
            *(f"cp{number + 1}" for number in range(control_planes)),
            *(f"worker{number + 1}" for number in range(workers)),
        ]
        first = Host(names[0])
        with ThreadPoolExecutor() as pool:
            hosts = [first, *pool.map(Host, names[1:])]
        self.control_planes, self.workers = hosts[:control_planes], hosts[control_planes:]
        self._off: set[Host] = set()
        self.balancer = Balancer()
        self.balancer.backends = [host.address for host in self.control_planes]

    @property
    def hosts(self) -> list[Host]:
        return [*self.control_planes, *self.workers]

    def inventory(self, **variables: object) -> dict[str, Any]:
        hosts = {host.name: {**host.connection, "pki_address": host.address} for host in self.hosts}
        servers = {"hosts": dict.fromkeys(host.name for host in self.control_planes)}
        return {
            "all": {"hosts": hosts, "vars": {"pki_api_endpoint": f"https://{self.balancer.address}", **variables}},
            "pki_authority": {"hosts": {"cp1": None}},
            "kube_control_plane": servers,
            "etcd": servers,
            "kube_node": {"hosts": dict.fromkeys(host.name for host in self.workers)},
        }

    def init(self, settings: dict[str, Any] | None = None, kubelet: dict[str, Any] | None = None) -> None:
        host = self.control_planes[0]
        own = {
            "kind": "InitConfiguration",
            "bootstrapTokens": [{"token": _TOKEN}],
            "localAPIEndpoint": {"advertiseAddress": host.address},
            "skipPhases": ["addon/coredns"],
        }
        shared = {
            "apiVersion": _KUBEADM,
            "kind": "ClusterConfiguration",
            "kubernetesVersion": KUBERNETES,
            "imageRepository": REPOSITORY,
            "controlPlaneEndpoint": self.balancer.address,
            "etcd": {"local": {"imageTag": ETCD_TAG}},
            **(settings or {}),
        }
        self._kubeadm(host, "init", own, [shared, {**_KUBELET, **(kubelet or {})}, _PROXY])

    def join(self, host: Host, *, ignore: tuple[str, ...] = (), timeouts: dict[str, str] | None = None) -> None:
        printed = self.control_planes[0].run("kubeadm token create --dry-run --print-join-command")
        pins = re.findall(r"sha256:\w+", printed)
        discovery = {"apiServerEndpoint": self.balancer.address, "token": _TOKEN, "caCertHashes": pins}
        own: dict[str, Any] = {"kind": "JoinConfiguration", "discovery": {"bootstrapToken": discovery}}
        if timeouts:
            own["timeouts"] = timeouts
        if host in self.control_planes:
            own["controlPlane"] = {"localAPIEndpoint": {"advertiseAddress": host.address}}
        self._kubeadm(host, "join", own, [], ignore)
        self._await_node(host)

    def start_with_kubeadm_alone(self) -> None:
        self.init()
        for host in self.control_planes[1:]:
            self.copy_shared_keys(host)
            self.join(host)
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.join, self.workers))

    def copy_shared_keys(self, host: Host) -> None:
        """Gives a control plane the files that kubeadm's manual says to copy before it joins."""
        shared = "ca.crt ca.key sa.key sa.pub front-proxy-ca.crt front-proxy-ca.key etcd/ca.crt etcd/ca.key"
        archive = self.control_planes[0].run(f"tar -C /etc/kubernetes/pki -c {shared} | base64")
        host.run("mkdir -p /etc/kubernetes/pki; base64 -d | tar -C /etc/kubernetes/pki -x", archive)

    def start_callers(self) -> None:
        """Starts two pods that call the API every second, under a budget that lets only one go at a time."""
        labels = {"app": "caller"}
        container = {"name": "caller", "image": IMAGE, "command": ["sh", "-c", _CALLER]}
        pod = {"containers": [container], "terminationGracePeriodSeconds": 1, "nodeName": self.workers[0].name}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
        deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "caller"}, "spec": spec}
        self.kubectl("create -f -", json.dumps(deployment))
        self.kubectl("create poddisruptionbudget caller --selector app=caller --min-available 1")

    def switch_off(self, host: Host) -> None:
        host.run("systemctl stop kubelet ssh; crictl rmp --all --force")
        self._off.add(host)

    def switch_on(self, host: Host) -> None:
        host.run("systemctl start kubelet ssh")
        self._off.remove(host)

    def kubectl(self, arguments: str, stdin: str = "", *, check: bool = True) -> str:
        command = f"kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 10s {arguments}"
        return self.control_planes[0].run(command, stdin, check=check)

    def caller_codes(self, last: int = -1) -> list[str]:
        return self.kubectl(f"logs --selector app=caller --tail {last}", check=False).split()

    def assert_works(self) -> None:
        """Requires a fresh heartbeat from every Node, and that the pods reach the API and their logs can be read."""

        def heartbeats() -> set[str]:
            return set(self.kubectl("get leases -n kube-node-lease -o jsonpath={..renewTime}").split())

        before, nodes = heartbeats(), [f"node/{host.name}" for host in self.hosts if host not in self._off]
        wait_until(lambda: len(heartbeats() - before) == len(nodes), "every Node's heartbeat", 30)
        self.kubectl(f"wait --for condition=Ready {' '.join(nodes)} --timeout 60s")
        wait_until(lambda: self.caller_codes(3) == ["200"] * 6, "the pods to reach the API", 60)

    def assert_a_worker_can_join(self) -> None:
        host = Host("newcomer")
        try:
            self.join(host)
            self.kubectl("wait --for condition=Ready node/newcomer --timeout 60s")
        finally:
            host.remove()
        self.kubectl("delete node newcomer")
        self.kubectl("delete pods --all-namespaces --field-selector spec.nodeName=newcomer --force")

    def remove(self) -> None:
        for host in self.hosts:
            host.remove()
        self.balancer.shutdown()

    def _await_node(self, host: Host) -> None:
        """kubeadm returns once the kubelet has its login, which can be before the kubelet has made its Node."""
        try:
            wait_until(lambda: self.kubectl(f"get node {host.name}", check=False), f"the Node {host.name}")
        except TimeoutError as error:
            error.add_note(host.run("journalctl --unit kubelet --lines 30 --no-pager"))
            raise

    def _kubeadm(
        self, host: Host, verb: str, own: dict[str, Any], others: list[Any], ignore: tuple[str, ...] = ()
    ) -> None:
        registration = {"imagePullPolicy": "Never", "ignorePreflightErrors": ["SystemVerification", *ignore]}
        own = {
            "apiVersion": _KUBEADM,
            "nodeRegistration": registration,
            "patches": {"directory": "/root/patches"},
            **own,
        }
        host.write("/root/patches/etcd.json", json.dumps({"spec": {"containers": [{"name": "etcd", **_ETCD_PROBES}]}}))
        host.write("/root/kubeadm.yml", "\n---\n".join(map(json.dumps, [own, *others])))
        host.run(f"kubeadm {verb} --config /root/kubeadm.yml")
