"""A client that writes through the load balancer all the time, and notes how long it had to wait."""

from __future__ import annotations

import http.client
import json
import ssl
import threading
import time
from contextlib import closing, suppress
from itertools import count

from tests.nodes.cluster import Cluster


class Writer(threading.Thread):
    """Logs in with a bootstrap token, which no rotation affects, and tries each write until it is stored."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(daemon=True)
        self._cluster = cluster
        self._token = cluster.control_planes[0].run("kubeadm token create").strip()
        self._done = threading.Event()
        self._written: list[str] = []
        self.longest_wait = 0.0
        cluster.kubectl("create namespace writer")
        cluster.kubectl("create rolebinding writer -n writer --clusterrole edit --group system:bootstrappers")

    def run(self) -> None:
        for number in count():
            began = time.monotonic()
            while not self._write(f"write-{number}"):
                if self._done.wait(0.2):
                    return
            self._written.append(f"write-{number}")
            self.longest_wait = max(self.longest_wait, time.monotonic() - began)
            if self._done.wait(0.5):
                return

    def lost_writes(self) -> set[str]:
        self._done.set()
        self.join()
        print(f"{len(self._written)} writes; the slowest took {self.longest_wait:.1f} s")
        assert self._written
        stored = self._cluster.kubectl("get configmaps -n writer -o jsonpath={..name}").split()
        return set(self._written) - set(stored)

    def _write(self, name: str) -> bool:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        connection = http.client.HTTPSConnection(self._cluster.balancer.address, timeout=3, context=context)
        with suppress(OSError, http.client.HTTPException), closing(connection):
            body = json.dumps({"metadata": {"name": name}})
            connection.request("POST", "/api/v1/namespaces/writer/configmaps", body, headers)
            return connection.getresponse().status in (201, 409)
        return False
