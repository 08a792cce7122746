"""Asks a running server how it is, and which certificate it presents."""

from __future__ import annotations

import http.client
import ssl
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...core.document import Node
from ...core.errors import KeelsonError
from ...core.outcomes import Outcome, Ref, Report
from ...core.threads import each
from ...core.waiting import wait_until
from ..cluster.api import kubelet_api
from ..cluster.leases import NODE_LEASES
from ..host.folder import read_file
from ..host.kubelet import self_signed_certificate
from ..model.layout import APISERVER, ETCD, KUBELET, Pair
from ..model.restarts import RestartPlan
from ..x509.certificates import load_certificates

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

    def healthy(self) -> list[str]:
        return [name for name, is_healthy in zip(self._probes, each(self.is_healthy, self._probes)) if is_healthy]

    def is_current(self, name: str) -> bool:
        """Returns False only if the server is seen to present another certificate than its file holds."""
        probe = self._probes.get(name)
        if probe is None or not probe.serves:
            return True
        presented = self._probe(name).presents
        if name == KUBELET and presented and presented == self_signed_certificate(self._plan.kubelet_dir):
            return True  # kubeadm's kubelets serve this until their configuration names ours.
        found = read_file(self._root / probe.serves) if presented else None
        return found is None or load_certificates(found[0])[0].pem == presented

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


def check_servers(restart_plan: RestartPlan, *, must_run: bool) -> Report:
    """Checks that each server is healthy and presents its file's certificate, after all hosts have had their turn."""
    health, host = Health(restart_plan), restart_plan.host
    failures = []
    warnings = []
    for name, probe in restart_plan.probes.items():
        ref = Ref("Server", host, name)
        if not must_run and not health.is_listening(name):
            warnings.append(f"Nothing on {host} listens at {probe.address} for {name}. See `pki_ports`.")
        elif not wait_until(partial(health.is_healthy, name), restart_plan.timeout):
            symptom = "does not renew its Node's Lease" if name == KUBELET else f"is not healthy at {probe.address}"
            cause = f"It {symptom}. See its log, and `pki_ports`."
            failures.append(Outcome.failure(ref, cause))
        elif not health.is_current(name):
            cause = f"At {probe.address}, {name} presents another certificate than {probe.serves}. Check its flags."
            if name == KUBELET:  # A kubelet may well keep a certificate of its own.
                warnings.append(cause)
            else:
                failures.append(Outcome.failure(ref, cause))
    return Report(tuple(failures), tuple(warnings))
