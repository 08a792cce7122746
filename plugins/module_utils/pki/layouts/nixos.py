"""Lists the files of NixOS's services.kubernetes.pki. It has one CA, and its kubeconfigs name their files."""

from __future__ import annotations

from ..model.layout import (
    ADDON_MANAGER,
    APISERVER,
    BOTH,
    CONTROL_PLANES,
    CONTROLLER_MANAGER,
    DELEGATING,
    ETCD,
    FLANNEL,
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

_CA = TrustRootSpec(
    # This CA signs everything, also for etcd.
    name="ca",
    pair=Pair("ca.pem", "ca-key.pem"),
    subject={
        "L": "auto-generated",
        "O": "NixOS",
        "OU": "services.kubernetes.pki.caSpec",
        "CN": "kubernetes-cluster-ca",
    },
    trusted_by=(*KUBELETS, HostGroup.ETCD),
    public_flags={
        APISERVER: "client-ca-file etcd-cafile kubelet-certificate-authority requestheader-client-ca-file",
        CONTROLLER_MANAGER: "client-ca-file root-ca-file",
        SCHEDULER: "client-ca-file",
        KUBELET: "client-ca-file",
        ETCD: "trusted-ca-file peer-trusted-ca-file",
        "etcdctl": "cacert",
    },
    unchecked_dependants="kubeconfigs and certificates that are kept off these hosts, as by people and CI",
)
_SERVICE_ACCOUNTS = TrustRootSpec(
    # This key signs the tokens of service accounts.
    name="sa",
    pair=Pair("service-account.pem", "service-account-key.pem"),
    subject={},
    trusted_by=CONTROL_PLANES,
    key_shared_with=CONTROL_PLANES,
    public_flags={APISERVER: "service-account-key-file"},
    key_flags={APISERVER: "service-account-signing-key-file", CONTROLLER_MANAGER: "service-account-private-key-file"},
    unchecked_dependants="tokens that the old key signed and that are kept outside the cluster",
)

_IDENTITIES = (
    LeafTemplate(
        # The API server serves with this.
        name="kube-apiserver",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="kubernetes",
        usages=(Usage.SERVER,),
        sans=(
            "kubernetes.default.svc",
            "kubernetes.default.svc.{domain}",
            "{address}",
            "{endpoint}",
            "{service_ip}",
            "127.0.0.1",
            "{api_sans}",
        ),
        public_flags={APISERVER: "tls-cert-file"},
        key_flags={APISERVER: "tls-private-key-file"},
    ),
    LeafTemplate(
        # The API server calls aggregated API servers with this.
        name="kube-apiserver-proxy-client",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name=FRONT_PROXY_CLIENT,
        public_flags={APISERVER: "proxy-client-cert-file"},
        key_flags={APISERVER: "proxy-client-key-file"},
    ),
    LeafTemplate(
        # The API server calls kubelets with this, for logs and exec.
        name="kube-apiserver-kubelet-client",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="system:kube-apiserver",
        public_flags={APISERVER: "kubelet-client-certificate"},
        key_flags={APISERVER: "kubelet-client-key"},
    ),
    LeafTemplate(
        # The API server logs in to etcd with this.
        name="kube-apiserver-etcd-client",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="etcd-client",
        public_flags={APISERVER: "etcd-certfile"},
        key_flags={APISERVER: "etcd-keyfile"},
    ),
    LeafTemplate(
        # etcd serves its clients and its peers with this.
        name="etcd",
        issuer="ca",
        held_by=(HostGroup.ETCD,),
        common_name="{endpoint}",
        usages=BOTH,
        owner="etcd",
        sans=("etcd.local", "etcd.{domain}", "{endpoint}", "{address}", "{etcd_sans}"),
        public_flags={ETCD: "cert-file peer-cert-file", "etcdctl": "cert"},
        key_flags={ETCD: "key-file peer-key-file", "etcdctl": "key"},
    ),
    LeafTemplate(
        # An administrator logs in with this, beyond RBAC.
        name="cluster-admin",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="cluster-admin",
        organization="system:masters",
        server=DialledServer.ENDPOINT,
        owner="root",
    ),
    LeafTemplate(
        # The controller manager serves with this.
        name="kube-controller-manager",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="kube-controller-manager",
        usages=(Usage.SERVER,),
        sans=("localhost", "127.0.0.1"),
        public_flags={CONTROLLER_MANAGER: "tls-cert-file"},
        key_flags={CONTROLLER_MANAGER: "tls-private-key-file"},
    ),
    LeafTemplate(
        # The controller manager logs in with this.
        name="kube-controller-manager-client",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="system:kube-controller-manager",
        server=DialledServer.NEAREST,
        public_flags={CONTROLLER_MANAGER: DELEGATING},
    ),
    LeafTemplate(
        # The scheduler logs in with this.
        name="kube-scheduler-client",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="system:kube-scheduler",
        server=DialledServer.NEAREST,
        public_flags={SCHEDULER: DELEGATING},
    ),
    LeafTemplate(
        # The addon manager logs in with this.
        name="kube-addon-manager",
        issuer="ca",
        held_by=CONTROL_PLANES,
        common_name="system:kube-addon-manager",
        server=DialledServer.NEAREST,
        public_flags={ADDON_MANAGER: "kubeconfig"},
    ),
    LeafTemplate(
        # The kubelet serves with this.
        name="kubelet",
        issuer="ca",
        held_by=KUBELETS,
        common_name="{node}",
        usages=(Usage.SERVER,),
        sans=("{node}", "{address}"),
        public_flags={KUBELET: "tls-cert-file"},
        key_flags={KUBELET: "tls-private-key-file"},
    ),
    LeafTemplate(
        # The kubelet logs in with this.
        name="kubelet-client",
        issuer="ca",
        held_by=KUBELETS,
        common_name="system:node:{node}",
        organization="system:nodes",
        server=DialledServer.NEAREST,
        public_flags={KUBELET: "kubeconfig"},
    ),
    LeafTemplate(
        # kube-proxy logs in with this.
        name="kube-proxy-client",
        issuer="ca",
        held_by=KUBELETS,
        common_name="system:kube-proxy",
        server=DialledServer.ENDPOINT,
        public_flags={PROXY: "kubeconfig"},
    ),
    LeafTemplate(
        # Flannel logs in with this.
        name="flannel-client",
        issuer="ca",
        held_by=KUBELETS,
        common_name="flannel-client",
        server=DialledServer.ENDPOINT,
        public_flags={FLANNEL: "kubeconfig-file"},
    ),
)

NIXOS = Layout(
    name="nixos",
    root="/var/lib/kubernetes/secrets",
    folder="",
    suffixes=(".pem", "-key.pem", ".kubeconfig"),
    embeds=False,
    leaf_days=30,
    trust_roots={"ca": _CA, "sa": _SERVICE_ACCOUNTS},
    server_ca="ca",
    client_ca="ca",
    service_account="sa",
    kubelet_dir="/var/lib/kubernetes",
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
