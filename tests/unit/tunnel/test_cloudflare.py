"""cloudflare_tunnel against the stand-in, with no cluster."""

import json
import stat
import time

import pytest

from tests.sandbox.cloudflare.envelope import failure, success
from tests.sandbox.faulty_http import LOSE_ANSWER, RESET, once
from tests.sandbox.forward_proxy import ForwardProxy
from tests.sandbox.processes import free_port
from tests.support.leaks import leaks
from tests.support.modules import actions, reasons, run_module, run_module_apart
from tests.support.tunnels import (
    NEXT_SECRET,
    NOT_FOUND,
    SECRET,
    assert_refused,
    changes,
    login,
    names,
    records,
    rules,
    target,
    tunnel_task,
)

HTML = 502, b"<html>Bad gateway</html>", {"Content-Type": "text/html"}


@pytest.fixture
def run(cloudflare, zone):
    return tunnel_task(cloudflare)


@pytest.fixture
def pauses(monkeypatch):
    """Waiting takes no time, though the clock moves on."""
    slept, real = [], time.monotonic
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: real() + sum(slept))
    return slept


def test_there_and_back(run, cloudflare, zone):
    planned = run(check=True)
    assert (planned["tunnel"]["id"], cloudflare.writes) == (None, [])

    first = run()
    (tunnel,) = cloudflare.tunnels.live
    assert first["outcomes"] == planned["outcomes"]
    assert first["tunnel"] == {
        "id": tunnel.id,
        "name": "shop",
        "config_src": "cloudflare",
        "status": "inactive",
        "cname": target(tunnel),
    }
    assert tunnel.config == {"ingress": [*rules("shop.example.com"), NOT_FOUND]}
    assert records(zone) == [("shop.example.com", "CNAME", target(tunnel))]

    cloudflare.seen.clear()
    assert (run()["changed"], cloudflare.writes) == (False, [])

    zone.named("shop.example.com")[0].update(content="elsewhere.example.net", proxied=False)
    assert reasons(run(), "shop.example.com") == "it points elsewhere"
    assert zone.named("shop.example.com")[0]["proxied"]

    assert run(check=True, state="absent")["outcomes"] == run(state="absent")["outcomes"]
    assert (cloudflare.tunnels.live, zone.records) == ([], {})
    assert not run(state="absent")["changed"]


def test_each_hostname_goes_to_its_own_zone_in_one_batch(run, cloudflare, zone):
    lookalike, below = cloudflare.add_zone("myexample.com"), cloudflare.add_zone("eu.example.com")
    foreign = cloudflare.add_zone("us.example.com", account="0" * 32)
    zone.add("NS", "eu", "ns.example.net")
    mail = [zone.add("MX", "@", "mail.example.com"), zone.add("TXT", "@", "v=spf1 -all")]
    hostnames = [
        "example.com",
        "A.MyExample.com",
        "a.eu.example.com",
        "a.us.example.com",
        "Bücher.example.com",
        "*.example.com",
    ]
    result = run(ingress=rules(*hostnames))

    assert {name for name, kind, _ in records(zone) if kind == "CNAME"} == {
        "example.com", "a.us.example.com", "xn--bcher-kva.example.com", "*.example.com",
    }  # fmt: skip
    assert (names(lookalike), names(below), names(foreign)) == (["a.myexample.com"], ["a.eu.example.com"], [])
    assert sum(request.path.endswith("/batch") for request in cloudflare.writes) == 3
    assert result["warnings"] == [
        "Cloudflare's free certificate does not cover a.us.example.com, which is two levels below its zone. "
        "[tunnel-certificate-needed]"
    ]
    assert not run(ingress=rules(*hostnames))["changed"]
    run(state="absent", take_over=True)
    assert all(record in zone.records.values() for record in mail)


def test_an_old_name_goes_even_when_its_zone_has_no_other(run, cloudflare, zone):
    other = cloudflare.add_zone("example.org")
    run(ingress=rules("shop.example.org"))
    run(zones=["example.com"], allow_stranding=True)
    assert names(other) == ["shop.example.org"]
    cloudflare.closed_zones.add("example.org")
    assert "may not read the DNS of example.org" in run()["warnings"][0]
    cloudflare.closed_zones.clear()
    assert actions(run())["shop.example.org"] == "deleted"
    assert (names(other), names(zone)) == ([], ["shop.example.com"])


def test_a_tunnel_is_not_removed_while_its_own_records_cannot_be_read(run, cloudflare, zone):
    run()
    cloudflare.closed_zones.add("example.com")
    assert_refused(run, [cloudflare], "Zone > DNS", state="absent")


def test_a_record_that_someone_repointed_is_not_deleted(run, zone):
    run()
    zone.named("shop.example.com")[0]["content"] = "theirs.example.net"
    run(state="absent")
    assert names(zone) == ["shop.example.com"]


@pytest.mark.parametrize(
    "theirs", [[("CNAME", "other.example.net")], [("A", "192.0.2.1"), ("A", "192.0.2.2"), ("AAAA", "2001:db8::1")]]
)
def test_someone_elses_record_is_replaced_only_on_request(run, cloudflare, zone, theirs):
    for kind, content in theirs:
        zone.add(kind, "shop", content)
    assert_refused(run, [cloudflare], "It is someone else's", take_over=["other.example.com"])
    assert actions(run(take_over=["shop.example.com"]))["shop.example.com"] == "updated"
    assert records(zone) == [("shop.example.com", "CNAME", target(cloudflare.tunnels.live[0]))]


def test_another_tunnels_hostname_is_not_taken(run, cloudflare):
    run()
    assert_refused(run, [cloudflare], "belongs to another tunnel", name="rival")


@pytest.mark.parametrize(
    ("hostname", "expected"),
    [
        ("shop.example.org", "No zone of this account holds shop.example.org. The token sees: example.com."),
        ("notexample.com", "No zone of this account holds"),
        ("a.dept.example.com", "dept.example.com is delegated"),
        ("worker.example.com", "A Worker"),
    ],
)
def test_everything_is_checked_first(run, cloudflare, zone, hostname, expected):
    zone.add("NS", "dept", "ns.example.net")
    zone.add("AAAA", "worker", "100::", meta={"read_only": True})
    assert_refused(run, [cloudflare], expected, ingress=rules("fine.example.com", hostname), take_over=True)


def test_a_renamed_tunnel_is_still_found(run, cloudflare):
    run()
    cloudflare.tunnels.live[0].name = "renamed"
    result = run()
    assert (result["changed"], reasons(result, "shop")) == (False, "at Cloudflare it is named 'renamed'")


def test_a_tunnel_that_someone_deleted_is_made_again_and_its_names_follow(run, cloudflare, zone):
    run(ingress=rules("old.example.com", "shop.example.com"))
    cloudflare.tunnels.live[0].deleted_at = "2026-01-01T00:00:00Z"
    run()
    assert records(zone) == [("shop.example.com", "CNAME", target(cloudflare.tunnels.live[0]))]


def test_a_name_that_differs_in_case_is_another_tunnel_and_two_namesakes_are_an_error(run, cloudflare):
    cloudflare.tunnels.add("SHOP")
    assert actions(run(check=True), "Tunnel") == {"shop": "created"}
    cloudflare.tunnels.add("shop"), cloudflare.tunnels.add("shop")
    assert_refused(run, [cloudflare], "has 2 tunnels named 'shop'")


def test_long_names_fit_a_comment_and_stay_apart(run, cloudflare):
    name = "tünnel " * 30 + "a"
    assert [run(name=name)["changed"] for _ in range(2)] == [True, False]
    assert_refused(run, [cloudflare], "belongs to another tunnel", name=name[:-1] + "b")


def test_a_local_tunnel_stays_local_until_asked(run, cloudflare):
    tunnel = cloudflare.tunnels.add("shop")
    assert run()["config"] == {"tunnel": tunnel.id, "ingress": [*rules("shop.example.com"), NOT_FOUND]}
    assert tunnel.config_src is None
    assert "for good" in reasons(run(config_src="cloudflare"), "shop")
    assert tunnel.config_src == "cloudflare"
    assert_refused(run, [cloudflare], "Cloudflare cannot undo", config_src="local")


@pytest.mark.parametrize("is_404", [True, False])
def test_a_remote_tunnel_with_no_configuration_yet(run, cloudflare, is_404):
    cloudflare.tunnels.add("shop", "cloudflare")
    cloudflare.tunnels.unconfigured_is_404 = is_404
    assert changes(run()) == [("TunnelConfiguration", "created"), ("DNSRecord", "created")]


def test_what_the_dashboard_adds_is_no_difference_and_its_other_settings_stay(run, cloudflare):
    run()
    (tunnel,) = cloudflare.tunnels.live
    tunnel.config["ingress"][0].update(id="1", originRequest={})
    tunnel.config["originRequest"] = {"connectTimeout": 5}
    assert not run()["changed"]
    run(ingress=[])
    assert tunnel.config == {"ingress": [NOT_FOUND], "originRequest": {"connectTimeout": 5}}


def test_someone_elses_cname_is_not_stranded_unless_asked(run, cloudflare, zone):
    tunnel = cloudflare.tunnels.add("shop", "cloudflare")
    by_hand = dict(zone.add("CNAME", "hand", target(tunnel), proxied=True))
    run(ingress=rules("hand.example.com"))
    assert_refused(run, [cloudflare], "routes hand.example.com to it, and would no longer be served")
    assert_refused(run, [cloudflare], "`allow_stranding`", state="absent")
    assert not run(allow_stranding=["hand.example.com"])["failed"]
    assert not run()["changed"]
    assert zone.named("hand.example.com") == [by_hand]


def test_an_access_check_is_not_dropped_unless_asked(run, cloudflare):
    run(
        ingress=rules(
            "shop.example.com", origin_request={"access": {"required": True, "team_name": "t", "aud_tag": ["a"]}}
        )
    )
    assert_refused(run, [cloudflare], "would serve shop.example.com without its Access check")
    assert changes(run(allow_access_removal=True)) == [("TunnelConfiguration", "updated")]


def test_rotation_and_the_credentials_file(run, cloudflare, tmp_path):
    path = tmp_path / "cloudflared/shop.json"
    options = {"credentials_file": str(path), "drop_connections": True}
    results = [run(tunnel_secret=SECRET + "\n", **options)]
    (tunnel,) = cloudflare.tunnels.live
    tunnel.connect()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert not run(tunnel_secret=SECRET, **options)["changed"]

    results += [run(check=check, tunnel_secret=NEXT_SECRET, **options) for check in (True, False, False)]
    assert results[1]["outcomes"] == results[2]["outcomes"]
    assert [changes(result) for result in results[2:]] == [
        [("Tunnel", "updated"), ("File", "updated")],
        [("Tunnel", "failed")],
    ]
    assert "Start cloudflared" in results[3]["msg"]
    assert (tunnel.name, tunnel.secret, tunnel.connectors) == ("shop", NEXT_SECRET, [])
    stored = {"AccountTag": cloudflare.account, "TunnelID": tunnel.id, "TunnelSecret": NEXT_SECRET}
    assert stored.items() <= json.loads(path.read_text()).items()
    assert not leaks(results, {"old": SECRET.encode(), "new": NEXT_SECRET.encode(), "token": tunnel.token.encode()})

    run(state="absent", **options)
    assert not path.exists()


def test_without_drop_connections_a_rotation_leaves_them(run, cloudflare):
    run()
    cloudflare.tunnels.live[0].connect()
    run(tunnel_secret=SECRET)
    assert cloudflare.tunnels.live[0].connectors


def test_another_file_is_not_overwritten(run, cloudflare, tmp_path):
    (tmp_path / "other.json").write_text('{"TunnelID": "other"}')
    assert_refused(run, [cloudflare], "holds something else", credentials_file=str(tmp_path / "other.json"))


def test_removal_works_while_connectors_are_up(run, cloudflare, pauses):
    run()
    cloudflare.tunnels.live[0].connect()
    cloudflare.tunnels.lingering_clean_ups = 1000
    assert "can linger for minutes" in run(state="absent", wait_timeout=10)["msg"]
    cloudflare.tunnels.lingering_clean_ups = 2
    assert changes(run(state="absent")) == [("Tunnel", "deleted")]


def test_waiting_for_connections(run, cloudflare, pauses):
    result = run(wait=True, wait_timeout=20)
    assert (result["changed"], result["failed"]) == (True, True)
    assert "No connector was ready and connected within 20 s" in result["msg"]
    cloudflare.intercept = once(cloudflare.tunnels.live[0].connect, lambda request: len(pauses) > 20)
    assert not run(wait=True)["failed"]


def test_a_dry_run_with_a_read_only_token_says_what_it_could_not_see(run, cloudflare, tmp_path):
    options = {"credentials_file": str(tmp_path / "c.json"), "tunnel_secret": SECRET}
    run(**options)
    result = run(check=True, api_token=cloudflare.read_token, ingress=rules("new.example.com"), **options)
    assert actions(result, "DNSRecord") == {"new.example.com": "created", "shop.example.com": "deleted"}
    assert "could not see" in result["warnings"][0]
    assert "not compared" in reasons(result, options["credentials_file"])
    assert "Account > Cloudflare Tunnel > Edit" in run(api_token=cloudflare.read_token, **options)["msg"]


def test_a_zone_fails_alone(run, cloudflare, zone):
    other = cloudflare.add_zone("example.org")
    cloudflare.intercept = lambda r: failure(403, 10000) if r.is_write and zone.id in r.path else None
    result = run(ingress=rules("a.example.com", "a.example.org"))
    assert actions(result, "DNSRecord") == {"a.example.com": "failed", "a.example.org": "created"}
    assert "Zone > DNS > Edit" in result["msg"]
    assert names(other) == ["a.example.org"]


def test_more_names_than_one_batch_takes(run, zone):
    run(ingress=rules(*(f"h{n}.example.com" for n in range(250))))
    assert len(zone.records) == 250


@pytest.mark.parametrize("fault", [LOSE_ANSWER, RESET, HTML, failure(429, 971), failure(200, 971)])
@pytest.mark.parametrize("spoiled", ["cfd_tunnel", "configurations", "batch"])
def test_a_spoiled_write_is_neither_doubled_nor_unreported(run, cloudflare, zone, pauses, fault, spoiled):
    cloudflare.intercept = once(fault, lambda request: request.is_write and request.path.endswith(spoiled))
    assert sorted(changes(run())) == [
        ("DNSRecord", "created"),
        ("Tunnel", "created"),
        ("TunnelConfiguration", "created"),
    ]
    assert (len(cloudflare.tunnels.all), cloudflare.tunnels.live[0].version, len(zone.records)) == (1, 1, 1)


def test_a_list_that_lags_behind_a_lost_create_makes_no_second_tunnel(run, cloudflare, pauses):
    lose, lag = (
        once(LOSE_ANSWER, lambda r: r.is_write),
        once(success([]), lambda r: cloudflare.writes and "name=shop&" in r.query),
    )
    cloudflare.intercept = lambda request: lose(request) or lag(request)
    assert not run()["failed"]
    assert len(cloudflare.tunnels.all) == 1


def test_the_environment_cannot_steer_or_log(cloudflare, zone, monkeypatch, capfd):
    stray = {
        "EMAIL": "",
        "API_KEY": "k",
        "CUSTOM_HEADERS": "Authorization: x",
        "LOG": "debug",
        "BASE_URL": f"http://127.0.0.1:{free_port()}",
    }
    for name, value in {**stray, "API_TOKEN": cloudflare.token + "\n", "ACCOUNT_ID": cloudflare.account}.items():
        monkeypatch.setenv(f"CLOUDFLARE_{name}", value)
    result = run_module_apart(
        "cloudflare_tunnel", api_url=cloudflare.api_url, name="shop", ingress=[], tunnel_secret=SECRET
    )
    assert (result["changed"], result["failed"], result["stderr"]) == (True, False, "")


def test_a_five_minute_block_is_waited_out_or_named(run, cloudflare, pauses):
    cloudflare.intercept = once(failure(429, 971, Retry_After=300))
    assert not run()["failed"]
    assert pauses == [300]
    cloudflare.intercept = lambda request: failure(429, 971, Retry_After=300)
    assert "raise `rate_limit_wait`" in run(rate_limit_wait=60)["msg"]
    assert pauses == [300]


def test_pages_are_followed_and_end(run, cloudflare, zone):
    for number in range(60):
        last = cloudflare.add_zone(f"z{number}.org")
    assert not run(ingress=rules(f"a.{last.name}"), zones=[])["failed"]
    assert sum(request.path.endswith("/zones") for request in cloudflare.seen) == 2
    stuck = json.dumps({"success": True, "result": [zone.row()], "result_info": {"total_count": 2}}).encode()
    cloudflare.intercept = lambda request: (200, stuck, {"Content-Type": "application/json"})
    assert "pages do not add up" in run()["msg"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (failure(200, 1234, "not today"), "answered 200 with code 1234. It said: 'not today'"),
        ((200, HTML[1], HTML[2]), "answered 200. Check `api_url`"),
        ((200, b"{", {"Content-Type": "application/json"}), "Check `api_url`"),
        (HTML, "answered 502. Check `api_url`"),
        ((302, b"", {"Location": "/elsewhere"}), "answered 302"),
        (RESET, "no answer from http://127.0.0.1"),
    ],
)
def test_a_bad_answer_is_never_taken_for_an_empty_one(run, cloudflare, pauses, answer, expected):
    run()
    cloudflare.intercept = lambda request: answer if "dns_records" in request.path else None
    assert_refused(run, [cloudflare], expected, state="absent")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"api_token": "x" * 40}, "does not know the token"),
        ({"api_token": "one\ntwo"}, "stray character"),
        ({"account_id": "../zones"}, "32 hex digits"),
        ({"api_url": "http://192.0.2.1/client/v4"}, "must be an https URL"),
        ({"tunnel_secret": "c2hvcnQ="}, "32 or more bytes"),
        ({"ingress": None}, "`ingress` is missing"),
        ({"zones": ["example.net"]}, "no zone example.net"),
        ({"resources": True}, "cannot be combined"),
    ],
)
def test_and_other_bad_options(run, cloudflare, options, expected):
    assert_refused(run, [cloudflare], expected, **options)


def test_a_refusal_that_quotes_the_secret_is_not_passed_on(run, cloudflare):
    cloudflare.intercept = lambda request: failure(400, 1004, request.body.decode()) if request.is_write else None
    result = run()
    assert "code 1004" in result["msg"]
    assert not leaks(result, {"secret": json.loads(cloudflare.writes[0].body)["tunnel_secret"].encode()})


def test_info(run, cloudflare):
    run()
    cloudflare.tunnels.add("another")
    tunnel = cloudflare.tunnels.live[0]
    tunnel.connect()
    tunnel.connectors[0][0]["conns"][0]["is_pending_reconnect"] = True
    reader = {**login(cloudflare), "api_token": cloudflare.read_token}

    assert [row["name"] for row in run_module("cloudflare_tunnel_info", **reader)["tunnels"]] == ["another", "shop"]
    assert run_module("cloudflare_tunnel_info", name="none", **reader)["tunnels"] == []
    (found,) = run_module("cloudflare_tunnel_info", name=tunnel.id, **reader)["tunnels"]
    assert (found["status"], [edge["edge"] for edge in found["connections"]]) == (
        "healthy",
        ["ams02", "fra01", "fra02"],
    )
    assert not run(ingress=found["ingress"])["changed"]


def test_a_pending_sub_zone_takes_no_name_until_it_is_active(run, cloudflare, zone):
    run()
    below = cloudflare.add_zone("shop.example.com", status="pending")
    assert not run()["changed"]
    below.status = "active"
    run()
    assert (names(zone), names(below)) == ([], ["shop.example.com"])


def test_a_removal_searches_the_hostnames_own_zones(run, zone):
    run(zones=[])
    run(zones=[], state="absent")
    assert zone.records == {}


def test_a_file_that_cannot_be_written_stops_a_rotation(run, cloudflare, tmp_path):
    run()
    (tmp_path / "file").touch()
    assert_refused(
        run, [cloudflare], "no folder that we may write", tunnel_secret=SECRET, credentials_file=f"{tmp_path}/file/c"
    )
    assert "Restart cloudflared" in run(tunnel_secret=SECRET)["warnings"][0]


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
def test_the_proxy_variables_mean_what_they_mean_to_go(run, monkeypatch, variable):
    """httpx would send a request for loopback to either proxy."""
    with ForwardProxy(free_port()) as proxy:
        monkeypatch.setenv(variable, f"socks5://{proxy.address}")
        assert not run()["failed"]
    assert proxy.asked == set()
