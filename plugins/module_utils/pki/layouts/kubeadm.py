"""Lists kubeadm's files. It has three CAs, and its kubeconfigs embed their credentials."""

from __future__ import annotations

from ..model.layout import (
    APISERVER,
    BOTH,
    CONTROL_PLANES,
    CONTROLLER_MANAGER,
    DELEGATING,
    ETCD,
    FRONT_PROXY_CLIENT,
    KUBELET,
    KUBELETS,
    PROXY,
    SCHEDULER,
    DialledServer,
    HostGroup,
    Layout,
    LeafTemplate,
    Pair,
    TrustRootSpec,
    Usage,
)

_ETCD_SANS = ("{node}", "localhost", "{address}", "127.0.0.1", "::1", "{etcd_sans}")

_TRUST_ROOTS = {
    trust_root.name: trust_root
    for trust_root in (
        TrustRootSpec(
            # This CA signs the API server, the kubelets and everyone who logs in.
            name="ca",
            pair=Pair("pki/ca.crt", "pki/ca.key"),
            subject={"CN": "kubernetes"},
            trusted_by=KUBELETS,
            key_shared_with=CONTROL_PLANES,
            signing="pki/ca-signing.crt",
            signing_flags={CONTROLLER_MANAGER: "cluster-signing-cert-file"},
            public_flags={
                APISERVER: "client-ca-file kubelet-certificate-authority",
                CONTROLLER_MANAGER: "client-ca-file root-ca-file",
                SCHEDULER: "client-ca-file",
                KUBELET: "client-ca-file",
            },
            key_flags={CONTROLLER_MANAGER: "cluster-signing-key-file"},
            unchecked_dependants="kubeconfigs and certificates that are kept off these hosts, as by people and CI",
        ),
        TrustRootSpec(
            # This CA keeps etcd apart, so that no Kubernetes credential can reach it.
            name="etcd/ca",
            pair=Pair("pki/etcd/ca.crt", "pki/etcd/ca.key"),
            subject={"CN": "etcd-ca"},
            trusted_by=(HostGroup.CONTROL_PLANE, HostGroup.ETCD),
            public_flags={
                APISERVER: "etcd-cafile",
                ETCD: "trusted-ca-file peer-trusted-ca-file",
                "etcdctl": "cacert",
            },
            unchecked_dependants="etcd clients off these hosts, such as backup jobs and network plugins",
        ),
        TrustRootSpec(
            # Aggregated API servers trust this CA to say who a user is.
            name="front-proxy-ca",
            pair=Pair("pki/front-proxy-ca.crt", "pki/front-proxy-ca.key"),
            subject={"CN": "front-proxy-ca"},
            trusted_by=CONTROL_PLANES,
            public_flags={APISERVER: "requestheader-client-ca-file"},
            unchecked_dependants="aggregated API servers that have a copy of it of their own",
        ),
        TrustRootSpec(
            # This key signs the tokens of service accounts.
            name="sa",
            pair=Pair("pki/sa.pub", "pki/sa.key"),
            subject={},
            trusted_by=CONTROL_PLANES,
            key_shared_with=CONTROL_PLANES,
            public_flags={APISERVER: "service-account-key-file"},
            key_flags={
                APISERVER: "service-account-signing-key-file",
                CONTROLLER_MANAGER: "service-account-private-key-file",
            },
            unchecked_dependants="tokens that the old key signed and that are kept outside the cluster",
        ),
    )
}

_IDENTITIES = (
    LeafTemplate(
        # The API server serves with this.
        name="apiserver",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="kube-apiserver",
        usages=(Usage.SERVER,),
        sans=(
            "{node}",
            "kubernetes",
            "kubernetes.default",
            "kubernetes.default.svc",
            "kubernetes.default.svc.{domain}",
            "{service_ip}",
            "{address}",
            "{endpoint}",
            "{api_sans}",
        ),
        public_flags={APISERVER: "tls-cert-file"},
        key_flags={APISERVER: "tls-private-key-file"},
    ),
    LeafTemplate(
        # The API server calls kubelets with this, for logs and exec.
        name="apiserver-kubelet-client",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="kube-apiserver-kubelet-client",
        organization="kubeadm:cluster-admins",
        public_flags={APISERVER: "kubelet-client-certificate"},
        key_flags={APISERVER: "kubelet-client-key"},
    ),
    LeafTemplate(
        # The API server calls aggregated API servers with this.
        name="front-proxy-client",
        issuer="front-proxy-ca",
        held_by=CONTROL_PLANES,
        common_name=FRONT_PROXY_CLIENT,
        public_flags={APISERVER: "proxy-client-cert-file"},
        key_flags={APISERVER: "proxy-client-key-file"},
    ),
    LeafTemplate(
        # The API server logs in to etcd with this.
        name="apiserver-etcd-client",
        issuer="etcd/ca",
        held_by=CONTROL_PLANES,
        common_name="kube-apiserver-etcd-client",
        public_flags={APISERVER: "etcd-certfile"},
        key_flags={APISERVER: "etcd-keyfile"},
    ),
    LeafTemplate(
        # etcd serves its clients with this.
        name="etcd/server",
        issuer="etcd/ca",
        held_by=(HostGroup.ETCD,),
        common_name="{node}",
        usages=BOTH,
        sans=_ETCD_SANS,
        public_flags={ETCD: "cert-file"},
        key_flags={ETCD: "key-file"},
    ),
    LeafTemplate(
        # The members of etcd know each other by this.
        name="etcd/peer",
        issuer="etcd/ca",
        held_by=(HostGroup.ETCD,),
        common_name="{node}",
        usages=BOTH,
        sans=_ETCD_SANS,
        public_flags={ETCD: "peer-cert-file"},
        key_flags={ETCD: "peer-key-file"},
    ),
    LeafTemplate(
        # Health checks and etcdctl log in to etcd with this.
        name="etcd/healthcheck-client",
        issuer="etcd/ca",
        held_by=(HostGroup.ETCD,),
        common_name="kube-etcd-healthcheck-client",
        former_organizations=("system:masters",),
        public_flags={"etcdctl": "cert"},
        key_flags={"etcdctl": "key"},
    ),
    LeafTemplate(
        # The kubelet serves with this.
        name="kubelet",
        issuer="ca",
        held_by=KUBELETS,
        common_name="system:node:{node}",
        organization="system:nodes",
        usages=(Usage.SERVER,),
        sans=("{node}", "{address}"),
        public_flags={KUBELET: "tls-cert-file"},
        key_flags={KUBELET: "tls-private-key-file"},
        is_optional=True,
    ),
    LeafTemplate(
        # An administrator logs in with this. RBAC can revoke its rights.
        name="admin",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="kubernetes-admin",
        organization="kubeadm:cluster-admins",
        server=DialledServer.ENDPOINT,
    ),
    LeafTemplate(
        # This one is beyond RBAC, for emergencies.
        name="super-admin",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="kubernetes-super-admin",
        organization="system:masters",
        is_optional=True,
        server=DialledServer.ENDPOINT,
    ),
    LeafTemplate(
        # The controller manager logs in with this.
        name="controller-manager",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="system:kube-controller-manager",
        server=DialledServer.NEAREST,
        public_flags={CONTROLLER_MANAGER: DELEGATING},
    ),
    LeafTemplate(
        # The scheduler logs in with this.
        name="scheduler",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="system:kube-scheduler",
        server=DialledServer.NEAREST,
        public_flags={SCHEDULER: DELEGATING},
    ),
    LeafTemplate(
        # The kubelet logs in with this.
        name="kubelet",
        issuer="ca",
        held_by=KUBELETS,
        common_name="system:node:{node}",
        organization="system:nodes",
        server=DialledServer.NEAREST,
        public_flags={KUBELET: "kubeconfig"},
    ),
    LeafTemplate(
        # kube-proxy logs in with this.
        name="kube-proxy",
        issuer="ca",
        held_by=KUBELETS,
        common_name="system:kube-proxy",
        server=DialledServer.ENDPOINT,
        public_flags={PROXY: "kubeconfig"},
        is_optional=True,
    ),
)

KUBEADM = Layout(
    name="kubeadm",
    root="/etc/kubernetes",
    folder="pki/",
    suffixes=(".crt", ".key", ".conf"),
    embeds=True,
    leaf_days=365,
    trust_roots=_TRUST_ROOTS,
    server_ca="ca",
    client_ca="ca",
    service_account="sa",
    etcd_ca="etcd/ca",
    identities=_IDENTITIES,
    admin="admin",
    super_admin="super-admin",
    probes={
        ETCD: ("etcd/server", "etcd/healthcheck-client"),
        APISERVER: ("apiserver", "apiserver-kubelet-client"),
        KUBELET: ("kubelet", ""),
    },
)
