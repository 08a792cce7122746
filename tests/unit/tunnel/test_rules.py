import random
import re
from contextlib import suppress
from itertools import product

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.tunnel import guards
from ansible_collections.keelson.cluster.plugins.module_utils.tunnel.spec import go_regexp as patterns
from ansible_collections.keelson.cluster.plugins.module_utils.tunnel.spec.desired import TaskChoices
from ansible_collections.keelson.cluster.plugins.module_utils.tunnel.spec.ownership import Owner
from ansible_collections.keelson.cluster.plugins.module_utils.tunnel.spec.rules import (
    NOT_FOUND,
    IngressRule,
    parse_rules,
)


def parse(*entries):
    return parse_rules([{"service": "http://web", **entry} for entry in entries], "shop")


def test_a_catch_all_is_added_unless_there_is_one():
    assert parse() == (NOT_FOUND,)
    assert parse({"path": "/api"})[1:] == (NOT_FOUND,)
    assert parse({"hostname": "*"}) == (IngressRule("http://web"),)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (" Shop.Example.COM. ", "shop.example.com"),
        ("*.BÜCHER.example", "*.xn--bcher-kva.example"),
        ("straße.de", "xn--strae-oqa.de"),
    ],
)
def test_hostnames_take_the_one_spelling_that_matches(typed, stored):
    assert parse({"hostname": typed})[0].hostname == stored


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        *(
            ({"hostname": name}, "is not a hostname")
            for name in ("", "a.com:80", "*a.com", "a.*.com", "https://a.com", "shop", "a" * 64 + ".com")
        ),
        *(
            ({"service": url}, "must be a URL")
            for url in ("web:80", "http://", "http_status:99", "http://u:hunter2@web", "http://web:x", None)
        ),
        ({"service": "http://web/"}, "no path, not even a closing /"),
        ({"service": {"name": "web"}}, "needs a valid name, namespace and port"),
        ({"service": {"name": "web", "port": 80, "ns": "x"}}, "no key 'ns'"),
        ({"path": "*"}, "has nothing to repeat"),
        ({"path": "^/(?!admin)"}, "no lookaround"),
        ({"origin_request": {"noTlsVerfy": True}}, "has no key 'noTlsVerfy'"),
        ({"origin_request": {"noTLSVerify": "no"}}, "key noTLSVerify must be true or false"),
        ({"origin_request": {"connectTimeout": "500ms"}}, "whole seconds"),
        ({"origin_request": {"ipRules": [{"prefix": "10.0.0.1"}]}}, "needs a prefix"),
        ({"origin_request": {"access": {"required": True, "audTag": ["x"]}}}, "needs a teamName"),
    ],
)
def test_a_bad_rule_is_named(entry, expected):
    with pytest.raises(KeelsonError, match=f"^Rule 2 of `ingress`: .*{expected}") as raised:
        parse({"hostname": "ok.example.com"}, entry)
    assert "hunter2" not in str(raised.value)


def test_durations_take_each_formats_own_form():
    (rule,) = parse({"origin_request": {"connect_timeout": "1m30s", "tlsTimeout": 5, "no_tls_verify": False}})
    assert rule.to_config(for_file=False)["originRequest"] == {
        "connectTimeout": 90,
        "tlsTimeout": 5,
        "noTLSVerify": False,
    }
    assert rule.to_config(for_file=True)["originRequest"] == {
        "connectTimeout": "90s",
        "tlsTimeout": "5s",
        "noTLSVerify": False,
    }


@pytest.mark.parametrize(
    ("first", "second", "is_shadowed"),
    [
        (("*.a.com", None), ("x.y.a.com", "/p"), True),
        (("*.a.com", None), ("*.x.a.com", None), True),
        (("*.a.com", None), ("a.com", None), False),
        (("*.a.com", None), ("xa.com", None), False),
        (("x.a.com", None), ("*.a.com", None), False),
        ((None, None), ("a.com", None), True),
        (("a.com", "/"), ("a.com", None), True),
        (("a.com", "/api"), ("a.com", "^/v1/api/x"), True),
        (("a.com", "^/api"), ("a.com", "^/api/v2$"), True),
        (("a.com", "^/api"), ("a.com", "/api/v2"), False),
        (("a.com", "^/api$"), ("a.com", "^/api/v2"), False),
        (("a.com", "^/api"), ("a.com", "^/api/v2|^/x"), False),
    ],
)
def test_shadowed_rules_are_refused(first, second, is_shadowed):
    entries = [{"hostname": hostname, "path": path} for hostname, path in (first, second)]
    if is_shadowed:
        with pytest.raises(KeelsonError, match=r"Rule 2 .* could never match, since rule 1"):
            parse(*entries)
    else:
        assert len(parse(*entries)) == 3


def test_a_pattern_said_to_cover_another_does():
    rng = random.Random(6)
    paths = ["/" + "".join(letters) for size in range(5) for letters in product("ab/", repeat=size)]
    covered = 0
    for _ in range(6000):
        earlier, later = (
            "".join(rng.choices(["^", "/", "/", "a", "a", "b", ".*", "?", "$", "|", "+"], k=rng.randint(1, 4)))
            for _ in range(2)
        )
        with suppress(KeelsonError, re.error):
            patterns.check_pattern(earlier), patterns.check_pattern(later)
            if patterns.covers(earlier, later):
                assert all(re.search(earlier, path) for path in paths if re.search(later, path)), (earlier, later)
                covered += 1
    assert covered > 200


def test_the_access_guard_lets_no_guarded_request_through():
    rng = random.Random(7)
    requests = list(product(("a.x.com", "b.x.com", "x.com"), ("/", "/admin", "/public")))

    def some_rules():
        def rule():
            access = {"access": {"required": True}} if rng.random() < 0.5 else {}
            return IngressRule(
                "http://web",
                rng.choice(["a.x.com", "*.x.com", "x.com", None]),
                rng.choice([None, "^/admin", "^/public"]),
                access,
            )

        return (*(rule() for _ in range(rng.randint(0, 3))), NOT_FOUND)

    def match(rules, hostname, path):
        return next(rule for rule in rules if rule.takes(hostname) and re.search(rule.path or "", path))

    allowed = 0
    for _ in range(3000):
        old, new = some_rules(), some_rules()
        guards.check_access_kept(old, old, TaskChoices())
        with suppress(KeelsonError):
            guards.check_access_kept(old, new, TaskChoices())
            allowed += 1
            for request in requests:
                now = match(new, *request)
                assert not match(old, *request).checks_access or now.checks_access or now is NOT_FOUND
    assert 500 < allowed < 2900


def test_format_1_of_the_ownership_mark():
    owner = Owner.of("task", "shop", "cluster-uid", "ns")
    assert owner.comment("0123abcd-0000") == "keelson.cluster/v1 1e248eae5f46:31e2565c 0123abcd shop"
    assert not owner.made(owner.mark.replace("/v1", "/v2"))
