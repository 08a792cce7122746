"""kubeadm's names and layout: three CAs, and kubeconfigs that embed their credentials."""

from __future__ import annotations

from .identities import (
    APISERVER,
    BOTH,
    CONTROLLER_MANAGER,
    DELEGATING,
    ETCD,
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

_ETCD_SANS = ("{node}", "localhost", "{address}", "127.0.0.1", "::1", "{etcd_sans}")

_ANCHORS = {
    anchor.name: anchor
    for anchor in (
        Anchor(
            "ca", Pair("pki/ca.crt", "pki/ca.key"), {"CN": "kubernetes"}, KUBELETS, key_shared_with=MASTERS,
            signing="pki/ca-signing.crt", signing_flags={CONTROLLER_MANAGER: "cluster-signing-cert-file"},
            public_flags={
                APISERVER: "client-ca-file kubelet-certificate-authority",
                CONTROLLER_MANAGER: "client-ca-file root-ca-file",
                SCHEDULER: "client-ca-file",
                KUBELET: "client-ca-file",
            },
            key_flags={CONTROLLER_MANAGER: "cluster-signing-key-file"},
        ),
        Anchor(
            "etcd/ca", Pair("pki/etcd/ca.crt", "pki/etcd/ca.key"), {"CN": "etcd-ca"}, (Role.CONTROL_PLANE, Role.ETCD),
            public_flags={
                APISERVER: "etcd-cafile", ETCD: "trusted-ca-file peer-trusted-ca-file", "etcdctl": "cacert",
            },
        ),
        Anchor(
            "front-proxy-ca", Pair("pki/front-proxy-ca.crt", "pki/front-proxy-ca.key"), {"CN": "front-proxy-ca"},
            MASTERS,
            public_flags={APISERVER: "requestheader-client-ca-file"},
        ),
        Anchor(
            "sa", Pair("pki/sa.pub", "pki/sa.key"), {}, MASTERS, key_shared_with=MASTERS,
            public_flags={APISERVER: "service-account-key-file"},
            key_flags={
                APISERVER: "service-account-signing-key-file",
                CONTROLLER_MANAGER: "service-account-private-key-file",
            },
        ),
    )
}  # fmt: skip

_IDENTITIES = (
    Identity(
        "apiserver", "ca", MASTERS, "kube-apiserver", usages=(Usage.SERVER,),
        sans=(
            "{node}", "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.{domain}",
            "{service_ip}", "{address}", "{endpoint}", "{api_sans}",
        ),
        public_flags={APISERVER: "tls-cert-file"}, key_flags={APISERVER: "tls-private-key-file"},
    ),
    Identity(
        "apiserver-kubelet-client", "ca", MASTERS, "kube-apiserver-kubelet-client", "kubeadm:cluster-admins",
        public_flags={APISERVER: "kubelet-client-certificate"}, key_flags={APISERVER: "kubelet-client-key"},
    ),
    Identity(
        "front-proxy-client", "front-proxy-ca", MASTERS, FRONT_PROXY_CLIENT,
        public_flags={APISERVER: "proxy-client-cert-file"}, key_flags={APISERVER: "proxy-client-key-file"},
    ),
    Identity(
        "apiserver-etcd-client", "etcd/ca", MASTERS, "kube-apiserver-etcd-client",
        public_flags={APISERVER: "etcd-certfile"}, key_flags={APISERVER: "etcd-keyfile"},
    ),
    Identity(
        "etcd/server", "etcd/ca", (Role.ETCD,), "{node}", usages=BOTH, sans=_ETCD_SANS,
        public_flags={ETCD: "cert-file"}, key_flags={ETCD: "key-file"},
    ),
    Identity(
        "etcd/peer", "etcd/ca", (Role.ETCD,), "{node}", usages=BOTH, sans=_ETCD_SANS,
        public_flags={ETCD: "peer-cert-file"}, key_flags={ETCD: "peer-key-file"},
    ),
    Identity(
        "etcd/healthcheck-client", "etcd/ca", (Role.ETCD,), "kube-etcd-healthcheck-client",
        public_flags={"etcdctl": "cert"}, key_flags={"etcdctl": "key"},
    ),
    Identity(
        "kubelet", "ca", KUBELETS, "system:node:{node}", "system:nodes", usages=(Usage.SERVER,),
        sans=("{node}", "{address}"),
        public_flags={KUBELET: "tls-cert-file"}, key_flags={KUBELET: "tls-private-key-file"},
    ),
    Identity("admin", "ca", MASTERS, "kubernetes-admin", "kubeadm:cluster-admins", server=Server.ENDPOINT),
    Identity("super-admin", "ca", MASTERS, "kubernetes-super-admin", "system:masters", server=Server.ENDPOINT),
    Identity(
        "controller-manager", "ca", MASTERS, "system:kube-controller-manager", server=Server.NEAREST,
        public_flags={CONTROLLER_MANAGER: DELEGATING},
    ),
    Identity(
        "scheduler", "ca", MASTERS, "system:kube-scheduler", server=Server.NEAREST,
        public_flags={SCHEDULER: DELEGATING},
    ),
    Identity(
        "kubelet", "ca", KUBELETS, "system:node:{node}", "system:nodes", server=Server.NEAREST,
        public_flags={KUBELET: "kubeconfig"},
    ),
    Identity(
        "kube-proxy", "ca", KUBELETS, "system:kube-proxy", server=Server.ENDPOINT,
        public_flags={PROXY: "kubeconfig"},
    ),
)  # fmt: skip

KUBEADM = Layout(
    root="/etc/kubernetes",
    folder="pki/",
    suffixes=(".crt", ".key", ".conf"),
    embeds=True,
    leaf_days=365,
    anchors=_ANCHORS,
    identities=_IDENTITIES,
    admin="admin",
    super_admin="super-admin",
    probes={
        ETCD: ("etcd/server", "etcd/healthcheck-client"),
        APISERVER: ("apiserver", "apiserver-kubelet-client"),
        KUBELET: ("kubelet", ""),
    },
)
