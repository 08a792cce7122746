from functools import partial

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.prepare import crds
from ansible_collections.keelson.cluster.plugins.modules import cluster_prepare
from tests.sandbox.faulty_http import LOSE_ANSWER, once
from tests.sandbox.processes import wait_until
from tests.support.modules import actions, reasons, run_module
from tests.support.objects import CRDS, RBAC, remove_crd
from tests.support.playbooks import run_playbook
from tests.support.syncs import granted

CRD = "kmssecrets.secrets.lux.network"
BINDING = "kubeadm:cluster-admins"
BINDING_PATH = f"/apis/{RBAC}/v1/clusterrolebindings/{BINDING}"
OPEN_SCHEMA = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}


@pytest.fixture
def prepare(api, proxy):
    """On a cluster without the CRD and the binding, which are put back afterwards."""

    def clear():
        proxy.intercept = lambda request: None
        remove_crd(api, CRD)
        api.delete(BINDING_PATH)

    run = partial(run_module, "cluster_prepare", host=proxy.url, bind_admins=True)
    clear()
    yield run
    clear()
    assert not run()["failed"]


def test_the_playbook_gives_admin_conf_its_rights(prepare, sandbox, api):
    as_admin = partial(run_module, "kms_secret_sync", kubeconfig=str(sandbox.admin_conf))
    assert (
        "User 'kubernetes-admin' may not list"
        in as_admin(restart=True, secrets=[{"name": "a", "namespace": "default"}])["msg"]
    )
    assert run_playbook("prepare", sandbox.inventory, "--check").changed == ["cp1"]
    assert api.get(BINDING_PATH) is api.get(f"{CRDS}/{CRD}") is None
    assert run_playbook("prepare", sandbox.inventory).changed == ["cp1"]
    assert not as_admin()["failed"]
    assert not prepare()["changed"]


def test_a_control_plane_without_super_admin_conf_is_prepared_with_admin_conf(prepare, sandbox, api):
    account = "/api/v1/namespaces/keelson-system/serviceaccounts/keelson-drift"
    assert run_playbook("prepare", sandbox.inventory).ok
    api.delete(account)
    kept = (sandbox.root / "super-admin.conf").rename(sandbox.folder / "kept.conf")
    try:
        assert run_playbook("prepare", sandbox.inventory).changed == ["cp1"]
    finally:
        kept.rename(sandbox.root / "super-admin.conf")
    assert api.get(account)


def test_without_control_plane_hosts_the_playbook_installs_only_the_crds(prepare, proxy, api):
    assert "keelson.cluster.prepare installs ours" in run_module("kms_secret_sync", host=proxy.url)["msg"]
    assert run_playbook("prepare", variables={"cluster_connection": {"host": proxy.url}}).changed == ["localhost"]
    assert api.get(f"{CRDS}/{CRD}")
    assert api.get(BINDING_PATH) is None


def test_a_lost_answer_is_still_reported_as_a_change(prepare, proxy):
    proxy.intercept = once(LOSE_ANSWER, lambda request: request.is_write)
    assert actions(prepare())[BINDING] == "created"


def test_someone_elses_crd_stays_and_is_used_without_a_status(prepare, api, ns, kms, proxy):
    spec = {
        "group": "secrets.lux.network",
        "scope": "Namespaced",
        "names": {"kind": "KMSSecret", "plural": "kmssecrets"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": OPEN_SCHEMA}],
    }
    theirs = api.post(CRDS, {"metadata": {"name": CRD}, "spec": spec})
    assert reasons(prepare(), CRD) == "left alone, since someone else installed it"
    assert api.get(f"{CRDS}/{CRD}")["spec"] == theirs["spec"]

    wait_until(lambda: api.is_up(ns.kms_secrets) and api.is_up("/apis/secrets.lux.network/v1alpha1"), "the CRD")
    kms.put("db", "dev", {"A": b"1"})
    ns.add_kms_secret("db", kms.endpoint)
    proxy.seen.clear()
    assert [run_module("kms_secret_sync", host=proxy.url, **granted(kms))["changed"] for _ in range(2)] == [True, False]
    assert [request.path for request in proxy.writes] == [ns.secrets]


def test_our_crd_is_left_alone_once_someone_has_edited_it(prepare, api):
    prepare()
    version = {**api.get(f"{CRDS}/{CRD}")["spec"]["versions"][0], "schema": OPEN_SCHEMA}
    api.patch(f"{CRDS}/{CRD}", {"spec": {"versions": [version]}})
    assert reasons(prepare(), CRD) == "left alone, since someone else has edited it"


def test_a_later_release_upgrades_our_crd_and_an_earlier_one_does_not_undo_that(prepare, monkeypatch):
    prepare()
    ours = cluster_prepare.DEFINITIONS[0]
    with monkeypatch.context() as later:
        later.setattr(crds, "REVISION", crds.REVISION + 1)
        definition = crds.Definition(ours.resource, [{**ours.versions[0], "schema": OPEN_SCHEMA}])
        later.setattr(cluster_prepare, "DEFINITIONS", [definition])
        assert [actions(prepare())[CRD] for _ in range(2)] == ["updated", "unchanged"]
    assert reasons(prepare(), CRD) == "left alone, since a later release installed it"


def test_a_disarmed_admin_binding_is_not_rearmed(prepare, api):
    prepare()
    api.patch(BINDING_PATH, {"subjects": None})
    assert actions(prepare())[BINDING] == "failed"
    assert "subjects" not in api.get(BINDING_PATH)
