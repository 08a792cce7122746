"""The vocabulary of a layout: which keys and certificates a cluster has, who holds them, and who reads them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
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
    """Two files that belong together, below the root unless absolute.

    The key of a kubeconfig that embeds it lives in `key` only while it is staged.
    """

    public: str
    key: str

    @property
    def is_kubeconfig(self) -> bool:
        return is_kubeconfig(self.public)


def is_kubeconfig(file: str) -> bool:
    return file.endswith((".conf", ".kubeconfig"))


def is_key(file: str) -> bool:
    return file.endswith((".key", "-key.pem"))


def is_private(file: str) -> bool:
    return is_key(file) or is_kubeconfig(file)


Flags = Mapping[str, str]  # component: its flags that take this file, separated by spaces


@dataclass(frozen=True)
class Anchor:
    """A key that the whole cluster trusts: a CA, or with no subject the service-account pair.

    Its public file is a bundle during a rotation. What signs needs one certificate alone, and reads `signing`.
    """

    name: str
    pair: Pair
    subject: Mapping[str, str]
    trusted_by: tuple[Role, ...]
    key_shared_with: tuple[Role, ...] = ()
    signing: str = ""
    public_flags: Flags = field(default_factory=dict)
    signing_flags: Flags = field(default_factory=dict)
    key_flags: Flags = field(default_factory=dict)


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
    server: Server | None = None  # gives it a kubeconfig, which its public flags then take
    public_flags: Flags = field(default_factory=dict)
    key_flags: Flags = field(default_factory=dict)
    owner: str = ""  # in place of the layout's


@dataclass(frozen=True)
class Layout:
    """Certificates, signing policy, kubeconfigs, components' flags and restarts all follow from one of these."""

    root: str
    folder: str  # below the root, for certificates and our own records
    suffixes: tuple[str, str, str]  # of a certificate, a key and a kubeconfig
    embeds: bool  # whether kubeconfigs hold their credentials, or name their files
    leaf_days: int
    anchors: Mapping[str, Anchor]
    identities: tuple[Identity, ...]
    admin: str
    super_admin: str  # the identity that is beyond RBAC
    probes: Mapping[str, tuple[str, str]]  # component: the identity that it serves, and the one that checks it
    ca_path: str = ""
    owner: str = ""  # used only on a host that has such a user

    def pair(self, name: str, *, kubeconfig: bool = False) -> Pair:
        certificate, key, _kubeconfig = self.suffixes
        if kubeconfig and self.embeds:
            return Pair(self.kubeconfig(name), name + key)
        return Pair(self.folder + name + certificate, self.folder + name + key)

    def kubeconfig(self, name: str) -> str:
        return name + self.suffixes[2]

    def readers(self) -> Iterator[tuple[str, Flags]]:
        """Each file, with the flags that take it."""
        for anchor in self.anchors.values():
            yield from ((anchor.pair.public, anchor.public_flags), (anchor.pair.key, anchor.key_flags))
            yield anchor.signing, anchor.signing_flags
        for identity in self.identities:
            pair = self.pair(identity.name)
            yield self.kubeconfig(identity.name) if identity.server else pair.public, identity.public_flags
            yield pair.key, identity.key_flags


ETCD = "etcd"
APISERVER = "kube-apiserver"
CONTROLLER_MANAGER = "kube-controller-manager"
SCHEDULER = "kube-scheduler"
ADDON_MANAGER = "kube-addon-manager"
KUBELET = "kubelet"
PROXY = "kube-proxy"
FLANNEL = "flannel"
SIGNER = "cfssl"
FRONT_PROXY_CLIENT = "front-proxy-client"

MASTERS = (Role.CONTROL_PLANE,)
KUBELETS = (Role.CONTROL_PLANE, Role.NODE)
BOTH = (Usage.SERVER, Usage.CLIENT)
DELEGATING = "kubeconfig authentication-kubeconfig authorization-kubeconfig"
# Where each component runs, in the order of their restarts.
COMPONENTS: dict[str, tuple[Role, ...]] = {
    ETCD: (Role.ETCD,),
    **dict.fromkeys((APISERVER, CONTROLLER_MANAGER, SCHEDULER, ADDON_MANAGER), MASTERS),
    **dict.fromkeys((KUBELET, PROXY, FLANNEL), KUBELETS),
}
