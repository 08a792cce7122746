"""What the report makes of the steps' results."""

from datetime import UTC, datetime

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.outcomes import Action, Outcome, Ref, Report
from ansible_collections.keelson.cluster.plugins.module_utils.core.results import render
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.gate import Configuration, Tags, plan_steps
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.progress import Progress
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.gather import report_clusters
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.model import RunReport, Status
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.page import render_page
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.report.terminal import summary_lines


def statuses(progress):
    (cluster,) = report_clusters({"prod": progress}, {}, fail_on_drift=True)
    return {step.name: step.status for step in cluster.steps}


@pytest.mark.parametrize(("is_status_only", "status"), [(True, Status.CHANGED), (False, Status.DRIFTED)])
def test_drift_does_not_depend_on_the_wording_of_a_reason(is_status_only, status):
    outcome = Outcome(Ref("Secret", "shop", "db"), Action.UPDATED, ("its status",), is_status_only=is_status_only)
    result = render(Report((outcome,)), with_diff=False)
    assert statuses(Progress(results={"kms_result": result})) == {"secrets": status}


def test_a_step_that_did_not_run_is_explained_by_its_first_cause():
    plan = plan_steps(Configuration(frozenset(["audit_paths", "cluster_uid"])), Tags(), {})
    assert statuses(Progress(plan, [], {"connection": "No."})) == {"connection": Status.FAILED}
    blocked = statuses(Progress(plan, ["connection"], {"audit": "No."}))
    assert blocked == {"audit": Status.FAILED, "secrets": Status.BLOCKED}
    assert statuses(Progress.of({})) == {"connection": Status.FAILED}


def test_the_warning_of_a_step_that_passed_is_in_the_summary_and_not_folded_away():
    result = {**render(Report([]), with_diff=False), "warnings": ["No connector is connected."]}
    progress = Progress(results={"audit_result": {"lines": ["Audited."]}, "kms_result": result})
    run = RunReport(tuple(report_clusters({"prod": progress}, {}, fail_on_drift=False)))
    assert summary_lines(run)[-1] == "    warning: No connector is connected."
    page = render_page(run, datetime.now(UTC), [])
    assert page.index("secrets warned") < page.index("No connector") < page.index("The steps that passed")
