"""On a control-plane host: list the Nodes and Pods that depend on the CA, with nothing but the standard library."""

from __future__ import annotations

import http.client
import json
import os
import ssl
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from ..core.errors import KeelsonError
from ..core.names import host_port
from .folder import Folder
from .identities import APISERVER, ETCD
from .kubeconfigs import Kubeconfig
from .messages import Census
from .probes import look
from .settings import Settings

_MAX_PODS = 5000


def take_census(settings: Settings) -> Census:
    if (probe := settings.duty.probes.get(APISERVER)) is None:
        raise KeelsonError("`pki_ports` gives the API server no port, so it cannot be asked.")
    try:
        connection = http.client.HTTPSConnection(probe.host, probe.port, timeout=30, context=_as_admin(settings))
        with closing(connection):
            nodes = tuple(node["metadata"]["name"] for node in _items(connection, "nodes"))
            starts = [(start, name) for pod in _items(connection, "pods") for name, start in _start(pod)]
    except (OSError, http.client.HTTPException, ValueError) as error:
        raise KeelsonError(f"The API server cannot be asked ({type(error).__name__}). Check its health.") from None
    return Census(nodes, {name: start for start, name in sorted(starts)[:_MAX_PODS]})


def take_pulse(settings: Settings) -> Census:
    servers = {name: probe for name, probe in settings.duty.probes.items() if name in (ETCD, APISERVER)}
    sightings = {n: look(n, host_port(p.host, p.port), Path(settings.root), p.client) for n, p in servers.items()}
    return Census((), {}, tuple(name for name, sighting in sightings.items() if not sighting.is_healthy))


def _as_admin(settings: Settings) -> ssl.SSLContext:
    folder, layout = Folder(settings.place), settings.layout
    pair = layout.pair(layout.super_admin, kubeconfig=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(folder.root / layout.anchors["ca"].pair.public)
    if not pair.is_kubeconfig:
        context.load_cert_chain(folder.root / pair.public, folder.root / pair.key)
        return context
    config = Kubeconfig.parse(folder.content(pair, pair.public) or b"")
    with os.fdopen(os.memfd_create("admin"), "wb", buffering=0) as memory:  # ssl reads keys only from files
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


def _start(pod: Any) -> Iterator[tuple[str, int]]:
    """Of its oldest running container, if the pod has a token with which to call the API server."""
    sources = (s for v in pod["spec"].get("volumes", ()) for s in v.get("projected", {}).get("sources") or ())
    running = (status["state"].get("running") for status in pod["status"].get("containerStatuses", ()))
    starts = [datetime.strptime(state["startedAt"], "%Y-%m-%dT%H:%M:%S%z") for state in running if state]
    if starts and any("serviceAccountToken" in source for source in sources):
        yield f"{pod['metadata']['namespace']}/{pod['metadata']['name']}", int(min(starts).timestamp())
