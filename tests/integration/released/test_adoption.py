"""What earlier releases stored for the adoption still opens."""

import json

from tests.sandbox.environment import CHECKOUT
from tests.support.golden import FIRST, golden
from tests.support.modules import run_module


def test_a_contract_and_an_observation_with_its_baseline_give_the_same_receipt():
    receipt, observation = golden("receipt.json"), golden("observation.json")
    files = {"contract_file": str(FIRST / "contract.json"), "observation_file": str(FIRST / "observation.json")}
    result = run_module(
        "argocd_adoption_proof", **files, at=receipt["verified_at"], signing_key="the golden signing key"
    )
    assert "records no content" in result["receipt"].pop("not_covered")[0]
    assert result["receipt"] == {**receipt, "offline": True, "replayed": True, "checks_not_made": ["content"]}
    assert (receipt["baseline_compared"], observation["baseline"]["objects"]) == (
        True,
        golden("baseline.json")["objects"],
    )
    kept = run_module(
        "argocd_adoption_proof",
        contract_file=files["contract_file"],
        baseline_file=str(FIRST / "baseline.json"),
        take_baseline=True,
    )
    assert (kept["failed"], kept["changed"]) == (False, False)


def test_an_unversioned_observation_gives_the_same_receipt_with_the_same_names_of_checks(tmp_path):
    recorded = json.loads((CHECKOUT / "tests/vectors/adoption.json").read_text())
    (tmp_path / "observation.json").write_text(json.dumps(recorded["base"]["observation"]))
    options = {"contract": recorded["base"]["contract"], "observation_file": str(tmp_path / "observation.json")}
    assert run_module("argocd_adoption_proof", **options, at=recorded["now"])["receipt"] == golden(
        "receipt-of-unversioned.json"
    )
