"""What is particular to Vault, against the real server: versions, logins, policies and outages."""

import json
import secrets
from functools import partial

import pytest

from tests.sandbox.faulty_http import LOSE_ANSWER, RESET, once
from tests.sandbox.processes import wait_until
from tests.sandbox.vault import Vault, refusal
from tests.support.leaks import leaks
from tests.support.modules import actions, run_module, run_module_apart
from tests.support.playbooks import run_playbook
from tests.support.syncs import assert_refused, converge

READER = {"secret/data/*": "read"}


@pytest.fixture
def path(vault, ns):
    vault.put(f"secret/{ns.name}/db", {"PASSWORD": "the-first-password"})
    return f"secret/{ns.name}/db"


@pytest.fixture
def entry(sync, vault, vault_proxy, path):
    def run(*, check=False, options=(), **fields):
        options = {"vault_addr": vault_proxy.url, **(dict(options) or {"vault_token": vault.token})}
        return sync(check=check, secrets=[{"name": "db", "store": "vault", "path": path, **fields}], **options)

    return run


def reads_a_secret(request):
    return request.method == "GET" and "/data/" in request.path


def test_a_pinned_version_rolls_back(entry, vault, path, ns):
    vault.put(path, {"PASSWORD": "the-second-password"})
    for version, password in (
        (None, b"the-second-password"),
        (1, b"the-first-password"),
        (None, b"the-second-password"),
    ):
        assert (converge(entry, version=version)["warnings"], ns.data("db")) == ([], {"PASSWORD": password})
    assert_refused(entry, ns, "holds nothing at version 3 of path", version=3)
    assert_refused(entry, ns, "keeps no versions", version=1, path="old/kv/db")
    assert_refused(entry, ns, "keeps no versions", version=1, store="zap")


def test_a_deleted_version_fails_and_is_not_written_over(entry, vault, path, ns):
    entry()
    vault.call("DELETE", path.replace("secret/", "secret/data/"))
    assert_refused(entry, ns, f"Version 1 of '{path}' in Vault was deleted")
    assert "was deleted" in run_module("kms_secret", **vault.options, path=path, generate=["PASSWORD"])["msg"]
    vault.call("PUT", path.replace("secret/", "secret/destroy/"), {"versions": [1]})
    assert_refused(entry, ns, "was destroyed", version=1)


def test_values_that_are_no_strings_become_json_and_survive_a_write(entry, vault, path, ns):
    stored = {"port": 5432, "ratio": 1.5, "on": True, "none": None, "more": {"b": [1, "<"], "a": "é"}}
    vault.put(path, stored)
    converge(entry)
    expected = {"port": "5432", "ratio": "1.5", "on": "true", "none": "", "more": '{"a":"é","b":[1,"<"]}'}
    assert ns.data("db") == {key: text.encode() for key, text in expected.items()}
    write = partial(run_module, "kms_secret", **vault.options, path=path)
    assert actions(write(values={"port": "5432", "new": "x"})) == {"new": "created", "port": "unchanged"}
    assert vault.get(path) == {**stored, "new": "x"}
    assert "Vault holds only text" in write(base64_values={"blob": "/w=="})["msg"]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("shop/db", "has no engine at 'shop/db'"),
        ("secret/data/shop/db", "without the /data/"),
        ("cubbyhole/db", "is not a KV engine"),
        ("sys/mounts", "is not a KV engine"),
        ("secret/a/../b", "is no path in Vault"),
        ("/", "is no path in Vault"),
        pytest.param("secret/" + "é" * 400, "more than 2000 characters in a URL", id="too long"),
    ],
)
def test_a_wrong_path_is_explained(entry, ns, wrong, cause):
    assert_refused(entry, ns, cause, path=wrong)


def test_no_secret_is_created_at_a_path_from_a_policy(vault, ns):
    write = partial(run_module, "kms_secret", **vault.options, path=f"secret/data/{ns.name}", generate=["PASSWORD"])
    assert all("without the /data/" in write(check=check)["msg"] for check in (True, False))
    vault.call("POST", f"secret/data/data/{ns.name}", {"data": {"A": "1"}})
    assert actions(write(rotation="Q1")) == {"PASSWORD": "created"}


def test_the_documented_policy_allows_a_recursive_read(entry, vault, ns):
    data = f"secret/data/{ns.name}"
    token = vault.new_token({data: "read", f"{data}/*": "read", f"secret/metadata/{ns.name}/*": "list"})
    converge(entry, path=f"secret/{ns.name}", recursive=True, options={"vault_token": token})
    assert ns.data("db") == {"PASSWORD": b"the-first-password"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"generate": ["A"], "rotation": 2026.10}, "is not a string. Quote it"),
        ({"env_file": "A=1\n", "keys": []}, "`keys` is empty"),
        ({"env_file": "KEY=bG9uZyB2\nYWx1ZQ==\n"}, "looks like the end of a base64 value"),
        ({"env_file": "KEY=bG9uZyB2\r\nYWx1ZXM=\r\n"}, "looks like the end of a base64 value"),
    ],
)
def test_a_write_that_would_do_something_else_than_was_meant_is_refused(vault, path, tmp_path, options, cause):
    if "env_file" in options:
        (tmp_path / ".env").write_text(options["env_file"])
        options = {**options, "env_file": str(tmp_path / ".env")}
    result = run_module("kms_secret", **vault.options, path=path, **options)
    assert (cause in result["msg"], "YWx1Z" in json.dumps(result)) == (True, False)
    assert vault.get(path) == {"PASSWORD": "the-first-password"}


def test_a_comment_after_an_empty_value_is_not_imported(vault, path, tmp_path):
    (tmp_path / ".env").write_text("EMPTY= # fill ${ME} in\nHASH=#1\nQUOTED= '# 2'\nTEXT=a= # three\n")
    assert run_module("kms_secret", **vault.options, path=path, env_file=str(tmp_path / ".env"))["warnings"] == []
    assert vault.get(path) == {
        "PASSWORD": "the-first-password",
        "EMPTY": "",
        "HASH": "#1",
        "QUOTED": "# 2",
        "TEXT": "a=",
    }


def test_only_path_reaches_the_recursive_sources_above_it_and_still_knows_a_typo(sync, vault, path, ns):
    above = {"path": f"secret/{ns.name}", "recursive": True}
    ns.add_kms_secret("resource", "", scope={"secretsPath": above["path"], "recursive": True})
    entries = [{"name": "entry", **above}, {"name": "joined", "sources": [above]}]
    unrelated = {"name": "unrelated", "path": above["path"]}
    sync = partial(sync, **vault.options, resources=True, secrets=[*entries, unrelated])
    assert "No source reads at or below" in sync(only_path=f"{path}-typo")["msg"]
    assert actions(converge(sync, only_path=path)) == dict.fromkeys(["entry", "joined", "resource"], "created")


def test_a_path_stays_text(entry, vault, path, ns):
    vault.put(f"{path}%20%23%3F%252e", {"A": "1"})
    converge(entry, path=f"/{path} #?%2e//")
    assert ns.data("db") == {"A": b"1"}


def test_a_resource_is_kept_to_its_namespaces_path_and_cannot_steer_the_token(sync, vault, vault_proxy, path, ns):
    sync = partial(sync, **vault.options)
    vault.put(path, {"PASSWORD": "the-second-password"})
    ns.add_kms_secret("db", vault_proxy.url, scope={"secretsPath": path, "version": 1})
    converge(sync)
    assert (ns.data("db"), vault_proxy.seen) == ({"PASSWORD": b"the-first-password"}, [])
    assert_refused(sync, ns, "may not read path", allowed_paths={"*": "dev:/"})
    for other, cause in (("secret/other/db", "may not read path"), (f"secret/{ns.name}/../other", "is no path")):
        scope = {"universalAuth": {"secretsScope": {"secretsPath": other}}}
        ns.api.patch(f"{ns.kms_secrets}/db", {"spec": {"authentication": scope}})
        assert_refused(sync, ns, cause)


def test_one_entry_draws_on_both_stores(sync, vault, kms, path, ns):
    kms.put("db", "dev", {"USER": b"shop"})
    sources = [{"path": path}, {"store": "zap", "path": "db", "env": "dev"}]
    converge(sync, **vault.options, endpoint=kms.endpoint, secrets=[{"name": "db", "sources": sources}])
    assert ns.data("db") == {"USER": b"shop", "PASSWORD": b"the-first-password"}


def test_a_dead_token_is_told_from_a_forbidding_policy(entry, vault, path, ns):
    entry()
    token = vault.new_token({"secret/data/other": "read"}, ttl="2s")
    api_path = path.replace("secret/", "secret/data/")
    assert_refused(entry, ns, f"forbids us to read '{api_path}' (403). Grant read", options={"vault_token": token})
    wait_until(lambda: "has expired" in entry(options={"vault_token": token})["msg"], "the token to expire", 10)
    assert_refused(entry, ns, "does not accept our token", options={"vault_token": token})


def test_an_app_role_logs_in_once_and_leaves_no_token(entry, vault, vault_proxy, path, ns):
    login = vault.new_app_role(READER, secret_id_num_uses=1)
    tokens = vault.call("LIST", "auth/token/accessors")["data"]["keys"]
    sources = [{"path": path}, {"path": path, "rename": {"PASSWORD": "AGAIN"}}]
    assert actions(entry(options=login, path="/", sources=sources)) == {"db": "created"}
    assert set(vault.call("LIST", "auth/token/accessors")["data"]["keys"]) <= set(tokens)
    result = assert_refused(entry, ns, "refused our approle login (400)", options=login)
    assert not leaks(result, {"secret id": login["vault_secret_id"].encode()})


def test_a_token_that_dies_in_the_run_is_replaced_by_a_new_login(entry, vault, vault_proxy):
    def revoke():
        vault.call("POST", "auth/token/revoke", {"token": vault_proxy.seen[-1].headers["X-Vault-Token"]})

    vault_proxy.intercept = once(lambda: revoke() and None, reads_a_secret)
    assert actions(entry(options=vault.new_app_role(READER))) == {"db": "created"}
    assert sum(request.path.endswith("/login") for request in vault_proxy.seen) == 2


def test_a_service_account_logs_in_through_the_real_token_review(entry, vault, api, sandbox, ns):
    mount, reviewer = f"auth/{ns.name}", ns.token()
    vault.call("POST", f"sys/{mount}", {"type": "kubernetes"})
    subject = {"kind": "Group", "name": f"system:serviceaccounts:{ns.name}"}
    binding = {"roleRef": {"kind": "ClusterRole", "name": "system:auth-delegator"}, "subjects": [subject]}
    api.post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {"metadata": {"name": ns.name}, **binding})
    cluster = {"kubernetes_host": api.url, "kubernetes_ca_cert": (sandbox.root / "pki/ca.crt").read_text()}
    vault.call("POST", f"{mount}/config", {**cluster, "token_reviewer_jwt": reviewer, "disable_local_ca_jwt": True})
    role = {"bound_service_account_names": ["*"], "bound_service_account_namespaces": [ns.name]}
    vault.call("POST", f"{mount}/role/sync", {**role, "token_policies": [vault.policy(READER)]})
    login = {"vault_role": "sync", "vault_auth_mount": ns.name, "vault_jwt": ns.token()}
    result = assert_refused(entry, ns, "refused our kubernetes login", options={**login, "vault_role": "other"})
    assert not leaks(result, {"jwt": login["vault_jwt"].encode()})
    assert actions(converge(entry, options=login)) == {"db": "created"}


def test_the_variables_of_the_vault_command(sync, vault, vault_proxy, path, monkeypatch, tmp_path):
    sync = partial(sync, check=True, store="vault", secrets=[{"name": "db", "path": path}])
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "Set `vault_addr` or VAULT_ADDR" in sync()["msg"]
    monkeypatch.setenv("VAULT_ADDR", vault_proxy.url + "/")
    assert "Vault needs a login" in sync()["msg"]
    (tmp_path / ".vault-token").write_text(vault.token + "\r\n")
    assert not sync()["failed"]
    monkeypatch.setenv("VAULT_TOKEN", "not-a-token")
    monkeypatch.setenv("VAULT_NAMESPACE", "team/a")
    assert "does not accept our token" in sync()["msg"]
    assert vault_proxy.seen[-1].headers["X-Vault-Namespace"] == "team/a"
    assert not sync(**vault.new_app_role(READER))["failed"]
    assert "Vault needs a login" in sync(vault_token="")["msg"]
    assert "takes one login" in sync(vault_token=vault.token, vault_role="sync")["msg"]
    assert "is not by `vault_role_id`" in sync(vault_secret_id="half")["msg"]
    assert "is not by `vault_role`" in sync(vault_jwt="half")["msg"]
    monkeypatch.setenv("VAULT_ROLE_ID", "second")
    assert "VAULT_TOKEN and VAULT_ROLE_ID are set" in sync()["msg"]


def test_tls_and_a_sealed_vault(programs, sync, ns, tmp_path, monkeypatch):
    with Vault(tmp_path, tls=True).running() as vault:
        vault.put("secret/db", {"A": "1"})
        sync = partial(sync, **vault.options, secrets=[{"name": "db", "path": "secret/db"}])
        assert_refused(sync, ns, "VAULT_CACERT holds its CA")
        assert_refused(sync, ns, "address, and http or https", vault_addr=vault.url.replace("https", "http"))
        assert_refused(sync, ns, "CA file cannot be read", vault_ca_cert=str(tmp_path / "missing"))
        monkeypatch.setenv("VAULT_CACERT", str(vault.ca_cert))
        converge(sync)
        vault.call("PUT", "sys/seal")
        assert_refused(sync, ns, "is sealed. Unseal it")


@pytest.mark.parametrize("fault", [refusal(429), refusal(412), (502, b"<html>", {}), RESET])
def test_a_passing_fault_is_retried(entry, vault_proxy, fault):
    vault_proxy.intercept = once(fault, reads_a_secret)
    assert actions(entry()) == {"db": "created"}


def test_a_standby_sends_us_to_the_active_node(entry, vault, vault_proxy):
    vault_proxy.intercept = lambda request: (307, b"", {"Location": vault.url + request.path})
    assert actions(entry()) == {"db": "created"}


def test_a_vault_that_keeps_failing_is_given_up(sync, vault, vault_proxy):
    vault_proxy.intercept = lambda request: refusal(500, "it quotes hunter2") if reads_a_secret(request) else None
    entries = [{"name": f"db{number}", "path": f"secret/db{number}"} for number in range(200)]
    result = sync(**{**vault.options, "vault_addr": vault_proxy.url}, secrets=entries, kms_timeout=0.3)
    assert (result["summary"]["failed"], "hunter2" in json.dumps(result)) == (200, False)
    assert len({request.path for request in vault_proxy.seen}) < 50


@pytest.mark.parametrize("meanwhile", ["another run", "a lost answer"])
def test_a_rotation_happens_once_whatever_comes_between_its_read_and_its_write(vault, vault_proxy, path, meanwhile):
    options = {**vault.options, "path": path, "generate": ["PASSWORD"], "rotation": "Q1"}

    def rotate_elsewhere():
        assert run_module_apart("kms_secret", **options)["changed"]

    fault = LOSE_ANSWER if meanwhile == "a lost answer" else rotate_elsewhere
    vault_proxy.intercept = once(fault, lambda request: request.is_write and request.path.endswith("/db"))
    result = run_module("kms_secret", **{**options, "vault_addr": vault_proxy.url})
    assert (result["failed"], result["changed"]) == (False, meanwhile == "a lost answer")
    assert vault.call("GET", path.replace("secret/", "secret/metadata/"))["data"]["current_version"] == 2


def test_no_playbook_run_shows_a_value_or_a_login(sandbox, vault, vault_proxy, path, ns):
    planted = {"value": secrets.token_urlsafe(), **vault.new_app_role(READER), "root": vault.token}
    vault.put(path, {"PASSWORD": planted["value"]})
    variables = {
        "cluster_connection": {"kubeconfig": str(sandbox.admin_conf)},
        "kms_store": "vault",
        "kms_vault_addr": vault_proxy.url,
        "kms_secrets": [{"name": "db", "namespace": ns.name, "path": path}],
    }
    login = {f"kms_{name}": planted[name] for name in ("vault_role_id", "vault_secret_id")}
    runs = [run_playbook("reconcile", variables={**variables, **login})]
    runs.append(run_playbook("reconcile", variables=variables, environment={"VAULT_TOKEN": vault.token}))
    vault_proxy.intercept = lambda request: refusal(400, request.body.decode())
    runs.append(run_playbook("reconcile", variables={**variables, **login}))
    assert [(run.ok, bool(run.changed)) for run in runs] == [(True, True), (True, False), (False, False)]
    del planted["vault_role_id"]
    planted.update({token: token for seen in vault_proxy.seen if (token := seen.headers.get("X-Vault-Token"))})
    assert [run.leaks({name: text.encode() for name, text in planted.items()}) for run in runs] == [[]] * 3
