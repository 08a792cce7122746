"""Every key and certificate of a cluster, in kubeadm's names. Certificates, signing policy, kubeconfigs and
components' flags all follow from these two tables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum


class Role(str, Enum):
    """What a host is, by the name of its inventory group."""

    AUTHORITY = "pki_authority"
    CONTROL_PLANE = "kube_control_plane"
    ETCD = "etcd"
    NODE = "kube_node"


class Usage(str, Enum):
    SERVER = "server"
    CLIENT = "client"


class Server(str, Enum):
    """Which API server a kubeconfig names."""

    ENDPOINT = "endpoint"
    NEAREST = "nearest"  # the host's own if it has one, so that a control plane starts without its load balancer


@dataclass(frozen=True)
class Pair:
    """Two files below the root that belong together. A kubeconfig's key lives in `key` only while it is staged."""

    public: str
    key: str

    @classmethod
    def of(cls, name: str, *, kubeconfig: bool = False) -> Pair:
        return cls(f"{name}.conf", f"{name}.key") if kubeconfig else cls(f"pki/{name}.crt", f"pki/{name}.key")

    @property
    def is_kubeconfig(self) -> bool:
        return self.public.endswith(".conf")


Flags = Mapping[str, str]  # component: its flags that take this file, separated by spaces


@dataclass(frozen=True)
class Anchor:
    """A key that the whole cluster trusts: a CA, or with no common name the service-account pair."""

    name: str
    common_name: str | None
    trusted_by: tuple[Role, ...]
    key_shared_with: tuple[Role, ...] = ()
    public_flags: Flags = field(default_factory=dict)
    key_flags: Flags = field(default_factory=dict)

    @property
    def pair(self) -> Pair:
        return Pair.of(self.name) if self.common_name else Pair(f"pki/{self.name}.pub", f"pki/{self.name}.key")


@dataclass(frozen=True)
class Identity:
    """A leaf. Braces in its names are filled from the host's inventory."""

    name: str
    issuer: str
    held_by: tuple[Role, ...]
    common_name: str
    organization: str | None = None
    usages: tuple[Usage, ...] = (Usage.CLIENT,)
    sans: tuple[str, ...] = ()
    server: Server | None = None  # makes it a kubeconfig
    public_flags: Flags = field(default_factory=dict)
    key_flags: Flags = field(default_factory=dict)

    @property
    def pair(self) -> Pair:
        return Pair.of(self.name, kubeconfig=self.server is not None)


APISERVER = "kube-apiserver"
CONTROLLER_MANAGER = "kube-controller-manager"
SCHEDULER = "kube-scheduler"
FRONT_PROXY_CLIENT = "front-proxy-client"

_MASTERS = (Role.CONTROL_PLANE,)
_KUBELETS = (Role.CONTROL_PLANE, Role.NODE)
_BOTH = (Usage.SERVER, Usage.CLIENT)
_ETCD_SANS = ("{node}", "localhost", "{address}", "127.0.0.1", "::1", "{etcd_sans}")
_DELEGATING = "kubeconfig authentication-kubeconfig authorization-kubeconfig"

ANCHORS = {
    anchor.name: anchor
    for anchor in (
        Anchor(
            "ca", "kubernetes", trusted_by=_KUBELETS, key_shared_with=_MASTERS,
            public_flags={
                APISERVER: "client-ca-file kubelet-certificate-authority",
                CONTROLLER_MANAGER: "client-ca-file root-ca-file cluster-signing-cert-file",
                SCHEDULER: "client-ca-file",
                "kubelet": "client-ca-file",
            },
            key_flags={CONTROLLER_MANAGER: "cluster-signing-key-file"},
        ),
        Anchor(
            "etcd/ca", "etcd-ca", trusted_by=(Role.CONTROL_PLANE, Role.ETCD),
            public_flags={
                APISERVER: "etcd-cafile", "etcd": "trusted-ca-file peer-trusted-ca-file", "etcdctl": "cacert",
            },
        ),
        Anchor(
            "front-proxy-ca", "front-proxy-ca", trusted_by=_MASTERS,
            public_flags={APISERVER: "requestheader-client-ca-file"},
        ),
        Anchor(
            "sa", None, trusted_by=_MASTERS, key_shared_with=_MASTERS,
            public_flags={APISERVER: "service-account-key-file"},
            key_flags={
                APISERVER: "service-account-signing-key-file",
                CONTROLLER_MANAGER: "service-account-private-key-file",
            },
        ),
    )
}  # fmt: skip

IDENTITIES = (
    Identity(
        "apiserver", "ca", _MASTERS, "kube-apiserver", usages=(Usage.SERVER,),
        sans=(
            "{node}", "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.{domain}",
            "{service_ip}", "{address}", "{endpoint}", "{api_sans}",
        ),
        public_flags={APISERVER: "tls-cert-file"}, key_flags={APISERVER: "tls-private-key-file"},
    ),
    Identity(
        "apiserver-kubelet-client", "ca", _MASTERS, "kube-apiserver-kubelet-client", "kubeadm:cluster-admins",
        public_flags={APISERVER: "kubelet-client-certificate"}, key_flags={APISERVER: "kubelet-client-key"},
    ),
    Identity(
        "front-proxy-client", "front-proxy-ca", _MASTERS, FRONT_PROXY_CLIENT,
        public_flags={APISERVER: "proxy-client-cert-file"}, key_flags={APISERVER: "proxy-client-key-file"},
    ),
    Identity(
        "apiserver-etcd-client", "etcd/ca", _MASTERS, "kube-apiserver-etcd-client",
        public_flags={APISERVER: "etcd-certfile"}, key_flags={APISERVER: "etcd-keyfile"},
    ),
    Identity(
        "etcd/server", "etcd/ca", (Role.ETCD,), "{node}", usages=_BOTH, sans=_ETCD_SANS,
        public_flags={"etcd": "cert-file"}, key_flags={"etcd": "key-file"},
    ),
    Identity(
        "etcd/peer", "etcd/ca", (Role.ETCD,), "{node}", usages=_BOTH, sans=_ETCD_SANS,
        public_flags={"etcd": "peer-cert-file"}, key_flags={"etcd": "peer-key-file"},
    ),
    Identity(
        "etcd/healthcheck-client", "etcd/ca", (Role.ETCD,), "kube-etcd-healthcheck-client",
        public_flags={"etcdctl": "cert"}, key_flags={"etcdctl": "key"},
    ),
    Identity(
        "kubelet", "ca", _KUBELETS, "system:node:{node}", "system:nodes", usages=(Usage.SERVER,),
        sans=("{node}", "{address}"),
        public_flags={"kubelet": "tls-cert-file"}, key_flags={"kubelet": "tls-private-key-file"},
    ),
    Identity("admin", "ca", _MASTERS, "kubernetes-admin", "kubeadm:cluster-admins", server=Server.ENDPOINT),
    Identity("super-admin", "ca", _MASTERS, "kubernetes-super-admin", "system:masters", server=Server.ENDPOINT),
    Identity(
        "controller-manager", "ca", _MASTERS, "system:kube-controller-manager", server=Server.NEAREST,
        public_flags={CONTROLLER_MANAGER: _DELEGATING},
    ),
    Identity(
        "scheduler", "ca", _MASTERS, "system:kube-scheduler", server=Server.NEAREST,
        public_flags={SCHEDULER: _DELEGATING},
    ),
    Identity(
        "kubelet", "ca", _KUBELETS, "system:node:{node}", "system:nodes", server=Server.NEAREST,
        public_flags={"kubelet": "kubeconfig"},
    ),
    Identity(
        "kube-proxy", "ca", _KUBELETS, "system:kube-proxy", server=Server.ENDPOINT,
        public_flags={"kube-proxy": "kubeconfig"},
    ),
)  # fmt: skip

KUBELET_LOGIN = Pair.of("kubelet", kubeconfig=True)
KNOWN_PAIRS = (*(anchor.pair for anchor in ANCHORS.values()), *(identity.pair for identity in IDENTITIES))
