"""In AWX a task follows each guard, to publish its refusal. That must let no host past the guard."""

import pytest

from tests.support.playbooks import run_playbook

LOCAL = {"ansible_connection": "local"}
CLUSTERS = {"clusters": {"hosts": {"prod": {}, "staging": {}}}}
PKI = {
    "pki_authority": {"hosts": {"vault": {**LOCAL, "pki_leaf_dayz": 1}}},
    "kube_control_plane": {"hosts": {"cp1": LOCAL}},
}


@pytest.mark.parametrize(
    ("playbook", "inventory", "cause"),
    [("reconcile", CLUSTERS, "Set cluster_connection"), ("pki_renew", PKI, "Did you mean pki_leaf_days?")],
)
def test_a_refusal_is_an_artifact_and_ends_the_run(playbook, inventory, cause):
    run = run_playbook(playbook, inventory, variables={"awx_job_id": 7})
    tasks = [event["event_data"]["name"] for event in run.events if event["event"] == "playbook_on_task_start"]
    assert not run.ok
    assert tasks[1:] == ["Publish the failures"]
    assert cause in "".join(run.artifacts["keelson_failures"].values())
