"""Makes folders with the real kubeadm, and certificates as other tools and earlier releases made them."""

import subprocess
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509 import keys
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificate
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.kubeconfigs import Kubeconfig

PEM = serialization.Encoding.PEM


def kubeadm(root, *arguments, node="cp1", **settings):
    own = {"localAPIEndpoint": {"advertiseAddress": "192.0.2.10"}}
    own["nodeRegistration"] = {"name": node, "criSocket": f"unix://{root}/none"}
    shared = {"kubernetesVersion": "v1.34.3", "certificatesDir": f"{root}/pki", "encryptionAlgorithm": "ECDSA-P256"}
    shared.update({"controlPlaneEndpoint": "api.example.com:6443", **settings})
    parts = [{"kind": "InitConfiguration", **own}, {"kind": "ClusterConfiguration", **shared}]
    file = root.with_suffix(".yml")
    file.write_text(yaml.safe_dump_all({"apiVersion": "kubeadm.k8s.io/v1beta4", **part} for part in parts))
    done = subprocess.run(["kubeadm", *arguments, "--config", file], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def kubeadm_folder(root, **settings):
    kubeadm(root, "init", "phase", "certs", "all", **settings)
    kubeadm(root, "init", "phase", "kubeconfig", "all", "--kubeconfig-dir", str(root), **settings)


def write_ca(stem, name, *, age=0, days=3650, path_length=None, has_identifier=True, issuer=None):
    """Writes STEM.crt and STEM.key. `issuer` is the stem of the CA above it. Returns the certificate."""
    key, now = keys.generate("ecdsa-p256"), datetime.now(timezone.utc)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    above = load_certificate(issuer.with_suffix(".crt").read_text()).parsed.subject if issuer else subject
    builder = x509.CertificateBuilder(above, subject, key.public_key(), 1)
    builder = builder.not_valid_before(now - timedelta(age, 300)).not_valid_after(now + timedelta(days - age))
    builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=path_length), critical=True)
    if has_identifier:
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    signer = keys.load_private(issuer.with_suffix(".key").read_bytes()) if issuer else key
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".crt").write_bytes(pem := builder.sign(signer, hashes.SHA256()).public_bytes(PEM))
    stem.with_suffix(".key").write_bytes(keys.private_pem(key))
    stem.with_suffix(".key").chmod(0o600)
    return pem


def certificate_in(path):
    content = path.read_bytes()
    return load_certificate((Kubeconfig.parse(content).certificate if path.suffix == ".conf" else content).decode())


def reissue(path, ca_stem, *, subject=None, days_left=None):
    """Gives a leaf another subject or end, on the key that it has."""
    old = certificate_in(path)
    name = x509.Name.from_rfc4514_string(subject) if subject else old.parsed.subject
    end = old.not_after if days_left is None else datetime.now(timezone.utc) + timedelta(days_left)
    start = min(old.not_before, end - timedelta(365))
    builder = x509.CertificateBuilder(
        old.parsed.issuer, name, old.parsed.public_key(), 7, start, end, list(old.parsed.extensions)
    )
    pem = builder.sign(keys.load_private(ca_stem.with_suffix(".key").read_bytes()), hashes.SHA256()).public_bytes(PEM)
    if path.suffix == ".conf":
        pem = replace(Kubeconfig.parse(path.read_bytes()), certificate=pem).render("user")
    path.write_bytes(pem)
