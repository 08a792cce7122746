"""Three control-plane hosts on 127.0.0.x, each with a real etcd and API server that can be restarted over HTTP."""

from __future__ import annotations

import ctypes
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ansible_collections.keelson.cluster.plugins.filter.pki_flags import pki_flags

from .api import Api
from .faulty_http import Answer, FaultyServer, Seen
from .processes import free_port, wait_until

ADDRESSES = {"cp1": "127.0.0.11", "cp2": "127.0.0.12", "cp3": "127.0.0.13"}
SERVERS = ("etcd", "kube-apiserver")
_OTHERS = ("kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy")
_POST = (
    "import http.client as h, sys; c = h.HTTPConnection(sys.argv[1]); c.request('POST', sys.argv[2]); c.getresponse()"
)
_prctl = ctypes.CDLL(None).prctl


class Quorum(FaultyServer):
    """A POST to /HOST/COMPONENT restarts that server, as `systemctl restart` would."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.api_port, self._etcd_port, self._peer_port = free_port(), free_port(), free_port()
        self._processes: dict[tuple[str, str], subprocess.Popen[bytes]] = {}
        self._parent = ThreadPoolExecutor(1)  # a child is told of the death of the thread that started it

    @property
    def inventory(self) -> dict[str, Any]:
        post = [sys.executable, "-c", _POST, f"127.0.0.1:{self.server_port}"]
        variables = {
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "pki_root": f"{self.folder}/{{{{ inventory_hostname }}}}",
            "pki_key_type": "ecdsa-p256",
            "pki_api_endpoint": f"https://{ADDRESSES['cp1']}:{self.api_port}",
            "pki_api_port": self.api_port,
            "pki_ports": {"etcd": self._etcd_port, **dict.fromkeys(_OTHERS[:3], 0)},
            "pki_actions": {
                **{name: [*post, f"/{{{{ inventory_hostname }}}}/{name}"] for name in SERVERS},
                **dict.fromkeys(_OTHERS, ""),
            },
            "pki_backup_dir": str(self.folder / "backups"),
            "pki_backup_passphrase": "a passphrase for the sandbox",
        }
        return {
            "all": {"vars": variables},
            "pki_authority": {"hosts": {"vault": {}}},
            "kube_control_plane": {"hosts": {host: {"pki_address": address} for host, address in ADDRESSES.items()}},
            "etcd": {"children": {"kube_control_plane": {}}},
        }

    def api(self, host: str, credentials: Path | None = None) -> Api:
        api = Api(credentials or self.folder / host / "super-admin.conf")
        api.url = f"https://{ADDRESSES[host]}:{self.api_port}"
        return api

    def start_all(self) -> None:
        for component in SERVERS:
            for host in ADDRESSES:
                self.start(host, component)

    def await_ready(self) -> None:
        wait_until(
            lambda: all(self.api(host).is_up("/readyz") for host in ADDRESSES), f"the servers in {self.folder}", 120
        )

    def start(self, host: str, component: str) -> None:
        own = [f"--{name}={value}" for name, value in self._flags(host, component).items()]
        with (self.folder / f"{host}-{component}.log").open("ab") as log:
            self._processes[host, component] = self._parent.submit(
                subprocess.Popen,
                [component, *own, *pki_flags(component, str(self.folder / host))],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=lambda: _prctl(1, signal.SIGKILL),
            ).result()

    def stop(self, host: str, component: str) -> None:
        process = self._processes.pop((host, component))
        process.terminate()
        try:
            process.wait(3)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

    def answer(self, request: Seen) -> Answer:
        _root, host, component = request.path.split("/")
        self.stop(host, component)
        self.start(host, component)
        for server, process in list(self._processes.items()):
            if process.poll() is not None:  # As with Restart=always: an API server gives up while etcd has no quorum.
                self.start(*server)
        return 200, b"", {}

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)
        for process in self._processes.values():
            process.kill()
            process.wait()
        self._parent.shutdown()

    def _flags(self, host: str, component: str) -> dict[str, object]:
        address = ADDRESSES[host]
        if component == "etcd":
            client, peer = (f"https://{address}:{port}" for port in (self._etcd_port, self._peer_port))
            return {
                "name": host,
                "data-dir": self.folder / f"{host}-data",
                "initial-cluster": ",".join(f"{name}=https://{at}:{self._peer_port}" for name, at in ADDRESSES.items()),
                **dict.fromkeys(("listen-client-urls", "advertise-client-urls"), client),
                **dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), peer),
            }
        return {
            **dict.fromkeys(("bind-address", "advertise-address"), address),
            "secure-port": self.api_port,
            "endpoint-reconciler-type": "none",
            "etcd-servers": f"https://{address}:{self._etcd_port}",  # its own host's alone, as kubeadm has it
            "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
            "service-cluster-ip-range": "10.96.0.0/12",
            "authorization-mode": "Node,RBAC",
        }
