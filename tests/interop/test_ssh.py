"""Over a real sshd, where modules are packed. The PKI runs on the distribution's own Python and cryptography."""

import sys

import pytest

from tests.sandbox.sshd import sshd
from tests.support.adoptions import commit
from tests.support.audits import deployment, obj
from tests.support.leaks import private_keys
from tests.support.pki_hosts import age_leaves
from tests.support.playbooks import run_playbook
from tests.support.syncs import VALUES


@pytest.fixture
def over_ssh(tmp_path_factory, system_python):
    with sshd(tmp_path_factory.mktemp("ssh")) as connection:
        yield {**connection, "ansible_python_interpreter": system_python}


def test_a_clusters_life_shows_no_key(over_ssh, tmp_path):
    components = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"]
    shared = {
        **over_ssh,
        "pki_root": f"{tmp_path}/{{{{ inventory_hostname }}}}",
        "pki_address": "127.0.0.1",
        "pki_api_endpoint": "https://api.example.com",
        "pki_ports": dict.fromkeys(components, 0),
        "pki_actions": dict.fromkeys([*components, "kube-proxy"], "true"),
        "pki_backup_dir": str(tmp_path / "backups"),
        "pki_rotate": ["sa", "etcd/ca"],
    }
    groups = {"pki_authority": "vault", "kube_control_plane": "cp", "etcd": "cp", "kube_node": "worker"}
    inventory = {"all": {"vars": shared}, **{group: {"hosts": {host: {}}} for group, host in groups.items()}}
    secrets, runs = {"passphrase": b"a passphrase that stays here"}, []
    for playbook in ("pki_bootstrap", "pki_renew", "pki_rotate"):
        runs.append(
            run_playbook(playbook, inventory, environment={"KEELSON_BACKUP_PASSPHRASE": secrets["passphrase"].decode()})
        )
        assert (runs[-1].ok, "worker" in runs[-1].changed) == (True, playbook != "pki_rotate"), runs[-1].failures
        secrets.update({f"{playbook} {path}": key for path, key in private_keys(tmp_path).items()})
        if playbook == "pki_bootstrap":
            age_leaves(tmp_path / "worker", tmp_path / "vault", days_ago=300, days_left=60)
    assert "SSH: EXEC ssh" in runs[0].stdout
    assert [run.leaks(secrets) for run in runs] == [[]] * 3


def on_a_bastion(over_ssh, module, **options):
    hosts = {"bastion": {**over_ssh, "ansible_python_interpreter": sys.executable}}
    play = {"hosts": "bastion", "gather_facts": False, "tasks": [{"name": "It", f"keelson.cluster.{module}": options}]}
    run = run_playbook([play], {"all": {"hosts": hosts}})
    assert run.ok, run.failures
    assert "SSH: EXEC ssh" in run.stdout
    return run


def test_a_proof_reads_the_cluster_from_a_bastion(over_ssh, adoption, sandbox):
    commit(adoption, deployment(), obj("Secret", stringData={"a": "correct-horse-battery"}))
    adoption.kubectl("apply", objects=adoption.objects)
    adoption.sync()
    run = on_a_bastion(
        over_ssh, "argocd_adoption_proof", contract=adoption.contract(), kubeconfig=str(sandbox.admin_conf)
    )
    assert run.results("It")["bastion"]["receipt"].items() >= {"status": "verified", "resource_count": 2}.items()
    assert run.leaks({"password": b"correct-horse-battery", **private_keys(sandbox.root)}) == []


def test_a_sync_runs_on_a_bastion(over_ssh, declare, ns, sandbox, kms):
    declare()
    options = {"endpoint": kms.endpoint, "allowed_paths": {ns.name: ["db"]}, "kubeconfig": str(sandbox.admin_conf)}
    run = on_a_bastion(over_ssh, "kms_secret_sync", namespace=ns.name, **options)
    assert ns.data("db") == VALUES
    assert run.leaks({key: value for key, value in VALUES.items() if value}) == []
