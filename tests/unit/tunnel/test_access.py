"""Access in front of a tunnel, against the stand-in."""

import itertools
import json
from functools import partial

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core import waiting
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.tunnel.spec.rules import parse_rules
from tests.sandbox.cloudflare.envelope import failure
from tests.sandbox.cloudflare.server import FakeCloudflare
from tests.support.audits import SHARED, needs_corpus
from tests.support.modules import run_module
from tests.support.tunnels import assert_refused, changes, login, names, rules, tunnel_task

STAFF = {"allow": [{"email_domain": "example.com"}]}
ADMIN = "admin.example.com"
GUARDED, SHOP = rules(ADMIN, access=STAFF), rules("shop.example.com")
CATCH_ALL = [{"service": "http://web:80"}]


@pytest.fixture
def run(cloudflare, zone):
    return tunnel_task(cloudflare, ingress=GUARDED, wait_timeout=0.2)


def test_the_application_comes_before_the_rule_and_the_rule_before_dns(run, cloudflare):
    dry = run(check=True)
    assert changes(run()) == changes(dry)
    assert [request.path.rpartition("/")[2] for request in cloudflare.writes] == [
        "cfd_tunnel",
        "policies",
        "apps",
        "configurations",
        "batch",
    ]
    (app,) = cloudflare.access.rows["apps"].values()
    check = cloudflare.tunnels.live[0].config["ingress"][0]["originRequest"]["access"]
    assert check == {"required": True, "teamName": "example", "audTag": [app["aud"]]}


def test_a_rerun_with_50_guarded_names_is_quiet_and_a_task_with_none_never_asks_access(run, cloudflare):
    many = rules(*(f"h{number}.example.com" for number in range(50)), access=STAFF)
    run(ingress=many), cloudflare.tunnels.live[0].connect(), cloudflare.seen.clear()
    assert (run(ingress=many)["changed"], len(cloudflare.seen) <= 9) == (False, True)
    cloudflare.seen.clear()
    by_hand = rules("b.example.com", origin_request={"access": {"team_name": "a", "aud_tag": ["b"]}})
    assert [run(name="other", ingress=by_hand)["failed"] for _run in range(2)] == [False, False]
    assert [request.path for request in cloudflare.seen if "/access/" in request.path] == []


def test_dns_waits_for_a_connector_that_lacks_the_check(run, cloudflare, zone):
    run(ingress=SHOP + CATCH_ALL), cloudflare.tunnels.live[0].connect(follows=False)
    for _run in range(2):
        assert "Not every connector had its rules" in run(ingress=GUARDED + SHOP + CATCH_ALL)["msg"]
    assert names(zone) == ["shop.example.com"]
    cloudflare.tunnels.live[0].connectors.clear(), cloudflare.tunnels.live[0].connect()
    assert changes(run(ingress=GUARDED + SHOP + CATCH_ALL)) == [("DNSRecord", "created")]


def test_groups_tokens_and_policies_are_found_by_name(run, cloudflare):
    made = [cloudflare.access.add(kind, name="ops") for kind in ("groups", "service_tokens")]
    cloudflare.access.add("policies", name="ops", decision="allow", include=[{"email": {"email": "a@example.com"}}])
    run(ingress=rules(ADMIN, access={"allow": [{"group": "ops"}, {"service_token": "ops"}], "policies": ["ops"]}))
    assert [(row["decision"], row["include"]) for row in list(cloudflare.access.rows["policies"].values())[1:]] == [
        ("allow", [{"group": {"id": made[0]["id"]}}]),
        ("non_identity", [{"service_token": {"token_id": made[1]["id"]}}]),
    ]
    run(ingress=[])
    assert [row["name"] for row in cloudflare.access.rows["policies"].values()] == ["ops"]


@pytest.mark.parametrize(
    ("ingress", "words"),
    [
        (rules(ADMIN, access={"allow": [{"everyone": True}]}), "allow_everyone"),
        (rules(ADMIN, access={"policies": ["open"]}), "allow_everyone"),
        (rules(ADMIN, access={"policies": ["gone"]}), "has no policy named"),
        (rules(ADMIN, access={"allow": []}), "admits nobody"),
        (rules("theirs.example.com", access=STAFF), "take_over"),
        (rules(ADMIN, access=STAFF, path="^/a") + CATCH_ALL, "would reach the open rule"),
        ([{"path": "^/metrics", "service": "http://web:80"}, *GUARDED], "would reach the open rule"),
    ],
)
def test_what_could_expose_a_name_is_refused_first(run, cloudflare, ingress, words):
    cloudflare.access.add("policies", name="open", decision="bypass", include=[{"everyone": {}}])
    cloudflare.access.add("apps", name="Theirs", domain="theirs.example.com", type="self_hosted")
    assert_refused(run, [cloudflare], words, ingress=ingress)


def test_a_check_never_goes_without_consent(run, cloudflare):
    run()
    assert_refused(run, [cloudflare], "allow_access_removal", ingress=rules(ADMIN))
    assert_refused(run, [cloudflare], "allow_access_removal", name="other", ingress=rules(ADMIN), take_over=True)
    local = partial(run, name="local", ingress=SHOP)
    local(
        config_src="local",
        ingress=rules("shop.example.com", origin_request={"access": {"team_name": "a", "aud_tag": ["b"]}}),
    )
    assert_refused(local, [cloudflare], "allow_access_removal", config_src="cloudflare")


@pytest.mark.parametrize("ingress", [rules(ADMIN), SHOP])
def test_the_last_application_goes_though_someone_took_its_check_out_of_the_rules(run, cloudflare, ingress):
    run(ingress=GUARDED)
    (tunnel,) = cloudflare.tunnels.live
    tunnel.config = {"ingress": [{**rule, "originRequest": {}} for rule in tunnel.config["ingress"]]}
    assert not run(ingress=ingress, allow_access_removal=True)["failed"]
    assert (cloudflare.access.rows["apps"], cloudflare.access.rows["policies"]) == ({}, {})


def test_a_tunnel_with_a_private_route_is_not_taken_apart(run, cloudflare):
    run()
    cloudflare.private_routes.append({"id": "a", "network": "10.0.0.0/8", "tunnel_id": cloudflare.tunnels.live[0].id})
    assert_refused(run, [cloudflare], "10.0.0.0/8", state="absent")


def test_dns_can_be_turned_off_and_the_reasons_name_the_rules(run, cloudflare, zone):
    run(ingress=SHOP + rules("lb.example.com", dns=False))
    cloudflare.seen.clear()
    result = run(ingress=rules("new.example.com") + rules("lb.example.com", service="http://b"), dns=False)
    assert result["outcomes"][0]["reasons"] == [
        "rules added: new.example.com",
        "rules changed: lb.example.com",
        "rules removed: shop.example.com",
    ]
    assert (names(zone), [request for request in cloudflare.seen if "zones" in request.path]) == (
        ["shop.example.com"],
        [],
    )


def test_zones_are_spelt_by_idna_2008(run, cloudflare):
    zone = cloudflare.add_zone("straße.example")
    cloudflare.add_zone("\u05d0\u05d11.example")
    assert not run(ingress=rules("my_app.straße.example"))["failed"]
    assert names(zone) == ["my_app.xn--strae-oqa.example"]


def two(first, second):
    return {"tunnels": [{"name": "a", "ingress": first}, {"name": "b", "ingress": second}]}


OTHERS = rules(ADMIN, access={"allow": [{"email": "a@example.com"}]})
SCENARIOS = {
    "addition beside a catch-all": (two(SHOP + CATCH_ALL, []), two(GUARDED + SHOP + CATCH_ALL, [])),
    "change": (two(GUARDED, []), two(OTHERS, [])),
    "move": (two(GUARDED + SHOP, CATCH_ALL), two(SHOP, GUARDED + CATCH_ALL)),
    "removal beside a catch-all": (two(GUARDED + CATCH_ALL, []), {**two(CATCH_ALL, []), "allow_access_removal": True}),
    "removal of the tunnel": (two(GUARDED, []), {"tunnels": [{"name": "a", "state": "absent"}]}),
}


def exposure(cloudflare, zone):
    """Follows the guarded name as a request would, and returns what is wrong with where it ends."""
    tunnel = next(
        (t for t in cloudflare.tunnels.live for r in zone.named(ADMIN) if r["content"].startswith(t.id)), None
    )
    tags = [app["aud"] for app in cloudflare.access.rows["apps"].values() if app["domain"] == ADMIN and app["policies"]]
    for one in cloudflare.tunnels.live:
        for rule in (one.config or {}).get("ingress", ()):
            check = rule.get("originRequest", {}).get("access", {})
            is_reached = rule.get("hostname") == ADMIN or (one is tunnel and "hostname" not in rule)
            if (
                is_reached
                and not rule["service"].startswith("http_status")
                and not (check.get("required") and check["audTag"] == tags)
            ):
                return f"{one.name} {rule}"
            if is_reached:
                break
    return None


def state(cloudflare, zone):
    tunnels = {
        t.name: [(r.get("hostname"), "originRequest" in r) for r in t.config["ingress"]]
        for t in cloudflare.tunnels.live
    }
    targets = {
        r["name"]: next(t.name for t in cloudflare.tunnels.live if r["content"].startswith(t.id))
        for r in zone.records.values()
    }
    access = [
        sorted((row["name"], json.dumps(row.get("include"))) for row in rows.values())
        for rows in cloudflare.access.rows.values()
    ]
    return tunnels, targets, access


@pytest.mark.parametrize("fault", ["stop after", "refuse", "lose the answer"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_fault_at_any_write_exposes_nothing_and_a_rerun_finishes(scenario, fault, monkeypatch):
    monkeypatch.setattr(waiting, "_FIRST_PAUSE", 0.001)
    before, after = SCENARIOS[scenario]

    def play(number):
        with FakeCloudflare() as cloudflare:
            zone, writes, exposed = cloudflare.add_zone("example.com"), itertools.count(), []
            run = partial(run_module, "cloudflare_tunnel", **login(cloudflare), wait_timeout=1)
            assert not run(**before)["failed"]
            cloudflare.tunnels.live[0].connect()
            stopped = []

            def intercept(request):
                exposed.append(exposure(cloudflare, zone))
                if stopped:
                    return failure(400, 1)
                if not request.is_write or next(writes) != number:
                    return None
                if fault == "refuse":
                    return failure(400, 1)
                answer = cloudflare.answer(request)
                stopped.extend([True] * (fault == "stop after"))
                return answer if stopped else failure(502, 1)

            cloudflare.intercept = intercept
            run(**after)
            count = next(writes)
            stopped.clear()
            number = -1
            assert not run(**after)["failed"]
            assert (run(**after)["changed"], set(exposed)) == (False, {None})
            return count, state(cloudflare, zone)

    count, clean = play(-1)
    assert count
    for number in range(count):
        assert play(number)[1] == clean, number


# The manual lists these as refused on purpose.
STRICTER = ("is not a hostname", "its service must", "its origin_request", "could never match")


@needs_corpus
def test_our_verdicts_are_those_of_the_real_cloudflared():
    wrong = []
    for case in json.loads((SHARED / "vectors/cloudflared/ingress.json").read_text())["cases"]:
        is_valid = case["cloudflared"]["local_valid"] and case["cloudflared"]["remote_valid"]
        unreached = case.get("unreached_by_119_urls")
        try:
            parse_rules(case["input"], None)
        except KeelsonError as error:
            was_accepted = case["product"]["accepted"] or "my_app" in str(error)
            is_right = (
                not is_valid or bool(unreached) or (not was_accepted and any(words in str(error) for words in STRICTER))
            )
            # cloudflared reads no `access` that lacks `required`, and ipRules only for some services.
            is_right = (
                is_right
                or "needs a teamName" in str(error)
                or ("ipRules" in str(error) and "tcp://" in str(case["input"]))
            )
        else:
            is_right = is_valid and not unreached
        wrong += [] if is_right else [json.dumps([case["input"], unreached])[:300]]
    assert not wrong, "\n".join(wrong)


def three(*rule_sets):
    return {"tunnels": [{"name": name, "ingress": some} for name, some in zip("abc", rule_sets, strict=True)]}


@pytest.mark.parametrize(
    ("before", "after", "dns"),
    [
        (three(GUARDED, [], SHOP), three(SHOP, rules(ADMIN), []), True),
        (two(GUARDED, []), two([], rules(ADMIN)), False),
        (two(GUARDED, rules("*.example.com")), two([], rules("*.example.com")), True),
    ],
    ids=["at the end of a chain", "with no DNS", "to a wildcard"],
)
def test_a_guarded_name_never_passes_to_another_tunnels_open_rule(cloudflare, zone, before, after, dns):
    run = partial(run_module, "cloudflare_tunnel", **login(cloudflare))
    for entry in (*before["tunnels"], *after["tunnels"]):
        entry["dns"] = dns
    assert not run(**before)["failed"]
    assert_refused(run, [cloudflare], "allow_access_removal", **after)
    assert not run(**after, allow_access_removal=[ADMIN])["failed"]


def test_a_chain_of_moves_keeps_the_application_and_a_swap_is_refused(cloudflare, zone):
    run = partial(run_module, "cloudflare_tunnel", **login(cloudflare))
    run(**three(GUARDED, [], SHOP))
    applications = set(cloudflare.access.rows["apps"])
    assert not run(**three(SHOP, GUARDED, []))["failed"]
    assert (set(cloudflare.access.rows["apps"]), exposure(cloudflare, zone)) == (applications, None)
    assert_refused(run, [cloudflare], "would swap", **three(GUARDED, SHOP, []))
