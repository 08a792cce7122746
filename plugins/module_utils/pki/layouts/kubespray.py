"""Lists kubespray's files. They are kubeadm's in another folder, but etcd runs on the host with files of its own."""

from __future__ import annotations

from dataclasses import replace

from ..model.layout import APISERVER, BOTH, CONTROL_PLANES, ETCD, HostGroup, LeafTemplate, Pair
from .kubeadm import KUBEADM

_ETCD_FOLDER = "../ssl/etcd/ssl"  # From /etc/kubernetes, this is /etc/ssl/etcd/ssl.
_ETCD_SANS = ("localhost", "127.0.0.1", "{etcd_sans}")
_ETCD_DAYS = 36500


def _in_ssl(file: str) -> str:
    return file.replace("pki/", "ssl/")


_TRUST_ROOTS = {
    name: replace(spec, pair=Pair(_in_ssl(spec.pair.public), _in_ssl(spec.pair.key)), signing=_in_ssl(spec.signing))
    for name, spec in KUBEADM.trust_roots.items()
}
_TRUST_ROOTS["etcd/ca"] = replace(
    _TRUST_ROOTS["etcd/ca"], pair=Pair(f"{_ETCD_FOLDER}/ca.pem", f"{_ETCD_FOLDER}/ca-key.pem")
)

_ETCD_IDENTITIES = (
    LeafTemplate(
        # etcd serves its clients and its peers with this.
        name="etcd/member",
        issuer="etcd/ca",
        held_by=(HostGroup.ETCD,),
        common_name="etcd-member-{short_node}",
        usages=BOTH,
        sans=(*_ETCD_SANS, "{address}"),
        days=_ETCD_DAYS,
        public_flags={ETCD: "cert-file peer-cert-file"},
        key_flags={ETCD: "key-file peer-key-file"},
    ),
    LeafTemplate(
        # etcdctl logs in with this.
        name="etcd/admin",
        issuer="etcd/ca",
        held_by=(HostGroup.ETCD,),
        common_name="etcd-admin-{short_node}",
        usages=BOTH,
        sans=_ETCD_SANS,
        days=_ETCD_DAYS,
        public_flags={"etcdctl": "cert"},
        key_flags={"etcdctl": "key"},
    ),
    LeafTemplate(
        # The API server logs in to etcd with this.
        name="etcd/node",
        issuer="etcd/ca",
        held_by=CONTROL_PLANES,
        common_name="etcd-node-{short_node}",
        usages=BOTH,
        sans=_ETCD_SANS,
        days=_ETCD_DAYS,
        public_flags={APISERVER: "etcd-certfile"},
        key_flags={APISERVER: "etcd-keyfile"},
    ),
)

KUBESPRAY = replace(
    KUBEADM,
    name="kubespray",
    folder="ssl/",
    trust_roots=_TRUST_ROOTS,
    identities=(*(one for one in KUBEADM.identities if one.issuer != "etcd/ca"), *_ETCD_IDENTITIES),
    elsewhere={
        f"etcd/{role}": Pair(f"{_ETCD_FOLDER}/{role}-{{node}}.pem", f"{_ETCD_FOLDER}/{role}-{{node}}-key.pem")
        for role in ("member", "admin", "node")
    },
    probes={**KUBEADM.probes, ETCD: ("etcd/member", "etcd/admin")},
    keeps_servers=True,
)
