import base64
import random

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.consent import Consent
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.core.outcomes import Action, Ref
from ansible_collections.keelson.cluster.plugins.module_utils.kms.claims import Found
from ansible_collections.keelson.cluster.plugins.module_utils.kms.fetch import Fetched
from ansible_collections.keelson.cluster.plugins.module_utils.kms.plan import plan_target
from ansible_collections.keelson.cluster.plugins.module_utils.kms.settings import Settings
from ansible_collections.keelson.cluster.plugins.module_utils.kms.sources import Origin, Scope, Source
from ansible_collections.keelson.cluster.plugins.module_utils.kms.templates import Template
from tests.leaks import leaks

ORIGIN = Origin("secrets.lux.network", Ref("KMSSecret", "shop", "db"))
SOURCE = Source(ORIGIN, Ref("Secret", "shop", "db"), "Opaque", Scope(None, None, "a/db", "dev"))
ANYTHING = Settings(take_over=Consent(("*",)), allow_key_loss=Consent(("*",)))


def plan(secret, values, settings=ANYTHING):
    return plan_target(SOURCE, Found(secret), Fetched(values), settings, "fresh")


@pytest.mark.parametrize(
    ("had", "loses", "refused"),
    [(2, 2, False), (3, 2, False), (6, 3, False), (5, 3, True), (3, 3, True), (20, 11, True)],
)
def test_losing_three_keys_that_are_over_half_needs_consent(had, loses, refused):
    old = plan(None, {f"K{n}": b"1" for n in range(had)}).body
    values = {"NEW": b"1", **{f"K{n}": b"1" for n in range(loses, had)}}
    if refused:
        with pytest.raises(KeelsonError, match=f"lose {loses} of its {had} keys"):
            plan(old, values, Settings(allow_key_loss=Consent(("shop/other",))))
    settings = Settings(allow_key_loss=Consent(("shop/db",) if refused else ()))
    assert plan(old, values, settings).body["data"].keys() == values.keys()


def test_a_plan_converges_keeps_what_is_not_ours_and_shows_no_value():
    rng = random.Random(3)

    def values():
        return {key: rng.randbytes(18) for key in rng.sample("ABCDEF", rng.randint(1, 6))}

    for _ in range(300):
        before, after = values(), values()
        data = {key: base64.b64encode(value).decode() for key, value in before.items()}
        theirs = {"labels": {"team": "shop"}, "annotations": {"last-applied": str(data)}, "finalizers": ["a/b"]}
        old = {"metadata": {"name": "db", "namespace": "shop", **theirs}, "type": "Opaque", "data": data}
        step = plan(old, after)

        assert {key: base64.b64decode(value) for key, value in step.body["data"].items()} == after
        assert theirs["labels"].items() <= step.body["metadata"]["labels"].items()
        assert theirs["annotations"].items() <= step.body["metadata"]["annotations"].items()
        assert step.body["metadata"]["finalizers"] == ["a/b"]
        assert plan(step.body, after).outcome.action is Action.UNCHANGED
        assert not leaks(repr(step.outcome) + repr(step), dict(enumerate([*before.values(), *after.values()])))


def test_format_1_of_the_marks():
    metadata = plan(None, {"A": b"1"}).body["metadata"]
    assert metadata["labels"] == {
        "app.kubernetes.io/managed-by": "keelson.cluster",
        "keelson.cluster/kms-format": "1",
        "kmssecret.secrets.lux.network/source": "db",
    }
    assert metadata["annotations"] == {
        "keelson.cluster/kms-source": "kmssecrets.secrets.lux.network/shop/db",
        "keelson.cluster/kms-path": "dev:a/db",
        "keelson.cluster/kms-target": "shop/db",
        "keelson.cluster/revision": "fresh",
    }


def test_a_later_format_is_left_alone():
    secret = plan(None, {"A": b"1"}).body
    secret["metadata"]["labels"]["keelson.cluster/kms-format"] = "2"
    with pytest.raises(KeelsonError, match="later release"):
        plan(secret, {"A": b"2"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", b""),
        ("a{{.A.Value}}b {{ .A.SecretPath }} }} {", b"a{{1}}b app }} {"),
        ('x \r\n{{- (index . "tls.key").Value -}} \t\n y', b"x\xffy"),
        ("{{ .A.Value -}} {{- .A.Value }} ", b"{{1}}{{1}} "),
    ],
)
def test_templates_put_values_in_as_they_are(text, expected):
    assert b"".join(Template.parse("K", text).parts({"A": b"{{1}}", "tls.key": b"\xff"}, {"A": "app"})) == expected


@pytest.mark.parametrize(
    "action", ["{{ .A.Value | b64enc }}", "{{ .A }}", "{{ if .A }}", "{{ .A.Value", "{{-.A.Value}}", "{{ .A.value }}"]
)
def test_any_other_action_is_refused_by_its_position(action):
    with pytest.raises(KeelsonError, match="'K' has an action at character 9 that is not supported") as refusal:
        Template.parse("K", f"hunter2:{action}")
    assert "hunter2" not in str(refusal.value)
