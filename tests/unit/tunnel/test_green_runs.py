"""A run is green only if the tunnel's names are served as they were declared."""

import json

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core import progress
from ansible_collections.keelson.cluster.plugins.module_utils.tunnel.connector.releases import release_of
from tests.sandbox.cloudflare.envelope import success
from tests.sandbox.faulty_http import once
from tests.support.modules import actions, run_module
from tests.support.tunnels import assert_refused, changes, login, names, records, rules, tunnel_task

SHOP = "shop.example.com"
STAFF = {"allow": [{"email_domain": "example.com"}]}
CHECK = {"access": {"team_name": "a", "aud_tag": ["b"]}}
ONE_PATH = rules(SHOP, path="^/admin", origin_request=CHECK)


@pytest.fixture
def run(cloudflare, zone):
    return tunnel_task(cloudflare, wait_timeout=0.2)


def hosts(count):
    return [f"h{number}.example.com" for number in range(count)]


@pytest.mark.parametrize("wait", [None, False])
def test_a_tunnel_that_served_and_no_longer_does_fails_at_once(run, cloudflare, wait):
    assert not run()["failed"]
    assert not run()["failed"]
    cloudflare.tunnels.live[0].connect()
    cloudflare.tunnels.live[0].connectors.clear()
    assert_refused(run, [cloudflare], "Its connectors have gone", wait=wait, wait_timeout=600)
    assert not run(allow_unserved=["shop"])["failed"]
    assert actions(run(ingress=rules(SHOP, "new.example.com")), "DNSRecord")["new.example.com"] == "created"
    assert not run(state="absent")["failed"]


def test_a_served_name_never_moves_to_a_tunnel_that_is_down(run, cloudflare, zone):
    run(ingress=[])
    cloudflare.tunnels.live[0].has_run = True
    zone.add("A", "shop", "192.0.2.1")
    assert "still serves from its old place" in run(take_over=True)["msg"]
    assert records(zone) == [(SHOP, "A", "192.0.2.1")]


def test_a_long_wait_says_what_it_waits_for(run, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    lines = []
    with progress.shown_by(lines.append):
        run(wait=True)
    assert lines[0].startswith("The tunnel shop waits for its connector")


@pytest.mark.parametrize(("published", "allowed"), [(3, 2), (8, 4), (30, 5)])
def test_removals_have_a_brake(run, cloudflare, zone, published, allowed):
    run(ingress=rules(*hosts(published)))
    too_few = rules(*hosts(published - allowed - 1))
    assert_refused(run, [cloudflare], f"{allowed + 1} of its {published} hostnames would be removed", ingress=too_few)
    assert_refused(run, [cloudflare], "would be removed", ingress=[], dns=False)
    assert not run(check=True, ingress=too_few, allow_removal=hosts(published)[-1:])["failed"]
    assert not run(check=True, ingress=[], max_removals=published)["failed"]
    assert not run(check=True, ingress=rules("*.example.com"))["failed"]
    assert not run(ingress=rules(*hosts(published - allowed)))["failed"]
    assert len(names(zone)) == published - allowed


def test_the_brake_counts_records_where_the_rules_cannot_be_read(run, cloudflare):
    run(ingress=rules(*hosts(4)), config_src="local")
    assert_refused(run, [cloudflare], "would be removed", ingress=[])


def test_names_that_move_within_a_task_are_no_removals(cloudflare, zone):
    many = rules(*hosts(9))
    for first, second in ((many, []), ([], many)):
        tunnels = [{"name": "a", "ingress": first}, {"name": "b", "ingress": second}]
        assert not run_module("cloudflare_tunnel", **login(cloudflare), tunnels=tunnels)["failed"]


def test_a_record_is_never_left_behind_in_a_zone_that_the_token_has_lost(run, cloudflare):
    cloudflare.add_zone("example.org")
    run(ingress=rules("shop.example.org"))
    cloudflare.closed_zones.add("example.org")
    assert_refused(run, [cloudflare], "its record would stay behind")
    assert_refused(run, [cloudflare], "its record would stay behind", state="absent")
    assert not run(allow_stranding=["shop.example.org"])["failed"]


@pytest.mark.parametrize(("field", "value", "words"), [("status", "pending", "not active"), ("paused", True, "paused")])
def test_a_zone_that_serves_nothing(run, cloudflare, zone, field, value, words):
    setattr(zone, field, value)
    assert_refused(run, [cloudflare], words)
    assert not run(allow_unserved=["*.example.com"])["failed"]
    result = run(ingress=rules(SHOP, service="http://new"))
    assert changes(result) == [("Hostname", "failed"), ("TunnelConfiguration", "updated")]


def test_a_partial_zone_is_mentioned_when_a_name_is_new(run, zone):
    zone.type = "partial"
    assert run()["warnings"][0].endswith("[tunnel-partial-zone]")
    assert run()["warnings"] == []


@pytest.mark.parametrize(
    ("ingress", "words"),
    [
        (rules(SHOP, service="htps://web"), "knows no scheme htps"),
        (rules(SHOP, origin_request={"access": {"required": False}}), "checks nothing"),
        (rules(SHOP, origin_request={"access": {"team_name": "a"}}), "admits nobody"),
    ],
)
def test_a_rule_that_does_not_do_what_it_seems_to(run, cloudflare, ingress, words):
    assert_refused(run, [cloudflare], words, ingress=ingress)


def test_a_check_that_cloudflared_ignores_fails_the_run(run, cloudflare):
    run()
    cloudflare.tunnels.live[0].config["originRequest"] = {"access": {"required": True}}
    assert_refused(run, [cloudflare], "which cloudflared ignores")
    assert not run(ingress=rules(SHOP, origin_request=CHECK))["failed"]


def test_a_file_that_may_have_checks_is_not_dropped_where_no_record_tells(run, cloudflare):
    run(config_src="local", dns=False)
    cloudflare.tunnels.live[0].connect()
    assert_refused(run, [cloudflare], "may have an Access check", config_src="cloudflare", dns=False)


@pytest.mark.parametrize(
    "ingress",
    [
        ONE_PATH + rules(SHOP),
        [*ONE_PATH, {"service": "http://web:80"}],
        rules("*.example.com", path="^/admin", origin_request=CHECK) + rules(SHOP),
    ],
)
@pytest.mark.parametrize("version", ["2026.10.2", "DEV"])
def test_a_check_on_one_path_is_refused_while_an_old_connector_runs(run, cloudflare, ingress, version):
    run()
    (tunnel,) = cloudflare.tunnels.live
    tunnel.connect(version="2026.11.0"), tunnel.connect(version=version)
    assert_refused(run, [cloudflare], "may let a request slip past", ingress=ingress)
    tunnel.connectors.pop()
    assert not run(ingress=ingress)["failed"]
    tunnel.connect(version=version)
    assert_refused(run, [cloudflare], "may let a request slip past", ingress=ingress)


def test_a_check_on_one_path_with_nothing_open_behind_it_holds_on_any_release(run, cloudflare):
    assert run(ingress=ONE_PATH + rules(SHOP))["warnings"][0].endswith("[tunnel-needs-newer-connector]")
    cloudflare.tunnels.live[0].connect(version="2025.1.0")
    assert not run(ingress=[*ONE_PATH, *rules(SHOP, origin_request=CHECK), {"service": "http://web"}])["failed"]


@pytest.mark.parametrize(
    ("image", "release"),
    [("mirror:5000/cloudflared", "latest"), ("a/b:2026.8.2@sha256:2030.1", "2026.8.2"), ("b@sha256:1", "latest")],
)
def test_an_images_release(image, release):
    assert release_of(image) == release


@pytest.mark.parametrize(
    ("path", "alter", "place"),
    [
        ("cfd_tunnel", lambda body: body.update(config_src="local"), "config_src"),
        ("policies", lambda body: body["include"].append({"everyone": {}}), "include"),
        ("policies", lambda body: body.update(decision="bypass"), "decision"),
        ("apps", lambda body: body.pop("policies"), "policies"),
        ("configurations", lambda body: body["config"]["ingress"][0].pop("originRequest"), "originRequest"),
        ("batch", lambda body: body["posts"][0].update(proxied=False), "proxied"),
        ("batch", lambda body: body["posts"].clear(), SHOP),
    ],
)
def test_a_write_counts_only_if_the_reply_holds_it(run, cloudflare, zone, path, alter, place):
    def intercept(request):
        if request.is_write and request.path.endswith(path):
            body = json.loads(request.body)
            alter(body)
            request.body = json.dumps(body).encode()

    cloudflare.intercept = intercept
    result = run(ingress=rules(SHOP, access=STAFF))
    assert place in result["msg"].partition("its reply differs in")[2]
    assert result["changed"]
    assert cloudflare.writes[-1].path.endswith(path)


@pytest.mark.parametrize("path", ["/batch", "/apps/", "/cfd_tunnel/"])
def test_a_deletion_counts_only_if_the_reply_shows_it(run, cloudflare, path):
    def is_deletion(request):
        is_final = request.method == "DELETE" and not request.path.endswith("connections")
        return path in request.path and (is_final or request.method == "POST")

    run(ingress=rules(SHOP, access=STAFF))
    cloudflare.intercept = once(success({}), is_deletion)
    assert "its reply differs" in run(state="absent")["msg"]
    assert not run(state="absent")["failed"]
    assert cloudflare.tunnels.live == []


def test_a_tunnel_is_renamed_in_place(run, cloudflare, zone, tmp_path):
    options = {"ingress": rules(SHOP, access=STAFF), "credentials_file": str(tmp_path / "credentials.json")}
    run(**options)
    (tunnel,) = cloudflare.tunnels.live
    tunnel.connect()

    def identities():
        return tunnel.secret, records(zone), {name: list(rows) for name, rows in cloudflare.access.rows.items()}

    before = identities()
    assert_refused(run, [cloudflare], "`former_name`", name="store", **options)
    dry, real = (run(check=check, name="store", former_name="shop", **options) for check in (True, False))
    assert not real["failed"]
    assert changes(dry) == changes(real)
    assert cloudflare.tunnels.live == [tunnel]
    assert tunnel.name == "store"
    assert identities() == before
    for more in ({"former_name": "shop"}, {}):
        assert changes(run(name="store", **options, **more)) == []
