"""What a rehearsal does not understand, what no reply shows, and many Applications at once."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.sandbox.argocd import APPLICATIONS, CRDS, SETTINGS, Adoption, open_crd
from tests.sandbox.processes import wait_until
from tests.support.adoptions import commit, drafted, failed, install_workload, prove, rehearse
from tests.support.audits import deployment, obj
from tests.support.modules import run_module
from tests.support.playbooks import run_playbook

SETTING = obj("ConfigMap", data={"a": "a"})
RESPECT = {"syncOptions": ["RespectIgnoreDifferences=true"]}
CONTROLLER = "/apis/apps/v1/namespaces/argocd/statefulsets/argocd-application-controller"
INSTANCE = "app.kubernetes.io/instance"


def row_of(adoption, **options):
    (row,) = rehearse(adoption, **options)["applications"]
    return row


def codes_of(result):
    return [warning.rpartition("[")[2].rstrip("]") for warning in result["warnings"]]


@pytest.fixture
def settings(api, adoption):
    yield lambda data: api.patch(SETTINGS, {"data": data})
    api.patch(SETTINGS, {"data": None})


@pytest.fixture
def baseline(tmp_path):
    return {"baseline_file": str(tmp_path / "baseline.json")}


def test_what_is_not_understood_fails_until_it_is_accepted_by_name(adoption, settings, baseline):
    own = {"argocd.argoproj.io/future": "a", "argocd.argoproj.io/sync-options": "Prune=false, Own=true"}
    adoption.spec = {"syncPolicy": {"syncOptions": ["Future=true"]}}
    install_workload(adoption, [obj("ConfigMap", metadata={"annotations": own})])
    settings({"application.sync.impersonation.enabled": "true"})
    conditions = [{"type": "ComparisonError", "message": "It failed."}]
    frozen = {"annotations": {"argocd.argoproj.io/skip-reconcile": "true"}}
    adoption.api.patch(adoption.path, {"metadata": frozen, "status": {"conditions": conditions}})
    names = {
        *("application.sync.impersonation.enabled", "argocd.argoproj.io/skip-reconcile", "Future=true"),
        *("ComparisonError", "argocd.argoproj.io/future", "Own=true"),
    }

    result = rehearse(adoption)
    assert (result["failed"], result["applications"][0]["verdict"]) == (True, "unknown")
    assert set(failed(result["applications"][0])["NOT_UNDERSTOOD"]) == names
    assert prove(adoption, drafted(adoption), take_baseline=True, **baseline)["failed"]
    assert failed(row_of(adoption, accept_unknown=sorted(names - {"Own=true"}))) == {"NOT_UNDERSTOOD": ["Own=true"]}
    assert prove(adoption, drafted(adoption, accept_unknown=sorted(names)), take_baseline=True, **baseline)["safe"]


def test_a_sync_after_an_unknown_rehearsal_is_not_verified_and_an_acceptance_is_in_the_receipt(adoption, tmp_path):
    adoption.spec = {"syncPolicy": {"syncOptions": ["Future=true"]}}
    install_workload(adoption, [SETTING])
    contracts = {"plain": drafted(adoption), "accepting": drafted(adoption, accept_unknown=["Future=true"])}
    for name, contract in contracts.items():
        prove(adoption, contract, take_baseline=True, baseline_file=str(tmp_path / name))
    adoption.sync()
    plain, accepting = (prove(adoption, contracts[name], baseline_file=str(tmp_path / name)) for name in contracts)
    assert list(failed(plain)) == ["REHEARSAL_FAILED"]
    assert "accept_unknown:Future=true" in accepting["receipt"]["relaxations"]


def test_another_release_is_unknown_only_where_releases_differ(adoption, api):
    def run_release(version):
        pod = {"containers": [{"name": "argocd-application-controller", "image": f"argocd:{version}"}]}
        api.patch(CONTROLLER, {"spec": {"template": {"spec": pod}}})

    install_workload(adoption, [SETTING])
    run_release("v3.1.0")
    try:
        assert row_of(adoption)["verdict"] == "safe"
        api.patch(adoption.path, {"spec": {"syncPolicy": RESPECT}})
        assert failed(row_of(adoption)) == {"NOT_UNDERSTOOD": ["controller_version"]}
    finally:
        run_release("v3.5.1")


def test_a_verdict_is_about_the_commit_that_a_sync_would_use(adoption, baseline):
    def follow(name):
        adoption.api.patch(adoption.path, {"spec": {"source": {"targetRevision": name}}})

    install_workload(adoption, [SETTING])
    first = adoption.revision
    adoption.git("tag", "--annotate", "--message=One", "v1.0.0")
    follow("main")
    contract = drafted(adoption)
    commit(adoption, obj("ConfigMap", data={"a": "b"}))
    assert list(failed(prove(adoption, contract, take_baseline=True, **baseline))) == ["SOURCE_MISMATCH"]

    for name, verdict, revision in (
        ("main", "unsafe", adoption.revision),
        ("HEAD", "unsafe", adoption.revision),
        (adoption.revision, "unsafe", adoption.revision),  # Argo CD's status is still that of the first commit.
        ("v1.0.0", "safe", first),
        ("1.*", "unknown", first),
    ):
        follow(name)
        row = row_of(adoption)
        assert (row["verdict"], row["revisions"]) == (verdict, [revision]), name


def test_a_clone_is_not_asked_where_a_branch_is(adoption, tmp_path):
    install_workload(adoption, [SETTING])
    adoption.api.patch(
        adoption.path, {"spec": {"source": {"targetRevision": "main", "repoURL": str(tmp_path / "gone")}}}
    )
    clone = {"repository": str(adoption.repository)}
    assert failed(row_of(adoption, **clone)) == {"NOT_UNDERSTOOD": ["targetRevision"]}
    assert row_of(adoption, accept_unknown=["targetRevision"], **clone)["verdict"] == "safe"


def test_submodules_and_an_automated_hook_are_unknown(adoption):
    hook = obj("ConfigMap", "hook", metadata={"annotations": {"argocd.argoproj.io/hook": "PreSync"}})
    adoption.spec = {"syncPolicy": {"automated": {}}}
    install_workload(adoption, [SETTING])
    adoption.commit({"hook.yaml": yaml.safe_dump(hook), "../.gitmodules": ""}, [SETTING])
    adoption.create()
    assert failed(row_of(adoption)) == {"NOT_UNDERSTOOD": ["submodules", "hooks"]}


def test_admission_sees_the_mark_on_an_object_that_equals_git(adoption, api):
    install_workload(adoption, [SETTING])
    root, name = "/apis/admissionregistration.k8s.io/v1", {"name": adoption.namespace}
    match = {
        "resourceRules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["UPDATE"]}
        ],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": adoption.namespace}},
    }
    rule = {"expression": "!('argocd.argoproj.io/tracking-id' in object.metadata.annotations)"}
    policy = {"matchConstraints": match, "validations": [rule]}
    binding = {"policyName": adoption.namespace, "validationActions": ["Deny"]}
    api.post(f"{root}/validatingadmissionpolicies", {"metadata": name, "spec": policy})
    api.post(f"{root}/validatingadmissionpolicybindings", {"metadata": name, "spec": binding})
    try:
        wait_until(lambda: row_of(adoption)["verdict"] != "safe", "the policy")
        (failure,) = row_of(adoption)["failures"]
        assert (failure["code"], f"policy {adoption.namespace} denied" in failure["message"]) == ("WOULD_FAIL", True)
    finally:
        for kind in ("policybindings", "policies"):
            api.delete(f"{root}/validatingadmission{kind}/{adoption.namespace}")


def test_a_crd_too_large_for_the_last_applied_annotation(adoption, api):
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        **open_crd("large.org", "v1", "Big"),
    }
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = (
        "<" * 44_000
    )  # Go writes six bytes for each.
    install_workload(adoption, [crd], command=("create",))
    try:
        assert list(failed(row_of(adoption))) == ["WOULD_FAIL"]
        api.patch(adoption.path, {"spec": {"syncPolicy": {"syncOptions": ["ServerSideApply=true"]}}})
        assert row_of(adoption)["verdict"] == "safe"
    finally:
        api.delete(f"{CRDS}/bigs.large.org")


def test_argo_cds_own_list_of_objects_must_be_ours(adoption):
    install_workload(adoption, [SETTING])
    stray = {"version": "v1", "kind": "Secret", "namespace": adoption.namespace, "name": "old", "status": "OutOfSync"}
    own = adoption.api.get(adoption.path)["status"]["resources"]
    for resources, codes in (
        ([*own, {**stray, "requiresPruning": True}], ["WOULD_DELETE"]),
        ([stray], ["RESOURCE_SET_MISMATCH"] * 2),
    ):
        adoption.api.patch(adoption.path, {"status": {"resources": resources}})
        assert [failure["code"] for failure in row_of(adoption)["failures"]] == codes


def test_only_a_kind_that_argo_cd_warns_of_counts_as_excluded(adoption):
    install_workload(adoption, [SETTING])
    warning = {"type": "ExcludedResourceWarning", "message": "Resource /Endpoints a is excluded in the settings"}
    commit(adoption, SETTING, obj("Endpoints"), obj("Secret"))
    branch = {"source": {"targetRevision": "main"}}
    adoption.api.patch(adoption.path, {"spec": branch, "status": {"conditions": [warning]}})
    assert [(failure["code"], failure["object"].split()[0]) for failure in row_of(adoption)["failures"]] == [
        ("WOULD_CREATE", "Secret")
    ]


def test_a_tracking_label_may_be_added_but_rewritten_only_with_consent(adoption, settings):
    settings({"application.resourceTrackingMethod": "label"})
    of_helm = {"labels": {INSTANCE: "release"}, "annotations": {"meta.helm.sh/release-name": "release"}}
    install_workload(adoption, [SETTING, obj("Secret", metadata=of_helm)])
    (failure,) = row_of(adoption)["failures"]
    assert failure["object"].startswith("Secret")
    assert failure["fields"] == ["/metadata/labels/app.kubernetes.io~1instance"]
    assert row_of(adoption, allow=["relabel"])["verdict"] == "safe"
    adoption.kubectl("annotate", "--field-manager=argocd-controller", "a=b", objects=[obj("Secret")])
    assert list(failed(row_of(adoption, allow=["relabel"]))) == ["TRACKED_ELSEWHERE"]


def test_a_cluster_that_argo_cd_knows_by_name(adoption, api):
    def register(server):
        metadata = {"name": "prod", "labels": {"argocd.argoproj.io/secret-type": "cluster"}}
        api.delete(f"{secrets}/prod")
        api.post(secrets, {"metadata": metadata, "stringData": {"name": "prod", "server": server}})

    secrets = "/api/v1/namespaces/argocd/secrets"
    install_workload(adoption, [SETTING])
    api.patch(adoption.path, {"spec": {"destination": {"server": None, "name": "prod"}}})
    assert row_of(adoption)["verdict"] == "unknown"
    assert row_of(adoption, destination="prod")["verdict"] == "safe"
    try:
        register("https://kubernetes.default.svc:443/")
        assert row_of(adoption)["verdict"] == "safe"
        register("https://far-away.example.com")
        result = rehearse(adoption)
        assert result["applications"][0]["verdict"] == "elsewhere"
        assert result["msg"].startswith("No Application is for this cluster")
        assert row_of(adoption, destination="https://far-away.example.com")["verdict"] == "safe"
    finally:
        api.delete(f"{secrets}/prod")


def test_hooks_whose_names_change_with_each_render(adoption, baseline):
    def hook(name, when):
        return yaml.safe_dump(obj("ConfigMap", name, metadata={"annotations": {"helm.sh/hook": when}}), width=200)

    install_workload(adoption, [SETTING])
    files = {
        "Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
        "templates/all.yaml": yaml.safe_dump(SETTING),
        "templates/migrate.yaml": hook("migrate-{{ randAlpha 9 | lower }}", "pre-upgrade"),
        "templates/test.yaml": hook("probe-{{ randAlpha 9 | lower }}", "test"),
        "templates/steady.yaml": hook("steady-test", "test"),
    }
    adoption.commit(files, [SETTING])
    adoption.create()
    contract = drafted(adoption)
    assert contract["hooks"] == ["ConfigMap/migrate-*"]
    assert codes_of(prove(adoption, contract, take_baseline=True, **baseline)) == ["adoption-hooks"]
    adoption.sync()
    assert prove(adoption, contract, **baseline)["failures"] == []
    as_0_2_0_drafted = {**contract, "hooks": [*contract["hooks"], "ConfigMap/steady-test"]}
    assert prove(adoption, as_0_2_0_drafted, **baseline)["failures"] == []
    adoption.kubectl("create", objects=[obj("ConfigMap", "migrate-abc")])
    assert list(failed(prove(adoption, contract, **baseline))) == ["HOOK_PRESENT"]


@pytest.mark.parametrize("options", [[], ["ServerSideApply=true"]], ids=["client-side", "server-side"])
def test_an_ignored_password_may_be_rotated_but_not_reset_by_the_sync(adoption, baseline, options):
    def rotate(password):
        adoption.api.patch(f"/api/v1/namespaces/{adoption.namespace}/secrets/a", {"stringData": {"a": password}})

    def sync_with(body):
        adoption.ignored = lambda secret: {**{key: secret[key] for key in secret if key != "data"}, **body}
        adoption.sync(at_once=True)

    rule = {"kind": "Secret", "jsonPointers": ["/data"]}
    adoption.spec = {"ignoreDifferences": [rule], "syncPolicy": {"syncOptions": [*RESPECT["syncOptions"], *options]}}
    install_workload(adoption, [obj("Secret", data={"a": "eA=="})], command=("create",))
    rotate("y")
    contract = drafted(adoption)
    assert prove(adoption, contract, take_baseline=True, **baseline)["safe"]
    sync_with({"data": {"a": "eQ=="}})
    rotate("z")
    assert prove(adoption, contract, **baseline)["failures"] == []
    sync_with({"stringData": {"a": "x"}})
    assert failed(prove(adoption, contract, **baseline))["CHANGED"] == ["/data/a"]


def test_an_ignored_field_that_an_unrehearsed_sync_removes_is_a_change(adoption, baseline):
    adoption.spec = {"ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data/b"]}], "syncPolicy": RESPECT}
    install_workload(adoption, [obj("ConfigMap", data={"a": "a", "b": "b"})], [SETTING])
    contract = drafted(adoption)
    assert prove(adoption, contract, take_baseline=True, **baseline)["safe"]
    del adoption.spec["syncPolicy"]
    adoption.sync(at_once=True)
    assert failed(prove(adoption, contract, **baseline)) == {
        "CHANGED": ["/data/b"],
        "BASELINE_UNFIT": ["application.sync_respects_ignored"],
    }


def test_the_baseline_covers_the_namespace(adoption, ns, baseline, tmp_path):
    install_workload(adoption, [SETTING])
    ns.api.patch(ns.core, {"metadata": {"labels": {"team": "shop"}}})
    contract, early = drafted(adoption), {"baseline_file": str(tmp_path / "early.json")}
    prove(adoption, contract, take_baseline=True, **early)
    managed = {"labels": {"team": "shop"}}
    adoption.spec = {"syncPolicy": {"syncOptions": ["CreateNamespace=true"], "managedNamespaceMetadata": managed}}
    adoption.create()
    assert prove(adoption, contract, take_baseline=True, **baseline)["safe"]
    adoption.sync()
    assert prove(adoption, contract, **baseline)["failures"] == []
    assert failed(prove(adoption, contract, **early)) == {"BASELINE_UNFIT": ["baseline.namespace"]}
    managed["labels"]["team"] = "mall"
    adoption.sync()
    assert failed(prove(adoption, contract, **baseline)) == {"CHANGED": ["/metadata/labels/team"]}


def test_a_baseline_follows_the_objects_until_a_sync_has_run(adoption, baseline, tmp_path):
    def take():
        return prove(adoption, contract, take_baseline=True, **baseline)

    adoption.spec = {"ignoreDifferences": [{"kind": "ConfigMap", "jsonPointers": ["/data/b"]}]}
    install_workload(adoption, [SETTING])
    contract = drafted(adoption)
    assert [take()["changed"], take()["changed"]] == [True, False]
    adoption.kubectl("patch", '--patch={"data": {"b": "b"}}', objects=[SETTING])
    assert take().items() >= {"changed": True, "safe": True, "warnings": []}.items()
    adoption.sync()
    kept = (tmp_path / "baseline.json").read_text()
    take()
    adoption.api.delete(adoption.path)  # The Application's history goes with it.
    adoption.create()
    take()
    assert (tmp_path / "baseline.json").read_text() == kept


def test_a_draft_that_could_not_be_proven_fails(adoption, tmp_path):
    def draft(**options):
        place = {"kubeconfig": str(adoption.kubeconfig), "application": adoption.namespace}
        return run_module("argocd_adoption_contract", dest=str(tmp_path / "contract.json"), **place, **options)

    install_workload(adoption, [SETTING])
    assert "short_proving_period" in draft(minimum_proving_seconds=60)["msg"]
    first = draft()
    assert (first["changed"], codes_of(first)) == (True, ["adoption-relaxed"])
    assert (
        first["contract"].items() >= {"require_baseline": True, "allow": ["no_health_url", "no_ready_checks"]}.items()
    )
    assert draft().items() >= {"changed": False, "failed": False}.items()
    commit(adoption, SETTING)
    adoption.create()
    assert "Delete it to draft it again" in draft()["msg"]


def test_two_commands_adopt_many_applications(adoption, sandbox, api, new_namespace, tmp_path):
    def playbook(name, *flags, **variables):
        variables.update(cluster_connection={"kubeconfig": str(sandbox.admin_conf)}, adoption_folder=str(folder))
        return run_playbook(name, None, *flags, variables=variables)

    def verdicts(lines):
        return dict(line.split()[:2] for line in lines if line.startswith("test-") and ":" not in line)

    folder, fixtures = tmp_path / "evidence", {}
    for name, image in (("good", "web:1"), ("later", "web:1"), ("bad", "web:2")):
        (tmp_path / name).mkdir()
        fixtures[name] = fixture = Adoption(api, sandbox.admin_conf, tmp_path / name, new_namespace().name)
        fixture.server_close()  # Only the test's own fixture serves a health URL.
        install_workload(fixture, [deployment()], [deployment(container={"image": image})])
    good, later, bad = (fixture.namespace for fixture in fixtures.values())
    others = {application["metadata"]["name"] for application in api.get(APPLICATIONS)["items"]} - {good, later, bad}
    options = {
        "exclude": sorted(others),
        "health_urls": {good: adoption.url},
        "minimum_proving_seconds": 0,
        "allow": ["short_proving_period"],
    }
    in_process = {**options, "kubeconfig": str(sandbox.admin_conf), "dest": str(folder)}

    assert run_module("argocd_adoption_rehearsal", check=True, **in_process)["changed"]
    assert not folder.exists()
    drafting = playbook("draft_adoptions", **{f"rehearsal_{key}": value for key, value in options.items()})
    assert verdicts(drafting.failures["localhost"]).items() >= {good: "safe", later: "safe", bad: "unsafe"}.items()
    assert sorted(path.parent.name for path in folder.glob("*/baseline.json")) == sorted([good, later])
    assert json.loads((folder / good / "contract.json").read_text())["health_url"] == adoption.url
    assert not run_module("argocd_adoption_rehearsal", **in_process)["changed"]

    fixtures["good"].sync()
    partly = run_module("argocd_adoption_proof", kubeconfig=str(sandbox.admin_conf), folder=str(folder))
    assert (partly["failed"], verdicts(partly["lines"])) == (True, {good: "verified", later: "unverified"})
    fixtures["later"].sync()
    proving = playbook("prove_adoption")
    assert verdicts(proving.results("Show the table")["localhost"]["msg"]) == {good: "verified", later: "verified"}
    assert json.loads((folder / later / "receipt.json").read_text())["baseline_compared"]

    shutil.rmtree(folder)
    assert "has no subfolder" in run_module("argocd_adoption_proof", folder=str(folder))["msg"]


@pytest.fixture
def scratch():
    """Its path is short, since newer releases of Ansible open a Unix socket below TMPDIR."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        yield Path(name)


@pytest.mark.parametrize("playbook", ["rehearse_adoption", "prove_adoption"])
def test_ctrl_c_during_a_render_leaves_no_checkout_and_no_program(adoption, scratch, playbook):
    adoption.commit({"kustomization.yaml": "resources: []", ".env": "PASSWORD=hunter2"}, [SETTING])
    adoption.create()
    for name in ("bin", "tmp"):
        (scratch / name).mkdir()
    started = scratch / "pid"
    (scratch / "bin/kustomize").write_text(f"#!/bin/sh\necho $$ > {started}.new; mv {started}.new {started}; sleep 60")
    (scratch / "bin/kustomize").chmod(0o755)
    variables = {
        "cluster_connection": {"kubeconfig": str(adoption.kubeconfig)},
        "rehearsal_application": adoption.namespace,
        "adoption_contract": adoption.contract(),
    }
    environ = {**os.environ, "PATH": f"{scratch}/bin:{os.environ['PATH']}", "TMPDIR": str(scratch / "tmp")}
    command = ["ansible-playbook", f"keelson.cluster.{playbook}", "-e", json.dumps(variables)]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, cwd=scratch, env=environ, start_new_session=True, **quiet) as run:
        wait_until(started.exists, "the render")
        assert list(scratch.glob("tmp/**/.env"))
        os.killpg(run.pid, signal.SIGINT)  # A terminal sends it to the whole group.
        run.wait(15)
    wait_until(lambda: not list(scratch.glob("tmp/keelson-*")), "the checkout to go", 15)
    wait_until(lambda: not is_running(int(started.read_text())), "kustomize to end", 15)


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False
