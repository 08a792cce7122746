"""What clusters collect over the years: chains, leftovers, copies of logins, and hosts that were away."""

import json
import os
import random
import shutil
import subprocess
import time
from base64 import b64encode, urlsafe_b64encode

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.calls import Retiring
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.facts import CaDependants
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.phases import RENEW
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.plan import PlanOptions
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificates, public_id
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.dependence import dependence
from tests.support.oracles.handshakes import from_files, from_kubeconfig, refusal
from tests.support.pki_hosts import (
    AUTHORITY,
    CONTROL_PLANE,
    ETCD,
    NODE,
    Fleet,
    changes,
    give_kubelet_its_own,
    restarts_in,
)
from tests.support.pki_kubeadm import certificate_in, reissue, write_ca
from tests.support.pki_role import NO_RESTARTS, Play, playing

ALL = "ca,etcd/ca,front-proxy-ca,sa"


@pytest.fixture
def fleet(fleet, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    for settings in fleet.hosts.values():
        settings["actions"] = NO_RESTARTS
    return fleet


def token(key_id, **claims):
    header = {"alg": "RS256", "kid": urlsafe_b64encode(bytes.fromhex(key_id)).decode().rstrip("=")}
    parts = (json.dumps(part).encode() for part in (header, {"sub": "cni", **claims}, "signature"))
    return ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def reaches_the_api(kubeconfig, fleet):
    client, name = from_kubeconfig(kubeconfig)
    return refusal(client, from_files(fleet.folder / "cp1", "apiserver", "ca"), name) is None


@pytest.mark.parametrize("has_identifier", [True, False])
def test_a_copy_works_after_each_call_of_the_first_command_and_not_after_the_drop(
    fleet, tmp_path_factory, has_identifier
):
    write_ca(fleet.folder / "vault/pki/ca", "kubernetes", has_identifier=has_identifier)
    fleet.run()
    copy = tmp_path_factory.mktemp("laptop") / "admin.conf"
    shutil.copy(fleet.folder / "cp1/admin.conf", copy)
    play, seen = playing(fleet), []
    answer = play.intercept
    play.intercept = lambda *call: seen.append(reaches_the_api(copy, fleet)) or answer(*call)
    assert play.run("rotate", rotate=ALL) == {}
    assert set(seen) == {True}
    assert play.run("rotate", rotate=ALL, drop_old=True) == {}
    assert not reaches_the_api(copy, fleet)
    assert len(load_certificates((fleet.folder / "cp1/pki/apiserver.crt").read_bytes())) == 1


def test_a_ca_that_cannot_vouch_for_its_successor_stops_once_both_are_trusted(fleet):
    old = write_ca(fleet.folder / "vault/pki/ca", "kubernetes", path_length=0)
    fleet.run()
    play = playing(fleet, CaDependants((), {"shop/web": 1}))
    for _run in range(2):
        assert play.run("rotate", rotate="ca") == {}
        assert "-e pki_accept=no-chain:ca" in play.warnings[-1]
        bundle = (fleet.folder / "worker/pki/ca.crt").read_bytes()
        assert (bundle.startswith(old), len(load_certificates(bundle))) == (True, 2)
    assert "does not sign yet" in play.run("rotate", rotate="ca", drop_old=True)["vault"]
    assert "The pods shop/web started before" in play.run("rotate", rotate="ca", accept="no-chain:ca")["vault"]
    assert play.run("rotate", rotate="ca", accept="no-chain:ca", ignore_pods="shop/web") == {}
    assert not (fleet.folder / "worker/pki/ca.crt").read_bytes().startswith(old)


def test_an_intermediate_stays_in_the_chain_until_a_drop_that_is_accepted_by_name(fleet, tmp_path_factory):
    top, leaf = tmp_path_factory.mktemp("company") / "root", fleet.folder / "cp1/pki/apiserver.crt"
    write_ca(top, "Example Root")
    intermediate = write_ca(fleet.folder / "vault/pki/ca", "kubernetes", issuer=top)
    fleet.run()
    reissue(leaf, fleet.folder / "vault/pki/ca", days_left=-1)
    leaf.write_bytes(leaf.read_bytes() + intermediate)
    verify = ["openssl", "verify", "-CAfile", top.with_suffix(".crt"), "-untrusted", leaf, leaf]
    play = playing(fleet)
    for job in ("renew", "rotate"):
        assert play.run(job, rotate="ca") == {}
        assert subprocess.run(verify, capture_output=True).returncode == 0
    assert (
        "issuer-of:ca (clients that trust only CN=Example Root)"
        in play.run("rotate", rotate="ca", drop_old=True)["cp1"]
    )
    assert play.run("rotate", rotate="ca", drop_old=True, accept="issuer-of:ca") == {}


def test_the_drop_names_each_file_that_needs_an_old_key_until_it_is_replaced_or_accepted(built, tmp_path_factory):
    cni, home = tmp_path_factory.mktemp("net.d"), tmp_path_factory.mktemp("kube")
    old_key = public_id((built.folder / "cp1/pki/sa.pub").read_text())
    (cni / "calico-kubeconfig").write_text(f"users:\n- user:\n    token: {token(old_key)}\n")
    (cni / "expired").write_text(token(old_key, exp=time.time() - 5))
    (home / "config").write_bytes((built.folder / "cp1/admin.conf").read_bytes().replace(b"\n", b"\r\n"))
    (home / "by-path").write_text(f"certificate-authority: {shutil.copy(built.folder / 'cp1/pki/ca.crt', cni / '.ca')}")
    shutil.copy(built.folder / "cp1/pki/etcd/peer.crt", built.folder / "worker/pki/backup-job.crt")
    built.hosts["worker"]["search_paths"] = [str(cni), f"{home.parent}/{home.name}*"]
    play = playing(built)
    assert play.run("rotate", rotate=ALL) == {}

    before, cause = built.files(), play.run("rotate", rotate=ALL, drop_old=True)["vault"]
    assert built.files() == before
    assert f"worker:{cni}/calico-kubeconfig (a token of the old sa)" in cause
    assert f"worker:{home}/config (a certificate under the old ca)" in cause
    assert f"worker:{home}/by-path (trust in none but the old ca)" in cause
    assert "worker/pki/backup-job.crt (a certificate under the old etcd/ca)" in cause
    assert "expired" not in cause
    shutil.copy(built.folder / "cp1/admin.conf", home / "config")
    accepted = [f"worker:{cni}/*", "*/by-path", "*/backup-job.crt"]
    assert play.run("rotate", rotate=ALL, drop_old=True, accept=accepted) == {}


def test_the_old_ca_is_found_however_it_is_wrapped_and_damage_raises_nothing(tmp_path):
    old, new = (write_ca(tmp_path / name, "kubernetes").decode() for name in ("old", "new"))
    retiring, dice = Retiring({"ca": old}, {"ca": new}), random.Random(24)
    wrappings = [
        lambda pem: pem.replace("\n", "\r\n"),
        lambda pem: json.dumps({"ca": pem}),
        lambda pem: yaml.safe_dump({"tls": {"ca": pem}}, default_style="|"),
        lambda pem: f"certificate-authority-data: {b64encode(pem.encode()).decode()}\n",
    ]
    for wrap in wrappings:
        assert dependence(wrap(old).encode(), retiring) == "trust in none but the old ca"
        assert dependence(wrap(new + old).encode(), retiring) == ""
        for _ in range(100):
            damaged = bytearray(wrap(old).encode())
            damaged[dice.randrange(len(damaged))] = dice.randrange(256)
            assert dependence(bytes(damaged), retiring) in (
                "",
                "trust in none but the old ca",
                "a certificate under the old ca",
            )


def test_a_pod_that_is_older_than_the_new_sa_holds_up_the_drop_unless_its_node_is_ignored(built):
    pods = CaDependants(("gone",), {"shop/web": int(time.time()) - 1}, node_of={"shop/web": "gone"})
    play, options = playing(built, pods), {"rotate": "sa", "ignore_tokens": True}
    assert play.run("rotate", **options) == {}
    assert "The pods shop/web started before" in play.run("rotate", **options, drop_old=True)["vault"]
    assert play.run("rotate", rotate="sa", drop_old=True, ignore_nodes="gone") == {}


@pytest.mark.parametrize("is_named", [True, False])
def test_a_worker_that_was_away_comes_back_with_one_command(built, tmp_path_factory, is_named):
    own = give_kubelet_its_own(built, "worker", tmp_path_factory.mktemp("kubelet"), is_named=is_named)
    play = playing(built)
    assert "lacks worker" in play.run("rotate", rotate=ALL, without=["worker"])["vault"]
    for drop_old in (False, True):
        assert play.run("rotate", rotate=ALL, drop_old=drop_old, without=["worker"], ignore_nodes="worker") == {}
    cause = play.run("renew")["worker"]
    assert "-e pki_rejoin=worker" in cause
    assert str(own) in cause
    assert play.run("renew", rejoin="worker") == {}
    assert certificate_in(own).is_signed_by(certificate_in(built.folder / "vault/pki/ca.crt"))
    assert changes(built.plan()) == {}


def test_our_login_that_kubeadm_reset_leaves_behind_is_replaced_without_consent(built):
    leftover = (built.folder / "worker/kube-proxy.conf").read_bytes()
    for drop_old in (False, True):
        assert playing(built).run("rotate", rotate="ca", drop_old=drop_old) == {}
    shutil.rmtree(built.folder / "worker/pki")
    (built.folder / "worker/kubelet.conf").unlink()
    (built.folder / "worker/kube-proxy.conf").write_bytes(leftover)
    assert Play(built).run("renew") == {}
    assert reaches_the_api(built.folder / "worker/kube-proxy.conf", built)


def test_a_super_admin_that_was_moved_away_comes_back_only_on_request(built):
    (built.folder / "cp1/super-admin.conf").unlink()
    assert playing(built).run("renew") == playing(built).run("rotate", rotate="ca") == {}
    assert not (built.folder / "cp1/super-admin.conf").exists()
    built.hosts["cp1"]["certificates"] = {"super-admin.conf": {"mode": "0600"}}
    assert changes(built.plan(PlanOptions(RENEW))) == {"cp1/super-admin.conf": "missing"}


def test_only_a_control_plane_keeps_any_subject_and_the_inventory_can_lower_it(built):
    built.add("etcd1", ETCD).run()
    for file, ca in (("worker/kubelet.conf", "ca"), ("etcd1/pki/etcd/peer.crt", "etcd/ca"), ("cp1/admin.conf", "ca")):
        reissue(
            built.folder / file, built.folder / "vault/pki" / ca, subject="CN=root,OU=ops,O=system:masters", days_left=5
        )
    built.run()
    assert certificate_in(built.folder / "worker/kubelet.conf").subject == {"CN=system:node:worker", "O=system:nodes"}
    assert certificate_in(built.folder / "etcd1/pki/etcd/peer.crt").subject == {"CN=etcd1"}
    assert certificate_in(built.folder / "cp1/admin.conf").subject == {"CN=root", "OU=ops", "O=system:masters"}
    built.hosts["cp1"]["certificates"] = {"admin.conf": {"organizations": []}}
    built.run()
    assert certificate_in(built.folder / "cp1/admin.conf").subject == {"CN=kubernetes-admin"}


def test_a_worker_can_have_a_name_that_the_layout_gives_to_other_hosts(built):
    built.hosts["worker"]["extra_certificates"] = [{"name": "apiserver-etcd-client", "issuer": "etcd/ca"}]
    assert Play(built).run("renew") == {}
    assert (built.folder / "worker/pki/apiserver-etcd-client.crt").exists()


@pytest.mark.parametrize(("mounted", "restarts"), [("admin.conf", True), ("", True), ("pki", False), ("..", False)])
def test_a_static_pod_restarts_for_a_file_that_it_mounts(built, mounted, restarts):
    root = built.folder / "cp1"
    pod = {"metadata": {"name": "kube-vip"}, "spec": {"volumes": [{"hostPath": {"path": f"{root}/{mounted}"}}]}}
    (root / "manifests").mkdir()
    (root / "manifests/vip.yml").write_text(f"---\n---\n{json.dumps(pod)}")
    (root / "manifests/broken.yaml").write_text("{[")
    assert restarts_in(built.plan(PlanOptions(RENEW))) == {}
    reissue(root / "admin.conf", root / "pki/ca", days_left=5)
    assert restarts_in(built.plan(PlanOptions(RENEW))) == ({"cp1": ["kube-vip"]} if restarts else {})


@pytest.mark.parametrize(("age", "is_removed"), [(100, False), (350, True), (400, True)])
def test_a_kubelet_is_made_to_renew_its_self_signed_certificate(built, tmp_path_factory, age, is_removed):
    folder = tmp_path_factory.mktemp("kubelet")
    write_ca(folder / "pki/kubelet", "worker@1700000000", age=age, days=365)
    built.hosts["worker"].update(kubelet_dir=str(folder), actions={"kubelet": ["touch", str(folder / "restarted")]})
    assert Play(built).run("renew") == {}
    assert (not list((folder / "pki").iterdir()), (folder / "restarted").exists()) == (is_removed, is_removed)


def test_a_renewal_fails_for_what_ends_soon_and_it_cannot_renew_after_renewing_the_rest(fleet):
    write_ca(fleet.folder / "vault/pki/front-proxy-ca", "front-proxy-ca", age=3630)
    assert Play(fleet).run("bootstrap") == {}
    other, admin = fleet.folder / "cp2/pki/webhook.crt", fleet.folder / "cp2/admin.conf"
    shutil.copy(fleet.folder / "cp2/pki/apiserver.crt", other)
    for path in (other, admin):
        reissue(path, fleet.folder / "vault/pki/ca", days_left=5)
    failures = Play(fleet).run("renew")
    assert failures.keys() == {"vault", "cp2"}
    assert failures["vault"].endswith("`pki_accept`: expiry:front-proxy-ca.")
    assert failures["cp2"].endswith(f"`pki_accept`: cp2:{other}.")
    assert changes(fleet.plan()) == {}
    assert Play(fleet).run("renew", warn_days=3) == {}
    assert Play(fleet).run("renew", accept=["expiry:front-proxy-ca", f"cp2:{other}"]) == {}


def test_an_external_etcds_client_certificate_fails_a_renewal_near_its_end(tmp_path):
    fleet = Fleet(tmp_path / "hosts").add("cp1", AUTHORITY, CONTROL_PLANE, has_etcd=False, actions=NO_RESTARTS)
    fleet.run()
    pki = fleet.folder / "cp1/pki"
    reissue(pki / "apiserver-etcd-client.crt", pki / "etcd/ca", days_left=5)
    for file in ("etcd/ca.key", "keelson.json"):
        (pki / file).unlink()
    assert "apiserver-etcd-client.crt expires on" in Play(fleet).run("renew")["cp1"]


def test_a_demoted_control_plane_fails_until_its_keys_are_gone_and_a_copied_login_is_a_notice(built):
    shutil.copy(built.folder / "cp1/admin.conf", built.folder / "worker")
    built.hosts["cp2"]["groups"] = [NODE]
    play = Play(built)
    failures = play.run("renew")
    assert failures.keys() == {"cp2"}
    assert "pki/ca.key" in failures["cp2"]
    assert "kubelet.conf" not in failures["cp2"]
    assert [text for text in play.warnings if text.startswith("worker holds logins")] != []
    assert play.run("renew", accept="cp2:*") == {}
