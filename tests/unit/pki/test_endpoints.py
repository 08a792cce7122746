"""No API server loses a name that a kubeconfig still dials."""

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificate
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, NODE, Fleet, give_kubelet_its_own

OLD = "api.example.com"


def move(fleet, **overrides):
    for settings in fleet.hosts.values():
        settings.update(api_endpoint="https://new.example.com:6443", **overrides)


def serves_the_old_name(fleet):
    return OLD in load_certificate((fleet.folder / "cp1/pki/apiserver.crt").read_text()).hosts


def test_a_kubelet_that_keeps_its_own_kubeconfig_is_named_and_holds_up_the_drop(built, tmp_path_factory):
    give_kubelet_its_own(built, "worker", tmp_path_factory.mktemp("kubelet"), is_named=True)
    assert built.plan().warnings == ()
    move(built)
    assert any("The kubelets on worker do not dial `pki_api_endpoint`" in text for text in built.run().warnings)

    move(built, drop_sans=[OLD])
    assert f"would lose the name {OLD}, which kubelet.conf on worker dials" in built.run().refusals["cp1"]
    assert serves_the_old_name(built)

    config = built.folder / "worker/kubelet.conf"
    config.write_text(config.read_text().replace(OLD, "new.example.com"))
    planned = built.run()
    assert (planned.refusals, serves_the_old_name(built)) == ({}, False)
    assert not any("do not dial" in text for text in planned.warnings)


def test_a_kubelet_that_keeps_another_port_is_named(built, tmp_path_factory):
    give_kubelet_its_own(built, "worker", tmp_path_factory.mktemp("kubelet"), is_named=True)
    built.hosts["worker"]["api_endpoint"] = f"https://{OLD}:8443"
    assert "The kubelets on worker do not dial" in built.plan().warnings[0]


def test_no_name_is_dropped_while_a_node_is_left_out(built):
    move(built, drop_sans=[OLD])
    assert "cannot see what is dialled on worker" in built.run(without=["worker"]).refusals["cp1"]
    assert serves_the_old_name(built)


def test_no_name_is_dropped_while_a_node_that_dials_it_is_refused(built):
    move(built, drop_sans=[OLD])
    built.clock_offsets["worker"] = 3600
    assert "first mend worker, which is refused" in built.run().refusals["cp1"]
    assert serves_the_old_name(built)


@pytest.mark.parametrize(("layout", "moved"), [("nixos", ["cp1"]), ("kubespray", ["cp1", "worker"])])
def test_the_other_layouts_keep_a_dialled_name_too(tmp_path, layout, moved):
    options = {"layout": layout, "ca_path": str(tmp_path / "cfssl/ca") if layout == "nixos" else None}
    fleet = Fleet(tmp_path).add("cp1", AUTHORITY, CONTROL_PLANE, ETCD, root=str(tmp_path / "a/etc/kube"), **options)
    fleet.add("worker", NODE, root=str(tmp_path / "b/etc/kube"), **options).run()
    for host in moved:
        fleet.hosts[host].update(api_endpoint="https://new.example.com:6443", drop_sans=[OLD])
    assert f"would lose the name {OLD}" in fleet.plan().refusals["cp1"]


def test_no_kubeconfig_moves_to_a_name_that_only_a_refused_or_unseen_server_would_have(tmp_path):
    built = Fleet(tmp_path).add("vault", AUTHORITY).add("cp1", CONTROL_PLANE, ETCD).add("worker", NODE)
    built.run()
    move(built)
    assert "as far as this run can tell" in built.run(without=["cp1"]).refusals["worker"]
    built.clock_offsets["cp1"] = 3600
    assert "as far as this run can tell" in built.run().refusals["worker"]
    assert OLD in (built.folder / "worker/kube-proxy.conf").read_text()
