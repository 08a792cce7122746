"""kms_secret_sync against the real API server."""

import ssl
from functools import partial

import pytest

from tests.sandbox.faulty_http import LOSE_ANSWER, RESET, once
from tests.sandbox.kms import GET, FakeKms
from tests.support.leaks import leaks
from tests.support.modules import actions, reasons, run_module, run_module_apart
from tests.support.proxy import status
from tests.support.syncs import VALUES, assert_refused, converge, granted, writes_a_secret

OPERATOR = {"app.kubernetes.io/managed-by": "lux-kms-operator", "kmssecret.secrets.lux.network/source": "db"}


def test_a_day_in_the_life(sync, declare, ns, kms, proxy):
    declare()
    planned = sync(check=True)
    assert (planned["changed"], proxy.writes) == (True, [])

    first = sync()
    assert (first["outcomes"], first["diff"]) == (planned["outcomes"], planned["diff"])
    assert actions(first) == {"db": "created"}
    assert ns.data("db") == VALUES

    proxy.seen.clear()
    again = sync()
    assert (again["changed"], again["diff"], actions(again), proxy.writes) == (False, [], {"db": "unchanged"}, [])

    kms.put("db", "dev", {"PASSWORD": b"a-rotated-password", "NEW": b"a-brand-new-value"})
    del kms.values["db", "dev"]["USER"]
    rotated = sync()
    assert rotated["outcomes"][0]["reasons"] == ["keys added: NEW", "keys changed: PASSWORD", "keys removed: USER"]
    assert "  PASSWORD: (changed)\n" in rotated["diff"][0]["after"]
    assert ns.data("db") == kms.values["db", "dev"]

    ns.api.patch(f"{ns.secrets}/db", {"data": {"HAND": "eA=="}})
    assert reasons(sync(), "db") == "keys removed: HAND"
    planted = {key: value for key, value in {**VALUES, **kms.values["db", "dev"]}.items() if value}
    assert not leaks([planned, first, rotated, ns.secret("db")["metadata"]], planted)


def test_every_namespace_is_synced_with_the_operators_defaults(proxy, kms, ns, new_namespace):
    kms.put("/", "default", {"A": b"1"})
    spaces = [ns, new_namespace()]
    for space in spaces:
        space.add_kms_secret(
            "db", kms.endpoint, scope={"envSlug": None, "secretsPath": None}, labels={"in": space.name}
        )
    assert (
        run_module("kms_secret_sync", host=proxy.url, label_selector=f"in={ns.name}", **granted(kms))["summary"][
            "created"
        ]
        == 1
    )
    assert run_module("kms_secret_sync", host=proxy.url, **granted(kms))["summary"]["created"] == 1
    assert [(space.secret("db")["type"], space.data("db")) for space in spaces] == [("Opaque", {"A": b"1"})] * 2


def test_endpoint_and_zap_port_override_host_api(sync, ns, kms):
    kms.put("db", "dev", VALUES)
    ns.add_kms_secret("db", "http://127.0.0.1:80/api")
    sync = partial(sync, **granted(kms))
    assert actions(sync(check=True, zap_port=kms.port)) == {"db": "created"}
    ns.api.patch(f"{ns.kms_secrets}/db", {"spec": {"hostAPI": "not an address"}})
    assert actions(sync(endpoint=kms.endpoint)) == {"db": "created"}


def test_inline_secrets_need_only_rights_on_secrets_in_their_namespace(sandbox, ns, kms, declare):
    declare("ignored")
    kms.put("tls", "prod", {"tls.crt": b"c", "tls.key": b"k", "other": b"x"})
    entry = {"path": "tls", "env": "prod", "keys": ["tls.crt", "tls.key"]}
    sync = partial(
        run_module,
        "kms_secret_sync",
        kubeconfig=str(sandbox.admin_conf),
        api_key=ns.token(("", "secrets", "get create update")),
        endpoint=kms.endpoint,
        secrets=[{"name": f"web{n}", "namespace": ns.name, **entry} for n in range(12)],
    )
    assert (
        sync(check=True)["summary"]["created"] == sync()["summary"]["created"] == sync()["summary"]["unchanged"] == 12
    )
    assert ns.data("web0") == {"tls.crt": b"c", "tls.key": b"k"}
    assert len(kms.requests) == (2 + 2 + 1) * 2  # The two runs with something to write read twice.
    assert sync(secrets=[])["outcomes"] == []


def test_the_operators_secret_is_taken_over_in_place(sync, declare, ns):
    declare()
    theirs = {"labels": {**OPERATOR, "team": "shop"}, "annotations": {"note": "keep"}}
    before = ns.add_secret("db", {**VALUES, "DROPPED": b"x"}, theirs)
    assert reasons(sync(), "db") == "keys removed: DROPPED taken over from the operator"
    after = ns.secret("db")["metadata"]
    assert (after["uid"], after["labels"]["team"], after["annotations"]["note"]) == (
        before["metadata"]["uid"],
        "shop",
        "keep",
    )
    assert ns.data("db") == VALUES
    assert not sync()["changed"]


def test_a_half_restored_kms_needs_consent(sync, declare, ns, kms):
    declare()
    sync()
    kms.values["db", "dev"] = {"USER": b"only"}
    assert_refused(sync, ns, f"add {ns.name}/db to `allow_key_loss`")
    sync(allow_key_loss=[f"{ns.name}/db"])
    assert ns.data("db") == {"USER": b"only"}


def test_a_failed_get_deletes_no_key_and_fails_alone(sync, declare, ns, kms):
    declare()
    sync()
    declare("other", {"A": b"1"})
    kms.put("db", "dev", {"USER": b"new"})
    kms.intercept = lambda r: r.reply(2, {"error": "io"}) if (r.opcode, r.name) == (GET, "PASSWORD") else None
    result = assert_refused(sync, ns, "failed to read 'PASSWORD' at path 'db'")
    assert (result["changed"], actions(result, "Secret")) == (True, {"db": "failed", "other": "created"})


def test_an_empty_listing_empties_nothing(sync, declare, ns, kms):
    declare()
    sync()
    kms.values.clear()
    assert_refused(sync, ns, "holds nothing at path 'db' in env 'dev'", allow_key_loss=True)


def test_keys_are_honoured(sync, declare, ns):
    declare(scope={"keys": ["USER"], "projectSlug": "x"}, resyncInterval=60)
    sync()
    assert ns.data("db") == {"USER": VALUES["USER"]}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"scope": {"keys": []}}, "`keys` is empty"),
        ({"scope": {"keys": ["a b"]}}, "'a b' cannot be a key"),
        ({"scope": {"recursive": True}}, "cannot list what lies below"),
        ({"scope": {"recursive": "yes"}}, "recursive must be true or false"),
        ({"target": {"template": {"data": {"A": "{{ 7*7 }}"}}}}, "action at character 1 that is not supported"),
        ({"target": {"template": {"data": {"A": "{{ .NOPE.Value }}"}}}}, "has no 'NOPE'"),
        ({"target": {"template": {"includeAllSecrets": False}}}, "selects nothing"),
        ({"target": {"creationPolicy": "Merge"}}, "Use Orphan or Owner"),
        ({"target": {"immutable": True}}, "'spec.managedSecretReference.immutable' is not supported"),
        ({"authentication": {"awsIamAuth": {"identityId": "x"}}}, "awsIamAuth' is not supported"),
        ({"managedKubeSecretReferences": [{"secretName": "x"}]}, "It has both"),
        ({"managedKubeConfigMapReferences": ["x"]}, "must be a mapping"),
        ({"servicePath": "hanzo/admin"}, "needs the key 'mnemonic' of Secret"),
        ({"mnemonicSecretRef": {"secretName": "m", "secretNamespace": "kms"}}, "is in another namespace"),
        ({"target": {"secretName": "../../pods/x"}}, "cannot name a Secret"),
        ({"target": {"secretName": None}}, "secretName is missing"),
        ({"target": {"secretType": "kubernetes.io/tls"}}, "needs the key tls.crt"),
        ({"authentication": {}}, "secretsScope is missing"),
    ],
)
def test_a_resource_that_cannot_be_honoured_writes_nothing(sync, declare, ns, fields, expected):
    declare(**fields)
    assert_refused(sync, ns, expected)
    assert expected in ns.condition("db")["message"]


def test_a_secret_that_is_not_ours(sync, declare, ns, kms):
    declare()
    ns.add_secret("db", {"THEIRS": b"1"}, {"labels": {"app.kubernetes.io/managed-by": "Helm"}})
    assert_refused(sync, ns, "is not ours. Set `take_over`")
    assert kms.requests == []
    sync(take_over=True)
    assert (ns.data("db"), ns.secret("db")["metadata"]["labels"]["app.kubernetes.io/managed-by"]) == (VALUES, "Helm")
    assert actions(sync()) == {"db": "unchanged"}


def test_a_target_in_another_namespace(sync, declare, new_namespace):
    other = new_namespace()
    declare(target={"secretNamespace": other.name})
    assert_refused(sync, other, "`allow_cross_namespace`")
    sync(allow_cross_namespace=[f"{other.name}/*"])
    assert other.data("db") == VALUES


def test_a_refused_claim_from_another_namespace_does_not_block_the_owner(proxy, declare, ns, kms, new_namespace):
    declare()
    declare("thief", {"A": b"1"}, into=new_namespace(), target={"secretName": "db", "secretNamespace": ns.name})
    assert run_module("kms_secret_sync", host=proxy.url, **granted(kms))["summary"]["failed"] == 1
    assert ns.data("db") == VALUES


def test_two_sources_for_one_target_even_when_a_run_sees_only_one(sync, declare, ns, kms):
    declare()
    sync()
    declare("rival", {**VALUES, "USER": b"rival"}, target={"secretName": "db"}, labels={"only": "me"})
    assert_refused(sync, ns, "2 sources name it", take_over=True)
    assert_refused(sync, ns, f"and KMSSecret {ns.name}/db name it", take_over=True, label_selector="only=me")
    inline = {"secrets": [{"name": "db", "path": "rival", "env": "dev"}], "endpoint": kms.endpoint}
    assert_refused(sync, ns, f"and KMSSecret {ns.name}/db name it", **inline)

    ns.api.delete(f"{ns.kms_secrets}/db")
    assert actions(sync()) == {"db": "updated"}
    assert ns.data("db")["USER"] == b"rival"


@pytest.mark.parametrize(
    ("fields", "expected"), [({"type": "example.com/x"}, "a type cannot change"), ({"immutable": True}, "is immutable")]
)
def test_what_kubernetes_cannot_update_is_explained(sync, declare, ns, fields, expected):
    declare()
    ns.add_secret("db", {"USER": b"old"}, {"labels": OPERATOR}, **fields)
    assert_refused(sync, ns, expected)


@pytest.mark.parametrize("exists", [True, False])
def test_an_overlapping_run_cannot_restore_an_old_value(sync, declare, ns, kms, proxy, sandbox, exists):
    declare()
    if exists:
        sync()
    kms.put("db", "dev", {"PASSWORD": b"old"})

    def rotate_and_let_another_run_win():
        kms.put("db", "dev", {"PASSWORD": b"new"})
        assert run_module_apart(
            "kms_secret_sync", kubeconfig=str(sandbox.admin_conf), namespace=ns.name, **granted(kms)
        )["changed"]

    proxy.intercept = once(rotate_and_let_another_run_win, writes_a_secret)
    result = sync()
    assert (actions(result), result["changed"]) == ({"db": "unchanged"}, False)
    assert ns.data("db")["PASSWORD"] == b"new"


def test_secrets_are_read_before_the_kms(sync, declare, kms, proxy):
    declare()
    kms_requests_at_read = []
    proxy.intercept = lambda r: (
        kms_requests_at_read.append(len(kms.requests)) if r.path.endswith("/secrets/db") else None
    )
    sync()
    assert kms_requests_at_read == [0]


def test_endless_conflicts_end(sync, declare, ns, proxy):
    declare()
    proxy.intercept = lambda request: status(409) if writes_a_secret(request) else None
    assert "keeps changing it" in sync()["msg"]
    assert sum(map(writes_a_secret, proxy.seen)) == 5


def test_a_name_that_cannot_be_a_key_is_left_out_only_with_consent(sync, declare, ns):
    name = "n" * 100
    declare(name, {"GOOD": b"1", "not a key": b"2"})
    assert_refused(sync, ns, "'not a key' cannot be a key of a Secret", name=name)
    sync = partial(sync, allow_skipped_names=f"{ns.name}/{name}")
    assert converge(sync)["warnings"] == []
    assert ns.data(name) == {"GOOD": b"1"}


def test_the_size_limit_is_kubernetes_own(sync, declare, ns, kms):
    declare(values={"A": bytes(2**19), "B": bytes(2**19)})
    assert actions(sync()) == {"db": "created"}
    kms.put("db", "dev", {"C": b"1"})
    assert_refused(sync, ns, "exceed the 1 MiB")


def test_the_status_follows_and_is_written_only_when_it_changes(sync, declare, ns, kms, proxy):
    declare()
    foreign = {"type": "Other", "status": "True"}
    ns.api.patch(f"{ns.kms_secrets}/db/status", {"status": {"conditions": [foreign]}})
    for is_up, verdict in ((True, ("True", "OK")), (False, ("False", "Error")), (True, ("True", "OK"))):
        kms.allows = lambda node_id, path, is_up=is_up: is_up
        assert sync(check=True)["outcomes"] == sync()["outcomes"]
        condition = ns.condition("db")
        assert (condition["status"], condition["reason"], condition["observedGeneration"]) == (*verdict, 1)
        proxy.seen.clear()
        assert (sync()["changed"], proxy.writes) == (False, [])
    assert ns.api.get(f"{ns.kms_secrets}/db")["status"]["conditions"][0] == foreign


def test_ipv6_and_https(sync, ns, sandbox):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sandbox.root / "pki/etcd/server.crt", sandbox.root / "pki/etcd/server.key")
    with FakeKms("::1", tls=context) as kms:
        kms.put("db", "dev", VALUES)
        ns.add_kms_secret("db", f"https://{kms.endpoint}")
        sync = partial(sync, allowed_hosts=[f"https://{kms.endpoint}"], allowed_paths={"*": "db"})
        assert_refused(sync, ns, f"The KMS at [::1]:{kms.port} has a certificate that `kms_ca_cert` rejects")
        sync(kms_ca_cert=str(sandbox.root / "pki/etcd/ca.crt"))
        assert ns.data("db") == VALUES
        ns.add_secret("ca", {"ca.crt": (sandbox.root / "pki/etcd/ca.crt").read_bytes()})
        ns.api.patch(f"{ns.kms_secrets}/db", {"spec": {"tls": {"caRef": {"secretName": "ca", "key": "ca.crt"}}}})
        assert actions(sync(), "Secret") == {"db": "unchanged"}


@pytest.mark.parametrize("fault", [LOSE_ANSWER, RESET, status(500), status(429)])
def test_a_spoiled_write_still_ends_right_and_is_reported(sync, declare, ns, kms, proxy, fault):
    declare()
    for action in ("created", "updated"):
        kms.put("db", "dev", {"USER": action.encode()})
        proxy.intercept = once(fault, writes_a_secret)
        assert actions(sync()) == {"db": action}
        assert ns.data("db")["USER"] == action.encode()


def test_an_api_error_that_quotes_the_secret_is_not_passed_on(sync, declare, ns, proxy):
    declare()
    proxy.intercept = lambda r: status(400, f"cannot decode {r.body.decode()}") if writes_a_secret(r) else None
    result = sync()
    assert "withheld" in result["msg"]
    assert not leaks([result, ns.condition("db")], {"password": VALUES["PASSWORD"]})


def test_a_missing_namespace_passes_a_dry_run_with_a_warning(sync, kms):
    kms.put("/", "default", VALUES)
    options = {"secrets": [{"name": "db", "namespace": "not-yet"}], "endpoint": kms.endpoint}
    planned = sync(check=True, **options)
    assert actions(planned) == {"db": "created"}
    assert "namespace does not exist yet" in planned["warnings"][0]
    assert "Namespace not-yet does not exist" in sync(**options)["msg"]


def test_a_dry_run_foresees_a_namespace_that_is_being_deleted(sync, declare, ns):
    declare()
    ns.api.delete(ns.core)
    assert_refused(sync, ns, f"Namespace {ns.name} is being deleted")


def test_a_path_can_be_edited_but_two_tasks_cannot_overwrite_each_other(sync, ns, kms):
    def task(path, **options):
        kms.put(path, "default", {"A": path.encode()})
        return sync(secrets=[{"name": "db", "path": path}], endpoint=kms.endpoint, **options)

    converge(partial(task, "a"))
    converge(partial(task, "b"))
    assert_refused(partial(task, "a"), ns, "two tasks may be overwriting each other")
    converge(partial(task, "a"), take_over=f"{ns.name}/db")
    assert (task("a")["failed"], ns.data("db")) == (False, {"A": b"a"})
