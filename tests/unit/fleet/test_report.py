"""What the report, the metrics and the task's result make of the steps' results."""

import json
from datetime import UTC, datetime

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.outcomes import Action, Outcome, Ref, Report
from ansible_collections.keelson.cluster.plugins.module_utils.core.results import render
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.finish import finish
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.metrics import render_metrics
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.model import (
    ClusterReport,
    RunReport,
    StepReport,
)
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.page import render_page
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.task_result import run_report, task_result
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.terminal import summary_lines
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.steps import ADOPTION, AUDIT, SECRETS, TUNNELS

NOW = datetime(2027, 1, 1, tzinfo=UTC)
QUIET = render(Report(), with_diff=False)


def run_of(*steps, **fields):
    return RunReport((ClusterReport.of("prod", steps),), **fields)


@pytest.mark.parametrize("is_status_only", [True, False])
def test_drift_does_not_depend_on_the_wording_of_a_reason(is_status_only):
    outcome = Outcome(Ref("Secret", "shop", "db"), Action.UPDATED, ("its status",), is_status_only=is_status_only)
    assert StepReport.of(SECRETS, [render(Report((outcome,)), with_diff=False)]).has_drifted != is_status_only


def test_the_warning_of_a_step_that_passed_is_in_the_summary_and_not_folded_away():
    warned = StepReport.of(SECRETS, [{**QUIET, "warnings": ["It expires soon."]}])
    run = run_of(warned, StepReport.of(AUDIT, [{"lines": ["Audited."]}]))
    assert summary_lines(run)[-1] == "    warning: It expires soon."
    page = render_page(run, NOW, [])
    assert page.index("secrets warned") < page.index("It expires soon") < page.index("The steps that passed")


def test_a_cluster_whose_task_broke_off_has_failed():
    assert run_report({"prod": {"failed": True, "msg": "Killed."}}, is_dry=False).clusters[0].problems == [
        "connection: Killed."
    ]


def test_large_steps_together_stay_under_the_cap_of_one_event():
    refs = [Ref("Secret", "shop", f"{number:0250}") for number in range(3000)]
    report = Report(tuple(Outcome(ref, Action.CREATED, ("missing",)) for ref in refs))
    results = [render(report, with_diff=True) for _step in range(2)]
    diffs = [diff for result in results for diff in result.pop("diff")]
    steps = [StepReport.of(SECRETS, results[:1]), StepReport.of(TUNNELS, results[1:])]
    registered = {"kms_result": results[:1], "tunnel_result": results[1:]}
    result = task_result([ClusterReport.of("prod", steps)], registered, diffs, {}, is_dry=False)
    assert len(json.dumps(result)) < 700_000
    kept = result["ansible_facts"]["kms_result"]
    assert len(kept["outcomes"]) + kept["outcomes_omitted"] == 3000


def test_only_a_run_that_could_write_counts_as_a_successful_reconcile():
    synced = StepReport.of(SECRETS, [QUIET])
    others = [run_of(StepReport.of(ADOPTION, [{}])), run_of(), run_of(synced, emergency={"path": "db", "reason": "a"})]
    assert not any('mode="run"' in render_metrics(run, NOW, "") for run in others)
    assert 'success_timestamp_seconds{cluster="prod",mode="run"} 1798761600' in render_metrics(run_of(synced), NOW, "")


def test_a_report_that_cannot_be_written_fails_the_run_and_does_not_cost_the_metrics(tmp_path):
    variables = {"reconcile_report": str(tmp_path), "reconcile_metrics": str(tmp_path / "m.prom")}
    ending = finish(run_of(StepReport.of(SECRETS, [QUIET])), variables, NOW, [], expects_work=True)
    assert "not a regular file" in ending.problems[0]
    assert ending.problems[0] in ending.lines
    assert (tmp_path / "m.prom").exists()


def test_in_awx_nothing_is_saved_where_no_volume_is_mounted(tmp_path):
    variables = {
        "awx_job_id": 7,
        "keelson_volume": f"{tmp_path}/volume",
        "reconcile_report": f"{tmp_path}/volume/7.html",
    }
    ending = finish(run_of(StepReport.of(SECRETS, [QUIET])), variables, NOW, [], expects_work=True)
    assert "would die with this job's pod" in ending.problems[0]
    assert list(tmp_path.iterdir()) == []


def test_a_run_in_which_no_step_ran_fails():
    assert "No step ran" in finish(run_of(), {}, NOW, [], expects_work=True).problems[0]
