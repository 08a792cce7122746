"""Entries from a file for each team, and values that Ansible has filled in."""

import json
import secrets
import subprocess
from codecs import BOM_UTF8
from functools import partial

import jsonschema
import pytest
import yaml

from tests.sandbox.environment import CHECKOUT
from tests.support.modules import actions, reasons
from tests.support.playbooks import run_playbook
from tests.support.syncs import assert_refused, converge
from tests.support.workloads import Workload

FILE = """version: 1
secrets:
  - name: db
    path: db
    template:
      URL: "db://{{ .PASSWORD }}"
"""
SCHEMA = json.loads((CHECKOUT / "schemas/secrets.json").read_text())


@pytest.fixture
def from_files(sync, kms, tmp_path):
    kms.put("db", "default", {"PASSWORD": b"first"})
    (tmp_path / "teams").mkdir()
    (tmp_path / "teams/shop.yml").write_text(FILE)
    return partial(sync, endpoint=kms.endpoint, files=["teams/**/*.yml"], chdir=str(tmp_path), set_name="all")


def test_each_teams_file_counts_beside_the_list_and_needs_no_tag(from_files, ns, tmp_path):
    saved = "---\n" + FILE.replace("name: db", "name: pay") + "---\n"
    (tmp_path / "teams/pay.yml").write_bytes(BOM_UTF8 + saved.replace("\n", "\r\n").encode())
    ns.add_kms_secret("ignored", "")
    result = converge(from_files, secrets=[{"name": "listed", "path": "db"}])
    assert actions(result) == dict.fromkeys(["db", "pay", "listed"], "created")
    assert ns.data("pay") == ns.data("db") == {"URL": b"db://first"}
    jsonschema.validate(yaml.safe_load(FILE), SCHEMA)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("    path:", "    pth:", "Line 4: There is no field 'pth'. Did you mean path?"),
        ("path: db", "keys: db", "Line 4: secrets[0].keys must be a list."),
        ("path: db", "kind: Pod", "Line 4: secrets[0].kind must be one of ConfigMap, Secret."),
        ("path: db", "values: {A: hunter2}", "Line 4: secrets[0].values is secret"),
        ("- name: db\n   ", "-", "Line 3: secrets[0].name is missing."),
        ("version: 1", "version: 2", "Line 1: version must be 1."),
        ("secrets:", "kms_secrets:", "Line 2: There is no field 'kms_secrets'."),
        (FILE, "- name: db", "Line 1: The file must be a mapping."),
        (FILE, "# nothing", "It is empty."),
    ],
)
def test_a_mistake_names_its_file_and_line_and_stops_pruning(from_files, ns, tmp_path, old, new, cause):
    (tmp_path / "teams/pay.yml").write_text(FILE.replace("name: db", "name: pay"))
    from_files()
    text = FILE.replace(old, new)
    (tmp_path / "teams/shop.yml").write_text(text)
    result = assert_refused(from_files, ns, f"File teams/shop.yml: {cause}", prune=True)
    assert actions(result, "Secret") == {"pay": "unchanged"}
    assert "hunter2" not in json.dumps(result)
    assert not jsonschema.Draft7Validator(SCHEMA).is_valid(yaml.safe_load(text))


def test_what_no_schema_sees_names_its_place_too(from_files, ns, tmp_path):
    from_files()
    for text, cause in (
        (FILE.replace('"db://', "{db://"), "File teams/shop.yml: Line "),
        (FILE + "    path: other\n", "File teams/shop.yml: Line 7"),
        (FILE.replace(".PASSWORD", ".PASWORD"), "teams/shop.yml:3: "),
        (FILE.replace("}}", "| nothing }}"), "teams/shop.yml:3: "),
        (FILE + FILE.partition("secrets:\n")[2], "2 sources name it: teams/shop.yml:3, teams/shop.yml:7"),
    ):
        (tmp_path / "teams/shop.yml").write_text(text)
        assert_refused(from_files, ns, cause, prune=True)
    assert_refused(from_files, ns, "File team/*.yml: It matches no file", files=["team/*.yml"], prune=True)


def test_values_go_through_templates_restarts_and_safeguards_and_dial_no_store(sync, ns, kms, kubelet):
    def given(values, check=False, **fields):
        return sync(check=check, endpoint=kms.endpoint, secrets=[{"name": "db", "values": values, **fields}])

    converge(partial(given, {"A": "{{ 7 * 191 }}", "B": "2", "C": "3"}))
    assert ns.data("db")["A"] == b"{{ 7 * 191 }}"
    web = Workload(ns, "web")
    assert_refused(partial(given, {"D": "4"}), ns, "would lose 3 of its 3 keys")
    converge(partial(given, {"A": "1", "B": "2"}), template={"C": "{{ .A }}{{ .B }}"}, include_all=True)
    assert (ns.data("db")["C"], web.restarted(), kms.requests) == (b"12", True, [])


@pytest.mark.parametrize("values", [None, {}, "", "hunter2", {"A": ""}, {"A": None}, {"A": ["hunter2"]}, {"A": 83}])
def test_a_value_that_is_empty_or_missing_fails_its_entry_alone(sync, ns, kms, values):
    kms.put("/", "default", {"A": b"what an entry with no path reads"})
    entries = [{"name": "db", "values": values}, {"name": "other", "sources": [{"values": {"A": "1"}}]}]
    result = sync(endpoint=kms.endpoint, secrets=entries)
    assert actions(result) == {"db": "failed", "other": "created"}
    assert "`values`" in reasons(result, "db")
    assert "hunter2" not in json.dumps(result)


def test_rewrite_renames_before_the_paths_are_joined(sync, ns):
    rules = [{"pattern": "[^a-z]", "replacement": "_"}, {"pattern": "(.*)", "replacement": "db_$1"}]
    sources = [{"values": {"api key": "1"}, "rewrite": rules}, {"values": {"api_key": "2"}}]
    converge(sync, secrets=[{"name": "db", "sources": sources}])
    assert ns.data("db") == {"db_api_key": b"1", "api_key": b"2"}
    clash = {"name": "db", "values": {"a b": "1", "a-b": "2"}, "rewrite": rules}
    assert_refused(sync, ns, "`rewrite` gives two values the same key", secrets=[clash])


def test_values_from_ansible_vault_reach_the_cluster_and_no_output(sandbox, ns, tmp_path):
    planted = {name: f"{secrets.token_urlsafe()}{{{{ 7 * 191 }}}}" for name in ("inline", "looked up")}
    (tmp_path / "password").write_text("a password for the test")
    (tmp_path / "value").write_text(planted["looked up"])
    command = ["ansible-vault", "encrypt_string", f"--vault-password-file={tmp_path}/password", "--stdin-name=secret"]
    encrypted = subprocess.run(command, input=planted["inline"], capture_output=True, text=True, check=True).stdout
    values = {"A": "{{ secret }}", "B": f"{{{{ lookup('file', '{tmp_path}/value') }}}}"}
    entries = [{"name": "db", "values": values}, {"name": "bad", "values": {**values, "C": "{{ misspelt }}"}}]
    entries.append({"name": "cut", "values": {"D": "{{ with_a_comment }}"}})
    variables = {"cluster_connection": {"kubeconfig": str(sandbox.admin_conf)}, "kms_namespace": ns.name}
    variables["with_a_comment"] = "pass{#lost#}word"
    (tmp_path / "vars.yml").write_text(f"{encrypted}\n{yaml.safe_dump({**variables, 'kms_secrets': entries})}")
    arguments = [f"--vault-password-file={tmp_path}/password", f"-e@{tmp_path}/vars.yml"]
    run = run_playbook("reconcile", None, *arguments)
    assert f"Secret {ns.name}/bad: `values` has nothing for 'C'" in run.failures["localhost"]
    assert ns.data("cut") is None
    assert "nothing for 'D'. Check its variable or lookup, and tag a value with !unsafe" in run.failures["localhost"]
    assert ns.data("db") == {"A": planted["inline"].encode(), "B": planted["looked up"].encode()}

    task = {"keelson.cluster.kms_secret_sync": {**variables["cluster_connection"], "namespace": ns.name}}
    task["keelson.cluster.kms_secret_sync"]["secrets"] = [{**entries[0], "unknown": True}]
    refused = run_playbook([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}], None, *arguments)
    assert "unknown" in refused.failures["localhost"]
    needles = {name: value[:40].encode() for name, value in planted.items()}
    assert run.leaks(needles) == refused.leaks(needles) == []
