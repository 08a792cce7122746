"""Runs on a host, and dates each of its leaf certificates into the past. It reads the CAs' keys from its input."""

import base64
import re
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

PEM = rb"-----BEGIN %s-----.*?-----END [A-Z ]+-----\n"
KEYS = [
    serialization.load_pem_private_key(pem, None)
    for pem in re.findall(PEM % rb"[A-Z ]*KEY", sys.stdin.buffer.read(), re.DOTALL)
]
KEY_OF = dict(zip(("CN=kubernetes", "CN=etcd-ca", "CN=front-proxy-ca"), KEYS, strict=True))


def expired(pem):
    old, now = x509.load_pem_x509_certificate(pem), datetime.now(UTC)
    if old.subject == old.issuer:
        return pem
    start, end = now - timedelta(370), now - timedelta(5)
    new = x509.CertificateBuilder(old.issuer, old.subject, old.public_key(), 1, start, end, list(old.extensions))
    return new.sign(KEY_OF[old.issuer.rfc4514_string()], hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def embedded(found):
    return found[1] + base64.b64encode(expired(base64.b64decode(found[2])))


for path in [*Path("/etc/kubernetes/pki").rglob("*.crt"), Path("/var/lib/kubelet/pki/kubelet-client-current.pem")]:
    path.write_bytes(re.sub(PEM % b"CERTIFICATE", lambda found: expired(found[0]), path.read_bytes(), flags=re.DOTALL))
for path in Path("/etc/kubernetes").glob("*.conf"):
    path.write_bytes(re.sub(rb"(client-certificate-data: )(\S+)", embedded, path.read_bytes()))
