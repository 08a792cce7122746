"""The richer KMSSecret and its inline twin: several targets, merges, replacement, pruning and tenants."""

from functools import partial

import pytest

from tests.support.identities import IDENTITY, MNEMONIC, NODE, READER, serve
from tests.support.leaks import leaks
from tests.support.modules import actions, run_module
from tests.support.objects import add_open_crd, remove_crd
from tests.support.proxy import status
from tests.support.syncs import VALUES, assert_refused, converge, granted

URL = {"URL": "db://{{ .USER.Value }}:{{ .PASSWORD.Value }}"}
RENDERED = {"URL": b"db://the-shop-account:correct-horse-battery"}


@pytest.fixture
def inline(sync, kms):
    kms.put("db", "dev", VALUES)

    def run(*, check=False, options=(), **entry):
        secrets = [{"name": "db", "path": "db", "env": "dev", **entry}]
        return sync(check=check, endpoint=kms.endpoint, secrets=secrets, **dict(options))

    return run


@pytest.fixture
def later_group(api, ns):
    yield add_open_crd(api, "kms.hanzo.ai/v1", "KMSSecret").format(ns.name)
    remove_crd(api, "kmssecrets.kms.hanzo.ai")


def test_one_resource_feeds_several_targets_from_one_fetch(sync, declare, ns, kms):
    resource = declare(
        managedSecretReference={"secretName": "", "secretType": "Opaque", "creationPolicy": "Orphan"},
        tokenSecretReference={"secretName": "", "secretNamespace": ""},
        managedKubeSecretReferences=[
            {"secretName": "url", "template": {"data": URL}, "creationPolicy": "Owner"},
            {"secretName": "all", "template": {"data": URL, "includeAllSecrets": True}},
        ],
        managedKubeConfigMapReferences=[{"configMapName": "all"}],
    )
    result = converge(sync)
    assert (ns.data("url"), ns.data("all")) == (RENDERED, {**VALUES, **RENDERED})
    config_map = ns.api.get(f"{ns.core}/configmaps/all")
    assert (sorted(config_map["data"]), list(config_map["binaryData"])) == (["EMPTY", "PASSWORD", "USER"], ["BLOB"])
    assert ns.secret("url")["metadata"]["ownerReferences"][0]["uid"] == resource["metadata"]["uid"]
    assert "ownerReferences" not in ns.secret("all")["metadata"]
    assert len(kms.requests) == (2 + 2 + 1) * (1 + len(VALUES))  # The two runs with something to write read twice.
    assert not leaks([result, ns.condition("db")], {"password": VALUES["PASSWORD"]})

    ns.api.patch(f"{ns.kms_secrets}/db", {"spec": {"managedKubeSecretReferences": [{"secretName": "url"}]}})
    converge(sync)
    assert "ownerReferences" not in ns.secret("url")["metadata"]


def test_the_later_group_with_each_resources_own_identity(sync, ns, kms, later_group):
    options = serve(kms, "signed")
    kms.put("anywhere", "dev", VALUES)
    ns.add_secret("db-mnemonic", {"mnemonic": f"{MNEMONIC}\n".encode()})
    ns.add_secret("db", {"USER": b"old"}, {"annotations": {"secrets.lux.network/version": "1"}})
    scope = {"envSlug": "dev", "secretsPath": "anywhere", "projectSlug": "x"}
    spec = {
        "servicePath": "test/reader",
        "authentication": {"universalAuth": {"credentialsRef": {"secretName": "x"}, "secretsScope": scope}},
        "managedSecretReference": {"secretName": "db"},
    }
    ns.api.post(
        later_group, {"apiVersion": "kms.hanzo.ai/v1", "kind": "KMSSecret", "metadata": {"name": "db"}, "spec": spec}
    )
    assert_refused(sync, ns, "may not read path 'anywhere'", **options)
    sync = partial(sync, allowed_paths={"*": ["anywhere", "{namespace}"]})
    converge(sync, **options, node_id="awx")
    assert (ns.data("db"), set(kms.gate.callers), "awx" in kms.node_ids) == (VALUES, {READER}, False)
    assert ns.api.get(f"{later_group}/db")["status"]["conditions"][0]["type"] == "kms.hanzo.ai/ReadyToSyncSecrets"

    assert not sync(prune=True, api_groups=["secrets.lux.network"])["changed"]
    ns.add_kms_secret("db", kms.endpoint, scope={"secretsPath": ns.name})
    assert_refused(sync, ns, "2 sources name it", **options)


def test_an_invented_mnemonic_lifts_no_bound(sync, declare, ns, kms):
    declare(servicePath="x")
    ns.add_secret("db-mnemonic", {"mnemonic": b"zoo " * 11 + b"wrong"})
    assert_refused(sync, ns, "only the sealed protocol", **serve(kms, "sealed"), **IDENTITY)
    assert_refused(sync, ns, "has not enrolled", **serve(kms, "signed"))


def test_two_sets_merge_from_one_path(inline, ns):
    ns.add_secret("db", {})
    merges = [partial(inline, merge=True, keys=[key], options={"set_name": key.lower()}) for key in ("USER", "BLOB")]
    assert [merge()["changed"] for merge in merges * 2] == [True, True, False, False]


def test_inline_entries_rename_template_and_choose_their_identity(inline, ns, kms):
    options = {name: value for name, value in serve(kms, "signed").items() if name != "endpoint"}
    entry = {"keys": ["USER", "PASSWORD"], "rename": {"USER": "user"}, "template": URL, "include_all": True}
    converge(partial(inline, options=options, service_path="test/reader"), **entry)
    assert ns.data("db") == {"user": VALUES["USER"], "PASSWORD": VALUES["PASSWORD"], **RENDERED}
    assert set(kms.gate.callers) == {READER}
    assert_refused(inline, ns, "two values the same key", options=options, rename={"USER": "PASSWORD"})
    assert_refused(inline, ns, "names 'TYPO'", options=options, rename={"TYPO": "x"})
    assert_refused(inline, ns, "exceed the 1 MiB", options=options, template={"A": "{{ .BLOB.Value }}" * 4097})


def test_a_merge_keeps_to_its_own_keys(inline, ns, kms):
    merge = partial(inline, merge=True)
    assert_refused(merge, ns, "nothing to merge into")
    ns.add_secret("db", {"THEIRS": b"1", "USER": b"theirs"}, type="example.com/theirs")
    assert_refused(merge, ns, "It has USER from elsewhere")
    kms.put("more", "dev", {"MORE": b"2"})
    converge(merge, keys=["PASSWORD", "EMPTY"])
    converge(merge, path="more")
    converge(merge, keys=["PASSWORD"])
    assert ns.data("db") == {"THEIRS": b"1", "USER": b"theirs", "PASSWORD": VALUES["PASSWORD"], "MORE": b"2"}
    metadata = ns.secret("db")["metadata"]
    assert "labels" not in metadata
    record = '{"entries":{"MORE":"dev:more","PASSWORD":"dev:db"},"format":1}'
    assert metadata["annotations"]["keelson.cluster/kms-merged"] == record

    converge(merge, state="absent")
    assert ns.data("db") == {"THEIRS": b"1", "USER": b"theirs", "MORE": b"2"}
    assert_refused(inline, ns, "Set `take_over` to delete it", state="absent")


def test_absent_deletes_ours_without_asking_the_kms(inline, ns, kms):
    inline()
    kms.node_ids.clear()
    assert actions(converge(inline, state="absent")) == {"db": "deleted"}
    assert (ns.secret("db"), kms.node_ids) == (None, [])


def test_only_path_can_select_a_deletion(inline, ns):
    inline()
    assert actions(converge(inline, state="absent", options={"only_path": "db"})) == {"db": "deleted"}


def test_replacement_on_request_keeps_labels_and_is_rehearsed(inline, ns, kms, proxy):
    replace = partial(inline, options={"allow_replace": [f"{ns.name}/db"]}, type="example.com/new")
    inline()
    ns.api.patch(f"{ns.secrets}/db", {"immutable": True, "metadata": {"labels": {"team": "shop"}}})
    proxy.intercept = lambda r: status(403, "exceeded quota: few") if r.method == "POST" else None
    assert ("ResourceQuota few" in replace()["msg"], ns.secret("db")["type"]) == (True, "Opaque")

    proxy.intercept = lambda request: None
    converge(replace)
    secret = ns.secret("db")
    assert (secret["type"], secret["immutable"], secret["metadata"]["labels"]["team"]) == (
        "example.com/new",
        True,
        "shop",
    )

    kms.put("db", "dev", {"USER": b"new"})
    proxy.intercept = lambda r: status(400) if r.method == "POST" and r.is_write else None
    half = replace()
    assert (half["changed"], "deleted, but not made anew" in half["msg"]) == (True, True)


def test_pruning_takes_only_what_has_truly_lost_its_source(sync, declare, ns, kms, proxy, new_namespace):
    other = new_namespace()
    for name in ("gone", "unselected", "broken", "retargeted"):
        declare(name)
    declare("elsewhere", into=other, target={"secretNamespace": ns.name})
    run_module("kms_secret_sync", host=proxy.url, allow_cross_namespace=True, **granted(kms))
    sync(endpoint=kms.endpoint, secrets=[{"name": "inline", "path": "gone", "env": "dev"}])
    ns.api.delete(f"{ns.kms_secrets}/gone")
    for name, target in (("broken", "NOT A NAME"), ("retargeted", "new")):
        ns.api.patch(f"{ns.kms_secrets}/{name}", {"spec": {"managedSecretReference": {"secretName": target}}})

    assert not sync(label_selector="only=me")["changed"]
    assert actions(sync(prune=True, only_path="unselected")) == {"unselected": "unchanged"}
    assert "No source reads at or below" in sync(only_path="typo")["msg"]
    marks = {key: ns.secret("gone")["metadata"][key] for key in ("labels", "annotations")}
    ns.add_secret("a-copy", VALUES, marks)
    assert actions(converge(sync, label_selector="only=me", prune=True)) == {"gone": "deleted"}

    kms.allows = lambda node_id, path: False
    assert sync(prune=True)["summary"]["deleted"] == 0
    kms.allows = lambda node_id, path: True
    assert [name for name, action in actions(sync(prune=True)).items() if action == "deleted"] == ["retargeted"]


def test_a_resource_that_is_edited_during_the_run_keeps_its_old_secret(sync, declare, ns, kms):
    declare()
    sync()

    def retarget(_node_id, _path):
        return ns.api.patch(f"{ns.kms_secrets}/db", {"spec": {"managedSecretReference": {"secretName": "new"}}})

    kms.allows = retarget
    sync(prune=True)
    assert (ns.data("db"), ns.secret("new")) == (VALUES, None)
    assert actions(sync(prune=True)) == {"new": "created", "db": "deleted"}


def test_a_secret_that_a_broken_resource_names_is_not_pruned(sync, declare, ns):
    declare()
    sync()
    ns.api.delete(f"{ns.kms_secrets}/db")
    targets = [{"secretName": "db"}, {"secretName": "Bad_Name"}]
    declare("heir", managedSecretReference=None, managedKubeSecretReferences=targets)
    assert ("Bad_Name" in sync(prune=True)["msg"], ns.data("db")) == (True, VALUES)


def test_a_secret_that_a_finalizer_holds_is_neither_in_sync_nor_gone(inline, ns):
    inline()
    ns.api.patch(f"{ns.secrets}/db", {"metadata": {"finalizers": ["example.com/hold"]}})
    for is_changed in (True, False):
        result = inline(state="absent")
        assert "until its finalizers let it go: example.com/hold" in result["msg"]
        assert result["changed"] == is_changed
    assert_refused(inline, ns, "It is being deleted, and waits for the finalizers example.com/hold")
    ns.api.patch(f"{ns.secrets}/db", {"metadata": {"finalizers": None}})
    assert actions(inline()) == {"db": "created"}


def test_a_copy_of_our_secret_is_ours_only_while_it_follows_the_same_path(inline, ns, kms):
    inline()
    ns.add_secret(
        "copy", {"THEIRS": b"1"}, {key: ns.secret("db")["metadata"][key] for key in ("labels", "annotations")}
    )
    kms.put("other", "dev", {"A": b"1"})
    for entry in ({"path": "other"}, {"state": "absent"}):
        assert_refused(partial(inline, name="copy"), ns, "someone else's copy", name="copy", **entry)
    assert actions(converge(inline, name="copy")) == {"copy": "updated"}


def test_removing_a_merge_under_another_set_name_fails_for_what_stays(inline, ns):
    ns.add_secret("db", {})
    inline(merge=True, keys=["USER"])
    assert_refused(inline, ns, "so they stay: USER.", merge=True, state="absent", options={"set_name": "later"})
    converge(inline, merge=True, state="absent")
    assert ns.data("db") == {}


def test_a_merge_leaves_a_config_maps_binary_keys_where_they_are(inline, ns):
    ns.api.post(f"{ns.core}/configmaps", {"metadata": {"name": "db"}, "binaryData": {"theirs": "eA=="}})
    converge(inline, kind="ConfigMap", merge=True, keys=["USER"])
    config_map = ns.api.get(f"{ns.core}/configmaps/db")
    assert (config_map["binaryData"], list(config_map["data"])) == ({"theirs": "eA=="}, ["USER"])


def test_inline_secrets_are_pruned_within_their_set(sync, ns, kms):
    kms.put("/", "default", VALUES)
    sync = partial(sync, endpoint=kms.endpoint, prune=True)
    assert "Give them a `set_name`" in sync(secrets=[])["msg"]
    sync(set_name="one", secrets=[{"name": "a"}, {"name": "b"}, {"name": "failing"}])
    sync(set_name="two", secrets=[{"name": "c"}])
    result = sync(set_name="one", secrets=[{"name": "a"}, {"name": "failing", "keys": []}])
    assert actions(result) == {"a": "unchanged", "failing": "failed"}
    assert actions(sync(set_name="one", secrets=[{"name": "a"}], allow_deletion=f"{ns.name}/b")) == {
        "a": "unchanged",
        "b": "deleted",
        "failing": "deleted",
    }
    assert_refused(sync, ns, "declared in the set two", name="c", set_name="one", secrets=[{"name": "c"}], prune=False)


def test_by_default_a_resource_reads_only_the_namespaces_own_path_at_a_host_of_ours(sync, ns, kms):
    serve(kms, "signed")
    ns.add_kms_secret("db", kms.endpoint)
    kms.put(f"{ns.name}/db", "dev", VALUES)
    assert_refused(sync, ns, "may not read path 'db'", endpoint=kms.endpoint)
    assert_refused(sync, ns, "may not read path 'db'", **IDENTITY, endpoint=kms.endpoint)
    scope = {"universalAuth": {"secretsScope": {"secretsPath": f"{ns.name}/db"}}}
    ns.api.patch(f"{ns.kms_secrets}/db", {"spec": {"authentication": scope}})
    assert_refused(sync, ns, "is not among `allowed_hosts`")
    assert_refused(sync, ns, "is not among `allowed_hosts`", **IDENTITY)
    assert_refused(sync, ns, "is not among `allowed_hosts`", allowed_hosts=[f"https://{kms.endpoint}"])
    assert_refused(sync, ns, "is not among `allowed_hosts`", node_id="awx")
    assert kms.node_ids == []
    converge(sync, **IDENTITY, allowed_hosts=[kms.endpoint])
    assert (ns.data("db"), set(kms.gate.callers)) == (VALUES, {NODE})


@pytest.mark.parametrize(
    ("path", "env", "allowed"),
    [
        ("/team/db/", "dev", True),
        ("shared", "dev", True),
        ("shared", "prod", False),
        ("team-b", "dev", False),
        ("/", "team", False),
        ("team/../other", "dev", False),
        ("team", "x/y", False),
    ],
)
def test_allowed_paths_go_by_whole_segments(sync, declare, kms, path, env, allowed):
    declare(scope={"secretsPath": path, "envSlug": env})
    kms.put(path, env, VALUES)
    result = sync(allowed_paths={"test-*": ["team", "dev:shared"], "other": "/"})
    assert (result["failed"], bool(kms.requests)) == (not allowed, allowed)
