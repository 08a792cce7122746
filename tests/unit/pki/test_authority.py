"""When a CA may be made, and what the authority will and will not sign."""

import shutil
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.pki.authority.sign import sign
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.install import install
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.request import request
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.plans import SigningRequest
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509 import key_transport as sealing
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509 import keys
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificate
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.issuing import make_ca, make_request
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, NODE, changes


def refusal(fleet, **options):
    """The one reason for which every host is refused. Nothing may have been written."""
    before, planned = fleet.files(), fleet.run(**options)
    assert (planned.host_plans, fleet.files()) == ({}, before)
    (reason,) = set(planned.refusals.values())
    return reason


def own_ca(folder, *, age=0, key=None):
    key = key or keys.generate("ecdsa-p384")
    ca = make_ca("corporate", key, 1000, datetime.now(timezone.utc) - timedelta(age))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "ca.crt").write_text(ca.pem)
    (folder / "ca.key").write_bytes(keys.private_pem(key))
    return ca


def test_a_rebuilt_authority_is_an_error(built):
    shutil.rmtree(built.folder / "vault")
    assert "cp1 holds files from an earlier PKI" in refusal(built)


def test_one_old_file_on_one_host_is_enough(built):
    for name in built.files().keys() - {"worker/kubelet.conf"}:
        (built.folder / name).unlink()
    assert "worker holds files from an earlier PKI (kubelet.conf)" in refusal(built)


@pytest.mark.parametrize("files", [("etcd/ca.crt", "etcd/ca.key"), ("sa.key", "sa.pub")])
def test_one_lost_anchor_is_not_made_again(built, files):
    for file in files:
        (built.folder / "vault/pki" / file).unlink()
    assert "from an earlier PKI" in refusal(built)


def test_no_ca_is_made_unless_every_host_was_seen(fleet):
    assert "did not inspect worker" in refusal(fleet, without=["worker"])
    assert "authority vault was not inspected" in refusal(fleet, without=["vault"])


def test_a_limited_run_works_once_the_cas_exist(built):
    built.add("late", NODE)
    assert built.run(without=["cp1", "cp2", "worker"]).refusals == {}
    assert changes(built.plan()) == {}


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda pki: (pki / "ca.key").unlink(), "pki/ca.key is missing"),
        (lambda pki: (pki / "ca.crt").unlink(), "pki/ca.crt is missing"),
        (lambda pki: (pki / "ca.key").write_text(""), "pki/ca.key is not a PEM private key"),
        (lambda pki: (pki / "ca.key").write_bytes(keys.private_pem(keys.generate("ecdsa-p256"))), "does not match"),
        (lambda pki: (pki / "ca.crt").write_text((pki / "ca.crt").read_text() * 2), "holds 2 certificates"),
        (lambda pki: (pki / "sa.pub").write_text("x"), "pki/sa.key is missing"),
        (lambda pki: own_ca(pki, age=1001), "pki/ca.crt expired on"),
    ],
)
def test_a_damaged_or_half_present_ca_is_an_error_even_on_empty_hosts(fleet, damage, expected):
    own_ca(fleet.folder / "vault/pki")
    damage(fleet.folder / "vault/pki")
    assert expected in refusal(fleet)


def test_a_leaf_is_no_ca(built):
    for suffix in ("crt", "key"):
        shutil.copy(built.folder / f"cp1/pki/apiserver.{suffix}", built.folder / f"vault/pki/ca.{suffix}")
    assert "is not a CA's certificate" in refusal(built)


def test_the_users_own_ca_is_used_and_the_rest_are_made(fleet):
    ca = own_ca(fleet.folder / "vault/pki")
    with (fleet.folder / "vault/pki/ca.crt").open("a") as file:
        file.write((fleet.folder / "vault/pki/ca.key").read_text())
    fleet.run()
    assert (fleet.folder / "worker/pki/ca.crt").read_text() == ca.pem
    assert load_certificate((fleet.folder / "cp1/pki/apiserver.crt").read_text()).is_signed_by(ca)
    assert changes(fleet.plan()) == {}


def test_a_ca_certificate_renewed_on_its_key_is_handed_out(fleet):
    key = keys.generate("ecdsa-p256")
    own_ca(fleet.folder / "vault/pki", age=10, key=key)
    fleet.run()
    renewed = own_ca(fleet.folder / "vault/pki", key=key)
    assert "worker/pki/kubelet.crt" not in changes(fleet.run())
    assert (fleet.folder / "worker/pki/ca.crt").read_text() == renewed.pem


@pytest.mark.parametrize("keeps_its_ca", [True, False])
def test_hosts_of_another_ca_are_never_moved_to_a_new_one(built, keeps_its_ca):
    own_ca(built.folder / "vault/pki")
    if not keeps_its_ca:
        (built.folder / "worker/pki/ca.crt").unlink()
    refusals = built.plan().refusals
    assert refusals.keys() == {"cp1", "cp2", "worker"}
    assert all("from another PKI" in reason for reason in refusals.values())


def test_a_fleet_shares_no_ca(fleet):
    fleet.add("vault-b", AUTHORITY, cluster="b").add("cp-b", CONTROL_PLANE, cluster="b").run()
    files = fleet.files()
    assert files["cp-b/pki/ca.crt"] == files["vault-b/pki/ca.crt"] != files["cp1/pki/ca.crt"]

    fleet.hosts["cp-b"]["cluster"] = ""
    assert "belongs to cluster 'b'" in fleet.plan().refusals["cp-b"]


def test_a_broken_cluster_does_not_stop_another(fleet):
    fleet.add("vault-b", AUTHORITY, cluster="b").add("cp-b", CONTROL_PLANE, cluster="b")
    planned = fleet.run(without=["worker"])
    assert (planned.host_plans.keys(), planned.refusals.keys()) == ({"vault-b", "cp-b"}, {"vault", "cp1", "cp2"})


def test_two_authorities_need_two_cluster_names(fleet):
    assert "exactly one host" in refusal(fleet.add("vault2", AUTHORITY))


def test_a_mistyped_cluster_name_holds_back_the_cas(fleet):
    fleet.hosts["worker"]["cluster"] = "typo"
    planned = fleet.run()
    assert "exactly one host for cluster 'typo', and has none" in planned.refusals["worker"]
    assert "did not inspect worker" in planned.refusals["vault"]


def test_two_clusters_cannot_share_a_folder_or_a_key(fleet):
    fleet.add("vault-b", AUTHORITY, cluster="b", root=fleet.hosts["vault"]["root"]).add(
        "cp-b", CONTROL_PLANE, cluster="b"
    )
    assert "share the folder" in refusal(fleet)

    fleet.hosts["vault-b"]["root"] = str(fleet.folder / "vault-b")
    own_ca(fleet.folder / "vault/pki")
    shutil.copytree(fleet.folder / "vault", fleet.folder / "vault-b")
    assert "hold the same key" in fleet.plan().refusals["vault-b"]


def test_a_request_decides_nothing_but_the_public_key(fleet):
    host_plan = fleet.plan().host_plans["worker"]
    greedy = (
        x509.CertificateSigningRequestBuilder()
        .subject_name(x509.Name.from_rfc4514_string("CN=root,O=system:masters"))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("kubernetes")]), critical=False)
        .sign(keys.generate("ecdsa-p256"), hashes.SHA256())
    )
    files = ("pki/kubelet.crt", "kubelet.conf", "kube-proxy.conf")
    csrs = dict.fromkeys((*files, "super-admin.conf"), greedy.public_bytes(serialization.Encoding.PEM).decode())
    signed = sign(host_plan, SigningRequest(csrs, sealing.public_part(sealing.new_transport_key())))

    assert (signed.certificates.keys(), signed.sealed_keys) == (set(files), {})
    issued = load_certificate(signed.certificates["kubelet.conf"])
    assert (issued.subject, issued.sans, issued.can_sign) == ({"CN=system:node:worker", "O=system:nodes"}, set(), False)
    with pytest.raises(KeelsonError, match="not signed by a key of type ecdsa-p256"):
        sign(host_plan, SigningRequest(dict.fromkeys(files, make_request(keys.generate("ecdsa-p384")))))


def test_a_ca_that_vanishes_after_the_plan_is_not_replaced(built):
    host_plan = built.add("late", NODE).plan().host_plans["late"]
    shutil.rmtree(built.folder / "vault")
    with pytest.raises(KeelsonError, match="changed since the plan"):
        sign(host_plan, request(host_plan))
    assert not (built.folder / "vault/pki").exists()


def test_a_wrong_certificate_is_not_installed_and_fails_alone(fleet):
    host_plan = fleet.plan().host_plans["worker"]
    signed = sign(host_plan, request(host_plan))
    swapped = {**signed.certificates, "kubelet.conf": signed.certificates["kube-proxy.conf"]}
    outcomes = install(host_plan, replace(signed, certificates=swapped)).outcomes
    assert [outcome.ref.name for outcome in outcomes if outcome.action.value == "failed"] == ["kubelet.conf"]
    assert [path.name for path in (fleet.folder / "worker").glob("*.conf")] == ["kube-proxy.conf"]


def test_a_sealed_key_opens_only_for_its_receiver_and_its_file():
    mine, theirs = sealing.new_transport_key(), sealing.new_transport_key()
    box = sealing.seal(b"secret", sealing.public_part(mine), "pki/sa.key")
    assert sealing.unseal(box, mine, "pki/sa.key") == b"secret"
    assert sealing.unseal(box, theirs, "pki/sa.key") is None
    assert sealing.unseal(box, mine, "pki/ca.key") is None


def test_one_key_for_two_cas_fails_the_run(fleet):
    key = keys.generate("ecdsa-p256")
    own_ca(fleet.folder / "vault/pki", key=key)
    own_ca(fleet.folder / "vault/pki/etcd", key=key)
    assert "ca, etcd/ca have one key" in fleet.plan().problems["vault"]


def test_two_hosts_cannot_be_one_node(fleet):
    assert "would both be system:node:worker" in refusal(fleet.add("twin", NODE, node_name="Worker"))
