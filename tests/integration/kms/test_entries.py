"""What an entry can ask for beside its data, and the ways in which a live Secret or key could be lost."""

import base64
import threading
from functools import partial
from itertools import count
from urllib.parse import unquote, urlsplit

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.modules import kms_secret_sync
from tests.sandbox.kms import GET
from tests.support.certificates import tls_pair
from tests.support.identities import MNEMONIC, NODE, READER, serve
from tests.support.modules import actions, reasons
from tests.support.objects import add_open_crd, remove_crd
from tests.support.playbooks import run_playbook
from tests.support.syncs import VALUES, assert_refused, converge, granted


@pytest.fixture
def entry(sync, kms):
    kms.put("db", "dev", VALUES)

    def run(*, check=False, options=(), **fields):
        secrets = [{"name": "db", "path": "db", "env": "dev", **fields}]
        return sync(check=check, endpoint=kms.endpoint, secrets=secrets, **dict(options))

    return run


def test_labels_and_annotations_come_and_go_and_those_of_others_stay(entry, ns):
    converge(entry, labels={"team": "shop", "example.com/tier": "web"}, annotations={"note": "a b"})
    ns.api.patch(f"{ns.secrets}/db", {"metadata": {"labels": {"theirs": "1", "team": "edited"}}})
    result = converge(entry, labels={"team": "shop"})
    metadata = ns.secret("db")["metadata"]
    assert (metadata["labels"]["team"], metadata["labels"]["theirs"]) == ("shop", "1")
    assert not {"example.com/tier", "note"} & {*metadata["labels"], *metadata["annotations"]}
    assert "label team: edited" in result["diff"][0]["before"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"labels": {"a b": "c"}}, "cannot be a key of `labels`"),
        ({"labels": {"a": "b c"}}, "takes up to 63 letters"),
        ({"annotations": {"a": True}}, "is not a string. Quote it"),
        ({"labels": {"keelson.cluster/kms-format": "2"}}, "for our own marks"),
        ({"labels": {"a": "b"}, "merge": True}, "takes no `labels`"),
        ({"namespace_selector": "!none", "merge": True}, "cannot go with `namespace_selector`"),
        ({"rename": {"USER": "NAME"}, "template": {"A": "a"}}, "Set `include_all`"),
        ({"sources": [{"path": "db"}]}, "both `sources` and `path`"),
        ({"split_json": ["PASSWORD"]}, "is not a JSON object"),
        ({"split_json": ["TYPO"]}, "not among the values read"),
        ({"registry": {"server": "example.com"}}, "has no 'password'"),
        ({"registry": {"server": "a", "username": "b", "password_key": "EMPTY"}}, "password is empty"),
        ({"registry": {}, "type": "kubernetes.io/tls"}, "Remove `kind` and `type`"),
        ({"namespace_selector": " "}, "`namespace_selector` is empty"),
        ({"namespace_selector": "a in b"}, "the API server refused (400)"),
        ({"namespace_selector": "a", "namespace": "b"}, "Keep one"),
        (
            {"type": "kubernetes.io/dockerconfigjson", "template": {".dockerconfigjson": "{{ .USER }}"}},
            "Correct the template for '.dockerconfigjson'",
        ),
    ],
)
def test_an_entry_that_cannot_be_honoured_writes_nothing(entry, ns, fields, cause):
    assert_refused(entry, ns, cause, **fields)


def test_the_documented_database_url_survives_any_password(entry, ns, kms):
    password = "p@ss/w:rd#1 +%41"
    kms.put("db", "dev", {"USERNAME": b"shop", "PASSWORD": password.encode()})
    tasks = yaml.load(kms_secret_sync.EXAMPLES, yaml.BaseLoader)
    entry(template=tasks[1]["keelson.cluster.kms_secret_sync"]["secrets"][2]["template"])
    url = urlsplit(ns.data("db")["URL"].decode())
    assert (url.hostname, unquote(url.password)) == ("db", password)


def test_a_selector_places_copies_and_prunes_those_that_no_longer_match(entry, ns, new_namespace):
    kept, leaving, dying = (new_namespace(team=ns.name) for _ in range(3))
    ns.api.delete(dying.core)
    options = {"namespace": None, "set_name": ns.name}
    entry = partial(entry, namespace_selector=f"team={ns.name}")
    assert converge(entry, options=options)["summary"]["created"] == 2
    assert (kept.data("db"), leaving.data("db"), ns.data("db")) == (VALUES, VALUES, None)

    ns.api.patch(leaving.core, {"metadata": {"labels": {"team": None}}})
    entry = partial(entry, options=options)
    typo = entry(namespace_selector="team=typo")
    assert not typo["changed"]
    assert "was edited and now matches nothing" in typo["msg"]
    assert converge(entry)["warnings"] == []
    assert (kept.data("db"), leaving.data("db")) == (VALUES, None)
    ns.api.patch(kept.core, {"metadata": {"labels": {"team": None}}})
    assert (converge(entry)["summary"]["deleted"], kept.data("db")) == (1, None)


def test_a_stale_copy_from_before_the_set_had_a_name_goes_too(entry, ns, new_namespace):
    leaving = new_namespace(team=ns.name)
    entry = partial(entry, namespace_selector=f"team={ns.name}")
    converge(entry, options={"namespace": None})
    ns.api.patch(leaving.core, {"metadata": {"labels": {"team": None}}})
    converge(entry, options={"namespace": None, "set_name": ns.name})
    assert leaving.data("db") is None


def test_tasks_with_one_name_and_other_selectors_do_not_delete_each_others_copies(entry, ns, new_namespace):
    spaces = {team: new_namespace(team=f"{ns.name}-{team}") for team in "ab"}

    def task(team, **options):
        return entry(name=ns.name, namespace_selector=f"team={ns.name}-{team}", options={"namespace": None, **options})

    assert not task("a")["failed"]
    assert "only a `set_name` for each task tells" in task("b")["msg"]
    assert not any(task(team, set_name=team)["failed"] for team in "abab")
    assert [space.data(ns.name) for space in spaces.values()] == [VALUES, VALUES]


def test_a_secret_with_no_owner_is_taken_from_external_secrets_too(entry, ns):
    ns.add_secret("db", VALUES, {"labels": {"reconcile.external-secrets.io/managed": "true", "theirs": "1"}})
    converge(entry, options={"take_over": True})
    labels = ns.secret("db")["metadata"]["labels"]
    assert ("theirs" in labels, "reconcile.external-secrets.io/managed" in labels) == (True, False)


def test_a_secret_that_we_take_over_loses_its_former_owners(entry, ns):
    owner = {
        "apiVersion": "external-secrets.io/v1",
        "kind": "ExternalSecret",
        "name": "db",
        "uid": "1",
        "controller": True,
    }
    owners = [owner, {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": "2"}]
    labels = {"reconcile.external-secrets.io/managed": "true"}
    ns.add_secret(
        "db", VALUES, {"ownerReferences": owners, "labels": labels, "annotations": {"meta.helm.sh/release-name": "a"}}
    )
    result = converge(entry, options={"take_over": True})
    assert "no longer owned by ConfigMap parent, ExternalSecret db" in reasons(result, "db")
    assert "Helm deletes it with its release" in result["warnings"][0]
    metadata = ns.secret("db")["metadata"]
    assert ("ownerReferences" in metadata, labels.keys() & metadata["labels"].keys()) == (False, set())

    ns.api.patch(f"{ns.secrets}/db", {"metadata": {"ownerReferences": owners}})
    assert reasons(converge(entry), "db") == "no longer owned by ExternalSecret db"
    assert ns.secret("db")["metadata"]["ownerReferences"] == owners[1:]


@pytest.mark.parametrize("secret_type", ["Opaque", "kubernetes.io/tls"])
def test_values_that_change_between_two_gets_are_read_again(entry, ns, kms, secret_type):
    kms.values["db", "dev"], later = tls_pair(), tls_pair()

    def renew_before_the_key_is_read(request):
        if request.name == "tls.key":
            kms.put("db", "dev", later)

    kms.intercept = renew_before_the_key_is_read
    assert (actions(entry(type=secret_type)), ns.data("db")) == ({"db": "created"}, later)


def test_values_that_never_settle_are_not_written(entry, ns, kms):
    numbers = count()
    kms.intercept = lambda request: kms.put("db", "dev", {"USER": b"%d" % next(numbers)})
    assert_refused(entry, ns, "keep changing while they are read")


def test_a_certificate_that_no_client_can_use_is_written_only_with_consent(entry, kms, ns):
    kms.values["db", "dev"] = {**tls_pair(), "tls.key": b""}
    entry = partial(entry, type="kubernetes.io/tls")
    assert_refused(entry, ns, "its tls.key is not an unencrypted PEM key")
    result = converge(entry, options={"allow_bad_certificate": f"{ns.name}/db"})
    assert result["certificates"][0]["problems"] == ["its tls.key is not an unencrypted PEM key"]


def test_a_certificates_expiry_is_in_the_summary_and_the_report(sandbox, ns, kms, tmp_path):
    kms.put("tls", "default", tls_pair(days_left=5))
    variables = {
        "cluster_connection": {"kubeconfig": str(sandbox.admin_conf)},
        "kms_endpoint": kms.endpoint,
        "kms_secrets": [{"name": "web", "namespace": ns.name, "path": "tls", "type": "kubernetes.io/tls"}],
        "reconcile_report": str(tmp_path / "report.html"),
    }
    steps = run_playbook("reconcile", variables=variables).artifacts["keelson"]["localhost"]["steps"]
    assert steps["secrets"]["summary"] == f"1 created; the certificate of {ns.name}/web expires first, in 5 days"
    row = f'Secret {ns.name}/web</td><td title="The year ahead"><div class="track bad">'
    assert row in (tmp_path / "report.html").read_text()


def test_a_tasks_timeout_stops_a_sync_in_ansibles_process(sandbox, ns, kms):
    kms.put("db", "dev", VALUES)
    play_is_over = threading.Event()
    kms.intercept = lambda request: play_is_over.wait(60) and None
    options = {"kubeconfig": str(sandbox.admin_conf), "endpoint": kms.endpoint, "kms_timeout": 300}
    entries = [{"name": "db", "namespace": ns.name, "path": "db", "env": "dev"}]
    task = {"keelson.cluster.kms_secret_sync": {**options, "secrets": entries}, "timeout": 3}
    run = run_playbook([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}])
    play_is_over.set()
    assert "Timed out" in run.failures["localhost"]
    assert ([request.opcode == GET for request in kms.requests], ns.secret("db")) == ([False], None)


@pytest.fixture
def hanzo(api, ns, kms):
    """Declares a resource of Hanzo's operator that syncs the Secret db."""
    collection = add_open_crd(api, "kms.hanzo.ai/v1", "KMSSecret").format(ns.name)

    def declare(scope=(), name="db", **spec):
        api.delete(collection)
        scope = {"envSlug": "dev", "secretsPath": "/db/", **dict(scope)}
        spec = {"hostAPI": f"zap://{kms.endpoint}", "managedSecretReference": {"secretName": "db"}, **spec}
        spec["authentication"] = {"universalAuth": {"secretsScope": scope}}
        api.post(
            collection, {"apiVersion": "kms.hanzo.ai/v1", "kind": "KMSSecret", "metadata": {"name": name}, "spec": spec}
        )

    yield declare
    remove_crd(api, "kmssecrets.kms.hanzo.ai")


def test_hanzos_conventions_hold_for_its_resources_alone(sync, hanzo, ns, kms):
    stored = {"key.b64": base64.encodebytes(VALUES["BLOB"]), "cert": b"text"}
    kms.put("db", "dev", stored)
    sync = partial(sync, **granted(kms))
    hanzo()
    ns.add_kms_secret("lux", kms.endpoint, scope={"secretsPath": "db"})
    converge(sync)
    assert (ns.data("db"), ns.data("lux")) == ({"key": VALUES["BLOB"], "cert": b"text"}, stored)
    hanzo(managedSecretReference={"secretName": "db", "template": {"data": {"key": "{{ .key.Value }}"}}})
    converge(sync)
    assert ns.data("db") == {"key": VALUES["BLOB"]}
    kms.put("db", "dev", {"key.b64": b"not!!base64"})
    assert_refused(sync, ns, "'key.b64' is not base64")
    hanzo(hostAPI="zap+mdns://kms")
    assert_refused(sync, ns, "discovery by mDNS")


def test_hanzos_mnemonics_are_found_in_its_namespace_within_bounds(sync, hanzo, ns, kms, new_namespace):
    central = new_namespace()
    for name in ("db", "other", "kms-operator"):
        central.add_secret(f"{name}-mnemonic", {"mnemonic": MNEMONIC.encode()})
    serve(kms, "bound")
    kms.put("db", "dev", VALUES)
    sync = partial(sync, mnemonic_namespace=central.name)
    hanzo(servicePath="test/reader")
    assert_refused(sync, ns, "may not read path 'db'", endpoint=kms.endpoint)  # Another team's mnemonic lifts no bound.
    sync = partial(sync, allowed_paths={ns.name: "db"})
    assert_refused(sync, ns, "is not among `allowed_hosts`")
    sync = partial(sync, endpoint=kms.endpoint)
    assert_refused(sync, ns, "needs the key 'mnemonic'", mnemonic_namespace="")
    converge(sync)
    assert (ns.data("db"), set(kms.gate.callers)) == (VALUES, {READER})

    hanzo(name="kms-operator")
    assert_refused(sync, ns, "accepts only signed requests")
    hanzo(
        servicePath="hanzo/kms-operator",
        mnemonicSecretRef={"secretName": "other-mnemonic", "secretNamespace": central.name},
    )
    assert_refused(sync, ns, "`allow_shared_mnemonic`")
    assert NODE not in kms.gate.callers
    assert not sync(allow_shared_mnemonic=[f"{central.name}/other-mnemonic"])["failed"]
