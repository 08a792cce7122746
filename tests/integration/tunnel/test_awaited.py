"""With default settings a run waits for its connector. The sandbox plays the kubelet and cloudflared."""

import pytest

from tests.sandbox.cloudflare.connector import kubelet_with_connectors
from tests.sandbox.kubelet import report
from tests.support.modules import run_module
from tests.support.objects import TUNNEL_VERSION
from tests.support.tunnels import SECRET, assert_refused, changes, rules, tunnel_task

BRIEFLY, FOR_AGES = {"wait_timeout": 0.5}, {"wait_timeout": 3600}


@pytest.fixture
def run(cloudflare, zone, proxy, ns):
    return tunnel_task(cloudflare, host=proxy.url, connector={"namespace": ns.name}, wait_timeout=60)


@pytest.fixture
def kubelet(cloudflare, api, ns):
    with kubelet_with_connectors(cloudflare, api, ns.name) as playing:
        yield playing


@pytest.mark.parametrize("mode", ["local", "cloudflare"])
def test_a_green_run_has_seen_its_connector_connect(run, kubelet, cloudflare, proxy, mode):
    assert not run(check=True, config_src=mode)["failed"]
    result = run(config_src=mode)
    assert not result["failed"]
    assert result["tunnel"]["status"] == "healthy"
    assert result["warnings"] == []

    assert not run(tunnel_secret=SECRET, drop_connections=True)["failed"]
    assert [secret for _row, secret in cloudflare.tunnels.live[0].connectors] == [SECRET] * 2

    proxy.seen.clear(), cloudflare.seen.clear()
    assert changes(run()) == []
    assert len(cloudflare.seen) <= 5 + 1
    assert sum("/deployments/" in request.path for request in proxy.seen) == 1


def test_a_connector_that_never_connects_fails_every_run_and_only_the_first_waits(run, cloudflare, proxy, ns):
    first = run(**BRIEFLY)
    assert "No connector was ready and connected" in first["msg"]
    assert first["changed"]
    assert_refused(run, [cloudflare, proxy], "No connector has connected", **FOR_AGES)
    ns.roll_out()
    assert_refused(run, [cloudflare, proxy], "No connector has connected", **FOR_AGES)
    assert not run(allow_unserved=["shop"])["failed"]
    assert not run(wait=False)["failed"]


def test_new_pods_that_crash_fail_this_run_and_the_next_though_the_old_ones_serve(run, kubelet, cloudflare, proxy, ns):
    run()
    kubelet.crashes = lambda workload: "broken" in str(workload["spec"])
    broken = {"connector": {"namespace": ns.name, "image": "broken:1"}}
    assert "No connector was ready" in run(**broken, **BRIEFLY)["msg"]
    assert_refused(run, [cloudflare, proxy], "new pods have not taken over", **broken, **FOR_AGES)
    assert not run()["failed"]


def test_one_pod_of_two_is_enough_and_none_is_not(run, kubelet, cloudflare, proxy, ns):
    run()
    status = f"{ns.deployments}/shop-cf-tunnel/status"
    ns.api.patch(status, {"status": {"availableReplicas": 1, "readyReplicas": 1}})
    assert not run(**FOR_AGES)["failed"]
    ns.api.patch(status, {"status": {"availableReplicas": 0, "readyReplicas": 0}})
    assert_refused(run, [cloudflare, proxy], "None of its connector's pods is ready", **FOR_AGES)
    report(ns.api, ns.connector()["Deployment"])
    cloudflare.tunnels.live[0].connectors.clear()
    assert_refused(run, [cloudflare, proxy], "Its connectors have gone", **FOR_AGES)


def test_a_connector_that_is_stopped_on_purpose_is_not_awaited(run, kubelet, ns):
    run()
    for _run in range(2):
        assert not run(connector={"namespace": ns.name, "replicas": 0}, **FOR_AGES)["failed"]


def test_an_old_image_never_gets_a_check_on_one_path_and_can_be_upgraded(run, kubelet, cloudflare, proxy, ns):
    check = {"access": {"team_name": "a", "aud_tag": ["b"]}}
    ingress = rules("shop.example.com", path="^/admin", origin_request=check) + rules("shop.example.com")
    for image in ("cloudflare/cloudflared:latest", "cloudflare/cloudflared:2026.8.2"):
        old = {"connector": {"namespace": ns.name, "image": image}, "ingress": ingress}
        assert_refused(run, [cloudflare, proxy], "may let a request slip past", **old)
    assert not run(**old, allow_everyone=["shop.example.com"])["failed"]
    for _run in range(2):
        assert not run(ingress=ingress)["failed"]


def test_a_renamed_tunnel_keeps_its_pods(run, kubelet, cloudflare, proxy, ns):
    run()
    before = ns.connector()["Deployment"]["spec"]
    assert_refused(run, [cloudflare, proxy], "Set `connector.name` to shop-cf-tunnel", name="store", former_name="shop")
    renamed = {"name": "store", "connector": {"namespace": ns.name, "name": "shop-cf-tunnel"}}
    assert not run(former_name="shop", **renamed)["failed"]
    assert changes(run(**renamed)) == []
    assert ns.connector()["Deployment"]["spec"] == before


def test_a_resources_connector_is_awaited_too(kubelet, cloudflare, zone, proxy, ns):
    ns.add_service()
    ns.add_secret("cloudflare", {"token": cloudflare.token.encode(), "accountID": cloudflare.account.encode()})
    spec = {"domain": "shop.example.com", "tokenSecretName": "cloudflare", "service": {"name": "web", "port": 80}}
    head = {"apiVersion": TUNNEL_VERSION, "kind": "CloudflareTunnel", "metadata": {"name": "shop"}}
    ns.api.post(ns.tunnels, {**head, "spec": spec})
    options = {"resources": True, "namespace": ns.name, "host": proxy.url, "api_url": cloudflare.api_url}

    assert not run_module("cloudflare_tunnel", **options)["failed"]
    assert ns.api.get(f"{ns.tunnels}/shop")["status"]["connections"]
    cloudflare.tunnels.live[0].connectors.clear()
    assert f"add {ns.name}/shop to `allow_unserved`" in run_module("cloudflare_tunnel", **options)["msg"]
    assert ns.api.get(f"{ns.tunnels}/shop")["status"]["connections"] == []
    assert not run_module("cloudflare_tunnel", **options, allow_unserved=[f"{ns.name}/shop"])["failed"]
