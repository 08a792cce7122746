"""A rerun of `reconcile` on ten real clusters of 50 Secrets each, beside that on one."""

import json
from contextlib import ExitStack
from functools import partial

from tests.benchmarks.measure import cluster, interleaved, playbook, ratio, show
from tests.benchmarks.secrets import IndexedKms, random_values
from tests.support.objects import Namespace

CLUSTERS, SECRETS = 10, 50


def run(folder):
    with ExitStack() as running:
        kms, hosts = running.enter_context(IndexedKms()), {}
        values = random_values(SECRETS)
        for name in values:
            kms.put(name, "dev", values[name])
        for number in range(CLUSTERS):
            (home := folder / f"cluster{number}").mkdir()
            sandbox = running.enter_context(cluster(home))
            ns = Namespace(sandbox.plane.api, "shop")
            for name in values:
                ns.add_kms_secret(name, kms.endpoint)
            hosts[home.name] = {"cluster_connection": {"kubeconfig": str(sandbox.admin_conf)}}

        def reconcile(count, *, changed=False):
            inventory = {"clusters": {"hosts": dict(list(hosts.items())[:count]), "vars": {"kms_namespace": "shop"}}}
            (folder / "hosts.json").write_text(json.dumps(inventory))
            return playbook("-i", folder / "hosts.json", "keelson.cluster.reconcile", changed=changed)

        reconcile(CLUSTERS, changed=True)
        one, ten = interleaved(partial(reconcile, 1), partial(reconcile, CLUSTERS))
    show(f"reconcile, {SECRETS} Secrets in each cluster", one_cluster=one, ten_clusters=ten)
    return {"fleet_cost": ratio(ten, one)}
