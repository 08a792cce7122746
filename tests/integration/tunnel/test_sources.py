"""Hostnames from the cluster's own objects, and what the connector's pods need, on the real API server."""

import pytest

from tests.sandbox.argocd import CRDS, open_crd
from tests.sandbox.faulty_http import once
from tests.sandbox.processes import wait_until
from tests.support.playbooks import run_playbook
from tests.support.tunnels import assert_refused, login, names, rules, tunnel_task

SOURCE = {"ingress_class": "nginx", "domains": ["apps.example.com"], "service": "http://nginx:80"}
GATEWAY_API = "gateway.networking.k8s.io"


@pytest.fixture
def run(cloudflare, zone, proxy, ns):
    sources = [{**SOURCE, "namespace": ns.name}]
    return tunnel_task(cloudflare, host=proxy.url, ingress=None, hostnames_from=sources, wait=False, wait_timeout=0.2)


def ingress(api, ns, *hosts, name="a", ingress_class="nginx"):
    path = f"/apis/networking.k8s.io/v1/namespaces/{ns.name}/ingresses"
    api.delete(f"{path}/{name}")
    if hosts:
        api.post(
            path,
            {
                "metadata": {"name": name},
                "spec": {"ingressClassName": ingress_class, "rules": [{"host": host} for host in hosts]},
            },
        )


def pod(api, ns):
    return api.get(f"/apis/apps/v1/namespaces/{ns.name}/deployments/shop-cf-tunnel")["spec"]["template"]["spec"]


def test_only_selected_and_allowed_names_are_published_and_doubt_removes_none(run, api, ns, zone, cloudflare, proxy):
    hosts = [f"h{number}.apps.example.com" for number in range(8)]
    ingress(api, ns, *hosts, "www.example.com")
    ingress(api, ns, "inner.apps.example.com", name="b", ingress_class="internal")
    assert "'www.example.com', which is outside" in run()["warnings"][0]
    ingress(api, ns, hosts[0])
    assert_refused(run, [cloudflare], "max_removals")
    ingress(api, ns)
    assert_refused(run, [cloudflare], "in its domains would go")
    assert run(check=True, allow_removal=["*.apps.example.com"])["summary"]["deleted"] == len(hosts)
    proxy.intercept = once(lambda: (403, b"{}", {}), lambda request: "ingresses" in request.path)
    assert (run()["failed"], names(zone)) == (True, hosts)
    ingress(api, ns, *hosts[:5])
    assert (run()["failed"], names(zone)) == (False, hosts[:5])


def test_a_route_counts_once_its_gateway_has_accepted_it(run, api, ns, zone, cloudflare):
    for kind in ("Gateway", "ListenerSet", "HTTPRoute"):
        crd = open_crd(GATEWAY_API, "v1", kind)
        crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a test"}
        api.post(CRDS, crd)
        wait_until(lambda: api.is_up(f"/apis/{GATEWAY_API}/v1/{kind.lower()}s"), "the CRD")  # noqa: B023

    def add(kind, name, **fields):
        body = {"apiVersion": f"{GATEWAY_API}/v1", "kind": kind, "metadata": {"name": name}, **fields}
        api.post(f"/apis/{GATEWAY_API}/v1/namespaces/{ns.name}/{kind.lower()}s", body)

    add("Gateway", "edge", spec={"listeners": [{"name": "web", "hostname": "*.apps.example.com"}]})
    for name, verdict in (("a", "True"), ("b", "False")):
        status = {"parents": [{"parentRef": {"name": "edge"}, "conditions": [{"type": "Accepted", "status": verdict}]}]}
        add("HTTPRoute", name, spec={"hostnames": [f"{name}.apps.example.com", f"{name}.example.com"]}, status=status)
    source = {"kind": "HTTPRoute", "gateway": f"{ns.name}/edge", "domains": ["example.com"], "service": "http://edge"}
    run(hostnames_from=[source])
    assert names(zone) == ["a.apps.example.com"]

    def accepted_by(kind, name):
        return {"parents": [{"parentRef": {"kind": kind, "name": name}, **accepted}]}

    accepted = {"conditions": [{"type": "Accepted", "status": "True"}]}
    for name, gateway, status in (("c", "edge", accepted), ("d", "inner", accepted), ("e", "edge", {})):
        listeners = [{"name": "web", "hostname": f"{name}.example.com"}]
        add("ListenerSet", name, spec={"parentRef": {"name": gateway}, "listeners": listeners}, status=status)
        add("HTTPRoute", name, spec={}, status=accepted_by("ListenerSet", name))
    add("HTTPRoute", "mesh", spec={"hostnames": ["mesh.example.com"]}, status=accepted_by("Service", "web"))
    run(hostnames_from=[source])
    assert names(zone) == ["a.apps.example.com", "c.example.com"]

    add("HTTPRoute", "odd", spec={}, status=accepted_by("Portal", "a"))
    assert_refused(run, [cloudflare], "was accepted by a 'Portal'", hostnames_from=[source])


def test_a_guarded_name_waits_for_a_local_tunnels_pods(run, ns, zone):
    local = {"hostnames_from": None, "config_src": "local", "connector": {"namespace": ns.name}}
    catch_all = [{"service": "http://web:80"}]
    assert not run(ingress=catch_all, **local)["failed"]
    result = run(
        ingress=rules("admin.example.com", access={"allow": [{"email": "a@example.com"}]}) + catch_all, **local
    )
    assert ("It waits until every connector" in result["msg"], names(zone)) == (True, [])


def test_a_ca_pool_is_mounted_and_a_files_settings_survive_the_move_to_remote(run, api, ns, cloudflare):
    own = {"hostnames_from": None, "connector": {"namespace": ns.name}}
    secured = rules("a.example.com", service="https://web", origin_request={"ca_pool": {"config_map": "ca"}})
    assert_refused(run, [cloudflare], "Create it first", ingress=secured, **own)
    assert_refused(
        run, [cloudflare], "has no file", ingress=rules("a.example.com", origin_request={"ca_pool": "/ca.pem"}), **own
    )
    maps = f"/api/v1/namespaces/{ns.name}/configmaps"
    api.post(maps, {"metadata": {"name": "ca"}, "data": {"ca.crt": "a"}})
    run(ingress=secured, config_src="local", **own)
    text = api.get(f"{maps}/shop-cf-tunnel")["data"]["config.yaml"]
    api.patch(
        f"{maps}/shop-cf-tunnel",
        {"data": {"config.yaml": text + "protocol: http2\nwarp-routing: {connectTimeout: 9s}\n"}},
    )
    assert [run(ingress=secured, config_src="cloudflare", **own)["changed"] for _run in range(2)] == [True, False]
    run(ingress=secured + rules("b.example.com"), **own)

    config, (container,) = cloudflare.tunnels.live[0].config, pod(api, ns)["containers"]
    item = pod(api, ns)["volumes"][0]["projected"]["sources"][-1]["configMap"]["items"][0]
    assert (
        config["ingress"][0]["originRequest"]["caPool"] == f"{container['volumeMounts'][0]['mountPath']}/{item['path']}"
    )
    assert ("--protocol http2" in " ".join(container["args"]), config["warp-routing"]) == (True, {"connectTimeout": 9})
    assert container["startupProbe"]["periodSeconds"] * container["startupProbe"]["failureThreshold"] > 177


def test_reconcile_takes_a_list_of_tunnels(sandbox, cloudflare, zone, ns):
    variables = {f"tunnel_{key}": value for key, value in login(cloudflare).items()}
    variables["tunnel_list"] = [{"name": name, "ingress": rules(f"{name}.example.com")} for name in "ab"]
    variables["cluster_connection"] = {"kubeconfig": str(sandbox.admin_conf)}
    drift = run_playbook(
        "reconcile", None, "--tags=tunnels", "--check", variables={**variables, "reconcile_fail_on_drift": True}
    )
    assert (drift.ok, "rules added: " in drift.stdout, names(zone)) == (False, True, [])
    assert run_playbook("reconcile", None, "--tags=tunnels", variables=variables).ok
    assert names(zone) == ["a.example.com", "b.example.com"]


def test_a_name_that_one_entry_guards_is_never_published_open(run, api, ns, cloudflare):
    ingress(api, ns, "admin.apps.example.com")
    plain = {**SOURCE, "namespace": ns.name}
    guarded = {**plain, "access": {"allow": [{"email_domain": "example.com"}]}}
    assert_refused(run, [cloudflare], "would take it", hostnames_from=[guarded], ingress=rules("*.example.com"))
    assert not run(hostnames_from=[plain, guarded])["failed"]
    assert cloudflare.tunnels.live[0].config["ingress"][0]["originRequest"]["access"]["required"]


def test_a_new_controller_with_no_objects_yet_removes_nothing(run, api, ns, cloudflare):
    ingress(api, ns, "a.apps.example.com")
    run()
    traefik = {**SOURCE, "namespace": ns.name, "ingress_class": "traefik", "service": "http://traefik"}
    assert_refused(run, [cloudflare], "a.apps.example.com in its domains would go", hostnames_from=[traefik])


def test_an_empty_entry_does_not_keep_the_names_of_another_controller(run, api, ns, zone):
    nginx = {**SOURCE, "namespace": ns.name}
    both = [nginx, {**nginx, "ingress_class": "traefik", "service": "http://traefik"}]
    ingress(api, ns, "a.apps.example.com", "b.apps.example.com")
    assert run(hostnames_from=both)["warnings"][0].endswith("[tunnel-nothing-listed]")
    ingress(api, ns, "a.apps.example.com")
    assert not run(hostnames_from=both)["failed"]
    assert names(zone) == ["a.apps.example.com"]
