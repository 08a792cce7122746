"""The rehearsal before a sync, and the baseline that shows what the sync did."""

import hashlib
import json
import random
import subprocess
import time
from base64 import b64encode
from copy import deepcopy

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.adoption.sync import jq_paths
from tests.sandbox.argocd import SETTINGS, Adoption
from tests.support.adoptions import drafted, failed, install_workload, prove, rehearse
from tests.support.audits import deployment, obj
from tests.support.leaks import leaks
from tests.support.modules import run_module
from tests.support.playbooks import run_playbook

PASSWORD = "correct-horse-battery"
SERVER_SIDE = {"syncPolicy": {"syncOptions": ["ServerSideApply=true"]}}
LABELS = {"labels": {"team": "a"}, "annotations": {"note": "a"}}
WORKLOAD = [
    deployment(replicas=2, minReadySeconds=1, container={"env": [{"name": "A", "value": "a"}]}, metadata=LABELS),
    obj("Service", metadata=LABELS, spec={"ports": [{"name": "http", "port": 80, "targetPort": 80}]}),
    obj("Secret", metadata=LABELS, stringData={"a": PASSWORD}),
    obj("ConfigMap", metadata=LABELS, data={"a": "a"}),
    obj(
        "Role",
        api_version="rbac.authorization.k8s.io/v1",
        rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}],
    ),
]
CONTAINER = ("spec", "template", "spec", "containers", 0)
FIELDS = [
    *((number, "metadata", *keys) for number in range(4) for keys in (("labels", "team"), ("annotations", "note"))),
    (0, "spec", "replicas"),
    (0, "spec", "minReadySeconds"),
    (0, *CONTAINER, "image"),
    (0, *CONTAINER, "env", 0, "value"),
    (1, "spec", "ports", 0, "targetPort"),
    (2, "stringData", "a"),
    (3, "data", "a"),
    (4, "rules", 0, "verbs", 0),
]


def altered(field):
    objects = json.loads(json.dumps(WORKLOAD))
    parent = objects
    for key in field[:-1]:
        parent = parent[key]
    parent[field[-1]] += 1 if isinstance(parent[field[-1]], int) else "x"
    return objects


@pytest.fixture
def baseline(tmp_path):
    return {"baseline_file": str(tmp_path / "baseline.json")}


def running(adoption, objects=WORKLOAD, git=WORKLOAD, command=("apply",)):
    install_workload(adoption, objects, git, command)
    return drafted(adoption)


@pytest.mark.parametrize("seed", range(25))
def test_no_change_always_verifies_and_one_changed_field_never_does(adoption, baseline, seed):
    chance = random.Random(seed)
    moment = ("never", "before the baseline", "before the sync", "by the sync", "after the sync")[seed % 5]
    field = chance.choice(FIELDS)
    owner = chance.choice(
        [("apply",), ("create", "--field-manager=helm"), ("apply", "--server-side", "--field-manager=helm")]
    )
    # A server-side sync that inherits `kubectl apply` and undoes an edit leaves no trace, as the manual says.
    leaves_no_trace = owner == ("apply",) and moment == "before the sync"
    adoption.spec = SERVER_SIDE if chance.random() < 0.5 and not leaves_no_trace else {}

    def edit():
        changed = altered(field)[field[0]]
        flags = ("--type=merge", f"--patch={json.dumps(changed)}")
        adoption.kubectl("patch", *flags, objects=[changed])
        adoption.roll_out("web")

    contract = running(adoption, altered(field) if moment == "before the baseline" else WORKLOAD, command=owner)
    rehearsal = prove(adoption, contract, take_baseline=True, **baseline)
    assert rehearsal["safe"] is (moment != "before the baseline"), rehearsal
    if moment == "before the sync":
        edit()
    if moment == "by the sync":
        adoption.objects = altered(field)
    adoption.sync(at_once=True)
    if moment == "after the sync":
        edit()
    result = prove(adoption, contract, **baseline)
    assert ("CHANGED" in failed(result), result["verified"]) == (moment != "never", moment == "never"), (field, result)


def test_a_rehearsal_names_each_field_and_writes_nothing(adoption, baseline, proxy):
    live = altered((0, *CONTAINER, "image"))[:3]
    live[0]["spec"]["replicas"], live[2]["stringData"]["a"] = 6, "what-production-uses"
    contract = running(adoption, live)
    result = prove(adoption, contract, take_baseline=True, kubeconfig=None, host=proxy.url, **baseline)
    assert failed(result) == {
        "WOULD_CHANGE": ["/spec/replicas", "/data/a"],
        "WOULD_ROLL_OUT": ["/spec/template/spec/containers/0/image"],
        "WOULD_CREATE": [],
    }
    assert result["failed"]
    assert all(request.method == "GET" or "dryRun" in request.query for request in proxy.seen)
    assert not leaks(result, {"git": PASSWORD.encode(), "live": b"what-production-uses"})


def test_a_baseline_cannot_tell_one_password_from_another(adoption, tmp_path):
    def content_with(password):
        secret = obj("Secret", metadata={"annotations": {"copy": password}}, stringData={"a": password})
        path = tmp_path / hashlib.sha256(password.encode()).hexdigest()
        prove(adoption, running(adoption, [secret], [secret]), take_baseline=True, baseline_file=str(path))
        assert not leaks(path.read_text(), {"password": password.encode()})
        content = json.loads(path.read_text())["objects"][0]["content"]
        return content["data"], content["metadata"]["annotations"]

    assert (
        content_with(PASSWORD) == content_with("another-long-password") == ({"a": "as in git"}, {"copy": "as in git"})
    )


def test_following_each_fix_cures_its_failure(adoption, baseline, tmp_path):
    contract = running(adoption, altered((0, "spec", "replicas")))
    take = {"take_baseline": True, **baseline}
    assert [prove(adoption, contract, **take)["changed"] for _run in range(2)] == [True, False]
    adoption.sync()
    assert prove(adoption, contract, **take)["changed"] is False  # One from after the sync would hide the change.
    assert failed(prove(adoption, contract, **baseline)) == {"CHANGED": ["/spec/replicas"]}

    (tmp_path / "baseline.json").unlink()
    assert prove(adoption, contract, **take)["safe"]
    assert list(failed(prove(adoption, contract, **baseline))) == ["BASELINE_UNFIT"]
    adoption.sync(at_once=True)
    assert "does not cover those earlier syncs" in prove(adoption, contract, **baseline)["receipt"]["not_covered"][0]
    assert list(failed(prove(adoption, contract))) == ["BASELINE_UNFIT"]
    unrequired = prove(adoption, {**contract, "require_baseline": False})
    assert "does not cover the sync itself" in unrequired["receipt"]["not_covered"][0]


def test_a_failed_rehearsal_is_taken_again_once_its_cause_is_mended(adoption, baseline):
    contract = running(adoption, altered((3, "data", "a")))
    assert not prove(adoption, contract, take_baseline=True, **baseline)["safe"]
    adoption.kubectl("apply", objects=WORKLOAD)
    assert prove(adoption, contract, take_baseline=True, **baseline).items() >= {"safe": True, "changed": True}.items()
    adoption.sync()
    assert prove(adoption, contract, **baseline)["failures"] == []


def test_a_baseline_of_format_1_is_read_and_its_gap_is_listed(adoption, baseline, tmp_path):
    contract = running(adoption)
    prove(adoption, contract, take_baseline=True, **baseline)
    new = json.loads((tmp_path / "baseline.json").read_text())
    keys = ("group", "kind", "namespace", "name", "uid", "rollout")
    old = {key: new[key] for key in ("cluster_uid", "captured_at")}
    old.update(version=1, objects=[{key: entry[key] for key in keys} for entry in new["objects"]])
    (tmp_path / "baseline.json").write_text(json.dumps(old))
    adoption.sync(at_once=True)
    receipt = prove(adoption, contract, **baseline)["receipt"]
    assert (receipt["status"], receipt["checks_not_made"]) == ("verified", ["content"])


def test_a_signed_baseline_needs_its_key(adoption, baseline):
    contract = running(adoption)
    prove(adoption, contract, take_baseline=True, signing_key="the-first-key", **baseline)
    adoption.sync()
    assert prove(adoption, contract, signing_key="the-first-key", **baseline)["verified"]
    assert "another `signing_key`" in prove(adoption, contract, **baseline)["msg"]


@pytest.mark.parametrize("flags", [[], ["--server-side=false"]], ids=["server-side", "client-side"])
def test_a_helm_release_that_was_once_restarted(adoption, baseline, flags):
    files = {
        "Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
        "templates/all.yaml": yaml.safe_dump_all(WORKLOAD),
    }
    adoption.commit(files, WORKLOAD)
    where = [f"--kubeconfig={adoption.kubeconfig}", f"--namespace={adoption.namespace}"]
    subprocess.run(["helm", "install", *where, *flags, adoption.namespace, adoption.repository / "app"], check=True)
    adoption.kubectl("rollout", "restart", objects=WORKLOAD[:1])
    adoption.roll_out("web")
    adoption.create()
    contract = drafted(adoption)
    rehearsal = prove(adoption, contract, take_baseline=True, **baseline)
    assert (rehearsal["safe"], rehearsal["warnings"]) == (True, [])
    adoption.sync(at_once=True)
    assert prove(adoption, contract, **baseline)["failures"] == []


def test_a_server_side_sync_removes_what_kubectl_applied(adoption):
    adoption.spec = SERVER_SIDE
    running(adoption, [obj("ConfigMap", data={"a": "a", "old": "b"})], [obj("ConfigMap", data={"a": "a"})])
    assert failed(rehearse(adoption)["applications"][0]) == {"WOULD_CHANGE": ["/data/old"]}
    adoption.sync()
    assert adoption.api.get(f"/api/v1/namespaces/{adoption.namespace}/configmaps/a")["data"] == {"a": "a"}


def test_a_rule_for_every_application_spares_a_field_only_if_it_is_respected(adoption, api):
    running(adoption, altered((0, "spec", "replicas")))
    rule = {"resource.customizations.ignoreDifferences.apps_Deployment": "jqPathExpressions: [.spec.replicas]"}
    api.patch(SETTINGS, {"data": rule})
    try:
        assert not rehearse(adoption)["safe"]
        api.patch(adoption.path, {"spec": {"syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}}})
        assert rehearse(adoption)["safe"]
    finally:
        api.patch(SETTINGS, {"data": None})


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("until(false; .)", "takes too long"),
        (".a[", "cannot be evaluated"),
        ("select(env.HOME) | .data", "WOULD_CHANGE"),
    ],
)
def test_an_applications_jq_can_neither_hang_nor_read_the_environment(adoption, monkeypatch, expression, words):
    monkeypatch.setattr(jq_paths, "_SECONDS", 2)
    adoption.spec = {
        "ignoreDifferences": [{"kind": "ConfigMap", "jqPathExpressions": [expression]}],
        "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]},
    }
    running(adoption, [obj("ConfigMap", data={"a": "b"})], [obj("ConfigMap", data={"a": "a"})])
    assert words in rehearse(adoption)["msg"]


@pytest.mark.parametrize(
    ("files", "source", "words"),
    [
        ({}, {"plugin": {}}, "config management plugin"),
        ({"a.jsonnet": "{}"}, {}, "Jsonnet"),
        ({"Chart.yaml": "dependencies: [{name: a, repository: 'file://../../..'}]"}, {}, "outside its repository"),
    ],
)
def test_what_cannot_be_rendered_is_refused_by_name_in_the_draft(adoption, files, source, words):
    adoption.source.update(source)
    adoption.commit({"a.yaml": yaml.safe_dump(obj("ConfigMap")), **files}, [obj("ConfigMap")])
    adoption.create()
    assert (
        words
        in run_module("argocd_adoption_contract", kubeconfig=str(adoption.kubeconfig), application=adoption.namespace)[
            "msg"
        ]
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--helm-command /bin/true", "'--helm-command'"),
        ("--load-restrictor LoadRestrictionsNone", "outside its repository"),
    ],
)
def test_argo_cds_settings_cannot_reach_this_machine(adoption, api, tmp_path, options, words):
    (tmp_path / "private").write_text(PASSWORD)
    generator = {"configMapGenerator": [{"name": "a", "files": [f"a={tmp_path / 'private'}"]}]}
    adoption.commit({"kustomization.yaml": json.dumps(generator)}, [obj("ConfigMap")])
    adoption.create()
    api.patch(SETTINGS, {"data": {"kustomize.buildOptions": options}})
    try:
        assert words in rehearse(adoption)["msg"]
    finally:
        api.patch(SETTINGS, {"data": None})


def test_the_playbook_rehearses_all_applications_of_a_namespace(adoption, sandbox, api, ns, new_namespace, tmp_path):
    running(adoption)
    (tmp_path / "other").mkdir()
    with Adoption(api, sandbox.admin_conf, tmp_path / "other", new_namespace().name) as other:
        running(other, altered((2, "stringData", "a")))
        remote = deepcopy(api.get(other.path))
        remote["spec"]["destination"] = {"server": "https://far-away.example.com"}
        for name, application in (("good", api.get(adoption.path)), ("bad", api.get(other.path)), ("remote", remote)):
            api.post(
                f"/apis/argoproj.io/v1alpha1/namespaces/{ns.name}/applications",
                {**application, "metadata": {"name": name}},
            )
        variables = {
            "cluster_connection": {"kubeconfig": str(sandbox.admin_conf)},
            "rehearsal_application_namespace": ns.name,
        }
        run = run_playbook("rehearse_adoption", variables=variables)
    assert [line.split() for line in run.failures["localhost"][:5]] == [
        ["APPLICATION", "VERDICT", "OBJECTS", "AFFECTED", "COMMIT"],
        ["bad", "unsafe", "5", "1", other.revision[:12]],
        ["good", "safe", "5", "0", adoption.revision[:12]],
        ["remote", "elsewhere", "0", "0", "-"],
        ["bad:", "WOULD_CHANGE", "Secret", f"{other.namespace}/a", "/data/a"],
    ]
    assert run.leaks({"password": PASSWORD.encode(), "encoded": b64encode(PASSWORD.encode())}) == []


def test_a_hotfix_that_the_sync_removes_is_a_change(adoption, baseline):
    settings = [obj("ConfigMap", data={"a": "a"})]
    contract = running(adoption, settings, settings)
    prove(adoption, contract, take_baseline=True, **baseline)
    time.sleep(1)  # A field manager's time has whole seconds.
    adoption.kubectl("apply", objects=[obj("ConfigMap", data={"a": "a", "hotfix": "b"})])
    adoption.sync()
    assert "CHANGED" in failed(prove(adoption, contract, **baseline))


def test_a_rehearsal_still_fails_where_the_baseline_is_kept(adoption, baseline):
    contract = running(adoption, altered((0, "spec", "replicas")))
    prove(adoption, contract, take_baseline=True, **baseline)
    dry_run = {"phase": "Succeeded", "startedAt": "2026-01-01T00:00:00Z", "operation": {"sync": {"dryRun": True}}}
    adoption.api.patch(adoption.path, {"status": {"operationState": dry_run}})
    result = prove(adoption, contract, take_baseline=True, **baseline)
    assert (result["failed"], result["changed"], list(failed(result))) == (
        True,
        False,
        ["WOULD_CHANGE", "REHEARSAL_FAILED"],
    )


def test_the_digest_of_a_spec_is_keyed(adoption, tmp_path):
    policy = [obj("NetworkPolicy", api_version="networking.k8s.io/v1", spec={"podSelector": {}})]
    contract, digests = running(adoption, policy, policy), set()
    for path in (tmp_path / "one", tmp_path / "other"):
        prove(adoption, contract, take_baseline=True, baseline_file=str(path))
        digests.add(json.loads(path.read_text())["objects"][0]["rollout"])
    assert len(digests) == 2


def test_a_rehearsal_covers_what_the_sync_writes_to_its_namespace(adoption, ns):
    labels = {"labels": {"istio-injection": "enabled"}}
    adoption.spec = {"syncPolicy": {"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": labels}}
    running(adoption)
    assert "/metadata/labels/istio-injection" in rehearse(adoption)["msg"]
    ns.api.patch(ns.core, {"metadata": labels})
    assert not rehearse(adoption)["failed"]
