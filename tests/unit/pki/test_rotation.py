"""The stages of a rotation, its refusals, and the backup that precedes it."""

import json
import os
import shutil
import socket
import time
from base64 import urlsafe_b64encode
from itertools import count

import pytest
import time_machine

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.pki.authority import backup, backup_file
from ansible_collections.keelson.cluster.plugins.module_utils.pki.authority.rotation_state import enter_stages
from ansible_collections.keelson.cluster.plugins.module_utils.pki.config.settings import parse_settings
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.calls import Entering, Step
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.facts import CaDependants
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.stored import Stage
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.phases import RENEW, Phase, Work
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.plan import PlanOptions
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificates, public_id
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.keys import is_key_for, key_id, load_private
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.kubeconfigs import Kubeconfig
from tests.support.leaks import leaks, private_keys
from tests.support.pki_hosts import (
    AUTHORITY,
    CONTROL_PLANE,
    ETCD,
    NODE,
    Fleet,
    changes,
    give_kubelet_its_own,
    killed_at_rename,
    restarts_in,
)
from tests.support.pki_role import NO_RESTARTS, PASSPHRASE, playing

ALL = ("ca", "etcd/ca", "front-proxy-ca", "sa")
NOBODY = CaDependants((), {})


def enter(fleet, stage, trust_roots=ALL, dependants=NOBODY, without=(), **options):
    """Runs the phases of one stage, with a cluster that gives this answer. Returns the authority's failure."""
    play = playing(fleet, dependants)
    drop_old = stage.has_reached(Stage.DROP)
    options = {"rotate": trust_roots, "drop_old": drop_old, "actions": NO_RESTARTS, **options}
    failures = play.run("rotate", only=lambda phase: phase.stage is stage, without=without, **options)
    return next(iter(failures.values()), "")


def rotate(fleet, trust_roots=ALL, stages=Stage):
    for stage in stages:
        assert enter(fleet, stage, trust_roots) == ""


def everyone_accepts_everyone(fleet):
    """Whichever host a leaf is on, every host that trusts its CA at all must trust its issuer."""
    files = {name: text for name, text in fleet.files().items() if "/." not in name}
    configs = [Kubeconfig.parse(text) for name, text in files.items() if name.endswith(".conf")]
    pems = [text for name, text in files.items() if name.endswith(".crt") and "signing" not in name]
    pems += [part for config in configs for part in (config.ca, config.certificate)]
    lists = list(map(load_certificates, set(pems)))
    bundles, leaves = [some for some in lists if some[0].can_sign], [some[0] for some in lists if not some[0].can_sign]
    return all(
        any(leaf.is_signed_by(ca) for ca in bundle)
        for leaf in leaves
        for bundle in bundles
        if bundle[0].parsed.subject == leaf.parsed.issuer
    )


@pytest.mark.parametrize("trust_roots", [ALL, ("etcd/ca",), ("sa",)])
def test_every_stage_keeps_all_trust_and_the_end_holds_nothing_old(built, trust_roots):
    before = built.files()
    for stage in Stage:
        assert enter(built, stage, trust_roots) == ""
        assert everyone_accepts_everyone(built)
        assert len(load_certificates(built.files()["cp1/pki/ca-signing.crt"])) == 1
    after = built.files()
    assert (after.keys(), changes(built.plan())) == (before.keys(), {})
    kept = {name for name in after if after[name] == before[name] and not name.endswith(".json")}
    assert (not kept) if trust_roots == ALL else {"vault/pki/ca.key", "cp1/admin.conf"} <= kept
    assert all(before[f"vault/pki/{name}.key"] not in after.values() for name in trust_roots)


@pytest.mark.parametrize("stage", [Stage.TRUST, Stage.SIGN, Stage.DROP])
def test_a_stage_killed_at_each_rename_ends_the_same(tmp_path, monkeypatch, stage):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    fleet = Fleet(tmp_path / "hosts").add("cp", AUTHORITY, CONTROL_PLANE).add("worker", NODE)
    fleet.run()
    names = fleet.files().keys()
    rotate(fleet, ("ca", "sa"), [earlier for earlier in Stage if earlier < stage])
    shutil.copytree(fleet.folder, tmp_path / "start")
    for point in count(0, 2 if stage is Stage.SIGN else 3):
        shutil.rmtree(fleet.folder)
        shutil.copytree(tmp_path / "start", fleet.folder)
        if not killed_at_rename(point, lambda: enter(fleet, stage, ("ca", "sa"))):
            break
        assert everyone_accepts_everyone(fleet)
        assert enter(fleet, Stage.TRUST if stage is not Stage.DROP else stage, ("ca", "sa")) == ""
        assert enter(fleet, stage, ("ca", "sa")) == ""
        record = json.loads(fleet.files()["cp/pki/keelson-rotation.json"])
        assert (record["format"], record["anchors"]["ca"]["stage"], changes(fleet.plan(PlanOptions(RENEW)))) == (
            1,
            stage,
            {},
        )
        assert names <= fleet.files().keys()
    assert point > 15


def test_a_rotation_waits_for_every_host_and_its_actions(built):
    assert "lacks worker" in enter(built, Stage.TRUST, without=["worker"])
    assert "names 'root'" in enter(built, Stage.TRUST, ("root",))
    rotate(built, stages=[Stage.TRUST])
    assert "does not sign yet" in enter(built, Stage.DROP)
    (built.folder / "worker/pki/keelson-pending.json").write_text('{"format": 1, "actions": {"kubelet": false}}')
    assert "worker must first finish" in enter(built, Stage.TRUSTED)


def test_the_old_ca_is_dropped_only_once_the_pods_know_the_new(built):
    dependants = CaDependants((), {"shop/old": 1, "shop/new": int(time.time()) + 600})
    for stage in (Stage.TRUST, Stage.TRUSTED, Stage.SIGN):
        assert enter(built, stage, ["ca"], dependants) == ""
    assert "The pods shop/old started before" in enter(built, Stage.DROP, ["ca"], dependants)
    assert enter(built, Stage.DROP, ["ca"], dependants, ignore_pods=["shop/old"]) == ""


@pytest.mark.parametrize("is_named", [True, False])
def test_a_kubelets_own_certificate_is_replaced_when_the_new_ca_signs(built, tmp_path_factory, is_named):
    own = give_kubelet_its_own(built, "worker", tmp_path_factory.mktemp("kubelet"), is_named=is_named)
    first = own.read_bytes()
    rotate(built, stages=[Stage.TRUST, Stage.TRUSTED])
    config = Kubeconfig.parse((built.folder / "worker/kubelet.conf").read_bytes())
    assert (own.read_bytes(), len(load_certificates(config.ca))) == (first, 2)
    rotate(built, stages=[Stage.SIGN, Stage.DROP, Stage.DONE])
    (ca,) = load_certificates((built.folder / "worker/pki/ca.crt").read_bytes())
    (certificate,) = load_certificates(own.read_bytes())
    assert (certificate.is_signed_by(ca), is_key_for(own.read_bytes(), certificate.key_id)) == (True, True)
    assert own.is_symlink()
    assert bool(Kubeconfig.parse((built.folder / "worker/kubelet.conf").read_bytes()).paths) == is_named


def test_a_static_pod_that_signs_with_the_trust_file_gets_the_signing_file(built):
    manifest = built.folder / "cp2/manifests/kube-controller-manager.yaml"
    manifest.parent.mkdir()
    text = "# Ours.\r\n- --client-ca-file=/pki/ca.crt\r\n- --cluster-signing-cert-file=/pki/%s\r\n"
    manifest.write_bytes((text % "ca.crt").encode())
    assert changes(built.plan()) == {}
    rotate(built, stages=[Stage.TRUST])
    assert (manifest.read_bytes(), changes(built.plan())) == ((text % "ca-signing.crt").encode(), {})


def test_the_drop_of_sa_waits_for_every_token_that_can_be_seen(built, tmp_path_factory):
    def token(key_id):
        header = {"kid": urlsafe_b64encode(bytes.fromhex(key_id)).decode().rstrip("=")}
        claims = {"kubernetes.io": {"namespace": "shop", "pod": {"name": "web"}}}
        return ".".join(urlsafe_b64encode(json.dumps(part).encode()).decode() for part in (header, claims, {}))

    old = public_id((built.folder / "cp1/pki/sa.pub").read_text())
    built.hosts["worker"]["kubelet_dir"] = str(kubelet_dir := tmp_path_factory.mktemp("kubelet"))
    file = kubelet_dir / "pods/1/volumes/kubernetes.io~projected/access/..data/token"
    file.parent.mkdir(parents=True)
    file.write_text(token(old))
    rotate(built, ["sa"], [Stage.TRUST, Stage.TRUSTED, Stage.SIGN])
    check = PlanOptions(Phase("renew", Work.CHECK))
    renewals = built.plan(check).schedule[Step.RENEW_TOKENS, 0]
    assert {host: call.message.text for host, call in renewals.items()} == dict.fromkeys(["cp1", "cp2", "worker"], old)
    assert (Step.RENEW_TOKENS, 0) not in built.plan(check, without=["cp2"]).schedule
    assert "The pods shop/web still have a token of the old sa" in enter(built, Stage.DROP, ["sa"])

    file.write_text(token(new := key_id(load_private((built.folder / "cp1/pki/sa.key").read_bytes()).public_key())))
    file.rename(hidden := kubelet_dir / "token")
    assert "No host found the tokens of shop/web" in enter(built, Stage.DROP, ["sa"], CaDependants((), {"shop/web": 1}))
    hidden.rename(file)
    on_two_nodes = CaDependants((), {"shop/web": 1, "shop/dns": 1}, node_of={"shop/web": "worker", "shop/dns": "cp2"})
    assert "No host found the tokens of shop/dns." in enter(built, Stage.DROP, ["sa"], on_two_nodes)
    secrets = CaDependants((), {}, {"ci/old": old, "ci/new": new})
    assert "The Secrets ci/old hold" in enter(built, Stage.DROP, ["sa"], secrets)
    silent = CaDependants(("worker",), {}, silent_nodes=("worker",))
    assert "The Nodes worker do not renew" in enter(built, Stage.DROP, ["sa"], silent)
    assert enter(built, Stage.DROP, ["sa"], secrets, ignore_tokens=["ci/*"]) == ""


def test_the_old_ca_is_not_dropped_while_a_node_outside_the_inventory_would_be_cut_off(built):
    rotate(built, stages=[Stage.TRUST, Stage.TRUSTED, Stage.SIGN])
    stranger = CaDependants(("stranger",), {})
    assert "The Nodes stranger are not in the inventory" in enter(built, Stage.DROP, ALL, stranger)


def test_a_rotation_begins_only_on_healthy_servers(built):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        cp1 = built.hosts["cp1"]
        cp1.update(address="127.0.0.1", ports={**cp1["ports"], "etcd": silent.getsockname()[1]})
        assert "Not healthy: etcd on cp1" in enter(built, Stage.TRUST)


def test_another_tools_folder_rotates_and_a_missing_trust_file_still_restarts(built):
    (built.folder / "cp2/pki/keelson.json").unlink()
    (built.folder / "cp1/pki/etcd/ca.crt").unlink()
    enter_stages(Entering(built.plan().host_plans["vault"].authority, dict.fromkeys(ALL[:2], Stage.TRUST)))
    planned = built.plan(PlanOptions(RENEW))
    assert (planned.refusals, "etcd" in restarts_in(planned)["cp1"]) == ({}, True)


def test_a_backup_from_mid_rotation_cannot_bring_the_old_key_back(built):
    settings = parse_settings(built.hosts["vault"])
    rotate(built, stages=[Stage.TRUST])
    payload = backup.gather(settings)
    rotate(built)
    with pytest.raises(KeelsonError, match="that has ended"):
        backup.restore(settings, payload, "vault")
    (built.folder / "vault/pki/etcd/ca.crt").write_text("")
    with pytest.raises(KeelsonError, match="so no backup was made"):
        backup.gather(settings)
    shutil.rmtree(built.folder / "vault")
    backup.restore(settings, payload, "vault")
    assert "already dropped on cp1" in built.plan().refusals["worker"]


@pytest.mark.parametrize("begun", [[], [Stage.TRUST, Stage.TRUSTED]])
def test_an_expired_ca_is_replaced_at_once(fleet, begun):
    fleet.hosts["vault"]["ca_days"] = 1
    fleet.run()
    fleet.hosts["vault"]["ca_days"], later = 100, time.time() + 2 * 86400
    rotate(fleet, ALL[:3], begun)
    with time_machine.travel(later):
        assert "Run pki_rotate" in fleet.plan().refusals["vault"]
        rotate(fleet, ALL[:3])
        assert changes(fleet.plan()) == {}


def test_an_expired_cas_successor_fails_until_pods_and_nodes_can_know_it(fleet):
    fleet.hosts["vault"]["ca_days"] = 1
    fleet.run()
    fleet.hosts["vault"]["ca_days"] = 100
    with time_machine.travel(time.time() + 2 * 86400):
        rotate(fleet, ALL[:3], [Stage.TRUST, Stage.TRUSTED])
        stranger, old_pod = CaDependants(("stranger",), {}), CaDependants((), {"kube-system/coredns": 1})
        assert "The Nodes stranger are not in the inventory" in enter(fleet, Stage.SIGN, ALL[:3], stranger)
        assert "kube-system/coredns started before" in enter(fleet, Stage.SIGN, ALL[:3], old_pod)
        assert "kube-system/coredns started before" in enter(fleet, Stage.DROP, ALL[:3], old_pod)
        restarted = CaDependants((), {"kube-system/coredns": int(time.time()) + 5})
        assert [enter(fleet, stage, ALL[:3], restarted) for stage in (Stage.SIGN, Stage.DROP)] == ["", ""]


@pytest.mark.parametrize("lead", [180, -180])
@pytest.mark.parametrize(("started", "is_refused"), [(-150, True), (30, False)])
def test_a_pods_start_is_read_on_its_own_nodes_clock(built, lead, started, is_refused):
    rotate(built, stages=[Stage.TRUST, Stage.TRUSTED, Stage.SIGN])
    dependants = CaDependants((), {"shop/web": int(time.time()) + started + lead}, node_of={"shop/web": "worker"})
    built.clock_offsets["worker"] = lead
    built.hosts["cp1"]["ports"] = {**built.hosts["cp1"]["ports"], "kube-apiserver": 6443}
    built.hosts["vault"]["rotate"] = ALL
    schedule = built.plan(PlanOptions(Phase("signed", Work.RESTART_PODS, Stage.SIGN))).schedule
    since = schedule[Step.CLUSTER, 0]["cp1"].message.pod_restarts.started_before
    assert since.on("worker") - since.on("cp1") == lead

    built.hosts["cp1"]["ports"]["kube-apiserver"] = 0
    assert ("shop/web" in enter(built, Stage.DROP, dependants=dependants, ignore_tokens=True)) == is_refused


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("keelson-next-ca.key", "keelson-next-ca.key"),
        ("keelson-rotation.json", "keelson-rotation.json"),
        ("sa.pub", "sa.key or its public part"),
    ],
)
def test_no_backup_is_made_of_a_damaged_authority(built, file, named):
    rotate(built, stages=[Stage.TRUST])
    (built.folder / "vault/pki" / file).write_text("")
    with pytest.raises(KeelsonError, match=named):
        backup.gather(parse_settings(built.hosts["vault"]))


@pytest.mark.parametrize("file", ["etcd/ca.crt", "sa.pub"])
def test_a_restore_mends_a_file_that_has_lost_a_line(built, file):
    settings, before, path = parse_settings(built.hosts["vault"]), built.files(), built.folder / "vault/pki" / file
    payload = backup.gather(settings)
    begin, _lost, *rest = path.read_text().splitlines(keepends=True)
    path.write_text("".join([begin, *rest]))
    backup.restore(settings, payload, "vault")
    assert built.files() == before


def test_the_nixos_layout_rotates_a_ca_that_is_kept_apart(tmp_path):
    options = {"layout": "nixos", "ca_path": str(tmp_path / "cfssl/ca")}
    fleet = Fleet(tmp_path).add("master", AUTHORITY, CONTROL_PLANE, ETCD, **options).add("node", NODE, **options)
    fleet.run()
    before = fleet.files()
    rotate(fleet, ("ca", "sa"))
    after = fleet.files()
    assert (after.keys(), after["node/ca.pem"]) == (before.keys(), after["cfssl/ca.pem"])
    assert all(after[name] != before[name] for name in after if name.endswith(".pem"))


def test_a_backup_restores_an_authority_in_mid_rotation(built, tmp_path_factory):
    settings, store = parse_settings(built.hosts["vault"]), tmp_path_factory.mktemp("backups")

    def save():
        return backup_file.save(backup.gather(settings), store, "", PASSPHRASE, check_mode=False).action.value

    assert [save(), save()] == ["created", "unchanged"]
    first = backup_file.newest_in(store, "")
    rotate(built, stages=[Stage.TRUST])
    assert save() == "created"
    assert not leaks(backup_file.newest_in(store, "").read_text(), private_keys(built.folder))

    shutil.rmtree(built.folder / "vault")
    payload = backup_file.load(backup_file.newest_in(store, ""), "", PASSPHRASE + "\r\n")
    for action in ("created", "unchanged"):
        assert {o.action.value for o in backup.restore(settings, payload, "vault")} == {action}
    rotate(built)
    with pytest.raises(KeelsonError, match="is not the key in the backup"):
        backup.restore(settings, backup_file.load(first, "", PASSPHRASE), "vault")
    with pytest.raises(KeelsonError, match="passphrase` is wrong"):
        backup_file.load(first, "", "another passphrase altogether")
    with pytest.raises(KeelsonError, match="not of cluster 'prod'"):
        backup_file.load(first, "prod", PASSPHRASE)
    with pytest.raises(KeelsonError, match="at least 16"):
        backup_file.save(payload, store, "", "short", check_mode=False)
