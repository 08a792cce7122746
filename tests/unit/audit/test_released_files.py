"""The baseline, the rule tests and the fingerprints of release 0.2.0 still mean the same."""

import json
from functools import partial

from tests.sandbox.environment import CHECKOUT
from tests.support.modules import run_module

GOLDEN = CHECKOUT / "tests/golden/0.2.0/audit"
audit = partial(
    run_module,
    "manifest_audit",
    chdir=str(GOLDEN),
    paths=["manifests.yml"],
    policies=["policy.yml"],
    packs=["pss-baseline"],
)


def test_a_baseline_knows_the_same_findings_and_is_written_in_the_same_bytes(tmp_path):
    result = audit(baseline="baseline.json")
    assert not result["failed"]
    assert result["counts"]["known"] == 3
    assert result["fixed"] == []

    audit(baseline=str(tmp_path / "baseline.json"), write_baseline=True)
    assert (tmp_path / "baseline.json").read_bytes() == (GOLDEN / "baseline.json").read_bytes()


def test_rule_tests_pass():
    result = run_module("audit_rule_tests", chdir=str(GOLDEN), paths=["policy.test.yml"])
    assert not result["failed"]
    assert result["passed"] == 2


def test_a_code_host_takes_each_finding_for_the_alert_that_it_has(tmp_path):
    def fingerprints(path):
        return [result["partialFingerprints"] for result in json.loads(path.read_text())["runs"][0]["results"]]

    audit(reports={"sarif": str(tmp_path / "report.sarif")})
    assert fingerprints(tmp_path / "report.sarif") == fingerprints(GOLDEN / "report.sarif")
