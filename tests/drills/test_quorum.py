"""Renewal, rotation and recovery on three real etcd members and three real API servers."""

import shutil
import threading
import time
from itertools import count, cycle

import pytest
import urllib3

from tests.sandbox.api import ApiError
from tests.sandbox.processes import free_port, wait_until
from tests.sandbox.quorum import ADDRESSES, SERVERS, Quorum
from tests.support.leaks import private_keys
from tests.support.modules import run_module
from tests.support.pki_hosts import age_leaves
from tests.support.playbooks import run_playbook

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
EVERYTHING = {"pki_rotate": ["ca", "etcd/ca", "front-proxy-ca", "sa"]}


class Writer(threading.Thread):
    """Writes without a pause, failing over between the servers. It takes each host's kubeconfig as it is then."""

    def __init__(self, quorum):
        super().__init__(daemon=True)
        self.quorum, self.written, self.outages, self.slowest, self.done = quorum, [], [], 0, threading.Event()

    def run(self):
        hosts = cycle(ADDRESSES)
        for number in count():
            started = time.monotonic()
            errors = [self.write(next(hosts), f"w{number}")]
            while errors[-1] and len(errors) < len(ADDRESSES):
                errors.append(self.write(next(hosts), f"w{number}"))
            self.outages.append(errors) if errors[-1] else self.written.append(f"w{number}")
            self.slowest = max(self.slowest, time.monotonic() - started)
            if self.done.wait(0.1):
                return

    def write(self, host, name):
        try:
            self.quorum.api(host).post(CONFIG_MAPS, {"metadata": {"name": name}})
        except (ApiError, urllib3.exceptions.HTTPError) as error:
            return None if "AlreadyExists" in str(error) else f"{host}: {error}"
        return None


@pytest.fixture
def quorum(programs, tmp_path):
    with Quorum(tmp_path) as servers:
        play(servers, "pki_bootstrap")
        yield servers


def play(quorum, playbook, *arguments, **variables):
    run = run_playbook(playbook, quorum.inventory, *arguments, variables=variables)
    assert run.ok, run.failures or run.stdout[-3000:]
    return run


def age_all(quorum, days_ago, days_left):
    for host in ADDRESSES:
        age_leaves(quorum.folder / host, quorum.folder / "vault", days_ago=days_ago, days_left=days_left)


def restarts(quorum):
    paths = [request.path for request in quorum.seen]
    quorum.seen.clear()
    return paths


def test_no_write_is_lost_through_a_renewal_and_a_full_rotation(quorum, tmp_path):
    age_all(quorum, 300, 60)
    quorum.start_all()
    quorum.await_ready()
    api = quorum.api("cp1")
    wait_until(lambda: api.get("/api/v1/namespaces/default"), "the default namespace")
    api.post("/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "old"}})
    token = api.post("/api/v1/namespaces/default/serviceaccounts/old/token", {"spec": {}})["status"]["token"]
    keys = private_keys(tmp_path)
    (writer := Writer(quorum)).start()

    def accepts_the_old_token():
        review = quorum.api("cp2").post("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token}})
        return review["status"].get("authenticated", False)

    runs = [play(quorum, "pki_renew")]
    assert restarts(quorum) == [f"/{host}/kube-apiserver" for host in ADDRESSES]
    assert min(row["days_left"] for row in run_module("pki_info", path=str(tmp_path / "cp3"))["certificates"]) == 364
    assert play(quorum, "pki_renew").changed == []
    old_admin = shutil.copy(tmp_path / "cp1/super-admin.conf", tmp_path / "old.conf")

    # The run dies in its first stage, with one host done, and the next takes over its lock.
    rotation = run_playbook("pki_rotate", quorum.inventory, variables=EVERYTHING, until=lambda: len(quorum.seen) > 2)
    assert not rotation.ok
    runs.append(play(quorum, "pki_rotate", **EVERYTHING))
    assert "see to what we cannot check" in runs[-1].stdout
    assert accepts_the_old_token()

    restarts(quorum)
    quorum.api("cp1").post("/api/v1/nodes", {"metadata": {"name": "stranger"}})
    refused = run_playbook("pki_rotate", quorum.inventory, variables={**EVERYTHING, "pki_drop_old": True})
    assert ("The Nodes stranger are not in the inventory" in refused.failures["vault"], restarts(quorum)) == (True, [])
    runs.append(play(quorum, "pki_rotate", **EVERYTHING, pki_drop_old=True, pki_ignore_nodes=["stranger"]))
    assert restarts(quorum) == [f"/{host}/{server}" for host in ADDRESSES for server in SERVERS]
    writer.done.set()
    writer.join()

    assert writer.outages == []
    assert set(writer.written) <= {item["metadata"]["name"] for item in quorum.api("cp3").get(CONFIG_MAPS)["items"]}
    assert not accepts_the_old_token()
    for host in ADDRESSES:
        old = quorum.api(host, old_admin)
        old.pool.connection_pool_kw["ssl_context"].load_verify_locations(tmp_path / "vault/pki/ca.crt")
        with pytest.raises(ApiError, match="401"):
            old.get(CONFIG_MAPS)
    assert run_module("pki_info", path=str(tmp_path / "vault"))["rotations"] == {}
    (tmp_path / "old.conf").unlink()
    keys.update({f"new {path}": key for path, key in private_keys(tmp_path).items()})
    assert [run.leaks({**keys, "passphrase": b"a passphrase for the sandbox"}) for run in runs] == [[]] * 3
    print(f"{len(writer.written)} writes; the slowest took {writer.slowest:.1f} s")


def test_an_expired_cluster_with_a_wiped_authority_comes_back_and_survives_a_dead_host(quorum, tmp_path):
    play(quorum, "pki_backup")
    age_all(quorum, 400, -35)
    quorum.start_all()
    shutil.rmtree(tmp_path / "vault")
    assert "Restore the authority" in run_playbook("pki_renew", quorum.inventory).failures["cp1"]
    assert not quorum.api("cp1").is_up("/readyz")

    play(quorum, "pki_restore")
    play(quorum, "pki_renew")
    assert all(quorum.api(host).is_up("/readyz") for host in ADDRESSES)

    age_all(quorum, 300, 60)
    restarts(quorum)
    for server in SERVERS:
        quorum.stop("cp1", server)
    inventory = quorum.inventory
    dead = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": free_port()}
    inventory["kube_control_plane"]["hosts"]["cp1"].update(dead)
    assert run_playbook("pki_renew", inventory).failures == {}
    assert restarts(quorum) == ["/cp2/kube-apiserver", "/cp3/kube-apiserver"]

    # With one member dead, another's restart would cost the quorum.
    (tmp_path / "cp2/pki/etcd/ca.crt").write_text("damaged")
    (tmp_path / "cp3/pki/etcd/ca.crt").write_text("damaged")
    blocked = run_playbook("pki_renew", inventory, variables={"pki_timeout": 3})
    assert ("would take the cluster down" in blocked.failures["cp2"], restarts(quorum)) == (True, [])
    assert "since cp2 did not finish" in blocked.failures["cp3"]
    assert run_module("pki_info", path=str(tmp_path / "cp2"))["pending_actions"] == ["etcd", "kube-apiserver"]
