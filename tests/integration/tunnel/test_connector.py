"""A task's connector, on the real API server."""

import json
import random
import re
import time
from itertools import count

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.tunnel.spec.go_regexp import check_pattern
from tests.sandbox.cloudflare.envelope import failure
from tests.sandbox.cloudflare.server import FakeCloudflare
from tests.sandbox.faulty_http import LOSE_ANSWER, once
from tests.support.leaks import leaks
from tests.support.modules import actions, reasons, run_module_apart
from tests.support.objects import CRDS
from tests.support.proxy import status
from tests.support.tunnels import (
    NEXT_SECRET,
    SECRET,
    assert_refused,
    changes,
    names,
    records,
    rules,
    target,
    tunnel_task,
)

WEB = {"name": "web", "port": 80}


@pytest.fixture
def run(cloudflare, zone, proxy, ns):
    ns.add_service()
    return tunnel_task(
        cloudflare,
        host=proxy.url,
        connector={"namespace": ns.name},
        ingress=rules("shop.example.com", service=WEB),
        wait=False,  # No kubelet runs here. test_awaited.py has the default.
        wait_timeout=0.2,
    )


def template(ns):
    return ns.connector()["Deployment"]["spec"]["template"]


@pytest.mark.parametrize("mode", ["local", "cloudflare"])
def test_there_and_back(run, cloudflare, zone, proxy, ns, mode):
    planned = run(check=True, config_src=mode)
    assert proxy.writes == []
    first = run(config_src=mode)
    (tunnel,) = cloudflare.tunnels.live
    assert first["outcomes"] == planned["outcomes"]
    assert json.loads(ns.data("shop-cf-tunnel")[f"{tunnel.id}.json"])["TunnelSecret"] == tunnel.secret
    objects = ns.connector()
    config = yaml.safe_load(objects["ConfigMap"]["data"]["config.yaml"]) if mode == "local" else tunnel.config
    assert config["ingress"][0]["service"] == f"http://web.{ns.name}.svc:80"
    assert ("ConfigMap" in objects) == (mode == "local")
    assert not leaks([first, *({**obj, "data": None} for obj in objects.values())], {"secret": tunnel.secret.encode()})

    proxy.seen.clear(), cloudflare.seen.clear()
    assert (run()["changed"], proxy.writes, cloudflare.writes) == (False, [], [])

    tunnel.connect()
    assert sorted(changes(run(check=True, state="absent"))) == sorted(changes(run(state="absent")))
    assert (ns.connector(), cloudflare.tunnels.live, zone.records) == ({}, [], {})
    assert not run(state="absent")["changed"]


def test_the_pod_is_restricted_probed_pinned_and_apart(run, ns, new_namespace):
    run()
    pod, strict = template(ns), new_namespace(**{"pod-security.kubernetes.io/enforce": "restricted"})
    strict.api.post(f"{strict.core}/serviceaccounts", {"metadata": {"name": "default"}})
    assert strict.api.post(f"{strict.core}/pods", {"metadata": {"name": "a"}, "spec": pod["spec"]})

    (container,) = pod["spec"]["containers"]
    assert re.fullmatch(r"cloudflare/cloudflared:\d{4}\.\d+\.\d+", container["image"])
    assert container["readinessProbe"]["httpGet"]["path"] == container["livenessProbe"]["httpGet"]["path"] == "/ready"
    assert f"0.0.0.0:{container['ports'][0]['containerPort']}" in container["args"]
    assert container["resources"].keys() == {"requests", "limits"}
    assert "shop" not in pod["metadata"]["labels"].values()
    assert (
        ns.connector()["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"].items()
        <= pod["metadata"]["labels"].items()
    )


def test_pods_roll_when_and_only_when_they_must(run, ns):
    def rolls(**options):
        before = template(ns)
        assert changes(run(check=True, **options)) == changes(result := run(**options))
        assert not result["failed"]
        return template(ns) != before

    run(config_src="local")
    two = rules("a.example.com", "b.example.com")
    assert rolls(ingress=two)
    assert not rolls(ingress=two, connector={"namespace": ns.name, "replicas": 5})
    assert rolls(ingress=two, tunnel_secret=SECRET)
    assert rolls(ingress=two, config_src="cloudflare")
    assert "ConfigMap" not in ns.connector()
    assert not rolls()
    assert "subPath" not in json.dumps(template(ns))


def test_other_controllers_fields_survive(run, ns):
    options = {"connector": {"namespace": ns.name, "resources": {"requests": {"cpu": 0.5, "memory": "1024Mi"}}}}
    run(**options)
    deployment = ns.connector()["Deployment"]
    spec = deployment["spec"]
    spec["replicas"] = 7
    spec["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"] = "now"
    spec["template"]["spec"]["nodeSelector"] = {"edge": "true"}
    spec["template"]["spec"]["containers"][0]["env"] = [{"name": "TUNNEL_LOGLEVEL", "value": "debug"}]
    spec["template"]["spec"]["containers"].insert(0, {"name": "sidecar", "image": "mesh"})
    edited = ns.api.put(f"{ns.deployments}/shop-cf-tunnel", deployment)["spec"]
    assert not run(**options)["changed"]

    options["connector"]["image"] = edited["template"]["spec"]["containers"][1]["image"] = "mirror/cloudflared:1"
    assert reasons(run(**options), "shop-cf-tunnel") == "spec.template.spec.containers.image changed, so the pods roll"
    assert ns.connector()["Deployment"]["spec"] == edited


@pytest.mark.parametrize(
    ("spec", "port", "expected"),
    [
        ({}, "http", "web2.NS.svc:80"),
        ({"clusterIP": "None"}, 80, "web2.NS.svc:8080"),
        ({"type": "ExternalName", "externalName": "a.example.net", "ports": []}, 443, "web2.NS.svc:443"),
    ],
)
def test_services_are_resolved(run, cloudflare, ns, spec, port, expected):
    ns.add_service("web2", **spec)
    run(ingress=rules("shop.example.com", service={"name": "web2", "port": port, "protocol": "https"}))
    assert cloudflare.tunnels.live[0].config["ingress"][0]["service"] == "https://" + expected.replace("NS", ns.name)


def test_the_cluster_is_checked_first(run, cloudflare, proxy, ns):
    servers = [cloudflare, proxy]
    assert_refused(
        run,
        servers,
        f"Service {ns.name}/gone does not exist",
        ingress=rules("a.example.com", service={**WEB, "name": "gone"}),
    )
    assert_refused(
        run,
        servers,
        "has no TCP port '8080'. It has: 80 (http)",
        ingress=rules("a.example.com", service={**WEB, "port": 8080}),
    )
    assert "Namespace nowhere does not exist" in run(connector={"namespace": "nowhere"}, ingress=[])["msg"]
    ns.add_secret("shop-cf-tunnel", {"theirs": b"1"})
    assert_refused(run, servers, "is not this tunnel's")
    run(state="absent")
    assert ns.data("shop-cf-tunnel") == {"theirs": b"1"}


def test_one_name_in_two_clusters_never_shares_a_tunnel(run, cloudflare, proxy, new_namespace):
    run()
    elsewhere = {
        "cluster_id": "staging",
        "connector": {"namespace": new_namespace().name},
        "ingress": rules("b.example.com"),
    }
    assert_refused(run, [cloudflare, proxy], "for another namespace, cluster or declaration", **elsewhere)
    assert_refused(
        run, [cloudflare, proxy], "for another namespace, cluster or declaration", **elsewhere, state="absent"
    )


@pytest.mark.parametrize("served_by", ["shop", "*"])
def test_a_name_that_serves_moves_only_once_the_connector_is_ready(run, cloudflare, zone, ns, served_by):
    zone.add("A", f"{served_by}.example.com", "192.0.2.1")
    options = {"ingress": rules("shop.example.com", "example.com"), "take_over": True}
    early = run(**options)
    assert actions(early, "DNSRecord") == {"shop.example.com": "failed", "example.com": "created"}
    assert "still serves from its old place" in early["msg"]
    ns.roll_out()
    assert not run(**options)["failed"]
    assert ("shop.example.com", "CNAME", target(cloudflare.tunnels.live[0])) in records(zone)


def test_old_connections_are_dropped_only_after_the_new_pods_are_up(run, cloudflare, ns):
    run()
    (tunnel,) = cloudflare.tunnels.live
    tunnel.connect(), ns.roll_out()
    assert "not dropped yet" in run(tunnel_secret=SECRET, drop_connections=True)["msg"]
    assert len(tunnel.connectors) == 1
    tunnel.connect(), ns.roll_out()
    assert changes(run(wait=True)) == [("Tunnel", "updated")]
    assert ([secret for _row, secret in tunnel.connectors], tunnel.name) == ([SECRET], "shop")


def test_an_overlapping_rotation_is_not_undone(run, cloudflare, proxy, sandbox, ns):
    run()
    cloudflare.tunnels.live[0].secret = SECRET
    other = {**run.keywords, "host": None, "kubeconfig": str(sandbox.admin_conf), "tunnel_secret": NEXT_SECRET}
    proxy.intercept = once(
        lambda: run_module_apart("cloudflare_tunnel", **other) and None, lambda request: request.is_write
    )
    assert not run()["failed"]
    assert NEXT_SECRET.encode() in next(iter(ns.data("shop-cf-tunnel").values()))


SCENARIOS = {
    "create": (None, {}),
    "change": (
        {},
        {
            "tunnel_secret": NEXT_SECRET,
            "drop_connections": True,
            "config_src": "cloudflare",
            "ingress": rules("b.example.org"),
        },
    ),
    "remove": ({}, {"state": "absent"}),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_run_that_dies_at_each_write_is_finished_by_the_next(proxy, new_namespace, monkeypatch, scenario):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    before, then = SCENARIOS[scenario]

    def final_state(dies_at, lands):
        ns = new_namespace()
        with FakeCloudflare() as cloudflare:
            zones = [cloudflare.add_zone("example.com"), cloudflare.add_zone("example.org")]
            run = tunnel_task(
                cloudflare,
                host=proxy.url,
                connector={"namespace": ns.name},
                config_src="local",
                tunnel_secret=SECRET,
                wait=False,
                allow_unserved=["shop"],
            )
            if before is not None:
                run(**before), cloudflare.tunnels.live[0].connect()
            writes, died = count(), []

            def spoil(request, refusal):
                if died or (request.is_write and next(writes) == dies_at and not died.append(True)):
                    return (
                        LOSE_ANSWER
                        if lands and request.is_write and len(died) == 1 and not died.append(True)
                        else refusal
                    )
                if "/deployments/" in request.path and not request.is_write and "Deployment" in ns.connector():
                    ns.roll_out()
                return None

            cloudflare.intercept, proxy.intercept = (
                (lambda r: spoil(r, failure(400, 1))),
                (lambda r: spoil(r, status(400))),
            )
            assert run(**then)["failed"] == bool(died)
            has_died, died[:], dies_at = bool(died), [], None
            assert not run(**then)["failed"]
            assert not run(**then)["changed"]
            proxy.intercept = lambda request: None
            tunnels = [(t.name, t.secret, t.config_src, t.config, len(t.connectors)) for t in cloudflare.tunnels.live]
            objects = {
                kind: [obj.get("spec"), obj.get("data", {}).get("config.yaml")] for kind, obj in ns.connector().items()
            }
            text = json.dumps([tunnels, len(cloudflare.tunnels.all), list(map(records, zones)), objects])
            return has_died, re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{16}\b", "ID", text)

    _died, clean = final_state(None, lands=False)
    for point in count():
        outcomes = [final_state(point, lands) for lands in (False, True)]
        assert [state for _died, state in outcomes] == [clean, clean], point
        if not outcomes[0][0]:
            break
    assert point >= 6


def test_a_rerun_with_50_hostnames(run, cloudflare, zone, proxy):
    options = {**run.keywords, "ingress": rules(*(f"h{number}.example.com" for number in range(50)), service=WEB)}
    cloudflare.add_zone("example.org")
    run(**options)
    cloudflare.seen.clear(), proxy.seen.clear()
    rerun = run_module_apart("cloudflare_tunnel", **options)

    assert (rerun["changed"], len(names(zone)), cloudflare.writes, proxy.writes) == (False, 50, [], [])
    assert len(cloudflare.seen) <= 5 + 2
    assert rerun["peak_megabytes"] < 120
    print(f"{len(cloudflare.seen)} requests for 2 zones, {rerun['peak_megabytes']:.0f} MB, {rerun['seconds']:.2f} s")


def test_paths_are_judged_as_go_judges_them(api):
    """The API server compiles a CRD's patterns with Go's regexp, and names each one that it refuses."""
    rng = random.Random(8)
    pieces = r"a b / . * + ? | ^ $ ( ( ) ) (?: (?i) (?i: (?- (?= (?P<n> (?<n> (?P=n) "
    pieces += r"[ [ ] ] [^ - z-a {2} {2,} {3,2} {,2} {600} {01} { "
    pieces += r"\ \d \b \z \Z \1 \12 \x4 \x41 \x{41} \pL \p{Greek} \Q \E \. \_ \e \C [:alpha:] [:no:] é"
    candidates = sorted({"".join(rng.choices(pieces.split(), k=rng.randint(1, 6))) for _ in range(4000)})
    properties = {f"p{number}": {"type": "string", "pattern": text} for number, text in enumerate(candidates)}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
    }
    spec = {"group": "example.com", "scope": "Cluster", "names": {"kind": "A", "plural": "as"}, "versions": [version]}
    answer = api.pool.request(
        "POST", f"{api.url}{CRDS}?dryRun=All", json={"metadata": {"name": "as.example.com"}, "spec": spec}
    )
    refused = {
        candidates[int(re.search(r"\[p(\d+)\]", cause["field"])[1])] for cause in answer.json()["details"]["causes"]
    }

    def is_refused(text):
        try:
            check_pattern(text)
        except KeelsonError:
            return True
        return False

    assert [text for text in candidates if is_refused(text) != (text in refused)] == []
    assert 500 < len(refused) < len(candidates) - 500


def test_another_clusters_tunnel_is_seen_whatever_zones_says_and_without_a_connector(
    run, cloudflare, proxy, new_namespace
):
    run()
    cloudflare.add_zone("example.org")
    staging = {"cluster_id": "staging", "connector": {"namespace": new_namespace().name}, "zones": ["example.org"]}
    for options in (staging, {**staging, "state": "absent"}, {"connector": None}):
        assert_refused(
            run, [cloudflare, proxy], "for another namespace, cluster", ingress=rules("a.example.org"), **options
        )


def test_a_tunnel_that_appears_in_mid_run_is_not_adopted(run, cloudflare, proxy):
    cloudflare.intercept = once(lambda: cloudflare.tunnels.add("shop") and None, lambda request: request.is_write)
    assert "has just taken its name" in run()["msg"]
    assert proxy.writes == []


def test_what_others_wrote_in_the_config_file_counts(run, cloudflare, proxy, ns):
    run(config_src="local")
    text = """
originRequest: {connectTimeout: 1m}
ingress:
  - {hostname: a.example.com, service: "http://a", originRequest: &guarded {access: {required: true}}}
  - {hostname: shop.example.com, service: "http://b", originRequest: *guarded}
  - {service: "http_status:404"}
"""
    ns.api.patch(f"{ns.core}/configmaps/shop-cf-tunnel", {"data": {"config.yaml": text}})
    assert_refused(run, [cloudflare, proxy], "shop.example.com without its Access check")
    run(config_src="cloudflare", allow_access_removal=True)
    assert cloudflare.tunnels.live[0].config["originRequest"] == {"connectTimeout": 60}


def test_requests_above_limits_are_refused_first(run, cloudflare, proxy, ns):
    resources = {"requests": {"memory": "1Gi"}, "limits": {"memory": "512Mi"}}
    assert_refused(run, [cloudflare, proxy], "than its limit", connector={"namespace": ns.name, "resources": resources})
