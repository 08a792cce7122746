"""What earlier releases stored for the PKI still opens."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.pki.cfssl.renewer import install_renewer
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.api import NodeApi
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.publish import publish
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.state_files import StateFiles
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.undo import Undo
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.plans import FolderSpec
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.restarts import ClusterPlan
from tests.support.golden import FIRST, SECOND, golden
from tests.support.modules import run_module
from tests.support.oracles.handshakes import failed_handshakes
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, NODE, Fleet
from tests.support.pki_role import NO_RESTARTS, playing
from tests.support.playbooks import run_playbook

SERVERS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"]


@pytest.fixture
def inventory(tmp_path):
    return inventory_of(FIRST / "pki", FIRST / "backups", tmp_path)


def inventory_of(hosts, backups, tmp_path):
    shutil.copytree(hosts, tmp_path / "pki")
    shutil.copytree(backups, tmp_path / "backups")
    for path in tmp_path.rglob("*"):  # Git keeps neither modes nor times.
        path.chmod(0o700 if path.is_dir() else 0o600)
        os.utime(path, (0, 0))
    variables = {
        "ansible_connection": "local",
        "ansible_python_interpreter": sys.executable,
        "pki_root": f"{tmp_path}/pki/{{{{ inventory_hostname }}}}",
        "pki_cluster": "prod",
        "pki_address": "192.0.2.10",
        "pki_api_endpoint": "https://api.example.com:6443",
        "pki_key_type": "ecdsa-p256",
        "pki_leaf_days": 36000,
        "pki_ca_days": 36500,
        "pki_ports": dict.fromkeys(SERVERS, 0),
        "pki_actions": {name: ["touch", f"{tmp_path}/restarted-{name}"] for name in SERVERS},
        "pki_backup_dir": str(tmp_path / "backups"),
        "pki_backup_passphrase": "the passphrase of the golden backup",
        "pki_rotate": ["etcd/ca", "sa"],
    }
    groups = {"pki_authority": "ca1", "kube_control_plane": "cp1", "etcd": "cp1", "kube_node": "worker1"}
    return {"all": {"vars": variables}, **{group: {"hosts": {host: {}}} for group, host in groups.items()}}


def test_a_pki_is_restored_from_its_backup_and_its_rotation_is_carried_on(inventory, tmp_path):
    authority, stored = tmp_path / "pki/ca1/pki", FIRST / "pki/ca1/pki"
    shutil.rmtree(authority)
    assert run_playbook("pki_restore", inventory).failures == {}
    for file in ("ca.key", "keelson-next-sa.key", "keelson-rotation.json"):
        assert (authority / file).read_bytes() == (stored / file).read_bytes()
    shutil.copy(stored / "keelson-issued.jsonl", authority)

    assert run_playbook("pki_rotate", inventory).failures == {}
    assert (tmp_path / "restarted-etcd").exists()
    assert run_module("pki_info", path=str(authority.parent))["rotations"] == {"etcd/ca": "sign", "sa": "sign"}
    assert (tmp_path / "pki/cp1/pki/sa.key").read_bytes() == (stored / "keelson-next-sa.key").read_bytes()
    assert (tmp_path / "pki/cp1/admin.conf").read_bytes() == (FIRST / "pki/cp1/admin.conf").read_bytes()
    issued = [json.loads(line) for line in (authority / "keelson-issued.jsonl").read_text().splitlines()]
    assert list(issued[0]) == list(issued[-1])


@pytest.mark.parametrize(
    ("file", "read", "write"),
    [
        ("pki/cp1/pki/keelson.json", "marker", "write_marker"),
        ("pki/cp1/pki/keelson-pending.json", "pending", "write_pending"),
        ("pki/ca1/pki/keelson-rotation.json", "rotations", "write_rotations"),
        ("pki/ca1/pki/keelson-lease.json", "lease", "write_lease"),
        ("keelson-join.json", "join_state", "write_join_state"),
    ],
)
def test_a_pki_record_is_read_whole_and_written_in_the_same_bytes(tmp_path, file, read, write):
    (tmp_path / "old").mkdir()
    shutil.copy(FIRST / file, tmp_path / "old")
    getattr(StateFiles(FolderSpec(str(tmp_path), "new/")), write)(
        getattr(StateFiles(FolderSpec(str(tmp_path), "old/")), read)()
    )
    assert (tmp_path / "new" / (FIRST / file).name).read_bytes() == (FIRST / file).read_bytes()


def test_the_nodes_renewal_program_runs_alone_and_reads_a_released_record(tmp_path):
    install_renewer(tmp_path / "renew.pyz", "worker2", check_mode=False)
    record = golden("keelson-join.json")
    record["variables"] = json.dumps({**json.loads(record["variables"]), "root": str(tmp_path)})
    (tmp_path / "keelson-join.json").write_text(json.dumps(record))
    (tmp_path / "apitoken.secret").write_text("too short")  # So it stops before it would call the signer.
    done = subprocess.run([sys.executable, "-I", tmp_path / "renew.pyz", tmp_path], capture_output=True, text=True)
    assert done.stderr == "The token must be 32 or more hex digits. Correct `pki_join_token`.\n"


def test_a_rotation_that_the_second_release_began_is_restored_and_carried_to_its_end(tmp_path):
    stored, hosts = SECOND / "pki/hosts", tmp_path / "pki"
    inventory = inventory_of(stored, SECOND / "pki/backups", tmp_path)
    shutil.rmtree(hosts / "ca1")
    assert run_playbook("pki_restore", inventory).failures == {}
    for file in ("ca.key", "etcd/ca.key", "keelson-next-etcd-ca.key", "keelson-rotation.json"):
        assert (hosts / "ca1/pki" / file).read_bytes() == (stored / "ca1/pki" / file).read_bytes()

    options = {"cluster": "prod", "leaf_days": 36000, "actions": NO_RESTARTS}
    rest = {"rotate": "etcd/ca,front-proxy-ca"}
    fleet = Fleet(hosts).add("ca1", AUTHORITY, **options).add("cp1", CONTROL_PLANE, ETCD, **options)
    play = playing(fleet.add("worker1", NODE, **options))
    for options in ({"rotate": "ca,sa", "drop_old": True}, *({**rest, "drop_old": drop} for drop in (False, True))):
        assert play.run("rotate", **options) == {}
        assert failed_handshakes([hosts / "cp1"], [hosts / "worker1"], "192.0.2.10", "api.example.com") == []
    assert run_module("pki_info", path=str(hosts / "ca1"))["rotations"] == {}
    for file in ("ca", "etcd-ca", "front-proxy-ca", "sa"):
        key = (stored / f"ca1/pki/keelson-next-{file}.key").read_bytes()
        assert (hosts / f"ca1/pki/{file.replace('etcd-', 'etcd/')}.key").read_bytes().startswith(key)


def test_the_undo_file_of_a_killed_turn_gives_the_old_files_back(tmp_path):
    stored = SECOND / "pki/hosts/worker1"
    (tmp_path / "pki").mkdir()
    shutil.copy(SECOND / "pki/keelson-undo.json", tmp_path / "pki/.keelson-undo.json")
    (tmp_path / "pki/new.crt").write_text("The turn made this.")
    undo = Undo(FolderSpec(str(tmp_path), "pki/"))
    assert undo.healthy == ["kubelet"]
    assert undo.actions == ["kube-proxy", "kubelet"]
    undo.restore()
    for file in ("kubelet.conf", "kube-proxy.conf", "pki/kubelet.crt", "pki/kubelet.key"):
        assert (tmp_path / file).read_bytes() == (stored / file).read_bytes()
    assert not (tmp_path / "pki/new.crt").exists()


def test_the_signing_flag_that_the_second_release_set_goes_with_the_old_ca(sandbox, api):
    path = "/api/v1/namespaces/kube-system/configmaps"
    api.post(path, golden("pki/kubeadm-config.json", SECOND))
    try:
        dropped = ClusterPlan((), (), trusted=("new",), signing_file="/etc/kubernetes/pki/ca-signing.crt")
        list(publish(NodeApi.of_kubeconfig(sandbox.admin_conf, 10), dropped))
        stored = api.get(f"{path}/kubeadm-config")
    finally:
        api.delete(f"{path}/kubeadm-config")
    flags = yaml.safe_load(stored["data"]["ClusterConfiguration"])["controllerManager"]["extraArgs"]
    assert flags == [{"name": "v", "value": "2"}]
    assert "annotations" not in stored["metadata"]
