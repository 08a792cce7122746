"""A rerun of 20 Secrets in two namespaces, in a cluster that is empty and in one with 3,000 other Deployments."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.benchmarks.measure import cluster, interleaved, playbook, ratio, show
from tests.benchmarks.secrets import IndexedKms, random_values
from tests.support.objects import Namespace
from tests.support.workloads import Workload

NAMESPACES = ("shop", "blog")


def add_foreign(api, number):
    ns = Namespace(api, f"foreign-{number}")
    for name in range(100):
        Workload(ns, f"app-{name}", annotations={})


def rerun_in(sandbox, kms):
    entries = []
    for namespace in NAMESPACES:
        Namespace(sandbox.plane.api, namespace)
        entries += [{"name": name, "namespace": namespace, "path": name, "env": "dev"} for name in random_values(10)]
    variables = {"cluster_connection": {"kubeconfig": str(sandbox.admin_conf)}, "kms_endpoint": kms.endpoint}
    reconcile = partial(playbook, "keelson.cluster.reconcile", "-e", json.dumps({**variables, "kms_secrets": entries}))
    reconcile(changed=True)
    return partial(reconcile, changed=False)


def run(folder):
    (folder / "empty").mkdir()
    (folder / "full").mkdir()
    with cluster(folder / "empty") as empty, cluster(folder / "full") as full, IndexedKms() as kms:
        for name, values in random_values(10).items():
            kms.put(name, "dev", values)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(partial(add_foreign, full.plane.api), range(30)))
        alone, among_others = interleaved(rerun_in(empty, kms), rerun_in(full, kms))
    show("reconcile, 20 Secrets", alone=alone, among_3000_Deployments=among_others)
    return {"foreign_cost": ratio(among_others, alone)}
