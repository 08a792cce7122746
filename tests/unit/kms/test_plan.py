import base64
import random

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.consent import Consent
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.core.outcomes import Action, Ref
from ansible_collections.keelson.cluster.plugins.module_utils.kms.declare.sources import Input, Origin, Source
from ansible_collections.keelson.cluster.plugins.module_utils.kms.settings import SyncSettings
from ansible_collections.keelson.cluster.plugins.module_utils.kms.stores.base import Fetched, Scope
from ansible_collections.keelson.cluster.plugins.module_utils.kms.stores.zap import ZapStore
from ansible_collections.keelson.cluster.plugins.module_utils.kms.targets.claims import LiveTarget
from ansible_collections.keelson.cluster.plugins.module_utils.kms.targets.plan import plan_target
from tests.support.leaks import leaks

ORIGIN = Origin("secrets.lux.network", Ref("KMSSecret", "shop", "db"))
SOURCE = Source(ORIGIN, Ref("Secret", "shop", "db"), "Opaque", (Input(Scope(ZapStore(None, None), "a/db", "dev")),))
ANYTHING = SyncSettings(None, take_over=Consent(("*",)), allow_key_loss=Consent(("*",)))


def plan(secret, values, settings=ANYTHING):
    return plan_target(SOURCE, LiveTarget(secret), Fetched(values), settings, "fresh", now=None)


@pytest.mark.parametrize(
    ("had", "loses", "refused"),
    [(2, 2, False), (3, 2, False), (6, 3, False), (5, 3, True), (3, 3, True), (20, 11, True)],
)
def test_losing_three_keys_that_are_over_half_needs_consent(had, loses, refused):
    old = plan(None, {f"K{n}": b"1" for n in range(had)}).body
    values = {"NEW": b"1", **{f"K{n}": b"1" for n in range(loses, had)}}
    if refused:
        with pytest.raises(KeelsonError, match=f"lose {loses} of its {had} keys"):
            plan(old, values, SyncSettings(None, allow_key_loss=Consent(("shop/other",))))
    settings = SyncSettings(None, allow_key_loss=Consent(("shop/db",) if refused else ()))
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
