"""A sync of 300 entries on a three-node Raft Vault, through the faults that such a Vault has."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import pytest

from tests.sandbox.processes import wait_until
from tests.sandbox.vault import VaultProxy
from tests.sandbox.vault_cluster import balancer, raft_cluster
from tests.support.modules import run_module

NAMES = [f"s{number}" for number in range(300)]


@pytest.fixture(scope="module")
def nodes(programs, tmp_path_factory):
    with raft_cluster(tmp_path_factory.mktemp("raft"), 3) as running:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda name: running[0].put(f"secret/shop/{name}", {"A": name}), NAMES))
        yield running


@pytest.fixture
def sync(nodes, sandbox, ns):
    entries = [{"name": name, "namespace": ns.name, "path": f"secret/shop/{name}"} for name in NAMES]
    login = leader_of(nodes).new_app_role({"secret/data/*": "read"})
    with balancer(nodes) as url:
        options = {"store": "vault", "vault_addr": url, "secrets": entries, **login}
        yield partial(run_module, "kms_secret_sync", kubeconfig=str(sandbox.admin_conf), **options)


def leader_of(nodes):
    wait_until(lambda: any(node.is_leader for node in nodes), "a leader")
    return next(node for node in nodes if node.is_leader)


def assert_all_arrive(result):
    assert result["summary"]["created"] == len(NAMES), result.get("msg")


def test_the_leader_is_lost_in_the_middle_of_the_reads(nodes, sync):
    leader, requests = leader_of(nodes), count()
    standby = next(node for node in nodes if node is not leader)
    with VaultProxy(standby) as proxy:
        proxy.intercept = lambda request: leader.stop() if next(requests) == 100 else None
        assert_all_arrive(sync(vault_addr=proxy.url))
    assert leader_of(nodes) is not leader
    leader.start()
    leader.unseal()


def test_one_node_behind_the_balancer_is_sealed(nodes, sync):
    sealed = next(node for node in nodes if not node.is_leader)
    sealed.stop()
    sealed.start()
    assert_all_arrive(sync())
    sealed.unseal()


def test_a_quota_lets_a_third_through_at_a_time(nodes, sync):
    leader = leader_of(nodes)
    leader.call("POST", "sys/quotas/config", {"enable_rate_limit_response_headers": True})
    leader.call("POST", "sys/quotas/rate-limit/kv", {"path": "secret/", "rate": 100, "interval": "3s"})
    assert_all_arrive(sync())
    leader.call("DELETE", "sys/quotas/rate-limit/kv")


def test_a_value_that_raft_cannot_hold_is_called_too_large(nodes):
    options = {**leader_of(nodes).options, "path": "secret/large", "values": {"A": "x" * 2 * 1024 * 1024}}
    assert "is larger than Vault" in run_module("kms_secret", **options)["msg"]
