"""Asks a running server how it is, and which certificate it presents."""

from __future__ import annotations

import http.client
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from .certificates import load_certificates
from .folder import read_file
from .identities import APISERVER, ETCD, KUBELET, Pair

_PATHS = {ETCD: "/health", APISERVER: "/readyz"}
_SECONDS = 3


@dataclass(frozen=True)
class Sighting:
    is_listening: bool = False
    is_healthy: bool = False
    presents: str = ""  # a certificate


def look(component: str, address: str, root: Path, client: Pair | None) -> Sighting:
    # Unverified, since an expired or foreign certificate is what we came to see. Nothing secret is sent.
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
        return Sighting(not isinstance(error, ConnectionRefusedError), False, presents)
    return Sighting(True, status == 200 or (component == KUBELET and status in (401, 403)), presents)


def is_stale(sighting: Sighting, file: Path) -> bool:
    found = read_file(file) if sighting.presents else None
    return found is not None and load_certificates(found[0])[0].pem != sighting.presents
