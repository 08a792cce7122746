"""The names and layout of NixOS's services.kubernetes.pki: one CA, and kubeconfigs that name their files."""

from __future__ import annotations

from .identities import (
    ADDON_MANAGER,
    APISERVER,
    BOTH,
    CONTROLLER_MANAGER,
    DELEGATING,
    ETCD,
    FLANNEL,
    FRONT_PROXY_CLIENT,
    KUBELET,
    KUBELETS,
    MASTERS,
    PROXY,
    SCHEDULER,
    Anchor,
    Identity,
    Layout,
    Pair,
    Role,
    Server,
    Usage,
)

_CA = Anchor(
    "ca", Pair("ca.pem", "ca-key.pem"),
    {"L": "auto-generated", "O": "NixOS", "OU": "services.kubernetes.pki.caSpec", "CN": "kubernetes-cluster-ca"},
    (*KUBELETS, Role.ETCD),
    public_flags={
        APISERVER: "client-ca-file etcd-cafile kubelet-certificate-authority requestheader-client-ca-file",
        CONTROLLER_MANAGER: "client-ca-file root-ca-file",
        SCHEDULER: "client-ca-file",
        KUBELET: "client-ca-file",
        ETCD: "trusted-ca-file peer-trusted-ca-file",
        "etcdctl": "cacert",
    },
)  # fmt: skip
_SERVICE_ACCOUNTS = Anchor(
    "sa", Pair("service-account.pem", "service-account-key.pem"), {}, MASTERS, key_shared_with=MASTERS,
    public_flags={APISERVER: "service-account-key-file"},
    key_flags={APISERVER: "service-account-signing-key-file", CONTROLLER_MANAGER: "service-account-private-key-file"},
)  # fmt: skip

_IDENTITIES = (
    Identity(
        "kube-apiserver", "ca", MASTERS, "kubernetes", usages=(Usage.SERVER,),
        sans=(
            "kubernetes.default.svc", "kubernetes.default.svc.{domain}", "{address}", "{endpoint}", "{service_ip}",
            "127.0.0.1", "{api_sans}",
        ),
        public_flags={APISERVER: "tls-cert-file"}, key_flags={APISERVER: "tls-private-key-file"},
    ),
    Identity(
        "kube-apiserver-proxy-client", "ca", MASTERS, FRONT_PROXY_CLIENT,
        public_flags={APISERVER: "proxy-client-cert-file"}, key_flags={APISERVER: "proxy-client-key-file"},
    ),
    Identity(
        "kube-apiserver-kubelet-client", "ca", MASTERS, "system:kube-apiserver",
        public_flags={APISERVER: "kubelet-client-certificate"}, key_flags={APISERVER: "kubelet-client-key"},
    ),
    Identity(
        "kube-apiserver-etcd-client", "ca", MASTERS, "etcd-client",
        public_flags={APISERVER: "etcd-certfile"}, key_flags={APISERVER: "etcd-keyfile"},
    ),
    Identity(
        "etcd", "ca", (Role.ETCD,), "{endpoint}", usages=BOTH, owner="etcd",
        sans=("etcd.local", "etcd.{domain}", "{endpoint}", "{address}", "{etcd_sans}"),
        public_flags={ETCD: "cert-file peer-cert-file", "etcdctl": "cert"},
        key_flags={ETCD: "key-file peer-key-file", "etcdctl": "key"},
    ),
    Identity("cluster-admin", "ca", MASTERS, "cluster-admin", "system:masters", server=Server.ENDPOINT, owner="root"),
    Identity(
        "kube-controller-manager", "ca", MASTERS, "kube-controller-manager", usages=(Usage.SERVER,),
        sans=("localhost", "127.0.0.1"),
        public_flags={CONTROLLER_MANAGER: "tls-cert-file"}, key_flags={CONTROLLER_MANAGER: "tls-private-key-file"},
    ),
    Identity(
        "kube-controller-manager-client", "ca", MASTERS, "system:kube-controller-manager", server=Server.NEAREST,
        public_flags={CONTROLLER_MANAGER: DELEGATING},
    ),
    Identity(
        "kube-scheduler-client", "ca", MASTERS, "system:kube-scheduler", server=Server.NEAREST,
        public_flags={SCHEDULER: DELEGATING},
    ),
    Identity(
        "kube-addon-manager", "ca", MASTERS, "system:kube-addon-manager", server=Server.NEAREST,
        public_flags={ADDON_MANAGER: "kubeconfig"},
    ),
    Identity(
        "kubelet", "ca", KUBELETS, "{node}", usages=(Usage.SERVER,), sans=("{node}", "{address}"),
        public_flags={KUBELET: "tls-cert-file"}, key_flags={KUBELET: "tls-private-key-file"},
    ),
    Identity(
        "kubelet-client", "ca", KUBELETS, "system:node:{node}", "system:nodes", server=Server.NEAREST,
        public_flags={KUBELET: "kubeconfig"},
    ),
    Identity(
        "kube-proxy-client", "ca", KUBELETS, "system:kube-proxy", server=Server.ENDPOINT,
        public_flags={PROXY: "kubeconfig"},
    ),
    Identity(
        "flannel-client", "ca", KUBELETS, "flannel-client", server=Server.ENDPOINT,
        public_flags={FLANNEL: "kubeconfig-file"},
    ),
)  # fmt: skip

NIXOS = Layout(
    root="/var/lib/kubernetes/secrets",
    folder="",
    suffixes=(".pem", "-key.pem", ".kubeconfig"),
    embeds=False,
    leaf_days=30,
    anchors={"ca": _CA, "sa": _SERVICE_ACCOUNTS},
    identities=_IDENTITIES,
    admin="cluster-admin",
    super_admin="cluster-admin",
    probes={
        ETCD: ("etcd", "etcd"),
        APISERVER: ("kube-apiserver", "kube-apiserver-kubelet-client"),
        KUBELET: ("kubelet", ""),
    },
    ca_path="/var/lib/cfssl/ca",
    owner="kubernetes:kubernetes",
)
