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
    done = {event["event_data"]["task"] for event in run.events if event["event"] == "runner_on_ok"}
    assert not run.ok
    assert done <= {"Begin", "Publish the failures"}
    assert all(cause in message for message in run.failures.values())
    assert cause in "".join(run.artifacts["keelson_failures"].values())
