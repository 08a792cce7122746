"""The Cloudflare requests of a rerun, with a connector and one zone."""

import json

from tests.benchmarks.measure import cluster, module, require, show
from tests.sandbox.cloudflare.server import FakeCloudflare
from tests.support.objects import Namespace
from tests.support.tunnels import login, names, rules


def rerun(sandbox, count, **fields):
    with FakeCloudflare() as cloudflare:
        zone, ns = cloudflare.add_zone("example.com"), Namespace(sandbox.plane.api, f"shop-{count}-{len(fields)}")
        options = {
            **login(cloudflare),
            "kubeconfig": str(sandbox.admin_conf),
            "name": "shop",
            "connector": {"namespace": ns.name},
        }
        for _run in range(2):
            cloudflare.seen.clear()
            cost = module(
                "cloudflare_tunnel",
                sandbox.folder,
                ingress=rules(*(f"h{n}.example.com" for n in range(count)), **fields),
                **options,
            )
        require(len(names(zone)) == count and not json.loads(cost.output)["changed"], cost.output[:500])
        show(f"tunnel, {count} {'guarded ' * len(fields)}hostnames, {len(cloudflare.seen)} requests", the_module=[cost])
        return len(cloudflare.seen)


def run(folder):
    with cluster(folder) as sandbox:
        requests = rerun(sandbox, 50)
        rerun(sandbox, 500)
        guarded = rerun(sandbox, 50, access={"allow": [{"email_domain": "example.com"}]})
    return {"tunnel_requests": requests, "tunnel_guarded_requests": guarded}
