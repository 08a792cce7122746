"""Two clusters in one inventory, through the playbooks."""

import json
import os
import sys

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.pki.host.inspect import this_machine
from tests.support.modules import run_module
from tests.support.playbooks import run_playbook

COMPONENTS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"]


@pytest.fixture
def inventory(tmp_path):
    shared = {
        "ansible_connection": "local",
        "ansible_python_interpreter": sys.executable,
        "pki_root": f"{tmp_path}/{{{{ inventory_hostname }}}}",
        "pki_cluster": "{{ inventory_hostname[:-1] }}",
        "pki_address": "127.0.0.1",
        "pki_api_endpoint": "https://api.example.com",
        "pki_key_type": "ecdsa-p256",
        "pki_ports": dict.fromkeys(COMPONENTS, 0),
        "pki_actions": dict.fromkeys([*COMPONENTS, "kube-proxy"], ""),
        "pki_backup_dir": str(tmp_path / "backups"),
        "pki_backup_passphrase": "a passphrase for two clusters",
        "pki_admin_link": f"{tmp_path}/links/{{{{ inventory_hostname }}}}",
    }
    hosts = {"staging1": {"pki_rotate": ["front-proxy-ca"]}, "prod1": {"pki_rotate": ["etcd/ca"]}}
    groups = {"pki_authority": {"hosts": hosts}, "kube_control_plane": {"hosts": hosts}}
    whole = {"all": {"vars": shared}, **groups, "kube_node": {"hosts": {"prod2": {"pki_rotate": ["etcd/ca"]}}}}
    assert run_playbook("pki_bootstrap", whole).ok
    assert (tmp_path / "links/prod1").resolve() == tmp_path / "prod1/admin.conf"
    return whole


def test_each_cluster_has_its_own_lock_and_its_own_rotation(inventory, tmp_path):
    def stages():
        return [run_module("pki_info", path=str(tmp_path / host))["rotations"] for host in ("staging1", "prod1")]

    lease = tmp_path / "prod1/pki/keelson-lease.json"
    lease.write_text(json.dumps({"format": 1, "machine": this_machine(), "process": os.getpid()}))
    run = run_playbook("pki_rotate", inventory)
    assert {host: "Another run holds" in cause for host, cause in run.failures.items()} == {
        "prod1": True,
        "prod2": True,
    }
    assert (stages(), lease.exists()) == ([{"front-proxy-ca": "sign"}, {}], True)

    assert run_playbook("pki_rotate", inventory, "--check").changed == ["prod1"]
    assert run_playbook("pki_rotate", inventory, variables={"pki_break_lock": True}).ok
    assert (stages(), lease.exists()) == ([{"front-proxy-ca": "sign"}, {"etcd/ca": "sign"}], False)
