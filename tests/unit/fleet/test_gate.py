"""Which steps run on a cluster, and when the audit holds a write back."""

import random

import pytest

from ansible_collections.keelson.cluster.plugins.filter.reconcile_plan import role_variables
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.gate import (
    Configuration,
    Tags,
    check_emergency,
    plan_steps,
)
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.steps import AUDIT, STEPS
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.variables import PLAYBOOK_VARIABLES, near_misses

ROLE_VARIABLES = role_variables()
WRITERS = {"secrets", "tunnels"}


def planned(*variables, on=(), clusters=1, run=("all",), skip=()):
    configuration = Configuration(frozenset(variables), frozenset(on), clusters)
    return plan_steps(configuration, Tags(run, skip), near_misses(variables, ROLE_VARIABLES))


@pytest.mark.parametrize(
    ("plan", "wanted"),
    [
        (planned(), ("secrets",)),
        (planned("tunnel_resources"), ("secrets",)),
        (planned(on=["tunnel_resources"]), ("secrets", "tunnels")),
        (planned("cluster_uid", "adoption_proofs"), ("connection", "secrets", "adoption")),
        (planned("audit_paths", run=["of-an-importing-playbook"]), ("audit", "secrets")),
        (planned(clusters=2, run=["adoption"]), ("connection",)),
        (planned("audit_paths", "tunnel_name", run=["secrets"]), ("audit", "secrets")),
        (planned("audit_paths", "adoption_contract", run=["adoption"]), ("adoption",)),
        (planned("audit_paths", "tunnel_name", "adoption_proofs", "reconcile_emergency_path"), ("secrets",)),
    ],
)
def test_variables_and_tags_choose_the_steps(plan, wanted):
    assert plan.wanted == wanted


def test_each_guard_opens_the_steps_behind_it():
    plan = planned("cluster_uid", "audit_paths", "tunnel_name", "adoption_proofs")
    assert plan.ready([]) == ["connection"]
    assert plan.ready(["connection"]) == ["connection", "audit", "adoption"]
    assert plan.ready(["connection", "audit"]) == list(plan.wanted)


def test_no_choice_of_tags_writes_past_an_audit_that_has_not_passed():
    dice = random.Random(13)
    tags = ["all", "tagged", "always", "audit", "secrets", "tunnels", "adoption"]
    opened = 0
    for _ in range(300):
        variable = dice.choice(["audit_paths", "audit_rules", "audit_kustomise"])
        plan = planned(variable, "tunnel_name", run=dice.sample(tags, 2), skip=dice.sample(tags, dice.randrange(3)))
        assert not WRITERS.intersection(plan.ready(["connection"]))
        opened += bool(WRITERS.intersection(plan.ready(["audit"])))
    assert opened > 100


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ("tunel_name", "tunnel_name"),
        ("kms_secret", "kms_secrets"),
        ("KMS_SECRETS", "kms_secrets"),
        ("cluster_uuid", "cluster_uid"),
        ("reconcile_failon_drift", "reconcile_fail_on_drift"),
        ("audit_kustomise", "audit_kustomize"),
        ("audit_kustomization", "audit_kustomize"),
        ("audit_policy", "audit_policies"),
        ("adit_paths", "audit_paths"),
        ("audit_helm_charts", "audit_helm"),
        ("audit_live_cluster", "audit_live"),
        ("audit_report", "audit_reports"),
    ],
)
def test_a_slip_is_named_and_one_of_the_audit_blocks_writes(slip, meant):
    plan = planned(slip)
    assert plan.notes == (f"The variable {slip} has no effect. Did you mean {meant}?",)
    assert (bool(plan.audit_refusal), plan.blocked([]) == ["secrets"]) == (meant in AUDIT.variables,) * 2


def test_the_variables_of_other_programs_and_our_own_results_do_nothing():
    foreign = ["audit_policy_custom_rules", "audit_policy_file", "audit_log_path", "auditd_rules", "cluster_name"]
    foreign += ["audit_ports", "audit_roles", "audit_drivers", "audit_rules_file"]
    plan = planned(*foreign, "cluster_id", "kube_version", *planned().reported, *ROLE_VARIABLES - set(AUDIT.variables))
    assert (plan.notes, plan.needs_audit) == ((), False)


def test_every_variable_that_starts_a_step_is_one_that_exists():
    starting = {name for step in STEPS for name in (*step.variables, *step.switches)}
    assert starting <= {*ROLE_VARIABLES, *PLAYBOOK_VARIABLES}


@pytest.mark.parametrize("emergency", [{"path": " / ", "reason": "a"}, {"path": None, "reason": "a"}, {"path": "db"}])
def test_an_emergency_needs_a_path_and_a_reason(emergency):
    with pytest.raises(KeelsonError, match="must name one path"):
        check_emergency(emergency)
