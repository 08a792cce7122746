"""Which steps run on a cluster, and what holds a write back."""

import random

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.gate import Tags, emergency_of
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.identities import identify_fleet
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.run import Fleet, reconcile_cluster

WRITERS = {"kms", "tunnel"}
EMERGENCY = {"reconcile_emergency_path": "db", "reconcile_emergency_reason": "It leaked."}
ALONE = Fleet((), {}, has_unseen_hosts=False)


class Controller:
    """Notes the calls, of which those of the roles in `failing` fail."""

    def __init__(self, failing=()):
        self.failing, self.calls = failing, []

    def check_variables(self, plan):
        if "variables" in self.failing:
            raise KeelsonError("A slip.")

    def ask_for_uid(self, connection):
        return "1"

    def claim(self, connection, claim):
        if "claim" in self.failing:
            raise KeelsonError("A twin.")

    def call(self, call):
        self.calls.append(call)
        return {"failed": call.role.name in self.failing, "lines": ["Audited."]}

    def show(self, report):
        pass


def reconcile(*names, failing=(), fleet=ALONE, tags=None, **variables):
    controller = Controller(failing)
    usual = {"inventory_hostname": "prod", "ansible_play_hosts_all": ["prod"], "ansible_check_mode": False}
    reports = reconcile_cluster(controller, {**usual, **dict.fromkeys(names), **variables}, tags or Tags(), fleet)
    return [call.role.name for call in controller.calls], {report.name: report.status.value for report in reports}


@pytest.mark.parametrize(
    ("run", "called"),
    [
        (reconcile(), ["kms"]),
        (reconcile(tunnel_resources="false"), ["kms"]),
        (reconcile("tunnel_name", tunnel_resources="yes"), ["kms", "tunnel", "tunnel"]),
        (reconcile(adoption_proofs=[{"contract_file": "a"}, {"contract_file": "b"}]), ["kms", "adoption", "adoption"]),
        (reconcile("audit_paths", tags=Tags(["site"], inherited=["site"])), ["audit", "kms"]),
        (reconcile("audit_paths", tags=Tags(["nginx"], inherited=["site"])), []),
        (reconcile("audit_paths", tags=Tags(skip=["site"], inherited=["site"])), []),
        (reconcile("audit_paths", "tunnel_name", tags=Tags(["secrets"])), ["audit", "kms"]),
        (reconcile("audit_paths", "adoption_contract", tags=Tags(["adoption"])), ["adoption"]),
        (reconcile("audit_paths", "tunnel_name", "adoption_contract", **EMERGENCY), ["kms"]),
        (reconcile("tunnel_name", "adoption_contract", failing=["kms", "tunnel"]), ["kms", "tunnel", "adoption"]),
        (reconcile("audit_paths", "adoption_contract", failing=["audit"]), ["audit", "adoption"]),
    ],
)
def test_variables_and_tags_choose_the_steps(run, called):
    assert run[0] == called


@pytest.mark.parametrize(
    "guard",
    [
        {"failing": ["variables"]},
        {"failing": ["claim"], "fleet": Fleet(("prod",), {}, has_unseen_hosts=False)},
        {"cluster_uid": "2"},
        {"cluster_require_uid": True},
        {"fleet": Fleet(("prod", "lab"), {"uid": "1", "error": "Twins."}, has_unseen_hosts=False)},
    ],
)
def test_each_guard_of_the_connection_stops_every_write(guard):
    assert reconcile("tunnel_name", **guard) == ([], {"connection": "failed"})


def test_no_choice_of_tags_writes_past_an_audit_that_has_not_passed():
    dice = random.Random(13)
    names = ["all", "tagged", "always", "audit", "secrets", "tunnels", "adoption", "site"]
    opened = 0
    for _ in range(300):
        tags = Tags(dice.sample(names, 2), dice.sample(names, dice.randrange(3)), inherited=["site"])
        variable = dice.choice(["audit_paths", "audit_rules"])
        assert WRITERS.isdisjoint(reconcile(variable, "tunnel_name", tags=tags, failing=["audit"])[0])
        called = reconcile(variable, "tunnel_name", tags=tags)[0]
        assert WRITERS.isdisjoint(called) or called[0] == "audit"
        opened += not WRITERS.isdisjoint(called)
    assert opened > 100


@pytest.mark.parametrize("tags", [Tags(["secret"]), Tags(["audit", "tunels"]), Tags(skip=["secret"])])
def test_a_misspelt_tag_is_refused_and_another_plays_only_where_there_is_no_other_play(tags):
    with pytest.raises(KeelsonError, match="No step has the tag"):
        tags.check(is_only_playbook=False)
    Tags(["nginx"]).check(is_only_playbook=False)
    with pytest.raises(KeelsonError, match="No step has the tag 'nginx'"):
        Tags(["nginx"]).check(is_only_playbook=True)


@pytest.mark.parametrize(("path", "reason"), [(" / ", "a"), (None, "a"), ("db", " ")])
def test_an_emergency_needs_a_path_and_a_reason(path, reason):
    with pytest.raises(KeelsonError, match="must name one path"):
        emergency_of({"reconcile_emergency_path": path, "reconcile_emergency_reason": reason})


def test_two_hosts_of_one_cluster_are_refused_also_if_one_is_known_by_its_pin_alone():
    clusters = {name: {"cluster_connection": {"uid": uid}} for name, uid in (("a", "1"), ("b", "1"), ("c", "2"))}
    clusters.update(d={"cluster_connection": {"uid": "3"}}, outside={"cluster_uid": " 2 "})
    identities = identify_fleet(clusters, "abcd", lambda connection: connection["uid"])
    assert identities["a"]["error"].startswith("a and b reach the same cluster")
    assert identities["c"]["error"].startswith("c and outside reach the same cluster")
    assert identities["d"] == {"uid": "3"}
