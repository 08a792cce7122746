"""The real Vault as it runs in production: on Raft storage, with TLS if asked, and behind a balancer."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from typing import Any

import urllib3

from .processes import free_port, server, wait_until
from .vault import Vault


class RaftNode(Vault):
    """It can be stopped and started again, and keeps its data meanwhile."""

    def __init__(self, folder: Path, host: str = "127.0.0.1", tls: Mapping[str, object] | None = None) -> None:
        super().__init__(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"
        self.unseal_key = ""
        peers = f"{host}:{free_port()}"
        listener = {"address": f"{host}:{self.port}", "cluster_address": peers, **(tls or {"tls_disable": True})}
        self._settings = {
            "storage": {"raft": {"path": str(folder), "node_id": folder.name, "performance_multiplier": 1}},
            "listener": {"tcp": listener},
            "api_addr": self.url,
            "cluster_addr": f"https://{peers}",
            "disable_mlock": True,
        }
        self._process = ExitStack()

    def start(self) -> None:
        (self._folder / "vault.json").write_text(json.dumps(self._settings))
        command = ["vault", "server", f"-config={self._folder}/vault.json"]
        environ = {**os.environ, "HOME": str(self._folder)}
        self._process.enter_context(
            server(command, self._folder / "vault.log", lambda: self._ask("seal-status"), environ)
        )

    def stop(self) -> None:
        self._process.close()

    def initialise(self) -> None:
        made = self.call("PUT", "sys/init", {"secret_shares": 1, "secret_threshold": 1})
        self.token, self.unseal_key = made["root_token"], made["keys"][0]
        self.unseal()
        wait_until(lambda: self.is_leader, "Vault to lead")
        self.call("POST", "sys/mounts/secret", {"type": "kv", "options": {"version": "2"}})
        self.call("POST", "sys/auth/approle", {"type": "approle"})
        wait_until(self._is_ready, "the KV engine")

    def join(self, leader: RaftNode) -> None:
        self.token, self.unseal_key = leader.token, leader.unseal_key
        self.call("POST", "sys/storage/raft/join", {"leader_api_addr": leader.url})
        self.unseal()

    def unseal(self) -> None:
        self.call("PUT", "sys/unseal", {"key": self.unseal_key})
        wait_until(lambda: self._ask("leader").get("leader_address"), "Vault to know its leader")

    @property
    def is_leader(self) -> bool:
        return bool(self._ask("leader").get("is_self"))

    def _ask(self, what: str) -> dict[str, Any]:
        try:
            return dict(self.call("GET", f"sys/{what}"))
        except (urllib3.exceptions.HTTPError, RuntimeError):
            return {}


@contextmanager
def raft_cluster(folder: Path, size: int) -> Iterator[list[RaftNode]]:
    nodes = [RaftNode(folder / f"node{number}") for number in range(size)]
    with ExitStack() as running:
        for node in nodes:
            running.callback(node.stop)
            node.start()
        nodes[0].initialise()
        nodes[0].call("POST", "sys/storage/raft/autopilot/configuration", {"server_stabilization_time": "1s"})
        for node in nodes[1:]:
            node.join(nodes[0])

        def voters() -> int:
            peers = nodes[0].call("GET", "sys/storage/raft/configuration")["data"]["config"]["servers"]
            return sum(peer["voter"] for peer in peers)

        wait_until(lambda: voters() == size, "every node to vote")
        yield nodes


@contextmanager
def balancer(nodes: Sequence[Vault]) -> Iterator[str]:
    """Hands each connection to the next node, and checks nobody's health. Yields its URL."""
    ports = cycle([node.port for node in nodes])

    def pipe(source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", next(ports))) as backend:
                Thread(target=pipe, args=(backend, self.request), daemon=True).start()
                pipe(self.request, backend)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as front:
        front.daemon_threads = True
        Thread(target=front.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{front.server_address[1]}"
        front.shutdown()
