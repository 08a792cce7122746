"""What every store must do, through the sync, kms_secret and the lookup. Vault is real, and luxfi/kms a stand-in."""

import base64
import json
import re
from functools import partial
from itertools import count

import pytest

from tests.sandbox.kms import DELETE, PUT
from tests.sandbox.processes import free_port
from tests.sandbox.vault import refusal
from tests.support.certificates import tls_pair
from tests.support.identities import serve
from tests.support.leaks import leaks
from tests.support.modules import actions, reasons, run_module
from tests.support.playbooks import run_playbook
from tests.support.syncs import assert_refused, converge

VALUES = {"USER": "the-shop-account", "PASSWORD": "p@ss/w:rd#1 é", "EMPTY": ""}


class ZapUnderTest:
    def __init__(self, kms, generation, top):
        kms.subtree = True
        self.kms, self.top, self.options = kms, top, serve(kms, generation)
        self.unreachable = {"endpoint": f"127.0.0.1:{free_port()}"}

    def put(self, name, values):
        self.kms.values[f"{self.top}/{name}", "default"] = {key: text.encode() for key, text in values.items()}

    def get(self, name):
        return {
            key: value.decode() for key, value in self.kms.values.get((f"{self.top}/{name}", "default"), {}).items()
        }

    def forbid(self, name):
        self.kms.allows = lambda node_id, path: path != f"{self.top}/{name}"

    def refuse_writes(self, is_refused):
        self.kms.intercept = lambda r: r.reply(3, {}) if r.opcode in (PUT, DELETE) and is_refused() else None


class VaultUnderTest:
    def __init__(self, vault, proxy, top):
        self.vault, self.proxy, self.top = vault, proxy, top
        self.options = {**vault.options, "vault_addr": proxy.url}
        self.unreachable = {"vault_addr": f"http://127.0.0.1:{free_port()}", "kms_timeout": 0.2}

    def put(self, name, values):
        self.vault.put(f"{self.top}/{name}", values)

    def get(self, name):
        return self.vault.get(f"{self.top}/{name}")

    def forbid(self, name):
        top = self.top.replace("secret/", "secret/data/")
        self.options["vault_token"] = self.vault.new_token({f"{top}/*": "read", f"{top}/{name}": "deny"})

    def refuse_writes(self, is_refused):
        self.proxy.intercept = lambda request: refusal(400) if request.is_write and is_refused() else None


@pytest.fixture(params=["bound luxfi/kms", "Vault KV 2", "Vault KV 1"])
def store(request, ns, kms, vault, vault_proxy):
    if "kms" in request.param:
        return ZapUnderTest(kms, "bound", ns.name)
    return VaultUnderTest(vault, vault_proxy, f"{'secret' if '2' in request.param else 'old/kv'}/{ns.name}")


@pytest.fixture
def entry(sync, store):
    """Syncs the Secret db. Its paths are below the store's top."""

    def run(*, check=False, options=(), others=(), **fields):
        if "sources" in fields:
            fields["sources"] = [{**one, "path": f"{store.top}/{one['path']}"} for one in fields["sources"]]
        else:
            fields["path"] = f"{store.top}/{fields.get('path', 'db')}"
        return sync(check=check, secrets=[{"name": "db", **fields}, *others], **{**store.options, **dict(options)})

    return run


@pytest.fixture
def write(store):
    return partial(run_module, "kms_secret", **store.options, path=f"{store.top}/db")


def texts(ns, name="db"):
    return {key: value.decode() for key, value in ns.data(name).items()}


def test_a_day_in_the_life_of_a_sync(store, entry, ns, proxy):
    store.put("db", VALUES)
    created = converge(entry)
    assert (actions(created), texts(ns)) == ({"db": "created"}, VALUES)
    store.put("db", {**VALUES, "PASSWORD": "a-rotated-password"})
    rotated = converge(entry)
    assert re.fullmatch(r"keys changed: PASSWORD( version 2 of secret/\S+, was 1)?", reasons(rotated, "db"))
    assert texts(ns) == store.get("db")
    proxy.seen.clear()
    assert (entry()["changed"], proxy.writes) == (False, [])
    planted = {"user": b"the-shop-account", "rotated": b"a-rotated-password"}
    assert not leaks([created, rotated, ns.secret("db")["metadata"]], planted)


def test_what_cannot_be_read_fails_alone_and_leaves_the_secret(store, entry, ns):
    store.put("db", VALUES)
    store.put("other", {"A": "1"})
    entry()
    assert_refused(entry, ns, "holds nothing at path", path="typo", options={"allow_key_loss": True})
    assert_refused(entry, ns, "has no 'TYPO' at path", keys=["USER", "TYPO"])
    assert_refused(entry, ns, "cannot be reached", options=store.unreachable)
    store.forbid("db")
    result = assert_refused(entry, ns, "forbids us to", others=[{"name": "other", "path": f"{store.top}/other"}])
    assert actions(result) == {"db": "failed", "other": "created"}


def test_recursive_reads_the_paths_below(store, entry, ns):
    store.put("db", {"A": "1", "not a key": "x"})
    store.put("db/one/deep", {"B": "2"})
    store.put("db-other", {"C": "3"})
    assert_refused(entry, ns, "'not a key' cannot be a key", recursive=True)
    converge(entry, recursive=True, rename={"not a key": "C"})
    assert texts(ns) == {"A": "1", "B": "2", "C": "x"}
    store.put("db/two", {"B": "4"})
    assert_refused(entry, ns, "and again at", recursive=True)


def test_an_entry_draws_on_several_paths_and_splits_json(store, entry, ns):
    store.put("common", {"HOST": "db", "PORT": "5432", "UNUSED": "x"})
    store.put("db", {"PORT": "6432", "login": '{"user": "shop", "id": 12345678901234567890, "tls": {"on": 1.10}}'})
    common = {"path": "common", "keys": ["HOST", "PORT"]}
    own = {"path": "db", "split_json": ["login"], "rename": {"user": "USER"}}
    assert_refused(entry, ns, "give 'PORT'. Use `keys` or `rename`", sources=[common, own])
    template = {"URL": "{{ .USER }}@{{ .HOST }}:{{ .PORT }}/{{ .NAME | default `shop` }}"}
    converge(entry, sources=[common, {**own, "override": True}], template=template, include_all=True)
    split = {"USER": "shop", "id": "12345678901234567890", "tls": '{"on":1.10}'}
    assert texts(ns) == {"HOST": "db", "PORT": "6432", **split, "URL": "shop@db:6432/shop"}


def test_a_pull_secret_is_the_one_that_kubectl_makes(store, entry, ns, sandbox):
    store.put("db", {"username": "deploy", "token": VALUES["PASSWORD"], "unused": "x"})
    converge(entry, registry={"server": "registry.example.com:5000", "password_key": "token"})
    login = ["--docker-server=registry.example.com:5000", "--docker-username=deploy"]
    create = ["create", "secret", "docker-registry", "db", "--dry-run=client", "-ojson"]
    expected = json.loads(sandbox.kubectl(*create, *login, f"--docker-password={VALUES['PASSWORD']}"))
    assert (ns.secret("db")["type"], ns.secret("db")["data"]) == (expected["type"], expected["data"])


def test_a_tls_secret_is_checked(store, entry, ns):
    def put(pair):
        store.put("db", {key: value.decode() for key, value in pair.items()})

    entry = partial(entry, type="kubernetes.io/tls")
    put(first := tls_pair(days_left=5))
    result = converge(entry)
    assert (result["certificates"][0]["days_left"], "its certificate expires on" in result["warnings"][0]) == (5, True)
    for spoiled, cause in (
        ({**first, "tls.key": tls_pair()["tls.key"]}, "is not the key of the first certificate"),
        ({**first, "tls.crt": b"garbage"}, "would replace a certificate that works"),
        (tls_pair(days_left=-2), "would replace one that works"),
        (tls_pair(days_old=-2), "would replace one that works"),
    ):
        put(spoiled)
        assert not leaks(assert_refused(entry, ns, cause), {"key": first["tls.key"][60:90]})
    put(tls_pair())
    result = converge(entry)
    assert (result["warnings"], result["certificates"][0]["problems"]) == ([], [])


def test_a_resource_keeps_to_its_tenants_bounds(store, sync, ns, kms):
    store.put("db", VALUES)
    ns.add_kms_secret("db", kms.endpoint, scope={"secretsPath": f"{store.top}/db", "envSlug": None})
    sync = partial(sync, **store.options)
    assert_refused(sync, ns, "may not read path", allowed_paths={"*": f"{store.top}/d", "other": "/"})
    converge(sync, allowed_paths={"*": store.top.replace(ns.name, "{namespace}")})
    assert (texts(ns), ns.condition("db")["status"]) == (VALUES, "True")


def test_a_day_in_the_life_of_kms_secret(store, write):
    store.put("db", {"THEIRS": "left alone"})
    wanted = {"values": VALUES, "generate": ["MADE"]}
    planned = write(check=True, **wanted)
    assert store.get("db") == {"THEIRS": "left alone"}
    first, stored = write(**wanted), store.get("db")
    assert (first["outcomes"], first["summary"]["created"]) == (planned["outcomes"], 4)
    assert stored == {"THEIRS": "left alone", **VALUES, "MADE": stored["MADE"]}
    assert (write(**wanted)["changed"], store.get("db")) == (False, stored)
    assert not leaks([planned, first], {name: value.encode() for name, value in stored.items() if value})
    assert write(state="absent", keys=[*stored, "NEVER"])["summary"]["deleted"] == len(stored)
    assert (store.get("db"), write(state="absent", keys=list(stored))["changed"]) == ({}, False)


def test_each_rotation_replaces_a_value_once_and_stays_out_of_the_secret(store, write, entry, ns):
    store.put("db", VALUES)
    passwords = [VALUES["PASSWORD"]]
    for rotation, is_new in (("Q1", True), ("Q1", False), ("Q2", True), ("Q1", False), (None, False)):
        rotate = partial(write, generate=["PASSWORD"], rotation=rotation)
        assert (rotate(check=True)["changed"], store.get("db")["PASSWORD"]) == (is_new, passwords[-1])
        assert rotate()["changed"] == is_new == (store.get("db")["PASSWORD"] not in passwords)
        passwords.append(store.get("db")["PASSWORD"])
    assert converge(entry, recursive=True)["warnings"] == []
    assert texts(ns) == store.get("db") == {**VALUES, "PASSWORD": passwords[-1]}
    assert json.loads(store.get("db/.keelson-rotations")["PASSWORD"]) == {"format": 1, "done": ["Q1", "Q2"]}


@pytest.mark.parametrize("writes_that_land", [0, 1, 2])
def test_a_rotation_that_is_cut_short_is_finished_and_not_repeated(store, write, writes_that_land):
    store.put("db", VALUES)
    rotate, writes = partial(write, generate=["PASSWORD"], rotation="Q1"), count()
    store.refuse_writes(lambda: next(writes) >= writes_that_land)
    cut, during = rotate(), store.get("db")["PASSWORD"]
    was_replaced = during != VALUES["PASSWORD"]
    assert (cut["failed"], cut["changed"], was_replaced) == (True, was_replaced, writes_that_land == 2)
    assert not leaks(store.get("db/.keelson-rotations"), {"old": VALUES["PASSWORD"].encode()})
    store.refuse_writes(lambda: False)
    assert not rotate()["failed"]
    assert (store.get("db")["PASSWORD"] == during, rotate()["changed"]) == (was_replaced, False)


def test_an_import_from_a_secret_cannot_undo_a_later_rotation(store, write, entry, ns, proxy):
    ns.add_secret("db", {key: value.encode() for key, value in VALUES.items()})
    import_secret = partial(write, host=proxy.url, from_secret={"namespace": ns.name, "name": "db"})
    assert actions(import_secret(keys=["USER"])) == {"USER": "created"}
    assert (import_secret()["summary"]["created"], store.get("db")) == (2, VALUES)
    entry(options={"take_over": True})
    write(generate=["PASSWORD"], rotation="Q1")
    assert (import_secret()["changed"], store.get("db")["PASSWORD"] != VALUES["PASSWORD"]) == (False, True)
    assert "does not exist" in import_secret(from_secret={"namespace": ns.name, "name": "typo"})["msg"]


def test_an_import_from_a_shared_secret_keeps_only_the_merged_keys(store, write, entry, ns, proxy):
    ns.add_secret("db", {"THEIRS": b"new"})
    store.put("db", {"OURS": "first"})
    entry(merge=True)
    store.put("db", {"OURS": "rotated", "THEIRS": "old"})
    write(host=proxy.url, from_secret={"namespace": ns.name, "name": "db"})
    assert store.get("db") == {"OURS": "rotated", "THEIRS": "new"}


def test_the_lookup(store):
    store.put("db", VALUES)
    call = f"query('keelson.cluster.kms', %s, path='{store.top}/db', **options)"
    expected = [base64.b64encode(VALUES[name].encode()).decode() for name in ("PASSWORD", "USER")]
    tasks = [
        {"assert": {"that": call % "'PASSWORD', 'USER'" + f" | map('b64encode') | list == {expected}"}},
        {"debug": {"msg": "{{ %s }}" % (call % "'TYPO'")}, "ignore_errors": True},
    ]
    run = run_playbook(
        [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}], variables={"options": store.options}
    )
    assert (run.ok, "has no 'TYPO'" in run.stdout) == (True, True), run.stdout
