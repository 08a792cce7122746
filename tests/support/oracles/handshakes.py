"""Makes, with OpenSSL, each TLS connection that a kubeadm cluster makes with the files of its hosts."""

import ssl
import tempfile
from base64 import b64decode
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import NamedTuple
from urllib.parse import urlsplit

import yaml

IN_CLUSTER_NAMES = ("kubernetes.default.svc", "10.96.0.1")


class Party(NamedTuple):
    """One end of a connection."""

    name: str
    pair: bytes
    trusts: bytes


def from_files(root, pair, ca):
    pem = b"".join((root / f"pki/{pair}.{suffix}").read_bytes() for suffix in ("crt", "key"))
    return Party(f"{root.name}/{pair}", pem, (root / f"pki/{ca}.crt").read_bytes())


def from_kubeconfig(path):
    """Returns the client, and the name that it dials."""
    config = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    user, cluster = config["users"][0]["user"], config["clusters"][0]["cluster"]
    pem = b"".join(b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key"))
    client = Party(f"{path.parent.name}/{path.name}", pem, b64decode(cluster["certificate-authority-data"]))
    return client, urlsplit(cluster["server"]).hostname


def connections(control_planes, workers, address, balancer):
    """Yields each client, its server and the name that it dials.
    The `balancer` can lead to any control plane. Another name that a control plane dials is taken to be its own.
    """
    hosts = [*control_planes, *workers]
    for plane, host in product(control_planes, hosts):
        apiserver = from_files(plane, "apiserver", "ca")
        for client, name in map(from_kubeconfig, sorted(host.glob("*.conf"))):
            if name == balancer or host == plane or host in workers:
                yield client, apiserver, name
        pod = from_kubeconfig(host / "kubelet.conf")[0]._replace(trusts=(host / "pki/ca.crt").read_bytes())
        yield from ((pod, apiserver, name) for name in IN_CLUSTER_NAMES)
        yield from_files(plane, "apiserver-kubelet-client", "ca"), from_files(host, "kubelet", "ca"), address
    for one, other in product(control_planes, repeat=2):
        for client in ("apiserver-etcd-client", "etcd/healthcheck-client"):
            yield from_files(one, client, "etcd/ca"), from_files(other, "etcd/server", "etcd/ca"), address
        yield from_files(one, "etcd/peer", "etcd/ca"), from_files(other, "etcd/peer", "etcd/ca"), address
        proxy = from_files(one, "front-proxy-client", "ca")
        yield proxy, from_files(other, "apiserver", "front-proxy-ca"), address


def failed_handshakes(control_planes, workers, address, balancer):
    attempts = connections(control_planes, workers, address, balancer)
    return [f"{one.name} to {other.name}: {why}" for one, other, name in attempts if (why := refusal(one, other, name))]


def refusal(client, server, name):
    """Returns why the two cannot talk, or None."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    try:
        dialing = _context(ssl.PROTOCOL_TLS_CLIENT, client).wrap_bio(down, up, server_hostname=name)
        serving = _context(ssl.PROTOCOL_TLS_SERVER, server).wrap_bio(up, down, server_side=True)
        for end in (dialing, serving) * 2:
            with suppress(ssl.SSLWantReadError):
                end.do_handshake()
        dialing.write(b"hello")
        assert serving.read() == b"hello"
    except ssl.SSLError as error:
        return getattr(error, "verify_message", None) or error.reason
    return None


@lru_cache(maxsize=200)
def _context(protocol, party):
    context = ssl.SSLContext(protocol)
    context.verify_mode = ssl.CERT_REQUIRED
    context.hostname_checks_common_name = False  # Go ignores it too.
    context.load_verify_locations(cadata=party.trusts.decode())
    with tempfile.NamedTemporaryFile() as file:
        file.write(party.pair)
        file.flush()
        context.load_cert_chain(file.name)
    return context
