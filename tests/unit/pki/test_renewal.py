"""What a renewal restarts, keeps and reports."""

import json
import os
import shutil
import ssl
import stat
from dataclasses import replace

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.pki.layouts.flags import flags_for
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.calls import Step
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.restarts import Probe
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.phases import RENEW, Phase, Work
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.plan import PlanOptions
from ansible_collections.keelson.cluster.plugins.module_utils.pki.restart import restarts
from ansible_collections.keelson.cluster.plugins.module_utils.pki.restart.health import check_servers
from ansible_collections.keelson.cluster.plugins.module_utils.pki.restart.restarts import HostRestarts
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificate
from tests.sandbox.faulty_http import FaultyServer
from tests.support.pki_hosts import (
    AUTHORITY,
    CONTROL_PLANE,
    ETCD,
    NODE,
    Fleet,
    age_leaves,
    changes,
    give_kubelet_its_own,
    restart_plan_of,
    restarts_in,
)

RENEW = PlanOptions(RENEW)


@pytest.fixture
def commands(tmp_path_factory, monkeypatch):
    """Stand-ins for systemctl and crictl, which log their calls, and fail for a unit named in the file `failing`."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("systemctl", "crictl"):
        script = f'echo {name} "$@" >>{folder}/log; echo c0ffee; ! grep -qsx -- "$2" {folder}/failing'
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return folder


def act(fleet, host, commands):
    (commands / "log").write_text("")
    fleet.run(RENEW)
    report = HostRestarts(restart_plan_of(fleet, host)).run()
    return (commands / "log").read_text().splitlines(), {o.ref.name: o.action.value for o in report.outcomes}


def age(fleet, host, days_left=60):
    age_leaves(fleet.folder / host, fleet.folder / "vault", days_ago=300, days_left=days_left)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("pki/apiserver.crt", None),
        ("pki/etcd/server.crt", None),
        ("pki/apiserver-etcd-client.crt", None),
        ("admin.conf", None),
        ("pki/front-proxy-client.crt", ["kube-apiserver"]),
        ("scheduler.conf", ["kube-scheduler"]),
        ("pki/etcd/ca.crt", ["etcd", "kube-apiserver"]),
        ("pki/sa.key", ["kube-apiserver", "kube-controller-manager"]),
    ],
)
def test_only_what_does_not_reload_restarts(built, file, expected):
    assert restarts_in(built.plan(RENEW)) == {}
    (built.folder / "cp1" / file).write_text("damaged")
    assert restarts_in(built.plan(RENEW)).get("cp1") == expected


def test_actions_are_merged_ordered_and_pending_until_they_succeed(built, commands):
    age(built, "cp1")
    (built.folder / "cp1/manifests").mkdir()
    (built.folder / "cp1/manifests/kube-apiserver.yaml").touch()
    (commands / "failing").write_text("kube-scheduler\n")
    log, outcomes = act(built, "cp1", commands)
    assert [line for line in log if "--quiet" not in line] == [
        "crictl stop --timeout=5 c0ffee",
        "crictl rmp --force c0ffee",
        "systemctl restart kube-controller-manager",
        "systemctl restart kube-scheduler",
    ]
    restarted = dict.fromkeys(["kube-apiserver", "kube-controller-manager"], "updated")
    assert outcomes == {**restarted, "kube-scheduler": "failed"}
    pending = json.loads((built.folder / "cp1/pki/keelson-pending.json").read_text())
    assert pending == {"format": 1, "actions": {"kube-proxy": False, "kube-scheduler": False, "kubelet": False}}

    (commands / "failing").unlink()
    log = ["systemctl restart kube-scheduler", "systemctl restart kubelet", "systemctl try-restart kube-proxy"]
    assert act(built, "cp1", commands)[0] == log
    assert act(built, "cp1", commands) == ([], {})


def test_a_certificate_has_its_own_owner_mode_and_action(built, commands):
    owner = "12345:23456" if os.getuid() == 0 else f"{os.getuid()}:{os.getgid()}"
    built.hosts["worker"].update(
        certificates={"kubelet": {"owner": owner, "mode": "0640", "action": []}, "kube-proxy.conf": {"action": []}},
        extra_certificates=[{"name": "web", "action": ["nginx"]}],
        actions={"nginx": "systemctl reload 'my nginx; x'", "kubelet": ""},
    )
    for expected in ([], ["systemctl try-restart kube-proxy", "systemctl reload my nginx; x"]):
        assert act(built, "worker", commands)[0] == expected
        key = (built.folder / "worker/pki/kubelet.key").stat()
        assert (stat.S_IMODE(key.st_mode), f"{key.st_uid}:{key.st_gid}", changes(built.plan())) == (0o640, owner, {})
        age(built, "worker")


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"certificates": {"apiservr": {}}}, "names 'apiservr'"),
        ({"certificates": {"apiserver": {"mode": "0644"}}}, "closed to others"),
        ({"certificates": {"apiserver": {"mode": 416}}}, "quoted string"),
        ({"certificates": {"apiserver": {"action": "systemctl restart x"}}}, "is not a name"),
        ({"owner": "no-such-user"}, "has no owner 'no-such-user'"),
        ({"ports": {"etcd": "x"}}, "`pki_ports` gives a port"),
    ],
)
def test_bad_variables_are_named(fleet, overrides, expected):
    fleet.hosts["cp1"].update(overrides)
    with pytest.raises(KeelsonError, match=expected):
        fleet.plan()


def test_sans_that_the_inventory_lacks_are_kept_until_consent(fleet):
    def sans():
        return load_certificate((fleet.folder / "cp1/pki/apiserver.crt").read_text()).sans

    fleet.hosts["cp1"]["api_sans"] = ["a.example.com", "192.0.2.99"]
    fleet.run()
    fleet.hosts["cp1"]["api_sans"] = []
    assert changes(fleet.plan()) == {}
    age(fleet, "cp1")
    assert "keeps SANs that the inventory lacks: 192.0.2.99, a.example.com" in fleet.run().warnings[0]
    assert {"a.example.com", "192.0.2.99"} <= sans()
    fleet.hosts["cp1"]["drop_sans"] = ["a.example.com"]
    fleet.run()
    assert ("a.example.com" in sans(), "192.0.2.99" in sans()) == (False, True)


def test_a_host_cannot_plant_a_san(built, tmp_path_factory):
    other = Fleet(tmp_path_factory.mktemp("other")).add("cp1", AUTHORITY, CONTROL_PLANE, api_sans=["bank.example.com"])
    other.run()
    shutil.copy(other.folder / "cp1/pki/apiserver.crt", built.folder / "cp1/pki")
    built.run()
    assert "bank.example.com" not in load_certificate((built.folder / "cp1/pki/apiserver.crt").read_text()).sans


def test_another_tools_expired_leaves_are_renewed_and_logged(built):
    (built.folder / "worker/pki/keelson.json").unlink()
    age(built, "worker", days_left=-1)
    assert built.run(RENEW).refusals == {}
    last = json.loads((built.folder / "vault/pki/keelson-issued.jsonl").read_text().splitlines()[-3])
    serial = load_certificate((built.folder / "worker/pki/kubelet.crt").read_text()).parsed.serial_number
    assert (last["format"], last["host"], last["file"], int(last["serial"], 16)) == (
        1,
        "worker",
        "pki/kubelet.crt",
        serial,
    )


@pytest.mark.parametrize("is_named", [True, False])
def test_a_kubelet_gets_another_nodes_name_only_with_consent(built, tmp_path_factory, is_named):
    age(built, "worker", days_left=-1)
    own = give_kubelet_its_own(built, "worker", tmp_path_factory.mktemp("kubelet"), is_named=is_named)
    expired = own.read_bytes()
    built.hosts["worker"]["node_name"] = "misspelt"
    assert "Correct `pki_node_name`" in built.run(RENEW).refusals["worker"]
    assert own.read_bytes() == expired
    built.hosts["worker"]["take_over"] = True
    built.run(RENEW)
    assert "CN=system:node:misspelt" in load_certificate(own.read_text()).subject


def test_the_cluster_can_be_checked_through_any_control_plane(built):
    for host in ("cp1", "cp2"):
        built.hosts[host]["ports"] = {**built.hosts[host]["ports"], "kube-apiserver": 6443}
    schedule = built.plan(PlanOptions(Phase("renew", Work.CHECK))).schedule
    assert schedule[Step.CLUSTER, 0]["cp1"].message.api_servers == ("192.0.2.10:6443", "192.0.2.11:6443")


def test_a_renewal_makes_no_ca(fleet):
    assert "Run pki_bootstrap" in fleet.plan(RENEW).refusals["vault"]
    fleet.hosts["vault"]["generate_ca"] = False
    assert "`pki_generate_ca` is off" in fleet.plan().refusals["vault"]


def test_a_server_that_keeps_its_old_certificate_is_restarted_and_then_reported(built, commands, monkeypatch):
    monkeypatch.setattr(restarts, "_RELOAD_SECONDS", 0)
    age(built, "cp1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(built.folder / "cp1/pki/etcd/server.crt", built.folder / "cp1/pki/etcd/server.key")
    server = FaultyServer()
    server.socket, server.intercept = context.wrap_socket(server.socket, server_side=True), lambda r: (200, b"", {})
    probe = Probe("127.0.0.1", server.server_port, "pki/etcd/server.crt")
    with server:
        built.run(RENEW)
        restart_plan = replace(restart_plan_of(built, "cp1"), probes={"etcd": probe}, timeout=1)
        assert HostRestarts(restart_plan).run().outcomes[0].reasons == (
            "it kept presenting another certificate than its file's",
        )
        assert "etcd presents another certificate" in check_servers(restart_plan).outcomes[0].reasons[0]
    assert "Nothing listens at" in check_servers(restart_plan).outcomes[0].reasons[0]


def test_the_nixos_layout_has_nixos_own_names_subjects_and_paths(tmp_path):
    options = {"layout": "nixos", "ca_path": str(tmp_path / "cfssl/ca")}
    fleet = Fleet(tmp_path).add("master", AUTHORITY, CONTROL_PLANE, ETCD, **options).add("node", NODE, **options)
    fleet.run()
    files = fleet.files()
    leaves = [f"node/{name}" for name in ("kubelet", "kubelet-client", "kube-proxy-client", "flannel-client")]
    assert {name for name in files if name.startswith("node/")} == {
        *(leaf + suffix for leaf in leaves for suffix in (".pem", "-key.pem")),
        *(f"{leaf}.kubeconfig" for leaf in leaves[1:]),
        *("node/ca.pem", "node/keelson.json"),
    }
    subject = {"CN=kubernetes-cluster-ca", "O=NixOS", "OU=services.kubernetes.pki.caSpec", "L=auto-generated"}
    assert load_certificate(files["cfssl/ca.pem"].decode()).subject == subject
    assert f"client-key: {tmp_path}/master/cluster-admin-key.pem" in files["master/cluster-admin.kubeconfig"].decode()
    for component in ("etcd", "kube-apiserver", "kube-controller-manager", "kubelet", "flannel", "kube-addon-manager"):
        paths = [flag.partition(f"={tmp_path}/")[2] for flag in flags_for(component, str(tmp_path / "master"), "nixos")]
        assert set(filter(None, paths)) <= files.keys()
    assert changes(fleet.plan()) == {}
    for name in ("kube-scheduler-client.pem", "kube-proxy-client.pem"):
        (tmp_path / "master" / name).unlink()
    assert restarts_in(fleet.plan(RENEW))["master"] == ["kube-proxy"]
