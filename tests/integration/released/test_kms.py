"""What earlier releases stored for Secrets still opens."""

from functools import partial

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.prepare.crds import plan_crd
from ansible_collections.keelson.cluster.plugins.modules.cluster_prepare import DEFINITIONS
from tests.support.golden import SECOND, golden, restore
from tests.support.modules import actions, run_module


@pytest.fixture(autouse=True)
def no_resource_is_left(api):
    yield
    api.delete("/apis/secrets.lux.network/v1alpha1/namespaces/golden/kmssecrets")


def test_the_marks_on_secrets_and_workloads(tmp_path, sandbox, kms):
    restore(sandbox, tmp_path, golden("synced-objects.json"))
    entries = [{"name": "settings", "kind": "ConfigMap"}, {"name": "theirs", "merge": True}]
    options = {
        "kubeconfig": str(sandbox.admin_conf),
        "endpoint": kms.endpoint,
        "namespace": "golden",
        "set_name": "all",
    }
    options.update(secrets=[{**entry, "path": "db", "env": "dev"} for entry in entries], resources=True, prune=True)
    options.update(allowed_paths={"golden": "db"}, allow_old_values="golden/web")
    kms.put("db", "dev", {"A": b"second"})
    same = run_module("kms_secret_sync", **options)
    assert [row["kind"] for row in same["outcomes"] if row["action"] != "unchanged"] == ["KMSSecret"]  # Its status.
    kms.put("db", "dev", {"A": b"third"})
    options["secrets"].pop(0)
    changed = run_module("kms_secret_sync", **options)
    assert actions(changed) == {"db": "updated", "theirs": "updated", "web": "updated", "settings": "deleted"}


def test_the_crds():
    stored = {crd["spec"]["names"]["kind"]: crd for crd in golden("crds.json")}
    for definition in DEFINITIONS:
        outcome = plan_crd(definition, stored[definition.resource.kind]).outcome
        assert outcome.reasons in ((), ("an earlier release installed it",))


def test_the_marks_of_selectors_declared_labels_and_restarts(tmp_path, sandbox, api, vault):
    restore(sandbox, tmp_path, golden("kms/synced-objects.json", SECOND))
    api.patch("/api/v1/namespaces/golden-2", {"metadata": {"labels": {"golden": "2"}}})
    vault.put("secret/golden/db", {"A": "second"})
    entry = {"name": "db", "path": "secret/golden/db", "namespace_selector": "golden=2"}
    declared = {"labels": {"team": "shop"}, "annotations": {"example.com/note": "kept"}}
    sync = partial(run_module, "kms_secret_sync", kubeconfig=str(sandbox.admin_conf), set_name="all", **vault.options)
    assert actions(sync(secrets=[{**entry, **declared}])) == {"db": "unchanged"}

    assert actions(sync(secrets=[entry])) == {"db": "updated"}
    assert "team" not in api.get("/api/v1/namespaces/golden-2/secrets/db")["metadata"]["labels"]

    stalled = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    status = {"observedGeneration": 1, "replicas": 2, "updatedReplicas": 1, "conditions": [stalled]}
    api.patch("/apis/apps/v1/namespaces/golden-2/deployments/web/status", {"status": status})
    assert actions(sync(secrets=[entry]))["web"] == "failed"  # The restart is known to be ours.


def test_a_recorded_rotation_is_not_repeated(vault):
    stored = golden("kms/rotated-values.json", SECOND)
    for path, values in stored.items():
        vault.put(path, values)
    rotate = partial(run_module, "kms_secret", **vault.options, path="secret/golden/cache", generate=["PASSWORD"])
    assert actions(rotate(rotation="2026-Q4")) == {"PASSWORD": "unchanged"}
    assert actions(rotate(rotation="2027-Q1")) == {"PASSWORD": "updated"}
    assert actions(rotate(rotation="2026-Q4")) == {"PASSWORD": "unchanged"}
