"""Defines what a layout says: which keys and certificates a cluster has, who holds them, and who reads them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from posixpath import basename, normpath

from ...core.text import quoted


class HostGroup(str, Enum):
    """The inventory groups that give a host its files."""

    AUTHORITY = "pki_authority"
    CONTROL_PLANE = "kube_control_plane"
    ETCD = "etcd"
    NODE = "kube_node"


class Usage(str, Enum):
    """The end of a TLS connection for which a certificate is good."""

    SERVER = "server"
    CLIENT = "client"


class DialledServer(str, Enum):
    """The API server that a kubeconfig names."""

    ENDPOINT = "endpoint"
    NEAREST = "nearest"  # A control plane then uses its own, so that it starts without its load balancer.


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


def is_our_record(file: str) -> bool:
    return basename(file).startswith("keelson-")


def title(cluster: str) -> str:
    return f"cluster {quoted(cluster)}" if cluster else "the cluster with no `pki_cluster`"


Flags = Mapping[str, str]  # Each component has the flags that take a file, separated by spaces.


@dataclass(frozen=True)
class TrustRootSpec:
    """A key that the whole cluster trusts: a CA, or with no subject the service-account pair.

    Its public file is a bundle during a rotation. What signs needs one certificate alone, and reads `signing`.
    """

    name: str
    pair: Pair
    subject: Mapping[str, str]
    trusted_by: tuple[HostGroup, ...]
    key_shared_with: tuple[HostGroup, ...] = ()
    signing: str = ""
    unchecked_dependants: str = "clients and servers off these hosts"  # The user is told of these before a drop.
    public_flags: Flags = field(default_factory=dict)
    signing_flags: Flags = field(default_factory=dict)
    key_flags: Flags = field(default_factory=dict)


@dataclass(frozen=True)
class LeafTemplate:
    """A leaf certificate of a layout. Braces in its names are filled from the host's inventory."""

    name: str
    issuer: str
    held_by: tuple[HostGroup, ...]
    common_name: str
    organization: str | None = None
    usages: tuple[Usage, ...] = (Usage.CLIENT,)
    sans: tuple[str, ...] = ()
    server: DialledServer | None = None  # This gives it a kubeconfig, which its public flags then take.
    public_flags: Flags = field(default_factory=dict)
    key_flags: Flags = field(default_factory=dict)
    owner: str = ""  # This replaces the layout's owner.
    days: int = 0  # This replaces the layout's `leaf_days`.
    is_optional: bool = False  # kubeadm does without it, so a takeover does not add it.
    former_organizations: tuple[str, ...] = ()  # Earlier releases of kubeadm gave it these.


@dataclass(frozen=True)
class Layout:
    """The table from which certificates, kubeconfigs, components' flags and restarts all follow."""

    name: str
    root: str
    folder: str  # Certificates and our own records lie here, below the root.
    suffixes: tuple[str, str, str]  # They end the names of a certificate, a key and a kubeconfig.
    embeds: bool  # Kubeconfigs then hold their credentials. Otherwise they name their files.
    leaf_days: int
    trust_roots: Mapping[str, TrustRootSpec]
    server_ca: str  # This trust root signs the API server's certificate, so kubeconfigs and pods trust it.
    client_ca: str  # This one signs those who log in to the API server. It can be the same.
    service_account: str  # This one signs the tokens of pods.
    identities: tuple[LeafTemplate, ...]
    admin: str
    super_admin: str  # This identity is beyond RBAC.
    probes: Mapping[str, tuple[str, str]]  # Each component serves the first identity, and is checked as the second.
    ca_path: str = ""  # The authority keeps the server CA here, if not below the root.
    # These identities have their files outside `folder`. A name can start with ../ and can hold {node}.
    elsewhere: Mapping[str, Pair] = field(default_factory=dict)
    keeps_servers: bool = False  # A kubeconfig then keeps the server that it names, such as a proxy on its host.
    etcd_ca: str = ""  # A cluster with an external etcd may lack this trust root.
    kubelet_dir: str = "/var/lib/kubelet"
    owner: str = ""  # It is used only on a host that has such a user.

    @property
    def ca_names(self) -> list[str]:
        return [name for name, trust_root in self.trust_roots.items() if trust_root.subject]

    @property
    def server_ca_file(self) -> str:
        return self.trust_roots[self.server_ca].pair.public

    def pair(self, name: str, *, kubeconfig: bool = False) -> Pair:
        certificate, key, _kubeconfig = self.suffixes
        if name in self.elsewhere:
            return self.elsewhere[name]
        if kubeconfig and self.embeds:
            return Pair(self.kubeconfig(name), name + key)
        return Pair(self.folder + name + certificate, self.folder + name + key)

    @property
    def front_proxy_ca(self) -> str:
        return next((name for name in self.trust_roots if "requestheader-client-ca-file" in self._flags(name)), "")

    def verifiers(self, trust_root: str) -> list[str]:
        """Returns the components that let in the clients of a CA. Some learn of it from the API server."""
        components = [ETCD] if "trusted-ca-file" in self._flags(trust_root) else []
        if trust_root in (self.client_ca, self.front_proxy_ca):
            components += [APISERVER, CONTROLLER_MANAGER, SCHEDULER]
        return [*components, KUBELET] if trust_root == self.client_ca else components

    def _flags(self, trust_root: str) -> list[str]:
        return " ".join(self.trust_roots[trust_root].public_flags.values()).split()

    def probe_pair(self, trust_root: str) -> Pair:
        """Returns where a host keeps the credential with which it will see that an old CA is refused."""
        return self.pair(f"keelson-probe-{trust_root.replace('/', '-')}")

    def on_host(self, root: str, node: str) -> Layout:
        """Returns this layout with the files that lie outside its root named as they are on one host."""

        def placed(pair: Pair) -> Pair:
            if not pair.public.startswith("../"):
                return pair
            return Pair(*(normpath(f"{root}/{file.replace('{node}', node)}") for file in (pair.public, pair.key)))

        trust_roots = {name: replace(spec, pair=placed(spec.pair)) for name, spec in self.trust_roots.items()}
        elsewhere = {name: placed(pair) for name, pair in self.elsewhere.items()}
        return replace(self, trust_roots=trust_roots, elsewhere=elsewhere)

    def kubeconfig(self, name: str) -> str:
        return name + self.suffixes[2]

    @property
    def kubelet_kubeconfig(self) -> str:
        return next(
            (self.kubeconfig(one.name) for one in self.identities if one.server and KUBELET in one.public_flags), ""
        )

    def readers(self) -> Iterator[tuple[str, Flags]]:
        """Yields each file together with the flags that take it."""
        for trust_root in self.trust_roots.values():
            yield from ((trust_root.pair.public, trust_root.public_flags), (trust_root.pair.key, trust_root.key_flags))
            yield trust_root.signing, trust_root.signing_flags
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
CONTROLLER_MANAGER_POD = f"manifests/{CONTROLLER_MANAGER}.yaml"
SELF_SIGNED = Pair("pki/kubelet.crt", "pki/kubelet.key")  # These lie in the kubelet's own folder.
FRONT_PROXY_CLIENT = "front-proxy-client"

CONTROL_PLANES = (HostGroup.CONTROL_PLANE,)
KUBELETS = (HostGroup.CONTROL_PLANE, HostGroup.NODE)
BOTH = (Usage.SERVER, Usage.CLIENT)
DELEGATING = "kubeconfig authentication-kubeconfig authorization-kubeconfig"
SERVER_GROUPS = frozenset((HostGroup.CONTROL_PLANE, HostGroup.ETCD))
# This says where each component runs. They restart in this order.
COMPONENTS: dict[str, tuple[HostGroup, ...]] = {
    ETCD: (HostGroup.ETCD,),
    **dict.fromkeys((APISERVER, CONTROLLER_MANAGER, SCHEDULER, ADDON_MANAGER), CONTROL_PLANES),
    **dict.fromkeys((KUBELET, PROXY, FLANNEL), KUBELETS),
}
