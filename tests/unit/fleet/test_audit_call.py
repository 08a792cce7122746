"""In reconcile, the audit knows what the sync will write."""

from ansible_collections.keelson.cluster.plugins.module_utils.fleet.calls import audit_calls

CLUSTER = {
    "inventory_hostname": "prod",
    "ansible_play_hosts_all": ["prod"],
    "audit_packs": ["references"],
    "kms_files": ["secrets/*.yml"],
    "kms_namespace": "shop",
    "kms_secrets": [{"name": "db", "values": {"A": "hunter2"}}, {"path": "nameless"}],
}


def synced(**variables):
    (call,) = audit_calls({**CLUSTER, **variables})
    options = call.options(["synced_secrets", "synced_files", "synced_namespace"], {**CLUSTER, **variables})
    return {name.removeprefix("synced_"): value for name, value in options.items() if name.startswith("synced_")}


def test_it_gets_names_and_no_value():
    assert synced() == {"files": ["secrets/*.yml"], "namespace": "shop", "secrets": [{"name": "db"}]}


def test_its_own_variable_wins():
    assert synced(audit_synced_secrets=[])["secrets"] == []


def test_the_syncs_variables_are_read_only_for_the_pack_that_needs_them():
    assert synced(audit_packs=["schema"]) == {}
