"""Access is judged by who can get in."""

import random
from typing import get_args

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.tunnel.access.admission import KINDS, Admission
from tests.support.tunnels import assert_refused, changes, names, rules, tunnel_task

ADMIN = "admin.example.com"
EVERYONE, PIN, GERMANY = {"everyone": {}}, {"login_method": {"id": "pin"}}, {"geo": {"country_code": "DE"}}
STAFF, TOKEN = {"email_domain": {"domain": "example.com"}}, {"service_token": {"token_id": "t"}}
GUARDED = rules(ADMIN, access={"allow": [{"email_domain": "example.com"}]})
GROUPS = {
    "staff": {"include": [STAFF]},
    "all": {"include": [STAFF, EVERYONE]},
    "nested": {"include": [{"group": {"id": "all"}}]},
    "narrowed": {"include": [EVERYONE], "require": [STAFF]},
    "loop": {"include": [{"group": {"id": "loop"}}]},
    "odd": {"include": [{"retina": {}}]},
    "robots": {"include": [TOKEN]},
    "mixed": {"include": [{"group": {"id": "robots"}}, STAFF]},
}


def group(name):
    return {"group": {"id": name}}


def addresses(*ranges):
    return [{"ip": {"ip": text}} for text in ranges]


@pytest.fixture
def run(cloudflare, zone):
    for name, fields in GROUPS.items():
        cloudflare.access.add("groups", id=name, name=name, **fields)
    return tunnel_task(cloudflare, ingress=GUARDED)


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({"include": [EVERYONE], "require": [PIN]}, "everyone names no one"),
        ({"include": [EVERYONE], "require": [GERMANY], "exclude": [STAFF]}, "everyone names no one"),
        ({"include": [STAFF, GERMANY]}, "geo names no one"),
        ({"include": addresses("0.0.0.0/0"), "decision": "non_identity"}, "ip names no one"),
        ({"include": addresses("0.0.0.0/1", "128.0.0.0/1")}, "ip names no one"),
        ({"include": addresses("::/0")}, "ip names no one"),
        ({"include": [{"ip_list": {"id": "a"}}]}, "ip_list names no one"),
        ({"include": [{"email_domain": {"domain": "Gmail.com"}}]}, "email_domain names no one"),
        ({"include": [group("nested")]}, "everyone names no one"),
        ({"include": [EVERYONE], "require": [group("all")]}, "everyone names no one"),
        ({"include": [group("loop")]}, "group names no one"),
        ({"include": [group("gone")]}, "which the account does not list"),
        ({"include": [group("odd")]}, "cannot judge its rule 'retina'"),
        ({"include": [STAFF], "require": [{"retina": {}}]}, "cannot judge its rule 'retina'"),
        ({"include": [STAFF], "decision": "maybe"}, "do not know its decision"),
        ({"include": [STAFF], "decision": "bypass"}, "it is a bypass"),
    ],
)
def test_a_policy_that_a_stranger_could_meet_needs_consent(run, cloudflare, zone, policy, words):
    cloudflare.access.add("policies", name="theirs", **{"decision": "allow", **policy})
    ingress = rules(ADMIN, access={"policies": ["theirs"]})
    assert_refused(run, [cloudflare], words, ingress=ingress, allow_everyone=["other.example.com"])
    assert not run(ingress=ingress, allow_everyone=[ADMIN])["failed"]
    assert names(zone) == [ADMIN]


@pytest.mark.parametrize(
    "policy",
    [
        {"include": [EVERYONE], "require": [PIN, STAFF]},
        {"include": [GERMANY], "require": [group("staff")]},
        {"include": [group("narrowed"), TOKEN]},
        {"include": addresses("203.0.113.0/24", "2001:db8::1"), "decision": "non_identity"},
        {"include": [EVERYONE], "decision": "deny"},
    ],
)
def test_a_policy_passes_if_each_way_in_names_someone(run, cloudflare, policy):
    cloudflare.access.add("policies", name="theirs", **{"decision": "allow", **policy})
    assert not run(ingress=rules(ADMIN, access={"policies": ["theirs"]}))["failed"]


def test_a_group_is_opened_in_every_run_also_if_it_goes_by_its_id(run, cloudflare):
    team = cloudflare.access.add("groups", name="team", include=[STAFF])
    ingress = rules(ADMIN, access={"allow": [{"group": team["id"]}]})
    assert not run(ingress=ingress)["failed"]
    team["include"].append(group("nested"))
    assert_refused(run, [cloudflare], "could admit anybody", ingress=ingress)


@pytest.mark.parametrize(
    ("name", "decisions"), [("staff", ["allow"]), ("robots", ["non_identity"]), ("mixed", ["allow", "non_identity"])]
)
def test_a_group_gets_the_decision_that_its_members_need(run, cloudflare, name, decisions):
    ingress = rules(ADMIN, access={"allow": [{"group": name}]})
    run(ingress=ingress)
    assert [policy["decision"] for policy in cloudflare.access.rows["policies"].values()] == decisions
    assert not run(ingress=ingress)["changed"]


def test_every_kind_of_rule_in_cloudflares_schema_is_classified():
    from cloudflare.types.zero_trust.access.applications.access_rule import AccessRule

    fields = [item for rule in get_args(AccessRule) for item in rule.model_fields.items()]
    assert {field.alias or name for name, field in fields} == KINDS


def test_the_verdict_is_whether_a_stranger_who_meets_all_that_anybody_can_gets_in():
    chance = random.Random(22)

    def some_policy(groups):
        choices = [EVERYONE, PIN, GERMANY, STAFF, TOKEN, *map(group, groups)]
        return {
            "include": chance.sample(choices, chance.randint(1, 3)),
            "require": chance.sample(choices, 1)[: chance.randint(0, 1)],
        }

    def lets_in(policy, groups):
        def meets(rule):
            return lets_in(groups[rule["group"]["id"]], groups) if "group" in rule else rule not in (STAFF, TOKEN)

        return any(map(meets, policy["include"])) and all(map(meets, policy["require"]))

    verdicts = []
    for _case in range(500):
        groups = {}
        for name in "abc":
            groups[name] = some_policy(groups)
        policy = {"decision": "allow", **some_policy(groups)}
        verdicts.append(bool(Admission(groups).opening_in(policy)))
        assert verdicts[-1] == lets_in(policy, groups), (policy, groups)
    assert 100 < sum(verdicts) < 400


@pytest.mark.parametrize(("include", "consent"), [([EVERYONE], "allow_everyone"), ([STAFF], "allow_unserved")])
def test_another_application_for_a_part_of_the_name(run, cloudflare, include, consent):
    policy = cloudflare.access.add("policies", name="hooks", decision="allow", include=include)
    cloudflare.access.add("apps", name="Hooks", domain=f"{ADMIN}/hooks", policies=[{"id": policy["id"]}])
    assert_refused(run, [cloudflare], f"add {ADMIN} to `{consent}`")
    assert not run(**{consent: [ADMIN]})["failed"]


def test_an_override_fails_the_run_and_does_not_hold_up_a_repair(run, cloudflare):
    run()
    (app,), (tunnel,) = cloudflare.access.rows["apps"].values(), cloudflare.tunnels.live
    app["destinations"][0]["overrides"] = [{"behavior": "public", "path_pattern": "/*"}]
    del tunnel.config["ingress"][0]["originRequest"]
    dry, real = run(check=True), run()
    assert "has overrides" in real["msg"]
    assert changes(dry) == changes(real) == [("Hostname", "failed"), ("TunnelConfiguration", "updated")]
    assert tunnel.config["ingress"][0]["originRequest"]["access"]["required"]


def test_a_public_name_that_access_would_block(run, cloudflare):
    shop = rules("shop.example.com")
    wildcard = rules("*.example.com", access=GUARDED[0]["access"])
    assert_refused(run, [cloudflare], "makes visitors log in", ingress=shop + wildcard)
    cloudflare.access.organization["deny_unmatched_requests"] = True
    assert_refused(run, [cloudflare], "blocks every name", ingress=shop + GUARDED)
    cloudflare.access.organization["deny_unmatched_requests_exempted_zone_names"] = ["example.com"]
    assert not run(ingress=shop + GUARDED)["failed"]


@pytest.mark.parametrize("kind", ["ssh", "vnc", "rdp"])
def test_an_application_that_is_taken_over_keeps_its_type(run, cloudflare, kind):
    app = cloudflare.access.add("apps", name="Theirs", domain=ADMIN, type=kind)
    assert not run(take_over=[ADMIN])["failed"]
    assert cloudflare.access.rows["apps"][app["id"]]["type"] == kind
    assert not run()["changed"]


def test_an_application_that_guards_nothing_is_never_taken_over(run, cloudflare):
    cloudflare.access.add("apps", name="Link", domain=ADMIN, type="bookmark")
    assert_refused(run, [cloudflare], "is of the type 'bookmark'", take_over=True)


def test_the_connector_fetches_keys_from_the_teams_own_domain(run, cloudflare):
    cloudflare.access.organization["auth_domain"] = "login.example.net"
    assert_refused(run, [cloudflare], "cannot check logins")
    cloudflare.access.organization["auth_domain"] = "acme.fed.cloudflareaccess.com"
    run()
    check = cloudflare.tunnels.live[0].config["ingress"][0]["originRequest"]["access"]
    assert check["teamName"] == "acme"
    assert check["environment"] == "fed"
