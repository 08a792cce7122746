"""Real Kubernetes servers on a folder that our PKI role made, with the flags that our filter gives."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from ansible_collections.keelson.cluster.plugins.filter.pki_flags import pki_flags

from .api import Api
from .processes import free_port, server


class ControlPlane:
    def __init__(self, root: Path, state: Path, port: int, layout: str = "kubeadm") -> None:
        self.root = root
        self.port = port
        self.etcd_url = f"https://127.0.0.1:{free_port()}"
        self.api = Api(root / ("super-admin.conf" if layout == "kubeadm" else "cluster-admin.kubeconfig"))
        self._layout = layout
        self.audit_log = state / "audit.log"  # of every request that could write
        self._state = state

    @contextmanager
    def running(self) -> Iterator[ControlPlane]:
        with self._etcd(), self._apiserver():
            yield self

    def controller_manager(self) -> AbstractContextManager[None]:
        flags = {"secure-port": "0", "flex-volume-plugin-dir": str(self._state / "volume-plugins")}
        return self._server("kube-controller-manager", flags, lambda: self._leads("kube-controller-manager"))

    def scheduler(self) -> AbstractContextManager[None]:
        flags = {"bind-address": "127.0.0.1", "secure-port": str(free_port())}
        return self._server("kube-scheduler", flags, lambda: self._leads("kube-scheduler"))

    def etcdctl(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        """Later flags win, so the arguments can name other credentials."""
        flags = [
            f"--endpoints={self.etcd_url}",
            "--command-timeout=1s",
            *pki_flags("etcdctl", str(self.root), self._layout),
        ]
        return subprocess.run(["etcdctl", *flags, *arguments], capture_output=True, check=False)

    def _etcd(self) -> AbstractContextManager[None]:
        peer = f"https://127.0.0.1:{free_port()}"
        flags = {
            "name": "sandbox",
            "data-dir": str(self._state / "etcd"),
            "initial-cluster": f"sandbox={peer}",
            "listen-client-urls": self.etcd_url,
            "advertise-client-urls": self.etcd_url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
        }
        return self._server("etcd", flags, lambda: self.etcdctl("endpoint", "health").returncode == 0)

    def _apiserver(self) -> AbstractContextManager[None]:
        writes = {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]}
        policy = {
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [writes],
        }
        (self._state / "audit-policy.json").write_text(json.dumps(policy))
        flags = {
            "audit-policy-file": str(self._state / "audit-policy.json"),
            "audit-log-path": str(self.audit_log),
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": str(self.port),
            "etcd-servers": self.etcd_url,
            "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
            "service-cluster-ip-range": "10.96.0.0/12",
            "allow-privileged": "true",
            "authorization-mode": "Node,RBAC",
            "enable-admission-plugins": "NodeRestriction",
        }
        return self._server("kube-apiserver", flags, lambda: self.api.is_up("/readyz"))

    def _server(
        self, component: str, flags: Mapping[str, str], is_ready: Callable[[], object]
    ) -> AbstractContextManager[None]:
        own = [f"--{name}={value}" for name, value in flags.items()]
        return server(
            [component, *own, *pki_flags(component, str(self.root), self._layout)],
            self._state / f"{component}.log",
            is_ready,
        )

    def _leads(self, component: str) -> bool:
        return bool(self.api.get(f"/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{component}"))
