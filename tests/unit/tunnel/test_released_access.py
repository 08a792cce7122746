"""What release 0.2.0 left in Access is still known as ours."""

import json

from tests.sandbox.cloudflare.tunnels import Tunnel
from tests.sandbox.environment import CHECKOUT
from tests.support.tunnels import SECRET, changes, tunnel_task

GOLDEN = CHECKOUT / "tests/golden/0.2.0/tunnel"


def restored(name, cloudflare, zone):
    stored = json.loads((GOLDEN / name).read_text())
    cloudflare.account = cloudflare.tunnels.account = zone.account = stored["account"]
    tunnel = Tunnel(stored["account"], secret=SECRET, config_src="cloudflare", **stored["tunnel"])
    cloudflare.tunnels.all[tunnel.id] = tunnel
    cloudflare.access.rows.update(stored["access"])
    zone.records.update({record["id"]: record for record in stored["records"]})
    return tunnel_task(cloudflare, ingress=stored["ingress"], tunnel_secret=SECRET)


def test_applications_and_policies_are_kept_and_can_be_removed(cloudflare, zone):
    run = restored("access.json", cloudflare, zone)
    result = run()
    assert not result["failed"]
    assert changes(result) == []

    assert not run(state="absent")["failed"]
    assert cloudflare.access.rows["apps"] == cloudflare.access.rows["policies"] == zone.records == {}


def test_a_removal_that_was_cut_short_is_finished(cloudflare, zone):
    run = restored("unguarding.json", cloudflare, zone)
    assert not run()["failed"]
    assert cloudflare.access.rows["apps"] == cloudflare.access.rows["policies"] == {}
    assert cloudflare.tunnels.live[0].name == "shop"
