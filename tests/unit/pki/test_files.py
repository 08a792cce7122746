"""What a first run writes."""

import stat
from base64 import b64decode
from datetime import timedelta

import pytest
import yaml
from cryptography import x509

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.pki.config.settings import parse_settings
from ansible_collections.keelson.cluster.plugins.module_utils.pki.layouts.flags import flags_for
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificate
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, Fleet, changes, variables


def certificate(path):
    if path.suffix == ".conf":
        user = yaml.safe_load(path.read_text())["users"][0]["user"]
        return load_certificate(b64decode(user["client-certificate-data"]).decode())
    return load_certificate(path.read_text())


def server(path):
    return yaml.safe_load(path.read_text())["clusters"][0]["cluster"]["server"]


def roots(fleet, host):
    return {name.removeprefix(f"{host}/") for name in fleet.files() if name.startswith(f"{host}/")}


def pairs(names):
    return {f"pki/{name}.{suffix}" for name in names.split() for suffix in ("crt", "key")}


def test_each_host_holds_only_what_its_roles_need(built):
    node = pairs("kubelet") | {"pki/keelson.json", "pki/ca.crt", "kubelet.conf", "kube-proxy.conf"}
    control_plane = (
        node
        | pairs("ca apiserver apiserver-kubelet-client apiserver-etcd-client front-proxy-client")
        | {"pki/ca-signing.crt", "pki/etcd/ca.crt", "pki/front-proxy-ca.crt", "pki/sa.key", "pki/sa.pub"}
        | {"admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"}
    )
    assert roots(built, "vault") == pairs("ca etcd/ca front-proxy-ca") | {
        "pki/sa.key",
        "pki/sa.pub",
        "pki/keelson.json",
    }
    assert roots(built, "worker") == node
    assert roots(built, "cp2") == control_plane
    assert roots(built, "cp1") == control_plane | pairs("etcd/server etcd/peer etcd/healthcheck-client")
    files = built.files()
    assert files["vault/pki/keelson.json"] == b'{"format": 1, "cluster": "", "leaves": []}\n'
    for shared in ("pki/ca.key", "pki/sa.key", "pki/sa.pub", "pki/etcd/ca.crt"):
        assert files[f"vault/{shared}"] == files[f"cp1/{shared}"] == files[f"cp2/{shared}"]
    for name in files:
        assert stat.S_IMODE((built.folder / name).stat().st_mode) == (
            0o644 if name.endswith((".crt", ".json")) else 0o600
        )


ETCD_SANS = "cp1 localhost 192.0.2.10 127.0.0.1 ::1"
API_SANS = (
    "cp1 kubernetes kubernetes.default kubernetes.default.svc kubernetes.default.svc.cluster.local "
    "10.96.0.1 192.0.2.10 api.example.com"
)


@pytest.mark.parametrize(
    ("file", "issuer", "subject", "usages", "sans"),
    [
        ("pki/apiserver.crt", "ca", "CN=kube-apiserver", "server", API_SANS),
        (
            "pki/apiserver-kubelet-client.crt",
            "ca",
            "CN=kube-apiserver-kubelet-client O=kubeadm:cluster-admins",
            "client",
            "",
        ),
        ("pki/front-proxy-client.crt", "front-proxy-ca", "CN=front-proxy-client", "client", ""),
        ("pki/apiserver-etcd-client.crt", "etcd/ca", "CN=kube-apiserver-etcd-client", "client", ""),
        ("pki/etcd/server.crt", "etcd/ca", "CN=cp1", "client server", ETCD_SANS),
        ("pki/etcd/peer.crt", "etcd/ca", "CN=cp1", "client server", ETCD_SANS),
        ("pki/etcd/healthcheck-client.crt", "etcd/ca", "CN=kube-etcd-healthcheck-client", "client", ""),
        ("pki/kubelet.crt", "ca", "CN=system:node:cp1 O=system:nodes", "server", "cp1 192.0.2.10"),
        ("admin.conf", "ca", "CN=kubernetes-admin O=kubeadm:cluster-admins", "client", ""),
        ("super-admin.conf", "ca", "CN=kubernetes-super-admin O=system:masters", "client", ""),
        ("controller-manager.conf", "ca", "CN=system:kube-controller-manager", "client", ""),
        ("scheduler.conf", "ca", "CN=system:kube-scheduler", "client", ""),
        ("kubelet.conf", "ca", "CN=system:node:cp1 O=system:nodes", "client", ""),
        ("kube-proxy.conf", "ca", "CN=system:kube-proxy", "client", ""),
    ],
)
def test_certificates(built, file, issuer, subject, usages, sans):
    leaf, ca = certificate(built.folder / "cp1" / file), certificate(built.folder / f"vault/pki/{issuer}.crt")
    assert (leaf.subject, leaf.usages, leaf.sans) == (set(subject.split()), set(usages.split()), set(sans.split()))
    assert leaf.is_signed_by(ca)
    assert leaf.not_after - leaf.not_before == timedelta(days=365, minutes=5)
    ca_id = ca.parsed.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value.digest
    assert leaf.parsed.extensions.get_extension_for_class(x509.AuthorityKeyIdentifier).value.key_identifier == ca_id


def test_a_control_plane_talks_to_its_own_api_server(built):
    assert (
        server(built.folder / "cp2/scheduler.conf")
        == server(built.folder / "cp2/kubelet.conf")
        == "https://192.0.2.11:6443"
    )
    assert (
        server(built.folder / "cp2/admin.conf")
        == server(built.folder / "worker/kubelet.conf")
        == "https://api.example.com:6443"
    )


@pytest.mark.parametrize("key_type", ["RSA-2048", "ecdsa-p384"])
def test_one_host_can_be_everything(tmp_path, key_type):
    fleet = Fleet(tmp_path).add("solo", AUTHORITY, CONTROL_PLANE, ETCD, key_type=key_type)
    fleet.run()
    assert certificate(tmp_path / "solo/pki/ca.crt").key_type == key_type.lower()
    assert certificate(tmp_path / "solo/admin.conf").key_type == key_type.lower()
    assert changes(fleet.plan()) == {}


def test_extra_certificates(fleet):
    fleet.hosts["worker"]["extra_certificates"] = [
        {"name": "cilium/etcd", "issuer": "etcd/ca", "usages": ["server"], "sans": ["*.Bücher.example."], "days": 30},
        {"name": "ci", "organizations": ["deployers", "viewers"], "kubeconfig": True},
    ]
    fleet.run()
    assert certificate(fleet.folder / "worker/pki/cilium/etcd.crt").sans == {"*.xn--bcher-kva.example"}
    assert certificate(fleet.folder / "worker/ci.conf").subject == {"CN=ci", "O=deployers", "O=viewers"}
    assert {"pki/etcd/ca.crt", "pki/etcd/ca.key"} & roots(fleet, "worker") == {"pki/etcd/ca.crt"}
    assert changes(fleet.plan()) == {}


def test_every_flag_names_a_file_that_the_host_has(built):
    for component in ("etcd", "etcdctl", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"):
        paths = {flag.partition("=")[2] for flag in flags_for(component, "/cp1") if "=/" in flag}
        assert paths
        assert {path[1:] for path in paths} <= built.files().keys()
    assert flags_for("kube-proxy", "/etc/kubernetes/") == ["--kubeconfig=/etc/kubernetes/kube-proxy.conf"]
    with pytest.raises(KeelsonError, match="Use one of: etcd, "):
        flags_for("apiserver", "/")


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"root": "pki"}, "absolute path"),
        ({"address": None}, "`pki_address` is not set"),
        ({"address": "10.0.0.300"}, "neither an IP address nor a DNS name"),
        ({"address": "10.0.0.1:6443"}, "neither an IP address nor a DNS name"),
        ({"node_name": "cp_1"}, "in `pki_node_name`"),
        ({"node_name": "n" * 254}, "nor a DNS name"),
        ({"extra_certificates": [{"name": "a", "common_name": "n" * 65}]}, "1 to 64"),
        ({"api_endpoint": "api.example.com:6443"}, "must be a URL"),
        ({"api_endpoint": "https://api:port"}, "must be a URL"),
        ({"service_cidr": "10.96.0.1"}, "must be a range"),
        ({"key_type": "rsa-1024"}, "must be one of"),
        ({"leaf_days": 0}, "between 1 and"),
        ({"extra_certificates": [{"name": "../../shadow"}]}, "plain file name"),
        ({"extra_certificates": [{"name": "sa"}]}, "taken"),
        ({"extra_certificates": [{"name": "admin", "kubeconfig": True}]}, "taken"),
        ({"extra_certificates": [{"name": "a"}, {"name": "a"}]}, "taken"),
        ({"extra_certificates": [{"name": "web", "usages": ["server"]}]}, "needs `sans`"),
    ],
)
def test_bad_variables_are_named(overrides, expected):
    with pytest.raises(KeelsonError, match=expected):
        parse_settings(variables("cp1", CONTROL_PLANE, **overrides))


def test_an_etcd_host_needs_no_endpoint():
    assert len(parse_settings(variables("etcd1", ETCD, api_endpoint=None)).leaves) == 3


def test_a_string_for_a_list_or_boolean_is_read_as_ansible_reads_it():
    extra = {"name": "hook", "usages": "server", "sans": "hook", "organizations": "a, b", "kubeconfig": "no"}
    settings = parse_settings(
        variables("cp1", CONTROL_PLANE, api_sans="lb,lb.example.com", extra_certificates=[extra], take_over="no")
    )
    apiserver, *_, hook = settings.leaves
    assert apiserver.sans[-2:] == ("lb", "lb.example.com")
    assert (hook.sans, hook.organizations, hook.server, settings.take_over) == (("hook",), ("a", "b"), None, False)
