"""The playbook itself, with every event searched for private keys."""

import shutil
import sys

import pytest

from tests.sandbox.processes import free_port
from tests.support.leaks import private_keys
from tests.support.playbooks import run_playbook

HOSTS = ["cp1", "cp2", "vault", "worker"]


@pytest.fixture
def inventory(tmp_path):
    return {
        "all": {
            "vars": {
                "ansible_connection": "local",
                "ansible_python_interpreter": sys.executable,
                "pki_root": f"{tmp_path}/{{{{ inventory_hostname }}}}",
                "pki_address": "192.0.2.10",
                "pki_api_endpoint": "https://api.example.com:6443",
            }
        },
        "pki_authority": {"hosts": {"vault": {}}},
        "kube_control_plane": {"hosts": {"cp1": {}, "cp2": {"pki_key_type": "ecdsa-p256"}}},
        "etcd": {"children": {"kube_control_plane": {}}},
        "kube_node": {"hosts": {"worker": {"pki_extra_certificates": [{"name": "ci", "kubeconfig": True}]}}},
    }


def outcomes(run):
    results = {**run.results("Finish"), **run.results("Finish on the authority")}
    return {host: results[host]["outcomes"] for host in HOSTS}


def test_a_clusters_life_shows_no_key(inventory, tmp_path):
    dry = run_playbook("pki_bootstrap", inventory, "--check")
    assert (dry.ok, dry.changed, list(tmp_path.iterdir())) == (True, HOSTS, [])

    first = run_playbook("pki_bootstrap", inventory)
    assert (first.ok, first.changed) == (True, HOSTS)
    assert outcomes(first) == outcomes(dry)
    assert (tmp_path / "cp2/pki/sa.key").read_bytes() == (tmp_path / "vault/pki/sa.key").read_bytes()
    keys = private_keys(tmp_path)
    assert len(keys) == 4 + 2 * 16 + 4

    rerun = run_playbook("pki_bootstrap", inventory)
    assert (rerun.ok, rerun.changed) == (True, [])

    for file, cut in (("cp1/pki/apiserver.key", 40), ("cp1/admin.conf", 41)):
        (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:-cut] + b"\n\t[")
    repair = run_playbook("pki_bootstrap", inventory)
    assert (repair.ok, repair.changed) == (True, ["cp1"])
    assert "cp1: pki/apiserver.crt: damaged: its key is not a PEM private key" in repair.stdout

    shutil.rmtree(tmp_path / "vault")
    rebuilt = run_playbook("pki_bootstrap", inventory)
    assert sorted(rebuilt.failures) == HOSTS
    assert "Restore the authority from a backup" in rebuilt.failures["vault"]
    assert not (tmp_path / "vault").exists()

    keys.update({f"new {path}": key for path, key in private_keys(tmp_path).items()})
    assert [run.leaks(keys) for run in (dry, first, rerun, repair, rebuilt)] == [[]] * 5


def test_the_search_finds_a_key_that_a_playbook_does_show(inventory, tmp_path):
    inventory = {**inventory, "kube_node": {}, "kube_control_plane": {"hosts": {"cp1": {}}}}
    tasks = [{"slurp": {"src": f"{tmp_path}/cp1/{file}"}} for file in ("admin.conf", "pki/kubelet.key")]
    plays = [
        {"import_playbook": "keelson.cluster.pki_bootstrap"},
        {"hosts": "cp1", "gather_facts": False, "tasks": tasks},
    ]
    for key_type in ("rsa-2048", "ecdsa-p256"):
        run = run_playbook(plays, inventory, variables={"pki_key_type": key_type})
        assert run.leaks(private_keys(tmp_path)) == [f"{tmp_path}/cp1/admin.conf", f"{tmp_path}/cp1/pki/kubelet.key"]


@pytest.mark.parametrize("cause", ["limit", "unreachable", "invalid", "facts"])
def test_no_ca_is_made_with_a_host_unaccounted_for(inventory, tmp_path, cause):
    worker, plays = inventory["kube_node"]["hosts"]["worker"], [{"import_playbook": "keelson.cluster.pki_bootstrap"}]
    if cause == "unreachable":
        worker.update(ansible_connection="ssh", ansible_host="127.0.0.1", ansible_port=free_port())
    if cause == "invalid":
        worker.update(pki_address="not an address")
    if cause == "facts":
        planted = {"set_fact": {"pki_node_name": "cp1", "cacheable": True}}
        plays.insert(0, {"hosts": "worker", "gather_facts": False, "tasks": [planted]})
    run = run_playbook(plays, inventory, *(["--limit", "vault,cp1,cp2"] if cause == "limit" else []))
    assert "did not inspect worker" in run.failures["vault"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("arguments", [(), ("--limit", "web")])
def test_matching_no_host_is_an_error(inventory, arguments):
    hosts = {**(inventory if arguments else {}), "others": {"hosts": {"web": {}}}}
    assert "No host of this run is in the groups" in run_playbook("pki_bootstrap", hosts, *arguments).failures["web"]


def test_no_command_is_shown(inventory, tmp_path):
    components = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"]
    commands = dict.fromkeys([*components, "kube-proxy"], f"sh -c 'touch {tmp_path}/ran' --token=a-token-in-a-command")
    inventory["all"]["vars"].update(pki_actions=commands, pki_ports=dict.fromkeys(components, 0))
    runs = [run_playbook("pki_bootstrap", inventory), run_playbook("pki_renew", inventory, "-e", "pki_leaf_days=90")]
    assert ([run.ok for run in runs], (tmp_path / "ran").exists()) == ([True, True], True)
    assert [run.leaks({"token": b"a-token-in-a-command"}) for run in runs] == [[], []]


def test_a_quiet_renewal_shows_few_tasks_and_no_skip_and_results_are_registered(inventory, tmp_path):
    components = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"]
    inventory["all"]["vars"].update(pki_ports=dict.fromkeys(components, 0), pki_key_type="ecdsa-p256")
    changed = "(pki_own_result if inventory_hostname == 'vault' else pki_result).summary.created > 0"
    later = {"hosts": "all", "gather_facts": False, "tasks": [{"assert": {"that": changed}}]}
    assert run_playbook([{"import_playbook": "keelson.cluster.pki_bootstrap"}, later], inventory).ok
    quiet = run_playbook("pki_renew", inventory)
    assert (quiet.ok, quiet.changed) == (True, [])
    assert quiet.stdout.count("TASK [") <= 10  # The checks of the servers and of the cluster are two more.
    assert "skipping:" not in quiet.stdout
