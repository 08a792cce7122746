from concurrent.futures import ThreadPoolExecutor

from tests.support.modules import run_module_apart
from tests.support.syncs import granted


def test_a_rerun_over_1000_secrets_of_20_keys(ns, kms, proxy, sandbox):
    names = [f"app-{number}" for number in range(1000)]
    kms.subtree = True
    for name in names:
        kms.put(name, "dev", {f"KEY_{number}": f"{name}-{number}".encode().ljust(48, b"x") for number in range(20)})
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: ns.add_kms_secret(name, kms.endpoint), names))
    assert (
        run_module_apart("kms_secret_sync", kubeconfig=str(sandbox.admin_conf), **granted(kms))["summary"]["created"]
        == 1000
    )

    kms.node_ids.clear()
    rerun = run_module_apart("kms_secret_sync", host=proxy.url, **granted(kms))

    assert (rerun["changed"], rerun["summary"]["unchanged"], proxy.writes) == (False, 1000, [])
    assert len(proxy.seen) <= 10
    assert len(kms.node_ids) == 8  # A large read is spread over that many connections, and none is made twice.
    assert rerun["peak_megabytes"] < 200
    print(f"{len(proxy.seen)} requests, {rerun['peak_megabytes']:.0f} MB")
