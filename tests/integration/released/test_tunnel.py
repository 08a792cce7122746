"""What earlier releases stored for tunnels still opens."""

from tests.sandbox.cloudflare.tunnels import Tunnel
from tests.support.golden import golden, restore
from tests.support.modules import actions
from tests.support.tunnels import SECRET, tunnel_task


def test_the_marks_on_dns_records_and_connectors(tmp_path, sandbox, cloudflare, zone):
    stored = golden("tunnel.json")
    restore(sandbox, tmp_path, stored["objects"])
    cloudflare.account = cloudflare.tunnels.account = zone.account = stored["account"]
    cloudflare.tunnels.all[stored["tunnel"]] = Tunnel(stored["account"], "shop", SECRET, "local", stored["tunnel"])
    zone.records.update({record["id"]: record for record in stored["records"]})
    connector = {"kubeconfig": str(sandbox.admin_conf), "connector": {"namespace": "golden"}, "cluster_id": "golden"}
    run = tunnel_task(cloudflare, **connector, tunnel_secret=SECRET, config_src="local", wait=False)
    assert set(actions(run()).values()) == {"unchanged"}
    assert (run(state="absent")["failed"], zone.records) == (False, {})
