"""The import of ExternalSecrets. The operator does not run, so the tests make the Secrets that its manual promises."""

import secrets
from functools import partial

import pytest

from tests.support.modules import actions, run_module
from tests.support.objects import add_open_crd, remove_crd
from tests.support.playbooks import run_playbook

PASSWORD = secrets.token_urlsafe()
VERSION = "external-secrets.io/v1"


def value(secret_key, name, **remote):
    return {"secretKey": secret_key, "remoteRef": {"key": "db", "property": name, **remote}}


EXPRESSIBLE = {
    "whole": ({"dataFrom": [{"extract": {"key": "db"}}]}, {"USER": "shop", "PASSWORD": PASSWORD}),
    "some": (
        {"data": [value("user", "USER"), value("again", "USER"), value("PASSWORD", "PASSWORD", version="1")]},
        {"user": "shop", "again": "shop", "PASSWORD": "first"},
    ),
    "templated": (
        {"data": [value("user", "USER")], "target": {"template": {"data": {"DSN": "user={{ .user | quote }}"}}}},
        {"DSN": 'user="shop"'},
    ),
    "rewritten": (
        {"dataFrom": [{"extract": {"key": "db"}, "rewrite": [{"regexp": {"source": "(.*)", "target": "DB_$1"}}]}]},
        {"DB_USER": "shop", "DB_PASSWORD": PASSWORD},
    ),
    "nested": (
        {"dataFrom": [{"extract": {"key": "more", "property": "login"}}], "data": [value("user", "USER")]},
        {"user": "shop", "port": "25"},
    ),
    "decoded": ({"data": [value("a.b", "encoded", key="more", decodingStrategy="Base64")]}, {"a.b": "plain"}),
}
INEXPRESSIBLE = {
    "found": ({"dataFrom": [{"find": {"name": {"regexp": ".*"}}}]}, "spec.dataFrom.find"),
    "json": ({"data": [value("all", None)]}, "has no property"),
    "aws": ({"data": [value("a", "a")], "secretStoreRef": {"name": "aws"}}, "is of aws"),
    "later": ({"data": [value("a", "USER")], "target": {"aLaterField": True}}, "spec.target.aLaterField"),
    "looping": ({"data": [value("a", "USER")], "target": {"template": {"data": {"A": "{{ range . }}"}}}}, "range"),
}


@pytest.fixture(scope="module")
def kinds(api):
    yield {kind: add_open_crd(api, VERSION, kind) for kind in ("ExternalSecret", "SecretStore")}
    for plural in ("externalsecrets", "secretstores"):
        remove_crd(api, f"{plural}.external-secrets.io")


@pytest.fixture
def add(kinds, ns, vault):
    def create(kind, name, spec):
        resource = {"apiVersion": VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
        ns.api.post(kinds[kind].format(ns.name), resource)

    def external_secret(name, spec, data=None):
        for remote in [
            item.get("remoteRef") or item.get("extract") for item in spec.get("data", []) + spec.get("dataFrom", [])
        ]:
            if remote:
                remote["key"] = f"{ns.name}/{remote['key'].rpartition('/')[2]}"
        create("ExternalSecret", name, {"secretStoreRef": {"name": "vault"}, "refreshInterval": "1h", **spec})
        if data:
            ns.add_secret(name, {key: text.encode() for key, text in data.items()})

    for password in ("first", PASSWORD):
        vault.put(f"secret/{ns.name}/db", {"USER": "shop", "PASSWORD": password})
    vault.put(f"secret/{ns.name}/more", {"login": {"user": "mail", "port": 25}, "encoded": "cGxhaW4="})
    create("SecretStore", "vault", {"provider": {"vault": {"server": vault.url, "path": "secret"}}})
    create("SecretStore", "aws", {"provider": {"aws": {"service": "SecretsManager"}}})
    return external_secret


@pytest.fixture
def imported(proxy, vault, ns, tmp_path):
    options = {**vault.options, "host": proxy.url, "namespace": ns.name, "dest": str(tmp_path / "secrets")}
    return partial(run_module, "external_secrets_import", **options)


def test_the_files_give_the_secrets_that_are_there(add, imported, sync, proxy, vault, ns, tmp_path):
    for name, (spec, data) in EXPRESSIBLE.items():
        add(name, spec, data)
    assert imported(check=True)["changed"]
    assert list(tmp_path.iterdir()) == []
    result = imported()
    assert {row["name"]: row["verdict"] for row in result["secrets"]} == dict.fromkeys(EXPRESSIBLE, "identical"), result
    assert (result["failed"], imported()["changed"], proxy.writes) == (False, False, [])

    taken_over = sync(**vault.options, files=result["files"], take_over=True)
    assert actions(taken_over) == dict.fromkeys(EXPRESSIBLE, "updated")
    assert {reason for row in taken_over["outcomes"] for reason in row["reasons"] if "pinned" not in reason} == {
        "taken over"
    }


def test_what_differs_or_cannot_be_expressed_says_why_and_fails_unless_it_is_left_out(add, imported, ns):
    for name, (spec, _cause) in INEXPRESSIBLE.items():
        add(name, spec)
    add("stale", EXPRESSIBLE["whole"][0], {"USER": "shop", "PASSWORD": "stale", "EXTRA": "1"})
    add("whole", *EXPRESSIBLE["whole"])
    result = imported()
    rows = {row["name"]: row for row in result["secrets"]}
    for name, (_spec, cause) in INEXPRESSIBLE.items():
        assert rows[name]["verdict"] == "cannot be expressed"
        assert cause in rows[name]["detail"]
    assert (rows["stale"]["verdict"], rows["stale"]["detail"]) == ("differs", "in the keys EXTRA, PASSWORD")
    assert result["msg"].startswith("6 ExternalSecrets cannot be replaced yet")

    exclude = [f"{ns.name}/{name}" for name in (*INEXPRESSIBLE, "stale")]
    assert "holds other entries" in imported(exclude=exclude)["msg"]
    assert not imported(exclude=exclude, overwrite=True)["failed"]


def test_the_playbook_prints_the_table_and_no_value(add, sandbox, vault, ns, tmp_path):
    add("whole", *EXPRESSIBLE["whole"])
    add("stale", EXPRESSIBLE["whole"][0], {"USER": "shop", "PASSWORD": "the-stale-password"})
    variables = {"import_namespace": ns.name, "import_dest": str(tmp_path)}
    environment = {"KUBECONFIG": str(sandbox.admin_conf), "VAULT_ADDR": vault.url, "VAULT_TOKEN": vault.token}
    run = run_playbook("import_external_secrets", variables=variables, environment=environment)
    assert not run.ok
    assert f"{ns.name}/stale  differs              in the keys PASSWORD" in run.stdout
    planted = {"new": PASSWORD.encode(), "old": b"the-stale-password", "token": vault.token.encode()}
    assert run.leaks(planted) == []
    assert PASSWORD not in (tmp_path / f"{ns.name}.yml").read_text()
