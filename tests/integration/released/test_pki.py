"""What earlier releases stored for the PKI still opens."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.pki.cfssl.renewer import install_renewer
from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.state_files import StateFiles
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.plans import FolderSpec
from tests.support.golden import FIRST, golden
from tests.support.modules import run_module
from tests.support.playbooks import run_playbook

SERVERS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"]


@pytest.fixture
def inventory(tmp_path):
    for name in ("pki", "backups"):
        shutil.copytree(FIRST / name, tmp_path / name)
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
