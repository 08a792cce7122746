"""What earlier releases stored for the audit still opens."""

import json

from tests.support.golden import FIRST, golden
from tests.support.modules import run_module


def test_a_policy_gives_the_same_report(tmp_path):
    report = {"json": str(tmp_path / "report.json")}
    run_module("manifest_audit", chdir=str(FIRST), paths=["manifests.yml"], policies=["policy.yml"], reports=report)
    released = golden("audit-report.json")
    for finding in released["findings"]:
        assert finding.pop("detail") == finding["message"]  # That copy is no longer written.
    assert json.loads((tmp_path / "report.json").read_text()) == released
