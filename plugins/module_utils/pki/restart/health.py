"""Asks a running server how it is, and which certificate it presents."""

from __future__ import annotations

import http.client
import ssl
import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...core.document import Node
from ...core.errors import KeelsonError
from ...core.outcomes import Outcome, Ref, Report
from ...core.threads import each
from ...core.waiting import Deadline, wait_until
from ..cluster.api import kubelet_api
from ..cluster.leases import NODE_LEASES
from ..host.kubelet import first_certificate, own_serving_certificate
from ..host.undo import Undo
from ..model.facts import Inspection
from ..model.layout import APISERVER, ETCD, KUBELET, Pair
from ..model.restarts import RestartPlan
from ..x509.certificates import load_certificate

_PATHS = {ETCD: "/health", APISERVER: "/readyz"}
_SECONDS = 3
_LEASE_SECONDS = 40


@dataclass(frozen=True)
class ProbeResult:
    """What one connection to a server showed."""

    is_listening: bool = False
    is_healthy: bool = False
    presents: str = ""  # This is its certificate in PEM.


def probe_server(component: str, address: str, root: Path, client: Pair | None) -> ProbeResult:
    # The server is not verified, since an expired or foreign certificate is what we came to see. We send no secret.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with suppress(OSError):
        if client:
            context.load_cert_chain(root / client.public, root / client.key, password="")
    presents = ""
    try:
        with closing(http.client.HTTPSConnection(address, timeout=_SECONDS, context=context)) as connection:
            connection.connect()
            presents = ssl.DER_cert_to_PEM_cert(connection.sock.getpeercert(binary_form=True) or b"")
            connection.request("GET", _PATHS.get(component, "/healthz"))
            status = connection.getresponse().status
    except (OSError, http.client.HTTPException) as error:
        return ProbeResult(not isinstance(error, ConnectionRefusedError), False, presents)
    return ProbeResult(True, status == 200, presents)


class Health:
    """Probes the servers of one host by their names."""

    def __init__(self, restart_plan: RestartPlan) -> None:
        self._probes = restart_plan.probes
        self._root = Path(restart_plan.folder_spec.root)
        self._plan = restart_plan
        self.kubelet_started = 0.0  # Only a heartbeat after this time counts.

    def is_listening(self, name: str) -> bool:
        return self._probe(name).is_listening

    def is_healthy(self, name: str) -> bool:
        if name == KUBELET:
            return self.is_listening(name) and self._kubelet_has_heartbeat()
        return self._probe(name).is_healthy

    def stays_unhealthy(self, name: str, seconds: float) -> bool:
        return not wait_until(partial(self.is_healthy, name), seconds if self.is_listening(name) else 0)

    def healthy(self) -> list[str]:
        return [name for name, is_healthy in zip(self._probes, each(self.is_healthy, self._probes)) if is_healthy]

    def symptom(self, name: str) -> str:
        """Says why a server that is not healthy counts as such."""
        address = self._probes[name].address
        if not self.is_listening(name):
            return f"Nothing listens at {address}. Start it, or correct `pki_ports`, where 0 turns its check off."
        if name != KUBELET:
            return f"It is not healthy at {address}. See its log."
        try:
            kubelet_api(self._plan, 0).request("GET", "/version")
        except KeelsonError as error:
            return f"It runs, but cannot renew its Node's Lease. {error}"
        return "It does not renew its Node's Lease. See its log."

    def expired_on(self, name: str) -> str:
        """Only the servers that others verify count. The controller manager and the scheduler make their own."""
        presented = self._probe(name).presents if self._probes[name].serves else ""
        end = load_certificate(presented).not_after if presented else None
        return f"{end:%Y-%m-%d}" if end and end.timestamp() < time.time() else ""

    def is_current(self, name: str) -> bool:
        """Returns False only if the server is seen to present another certificate than its file holds."""
        probe = self._probes.get(name)
        presented = self._probe(name).presents if probe and probe.serves else ""
        own = first_certificate(self._root / probe.serves) if probe and presented else None
        if own is None or own == presented:
            return True
        # A kubelet serves a certificate of its own until its configuration names ours.
        is_like_ours = load_certificate(presented).subject == load_certificate(own).subject
        asked_for = own_serving_certificate(self._plan.kubelet_dir).values()
        return name == KUBELET and (not is_like_ours or presented in asked_for)

    def healthy_peers(self, name: str) -> int:
        probe = self._probes[name]
        known = [peer for peer in probe.peers if peer]
        results = each(lambda peer: probe_server(name, peer, self._root, probe.client), known)
        return sum(result.is_healthy for result in results)

    def _kubelet_has_heartbeat(self) -> bool:
        """Reads the Node's Lease with the kubelet's own login. The kubelet dates it, by this host's clock."""
        try:
            lease = kubelet_api(self._plan, 0).get(f"{NODE_LEASES}/{self._probes[KUBELET].node}")
            renewed = Node(lease)["spec"]["renewTime"].time().timestamp()
        except KeelsonError:
            return False
        return renewed > max(self.kubelet_started, time.time() - _LEASE_SECONDS)

    def _probe(self, name: str) -> ProbeResult:
        probe = self._probes[name]
        return probe_server(name, probe.address, self._root, probe.client)


def with_server_facts(inspection: Inspection, restart_plan: RestartPlan) -> Inspection:
    """Adds how etcd and the API server are. One that presents a certificate which was replaced needs a turn.

    A server that listens gets a second chance, since a busy one can miss a single check.
    """
    health = Health(restart_plan)
    servers = [name for name in (ETCD, APISERVER) if name in restart_plan.probes]
    return replace(
        inspection,
        unhealthy_servers=tuple(name for name in servers if health.stays_unhealthy(name, 2 * _SECONDS)),
        has_unfinished_turn=bool(Undo(restart_plan.folder_spec).healthy) or not all(map(health.is_current, servers)),
    )


def check_servers(restart_plan: RestartPlan) -> Report:
    """Checks that each server is healthy and presents its file's certificate, after all hosts have had their turn."""
    health, deadline = Health(restart_plan), Deadline(restart_plan.timeout)
    failures = []
    for name, probe in restart_plan.probes.items():
        ref = Ref("Server", restart_plan.host, name)
        if not wait_until(partial(health.is_healthy, name), deadline.remaining):
            failures.append(Outcome.failure(ref, health.symptom(name)))
        elif end := health.expired_on(name):
            cause = f"At {probe.address}, it presents a certificate that expired on {end}. Renew it."
            advice = " If it is the kubelet's own, set `pki_kubelet_dir`." if name == KUBELET else ""
            failures.append(Outcome.failure(ref, cause + advice))
        elif not health.is_current(name):
            cause = f"At {probe.address}, {name} presents another certificate than {probe.serves}. Check its flags."
            failures.append(Outcome.failure(ref, cause))
    return Report(tuple(failures))
