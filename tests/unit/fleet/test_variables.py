"""A variable that was meant for us, and would have no effect, refuses its cluster."""

import random

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.consent import Consent
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.roles import KMS_ROLE, ROLES
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.steps import STEPS
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.variables import (
    PLAYBOOK_VARIABLES,
    check_variables,
    near_misses,
)
from ansible_collections.keelson.cluster.plugins.plugin_utils.host_variables import role_variables

OURS = sorted({*role_variables(), *PLAYBOOK_VARIABLES})


def check(*names, roles=(KMS_ROLE,), foreign=(), **written):
    check_variables({**dict.fromkeys(names), **written}, role_variables(), roles, Consent(foreign))


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ("tunel_name", "tunnel_name"),
        ("kms_secret", "kms_secrets"),
        ("KMS_SECRETS", "kms_secrets"),
        ("ksm_secrets", "kms_secrets"),
        ("secrets_kms", "kms_secrets"),
        ("kms_vault_url", "kms_vault_addr"),
        ("kms_addr", "kms_vault_addr"),
        ("cluster_uuid", "cluster_uid"),
        ("cluster_conection", "cluster_connection"),
        ("clustr_conection", "cluster_connection"),
        ("reconcile_failon_drift", "reconcile_fail_on_drift"),
        ("audit_kustomise", "audit_kustomize"),
        ("audit_kustomization", "audit_kustomize"),
        ("audit_policy", "audit_policies"),
        ("adit_paths", "audit_paths"),
        ("audit_helm_charts", "audit_helm"),
        ("audit_live_cluster", "audit_live"),
        ("audit_report", "audit_reports"),
        ("vault_addr", "kms_vault_addr"),
        ("prune", "kms_prune"),
        ("kubeconfig", "cluster_connection"),
    ],
)
def test_a_slip_is_refused_unless_the_user_names_it_as_theirs(slip, meant):
    with pytest.raises(KeelsonError, match=f"The variable {slip} has no effect. Did you mean {meant}"):
        check(slip)
    check(slip, foreign=(slip,))


def test_an_option_without_its_prefix_is_left_alone_where_it_does_no_harm():
    check("paths", "wait")  # Their roles are not in use.
    check("vault_addr", "kms_vault_addr")
    check("namespace", kms_secrets=[{"name": "db", "namespace": "{{ namespace }}"}])
    check("kubeconfig", "cluster_connection")


def test_the_variables_of_other_programs_and_results_do_nothing():
    foreign = ["audit_policy_custom_rules", "audit_policy_file", "audit_log_path", "auditd_rules", "cluster_name"]
    foreign += ["audit_ports", "audit_roles", "audit_drivers", "audit_rules_file", "cluster_id", "kube_version"]
    foreign += [
        "kms_key_id",
        "kms_key_arn",
        "kubernetes_version",
        "ansible_connection",
        "tunnel_mode",
        "vault_password",
    ]
    check(*foreign, *OURS, roles=ROLES.values(), audit_result={"changed": False})


def test_one_mistyped_letter_in_a_long_word_is_always_found():
    dice = random.Random(22)
    for name in OURS:
        last = name.rpartition("_")[2]
        if len(last) >= 5:
            at = len(name) - dice.randrange(2, len(last) - 1)
            slip = dice.choice(
                [name[:at] + name[at + 1 :], name[:at] + "q" + name[at:], name[:at] + "q" + name[at + 1 :]]
            )
            assert slip in OURS or near_misses([slip], OURS), slip


def test_every_variable_that_starts_a_step_is_one_that_exists():
    assert {name for step in STEPS for name in (*step.variables, *step.switches)} <= set(OURS)
