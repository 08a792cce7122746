"""Which hosts a playbook acts on, and which it names as left out."""

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.durable import check_durable
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.targets import (
    FleetInventory,
    Targets,
    choose_targets,
)

MIXED = {"kube_control_plane": ["cp1", "cp2", "lab1"], "kube_node": ["worker"], "clusters": ["prod", "eks"]}
CLUSTER_OF = {"cp1": "prod", "cp2": "prod", "worker": "prod", "lab1": "lab"}


def choose(kind, groups=MIXED, *, limit=None, connected=("prod", "eks"), cluster_of=CLUSTER_OF):
    everyone = {"localhost", *(host for hosts in groups.values() for host in hosts)}
    return choose_targets(FleetInventory(groups, limit or everyone, connected, cluster_of), kind)


def test_prepare_serves_each_cluster_once():
    assert choose("prepare") == Targets(hosts=("cp1", "lab1"), clusters=("eks",))
    assert choose("prepare", limit=["cp2"]) == Targets(hosts=("cp2",))
    assert choose("prepare", limit=["eks"]) == Targets(clusters=("eks",))
    assert choose("prepare", {}, connected=()) == Targets(clusters=("localhost",))


@pytest.mark.parametrize(
    "doubtful",
    [{"cluster_of": {}}, {"connected": ["prod"]}, {"cluster_of": {**CLUSTER_OF, "cp1": "prod-eu", "cp2": "prod-eu"}}],
)
def test_prepare_refuses_the_clusters_that_could_be_those_of_unnamed_control_planes(doubtful):
    with pytest.raises(KeelsonError, match=r"eks(, prod)? cannot be prepared"):
        choose("prepare", **doubtful)
    assert choose("prepare", limit=["cp1"], **doubtful) == Targets(hosts=("cp1",))


def test_a_playbook_for_one_kind_of_host_names_the_other():
    assert "none of them names eks as" in choose("pki").warnings[0]
    assert "The pki_cluster of lab1 names no host" in choose("clusters").warnings[0]
    assert choose("pki", limit=["cp1", "prod"]).warnings == choose("clusters", limit=["cp1", "prod"]).warnings == ()


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("authorities", {}, "No host of this run is in the group pki_authority"),
        ("members", {"limit": ["eks"]}, "in the groups kube_control_plane, etcd or kube_node"),
        ("prepare", {"limit": ["prod"]}, "in the group kube_control_plane"),
        ("clusters", {"connected": ["prod"]}, "Set cluster_connection for eks"),
        ("clusters", {"groups": {"all": ["prod"]}}, "Put prod, eks in the group clusters"),
    ],
)
def test_an_inventory_that_would_mislead_the_playbook_is_refused(kind, options, cause):
    with pytest.raises(KeelsonError, match=cause):
        choose(kind, **options)


def test_only_files_on_a_mounted_volume_outlive_a_job(tmp_path):
    volume = tmp_path / "volume"
    with pytest.raises(KeelsonError, match="would die with this job's pod"):
        check_durable([f"{volume}/report.html"], str(volume))
    volume.mkdir()
    check_durable([f"{volume}/report.html", None, ""], str(volume))
    for stray in (f"{volume}-2/report.html", f"{volume}/../report.html"):
        with pytest.raises(KeelsonError, match="would die with this job's pod"):
            check_durable([stray], str(volume))
