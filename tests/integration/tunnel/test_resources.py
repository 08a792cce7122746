"""CloudflareTunnel resources, on the real API server."""

import json
from functools import partial

import pytest
import yaml

from tests.sandbox.processes import wait_until
from tests.support.modules import actions, reasons, run_module
from tests.support.objects import CRDS, TUNNEL_VERSION, remove_crd
from tests.support.tunnels import NOT_FOUND, SECRET, assert_refused, changes, names, records, target

CRD = "cloudflaretunnels.cloudflare-tunnel-operator.beezlabs.app"


@pytest.fixture
def run(cloudflare, zone, proxy):
    return partial(
        run_module,
        "cloudflare_tunnel",
        resources=True,
        host=proxy.url,
        api_url=cloudflare.api_url,
        wait=False,
        wait_timeout=0.2,
    )


@pytest.fixture
def declare(cloudflare, ns):
    def add(name="shop", *, into=ns, **spec):
        if not into.secret("cloudflare"):
            into.add_service()
            into.add_secret(
                "cloudflare",
                {"token": f"{cloudflare.token}\n".encode(), "accountID": f" {cloudflare.account}\r\n".encode()},
            )
        service = {"name": "web", "namespace": into.name, "protocol": "http", "port": 80}
        spec = {
            "domain": f"{name}.example.com",
            "zone": "example.com",
            "replicas": 1,
            "tokenSecretName": "cloudflare",
            "service": service,
            **spec,
        }
        return into.api.post(
            into.tunnels,
            {"apiVersion": TUNNEL_VERSION, "kind": "CloudflareTunnel", "metadata": {"name": name}, "spec": spec},
        )

    return add


def resource(ns, name="shop"):
    return ns.api.get(f"{ns.tunnels}/{name}")


def config(ns):
    return yaml.safe_load(ns.connector()["ConfigMap"]["data"]["config.yaml"])


def as_the_operator_left_it(ns, cloudflare, zone, declared, tunnel=None):
    tunnel = tunnel or cloudflare.tunnels.add("shop")
    domain, key = declared["spec"]["domain"], f"{tunnel.id}.json"
    zone.add("CNAME", domain, target(tunnel), proxied=True)
    pods = {"app.kubernetes.io/name": "shop"}
    owner = {
        "apiVersion": TUNNEL_VERSION,
        "kind": "CloudflareTunnel",
        "name": "shop",
        "uid": declared["metadata"]["uid"],
        "controller": True,
    }
    labels = {
        **pods,
        "app.kubernetes.io/component": "controller",
        "app.kubernetes.io/created-by": "cloudflare-tunnel-operator",
    }
    metadata = {"name": "shop-cf-tunnel", "labels": labels, "ownerReferences": [owner]}
    credentials = {"AccountTag": cloudflare.account, "TunnelSecret": tunnel.secret, "TunnelID": tunnel.id}
    ns.add_secret("shop-cf-tunnel", {key: json.dumps(credentials, indent=2).encode()}, metadata)
    rule = {"service": f"http://web.{ns.name}:80", "originRequest": {"originServerName": domain}}
    settings = {
        "tunnel": tunnel.id,
        "credentials-file": f"/config/{key}",
        "warp-routing": {"enabled": True},
        "ingress": [rule],
    }
    ns.api.post(
        f"{ns.core}/configmaps",
        {"metadata": metadata, "data": {"config.yaml": "\n" + yaml.safe_dump(settings, indent=4)}},
    )
    container = {
        "name": "cloudflared",
        "image": "cloudflare/cloudflared:latest",
        "ports": [{"name": "metrics", "containerPort": 9090}],
        "volumeMounts": [
            {"name": "cloudflared-config", "mountPath": "/config/config.yaml", "subPath": "config.yaml"},
            {"name": "cloudflared-creds", "mountPath": f"/config/{key}", "subPath": key},
        ],
    }
    volumes = [
        {"name": "cloudflared-config", "configMap": {"name": "shop-cf-tunnel"}},
        {"name": "cloudflared-creds", "secret": {"secretName": "shop-cf-tunnel"}},
    ]
    template = {"metadata": {"labels": pods}, "spec": {"containers": [container], "volumes": volumes}}
    ns.api.post(
        ns.deployments, {"metadata": metadata, "spec": {"selector": {"matchLabels": pods}, "template": template}}
    )
    return tunnel


def test_a_resources_life(run, declare, cloudflare, zone, proxy, ns):
    declared = declare(replicas=3)
    assert run(check=True)["outcomes"] == run()["outcomes"]
    (tunnel,) = cloudflare.tunnels.live
    assert tunnel.name.startswith(f"{ns.name}-shop-")
    assert resource(ns)["status"] == {"tunnelID": tunnel.id, "connections": []}
    assert config(ns)["ingress"] == [{"hostname": "shop.example.com", "service": f"http://web.{ns.name}:80"}, NOT_FOUND]
    assert [obj["metadata"]["ownerReferences"][0]["uid"] for obj in ns.connector().values()] == [
        declared["metadata"]["uid"]
    ] * 4
    assert ns.connector()["Deployment"]["spec"]["replicas"] == 3

    tunnel.connect()
    tunnel.name = "renamed"
    assert changes(run()) == [("CloudflareTunnel", "updated")]
    row = tunnel.connectors[0][0]
    assert resource(ns)["status"]["connections"][0] == {
        "connectorID": row["id"],
        "created": row["run_at"][:19] + "Z",
        "architecture": "linux_amd64",
        "version": "2026.8.2",
        "originIP": "203.0.113.7",
        "edge": "ams01",
    }
    proxy.seen.clear(), cloudflare.seen.clear()
    assert (run()["changed"], proxy.writes, cloudflare.writes) == (False, [], [])

    other = cloudflare.add_zone("example.org")
    ns.api.patch(f"{ns.tunnels}/shop", {"spec": {"domain": "shop.example.org", "zone": "example.org"}})
    ns.api.patch(f"{ns.secrets}/cloudflare", {"stringData": {"tunnelSecret": SECRET}})
    run()
    assert (names(zone), names(other), tunnel.secret) == ([], ["shop.example.org"], SECRET)


def test_each_resource_uses_its_own_credentials_and_fails_alone(run, declare, cloudflare, ns):
    declare()
    for name, data in (
        ("stale", {"token": b"x" * 40, "accountID": cloudflare.account.encode()}),
        ("half", {"accountID": b"a"}),
    ):
        ns.add_secret(name, data)
        declare(name, tokenSecretName=name)
    declare("far", tokenSecretName="../../other/secrets/cloudflare")
    declare("zone", zone="example.org")
    result = run(api_token=cloudflare.token)
    assert actions(result, "DNSRecord") == {"shop.example.com": "created"}
    assert "does not know the token" in reasons(result, "stale")
    assert "has no key token" in reasons(result, "half")
    assert "own namespace" in reasons(result, "far")
    assert "belongs in the zone example.com, not in example.org" in reasons(result, "zone")


@pytest.mark.parametrize(
    ("address", "origin"),
    [({"ip": "2001:db8::1"}, "[2001:db8::1]"), ({"hostname": "lb.example.net"}, "lb.example.net")],
)
def test_load_balancer_origins(run, declare, cloudflare, proxy, ns, address, origin):
    ns.add_service("lb", type="LoadBalancer")
    declare(service={"name": "lb", "protocol": "https", "port": 80})
    assert_refused(run, [cloudflare, proxy], "has no address yet")
    ns.api.patch(f"{ns.core}/services/lb/status", {"status": {"loadBalancer": {"ingress": [address]}}})
    run()
    assert config(ns)["ingress"][0] == {
        "hostname": "shop.example.com",
        "service": f"https://{origin}:80",
        "originRequest": {"originServerName": "shop.example.com"},
    }


def test_container_overrides_need_the_runners_consent(run, declare, cloudflare, proxy, ns):
    declare(container={"image": "mine:1", "imagePullPolicy": "Always", "args": ["tunnel", "run"]})
    assert_refused(run, [cloudflare, proxy], "`allow_container_overrides`")
    run(allow_container_overrides=[f"{ns.name}/*"])
    (container,) = ns.connector()["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert (container["image"], container["imagePullPolicy"], container["args"]) == (
        "mine:1",
        "Always",
        ["tunnel", "run"],
    )
    assert not container.keys() & {"readinessProbe", "livenessProbe"}
    assert not run(allow_container_overrides=True)["changed"]


def test_namesakes_share_neither_tunnel_nor_hostname(run, declare, cloudflare, proxy, zone, ns, new_namespace):
    twin = new_namespace()
    declare(), declare(into=twin)
    assert_refused(run, [cloudflare, proxy], "all claim shop.example.com")
    run(namespace=ns.name)
    assert "belongs to another tunnel, namespace or cluster" in run()["msg"]
    assert "all claim" in run(take_over=True)["msg"]
    twin.api.patch(f"{twin.tunnels}/shop", {"spec": {"domain": "twin.example.com"}})
    assert not run()["failed"]
    assert {content for _name, _type, content in records(zone)} == set(map(target, cloudflare.tunnels.live))
    assert len(cloudflare.tunnels.live) == 2


def test_a_resource_restored_into_another_cluster_takes_nothing_unasked(run, declare, cloudflare, proxy):
    declare()
    run()
    assert_refused(run, [cloudflare, proxy], "for another namespace, cluster or declaration", cluster_id="restored")
    assert not run(cluster_id="restored", take_over=True)["failed"]
    assert (run(cluster_id="restored")["changed"], len(cloudflare.tunnels.all)) == (False, 1)


def test_what_the_operator_made_is_taken_over_in_place(run, declare, cloudflare, proxy, zone, ns):
    tunnel = as_the_operator_left_it(ns, cloudflare, zone, declare())
    zone.add("CNAME", "by-hand", target(tunnel), proxied=True)
    before, secret = ns.connector(), tunnel.secret
    assert not run()["failed"]
    after = ns.connector()

    assert (cloudflare.tunnels.live, tunnel.name, tunnel.secret, tunnel.config_src) == ([tunnel], "shop", secret, None)
    assert all(
        after[kind]["metadata"]["uid"] == obj["metadata"]["uid"] and after[kind].get("data") == obj.get("data")
        for kind, obj in before.items()
    )
    assert after["Deployment"]["spec"]["selector"] == before["Deployment"]["spec"]["selector"]
    assert [
        mount["mountPath"] for mount in after["Deployment"]["spec"]["template"]["spec"]["containers"][0]["volumeMounts"]
    ] == ["/config"]
    assert zone.named("shop.example.com")[0]["comment"].startswith("keelson.cluster/v1 ")
    assert not run()["changed"]

    assert_refused(run, [cloudflare, proxy], "routes by-hand.example.com to it", replace_catch_all=True)
    run(replace_catch_all=True, allow_stranding=True)
    assert config(ns)["ingress"][1:] == [NOT_FOUND]
    assert not run()["changed"]


def test_a_tunnel_that_the_operator_gave_to_two_namesakes_is_refused(
    run, declare, cloudflare, proxy, zone, ns, new_namespace
):
    twin = new_namespace()
    tunnel = as_the_operator_left_it(ns, cloudflare, zone, declare())
    as_the_operator_left_it(twin, cloudflare, zone, declare(into=twin, domain="twin.example.com"), tunnel)
    assert_refused(run, [cloudflare, proxy], f"all claim tunnel {tunnel.id}")


def test_a_remote_tunnel_gets_its_rules_where_they_count(run, declare, cloudflare, proxy, zone, ns):
    tunnel = as_the_operator_left_it(ns, cloudflare, zone, declare(), cloudflare.tunnels.add("shop", "cloudflare"))
    guarded = {"hostname": "shop.example.com", "service": "http://old", "originRequest": {"access": {"required": True}}}
    tunnel.config = {"ingress": [guarded, NOT_FOUND]}
    assert_refused(run, [cloudflare, proxy], "without its Access check")
    run(allow_access_removal=True)
    assert tunnel.config["ingress"][0]["service"] == f"http://web.{ns.name}:80"
    assert "ConfigMap" not in ns.connector()


def test_without_the_finalizer_a_deleted_resource_keeps_its_tunnel(run, declare, cloudflare, ns):
    declare()
    run()
    ns.api.delete(f"{ns.tunnels}/shop")
    assert (resource(ns), run(finalizer=True)["changed"], len(cloudflare.tunnels.live)) == (None, False, 1)


def test_the_finalizer_tears_down_only_so_many_a_run(run, declare, cloudflare, zone, ns):
    for name in "abc":
        declare(name)
    run(finalizer=True)
    ns.api.delete(ns.tunnels)
    assert "stays published until a run has `finalizer: true`" in run()["msg"]
    assert not run(check=True, finalizer=True, max_teardowns=0, allow_removal=[f"{ns.name}/*"])["failed"]

    planned, first = (run(check=check, finalizer=True, max_teardowns=2) for check in (True, False))
    assert sorted(changes(planned)) == sorted(changes(first))
    assert actions(first, "CloudflareTunnel") == {"a": "deleted", "b": "deleted", "c": "failed"}
    assert (names(zone), ns.connector("a"), resource(ns, "a")) == (["c.example.com"], {}, None)
    run(finalizer=True, max_teardowns=2)
    assert (cloudflare.tunnels.live, resource(ns, "c")) == ([], None)


def test_nothing_is_torn_down_while_the_crd_is_being_deleted(run, declare, cloudflare, proxy, api, ns):
    declare()
    run(finalizer=True)
    api.delete(f"{CRDS}/{CRD}")
    try:
        wait_until(lambda: "deletionTimestamp" in resource(ns)["metadata"], "the resource to be marked")
        assert_refused(run, [cloudflare, proxy], "The CRD itself is being deleted", finalizer=True)
        assert actions(run(finalizer=False)) == {"shop": "deleted"}
    finally:
        remove_crd(api, CRD)
        run_module("cluster_prepare", host=proxy.url)
    assert len(cloudflare.tunnels.live) == 1


def test_resources_share_one_reading_of_the_dns(run, declare, cloudflare):
    for number in range(10):
        declare(f"app{number}")
    run()
    cloudflare.seen.clear()
    assert not run()["changed"]
    assert sum("/zones" in request.path for request in cloudflare.seen) == 2


@pytest.mark.parametrize("is_collected", [False, True])
def test_an_orphaning_delete_tears_nothing_down(run, declare, cloudflare, ns, is_collected):
    declare()
    run(finalizer=True)
    ns.api.delete(f"{ns.tunnels}/shop?propagationPolicy=Orphan")
    if is_collected:
        for path in (ns.secrets, f"{ns.core}/configmaps", ns.deployments, ns.budgets):
            ns.api.patch(f"{path}/shop-cf-tunnel", {"metadata": {"ownerReferences": None}})
        ns.api.patch(f"{ns.tunnels}/shop", {"metadata": {"finalizers": ["keelson.cluster/tunnel"]}})
    assert changes(run(finalizer=True)) == [("CloudflareTunnel", "deleted")]
    assert (len(cloudflare.tunnels.live), len(ns.connector())) == (1, 4)


def test_a_stuck_teardown_does_not_block_the_next(run, declare, zone, ns):
    declare("a"), declare("b")
    run(finalizer=True)
    ns.api.patch(f"{ns.tunnels}/a", {"spec": {"tokenSecretName": "gone"}})
    ns.api.delete(ns.tunnels)
    assert actions(run(finalizer=True, max_teardowns=1, zones=[]), "CloudflareTunnel") == {
        "a": "failed",
        "b": "deleted",
    }
    assert names(zone) == ["a.example.com"]
