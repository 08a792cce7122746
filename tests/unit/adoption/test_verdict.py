"""The recorded verdicts of format 1, and documents that are malformed."""

import json
import random
from copy import deepcopy
from datetime import datetime

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.adoption.contract import RELAXATIONS, parse_contract
from ansible_collections.keelson.cluster.plugins.module_utils.adoption.observe.normalise import normalise
from ansible_collections.keelson.cluster.plugins.module_utils.adoption.observe.tracking import TRACKING_ID, Tracking
from ansible_collections.keelson.cluster.plugins.module_utils.adoption.verify.codes import CODES
from ansible_collections.keelson.cluster.plugins.module_utils.adoption.verify.verdict import verify
from ansible_collections.keelson.cluster.plugins.module_utils.core.document import MalformedError
from tests.sandbox.environment import CHECKOUT
from tests.support.adoptions import failed
from tests.support.modules import run_module

VECTORS = json.loads((CHECKOUT / "tests/vectors/adoption.json").read_text())
BASE, NOW = VECTORS["base"], VECTORS["now"]
CODE_OF = {
    "invalid proof bounds": "CONTRACT_INVALID",
    "duplicate resource identities": "CONTRACT_INVALID",
    "invalid resource identity": "CONTRACT_INVALID",
    "observation stale or future": "OBSERVATION_STALE",
    "metadata observation stale or clock skew exceeds bound": "CLOCK_SKEW",
    "estate or tracking semantics unverified": "CLUSTER_MISMATCH TRACKING_MISMATCH",
    "source or application identity mismatch": "SOURCE_MISMATCH",
    "manual idle healthy adoption unverified": "AUTOMATION_ENABLED APPLICATION_NOT_SETTLED",
    "pinned manual apply strategy unverified": "SYNC_UNFIT",
    "completed 24h proving period unverified": "PROVING_PERIOD_INCOMPLETE",
    "exact synced resource set unverified": "RESOURCE_SET_MISMATCH",
    "readiness checks incomplete": "READY_CHECKS_MISMATCH",
    "tracked resource readiness unverified": "NOT_TRACKED",
    "readiness changed during proving period": "READINESS_CHANGED",
    "deployment availability incomplete": "ROLLOUT_INCOMPLETE",
    "CNPG readiness incomplete": "ROLLOUT_INCOMPLETE",
    "pinned normalized client zero-diff unverified": "DRIFT",
    "hook absence or public health unverified": "HOOK_PRESENT HEALTH_FAILED",
    None: "OBSERVATION_MALFORMED",
}


def patched(operations):
    document = deepcopy(BASE)
    for operation in operations:
        *parents, last = (int(k) if k.isdecimal() else k.replace("~1", "/") for k in operation["path"].split("/")[1:])
        part = document
        for key in parents:
            part = part[key]
        if operation["op"] == "remove":
            del part[last]
        elif last == "-":
            part.append(operation["value"])
        else:
            part[last] = operation["value"]
    return document


def replacing(**changes):
    return patched(
        [{"op": "replace", "path": "/" + path.replace("__", "/"), "value": value} for path, value in changes.items()]
    )


def cases(function):
    return pytest.mark.parametrize(
        "case",
        [case for case in VECTORS["cases"] if case["function"] == function and "known_gap" not in case],
        ids=lambda case: case["id"],
    )


@pytest.fixture
def replay(tmp_path):
    def run(documents, **options):
        for name in ("contract", "observation"):
            (tmp_path / f"{name}.json").write_text(json.dumps(documents[name]))
        files = {"contract_file": "contract.json", "observation_file": "observation.json"}
        return run_module("argocd_adoption_proof", **{"chdir": str(tmp_path), "at": NOW, **files, **options})

    return run


@cases("verify")
def test_recorded_verdicts(replay, case):
    result, expected = replay(patched(case["patch"])), case["expect"]
    assert result["verified"] is (not result["failed"]) is (expected["verdict"] == "verified")
    if result["verified"]:
        assert json.dumps({key: result["receipt"][key] for key in expected["receipt"]}) == json.dumps(
            expected["receipt"]
        )
        assert result["receipt"]["replayed"]
        assert "every_object" in result["receipt"]["checks_not_made"]
    else:
        (code,) = failed(result)
        assert code in CODE_OF[expected["error"]].split()


@cases("normalize")
def test_recorded_normalisations(replay, case):
    documents, expected = patched(case["patch"]), case["expect"]
    settings = documents["observation"]["tracking_settings"]
    tracking = Tracking(settings["method"], settings["controller_version"])
    result = normalise(documents["render"], parse_contract(documents["contract"]), tracking)
    is_accepted = not result.failures and "TRACKING_MISMATCH" not in failed(replay(documents))
    assert is_accepted is (expected["verdict"] == "accepted")
    if is_accepted:
        assert [obj["metadata"]["annotations"][TRACKING_ID] for obj in result.objects.values()] == expected[
            "tracking_ids"
        ]
        assert result.sha256 == expected["normalized_render_sha256"]


def test_every_failure_is_reported(replay):
    result = replay(
        replacing(
            observation__application__sync_prune=True,
            observation__public_health__status=503,
            observation__application__health="Degraded",
        )
    )
    assert failed(result) == {
        "APPLICATION_NOT_SETTLED": ["application.health"],
        "SYNC_UNFIT": ["application.sync_prune"],
        "HEALTH_FAILED": ["public_health"],
    }
    assert (result["can_succeed_at"], "Degraded" in json.dumps(result)) == (None, False)


def test_when_only_time_is_missing_it_says_when(replay):
    result = replay(replacing(contract__minimum_proving_seconds=172800), fail_unverified=False)
    assert (result["failed"], result["receipt"]["status"], result["can_succeed_at"]) == (
        False,
        "unverified",
        "2026-03-11T10:59:00+00:00",
    )


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"contract__ready_checks": []}, "CONTRACT_INVALID"),
        ({"contract__resources": []}, "CONTRACT_INVALID"),
        ({"contract__minimum_proving_seconds": float("nan")}, "CONTRACT_INVALID"),
        ({"contract__ready_checks__0__name": "elsewhere"}, "CONTRACT_INVALID"),
        ({"contract__allow": ["short_proving_period"]}, "CONTRACT_INVALID"),
        ({"contract__version": 3}, "CONTRACT_INVALID"),
        ({"contract__version": 2, "contract__alow": []}, "CONTRACT_INVALID"),
        ({"contract__source_path": "../other"}, "CONTRACT_INVALID"),
        (
            {
                "observation__ready_checks__0__generation": None,
                "observation__ready_checks__0__observed_generation": None,
            },
            "ROLLOUT_INCOMPLETE",
        ),
        (
            {"contract__tracking_method": "label", "observation__tracking_settings__method": "label"},
            "OBSERVATION_INSUFFICIENT",
        ),
        ({"contract__version": 2}, "OBSERVATION_INSUFFICIENT"),
        ({"observation__version": 2}, "OBSERVATION_MALFORMED"),
        ({"observation__captured_at": "2026-03-10T11:59:00"}, "OBSERVATION_MALFORMED"),
        ({"observation__captured_at": "2026-03-10T11:54:59.999Z"}, "OBSERVATION_STALE"),
        ({"observation": []}, "OBSERVATION_MALFORMED"),
    ],
)
def test_what_must_not_be_verified(replay, changes, code):
    assert code in failed(replay(replacing(**changes)))


def test_a_contract_as_people_save_it_has_the_same_digest(replay, tmp_path):
    digest = replay(BASE)["receipt"]["contract_sha256"]
    (tmp_path / "a.YML").write_text("---\n" + yaml.safe_dump(BASE["contract"]) + "---\n", "utf-8-sig", newline="\r\n")
    (tmp_path / "a.json").write_text(json.dumps(BASE["contract"], indent=1), "utf-16")
    assert [replay(BASE, contract_file=name)["receipt"]["contract_sha256"] for name in ("a.YML", "a.json")] == [
        digest
    ] * 2
    assert "cannot be read" in replay(BASE, contract_file="gone.json")["msg"]


def test_a_value_of_the_wrong_type_is_never_verified_and_never_raises():
    rng = random.Random(16)

    def paths(value, path):
        for key, child in (
            value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        ):
            yield f"{path}/{key}", child
            yield from paths(child, f"{path}/{key}")

    unread = ("generation", "replicas", "instances")  # counts that this kind's check does not look at
    candidates = [pair for name in ("contract", "observation") for pair in paths(BASE[name], f"/{name}")]
    for path, old in rng.choices(candidates, k=3000):
        value = rng.choice([new for new in (True, 1.5, "x", ["x"], {"x": 1}) if type(new) is not type(old)])
        documents = patched([{"op": "replace", "path": path, "value": value}])
        try:
            proof = verify(parse_contract(documents["contract"]), documents["observation"], datetime.fromisoformat(NOW))
        except MalformedError:
            assert path.startswith("/contract")
        else:
            assert proof.failures or path.endswith(unread), (path, value)


def test_the_manual_names_every_code_and_relaxation():
    manual = (CHECKOUT / "docs/adoption.md").read_text()
    assert [name for name in (*CODES, *RELAXATIONS) if f"`{name}`" not in manual] == []
