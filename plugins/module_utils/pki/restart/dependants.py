"""Asks the running cluster, from one of its servers, what a rotation must know.

Nodes have no Kubernetes library, so this uses the standard library alone.
"""

from __future__ import annotations

import http.client
import json
import os
import ssl
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any
from urllib.parse import urlencode

from ...core.document import Node, dig
from ...core.errors import KeelsonError
from ..config.settings import Settings
from ..host.folder import Folder
from ..model.facts import CaDependants, ClusterFacts
from ..model.layout import APISERVER, ETCD
from ..planning.phases import Question
from ..x509.kubeconfigs import Kubeconfig
from .health import Health

_MAX_PODS = 5000


def ask_cluster(question: Question, settings: Settings) -> ClusterFacts:
    if question is Question.HEALTH:
        return ClusterFacts(unhealthy_servers=_unhealthy_servers(settings))
    return ClusterFacts(dependants=_ca_dependants(settings))


def _unhealthy_servers(settings: Settings) -> tuple[str, ...]:
    health = Health(settings.restart_plan)
    servers = [name for name in (ETCD, APISERVER) if name in settings.restart_plan.probes]
    return tuple(name for name in servers if not health.is_healthy(name))


def _ca_dependants(settings: Settings) -> CaDependants:
    probe = settings.restart_plan.probes.get(APISERVER)
    if probe is None:
        raise KeelsonError("`pki_ports` gives the API server no port, so it cannot be asked.")
    try:
        connection = http.client.HTTPSConnection(probe.host, probe.port, timeout=30, context=_as_admin(settings))
        with closing(connection):
            nodes = tuple(node["metadata"]["name"] for node in _items(connection, "nodes"))
            starts = dict(_starts_of_pods_with_tokens(_items(connection, "pods")))
    except (OSError, http.client.HTTPException, ValueError) as error:
        raise KeelsonError(f"The API server cannot be asked ({type(error).__name__}). Check its health.") from None
    oldest = sorted(starts, key=lambda pod: (starts[pod], pod))[:_MAX_PODS]
    return CaDependants(nodes, {pod: starts[pod] for pod in oldest})


def _as_admin(settings: Settings) -> ssl.SSLContext:
    folder, layout = Folder(settings.folder_spec), settings.layout
    pair = layout.pair(layout.super_admin, kubeconfig=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(folder.root / layout.server_ca_file)
    if not pair.is_kubeconfig:
        context.load_cert_chain(folder.root / pair.public, folder.root / pair.key)
        return context
    config = Kubeconfig.parse(folder.content(pair, pair.public) or b"")
    with os.fdopen(os.memfd_create("admin"), "wb", buffering=0) as memory:  # ssl reads keys only from files.
        memory.write(config.certificate + b"\n" + config.key)
        context.load_cert_chain(f"/proc/self/fd/{memory.fileno()}")
    return context


def _items(connection: http.client.HTTPSConnection, plural: str) -> Iterator[Any]:
    token = ""
    while True:
        connection.request("GET", f"/api/v1/{plural}?{urlencode({'limit': 500, 'continue': token})}")
        response = connection.getresponse()
        if response.status != 200:
            raise KeelsonError(f"The API server answered {response.status} to a list of {plural}. Run again.")
        page = json.load(response)
        yield from page["items"]
        if not (token := page["metadata"].get("continue", "")):
            return


def _starts_of_pods_with_tokens(pods: Iterable[Any]) -> Iterator[tuple[str, int]]:
    """Yields each running pod that can call the API server, with the start of its oldest container."""
    for pod in pods:
        states = [status["state"].get("running") for status in pod["status"].get("containerStatuses", ())]
        starts = [Node(state["startedAt"]).time() for state in states if state]
        if starts and _has_token(pod):
            yield f"{pod['metadata']['namespace']}/{pod['metadata']['name']}", int(min(starts).timestamp())


def _has_token(pod: Any) -> bool:
    volumes = pod["spec"].get("volumes", ())
    sources = [source for volume in volumes for source in dig(volume, "projected", "sources") or ()]
    return any("serviceAccountToken" in source for source in sources)
