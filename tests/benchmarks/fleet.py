"""A rerun of `reconcile` on many clusters of 50 Secrets each, beside that on one."""

import json
from contextlib import ExitStack
from functools import partial

from tests.benchmarks.measure import cluster, interleaved, playbook, ratio, show
from tests.benchmarks.secrets import IndexedKms, random_values
from tests.support.objects import Namespace
from tests.support.proxy import Proxy

SECRETS = 50


class Front(Proxy):
    """Makes one API server look like another cluster, since a hundred real ones would need 30 GB."""

    def answer(self, request):
        status, body, headers = super().answer(request)
        if request.path == "/api/v1/namespaces/kube-system":
            namespace = json.loads(body)
            namespace["metadata"]["uid"] = f"front-{self.server_port}"
            body = json.dumps(namespace).encode()
        return status, body, headers


def filled(api, name, kms):
    ns = Namespace(api, name)
    for secret in random_values(SECRETS):
        ns.add_kms_secret(secret, kms.endpoint)
    return {"kms_namespace": name, "kms_endpoint": kms.endpoint, "kms_allowed_paths": {"*": ["/"]}}


def reconcile(folder, hosts, count, *, changed=False):
    inventory = {"clusters": {"hosts": dict(list(hosts.items())[:count])}}
    (folder / "hosts.json").write_text(json.dumps(inventory))
    return playbook("-i", folder / "hosts.json", "keelson.cluster.reconcile", changed=changed)


def cost_of(folder, hosts, title):
    reconcile(folder, hosts, len(hosts), changed=True)
    one, all_of_them = interleaved(*(partial(reconcile, folder, hosts, count) for count in (1, len(hosts))))
    show(f"reconcile, {SECRETS} Secrets in each of {title}", one_cluster=one, all_of_them=all_of_them)
    return ratio(all_of_them, one)


def real_clusters(running, folder, kms, count):
    hosts = {}
    for number in range(count):
        (home := folder / f"cluster{number}").mkdir()
        sandbox = running.enter_context(cluster(home))
        connection = {"kubeconfig": str(sandbox.admin_conf)}
        hosts[home.name] = {"cluster_connection": connection, **filled(sandbox.plane.api, "shop", kms)}
    return hosts


def fronts(running, folder, kms, count):
    api, hosts = running.enter_context(cluster(folder)).plane.api, {}
    for name in (f"cluster{number}" for number in range(count)):
        connection = {"host": running.enter_context(Front(api)).url}
        hosts[name] = {"cluster_connection": connection, "cluster_other_names": True, **filled(api, name, kms)}
    return hosts


def run(folder):
    with IndexedKms() as kms:
        for name, values in random_values(SECRETS).items():
            kms.put(name, "dev", values)
        with ExitStack() as running:
            ten = cost_of(folder, real_clusters(running, folder, kms, 10), "10 real clusters")
        with ExitStack() as running:
            hundred = cost_of(folder, fronts(running, folder, kms, 100), "100 fronts of one API server")
    return {"fleet_cost": ten, "fleet_100_cost": hundred}
