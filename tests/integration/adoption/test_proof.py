"""Whole adoptions on the real API server."""

import json
import subprocess
import time

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.modules import argocd_adoption_contract, argocd_adoption_proof
from tests.sandbox import argocd
from tests.sandbox.api import Api
from tests.sandbox.argocd import SETTINGS, stamp
from tests.sandbox.environment import EXAMPLES
from tests.sandbox.faulty_http import once
from tests.sandbox.processes import wait_until
from tests.support.adoptions import commit, drafted, failed, prove
from tests.support.audits import SHARED, deployment, needs_corpus, obj
from tests.support.leaks import private_keys
from tests.support.objects import remove_crd
from tests.support.playbooks import run_playbook

PASSWORD = "correct-horse-battery"
WORKLOAD = [
    deployment(replicas=2),
    obj("Service", spec={"ports": [{"port": 80}]}),
    obj("Secret", stringData={"a": PASSWORD}),
]
SYNC = ("status", "operationState", "operation", "sync")


def adopt(adoption, *objects, files=None):
    """It was running before, and Argo CD then synced it."""
    objects = list(objects or WORKLOAD)
    adoption.commit(files or {"all.yaml": yaml.safe_dump_all(objects)}, objects)
    adoption.kubectl("apply", objects=objects)
    adoption.sync()


def nested(*keys_and_value):
    *keys, value = keys_and_value
    return {keys[0]: nested(*keys[1:], value)} if keys else value


def web(adoption):
    return f"/apis/apps/v1/namespaces/{adoption.namespace}/deployments/web"


def test_the_documented_walk_through(adoption, sandbox, tmp_path):
    def tasks(text):
        play = {"hosts": "localhost", "gather_facts": False, "tasks": text}
        return run_playbook(
            [play], variables={"evidence": str(tmp_path)}, environment={"KUBECONFIG": str(sandbox.admin_conf)}
        )

    commit(adoption, *WORKLOAD)
    adoption.kubectl("apply", objects=WORKLOAD), adoption.roll_out("web"), adoption.create()
    (draft,), (take, *prove_and_replay) = (
        yaml.safe_load(m.EXAMPLES) for m in (argocd_adoption_contract, argocd_adoption_proof)
    )
    short = {"minimum_proving_seconds": 0, "allow": ["short_proving_period"]}
    draft["keelson.cluster.argocd_adoption_contract"].update(
        application=adoption.namespace, health_url=adoption.url, **short
    )
    before = tasks([draft, take])
    adoption.sync()
    (adoption.repository / "app/all.yaml").write_text("the work tree is never read")
    after = tasks([take, *prove_and_replay])

    assert (before.failures, after.failures) == ({}, {})
    receipt = json.loads((tmp_path / "receipt.json").read_text())
    assert (
        receipt.items()
        >= {
            "status": "verified",
            "resource_count": 3,
            "ready_count": 1,
            "baseline_compared": True,
            "replayed": False,
        }.items()
    )
    assert (receipt["relaxations"], receipt["checks_not_made"]) == (["short_proving_period"], [])
    assert after.results(prove_and_replay[1]["name"])["localhost"]["receipt"] == {
        **receipt,
        "offline": True,
        "replayed": True,
    }
    assert [run.leaks({"password": PASSWORD.encode(), **private_keys(sandbox.root)}) for run in (before, after)] == [
        [],
        [],
    ]


def test_the_playbook_fails_an_unverified_proof_and_saves_nothing_in_check_mode(adoption, sandbox, tmp_path):
    adopt(adoption)
    variables = {"adoption_contract": adoption.contract(), "adoption_save_receipt": str(tmp_path / "receipt")}
    variables["cluster_connection"] = {"kubeconfig_content": sandbox.admin_conf.read_text()}
    passing = run_playbook("prove_adoption", None, "--check", variables=variables)
    assert (passing.ok, (tmp_path / "receipt").exists()) == (True, False)
    adoption.api.patch(f"/api/v1/namespaces/{adoption.namespace}/secrets/a", {"stringData": {"a": "other"}})
    failing = run_playbook("prove_adoption", variables=variables)
    assert f"DRIFT Secret {adoption.namespace}/a (/data/a)" in failing.failures["localhost"]
    assert json.loads((tmp_path / "receipt").read_text())["status"] == "unverified"
    assert [run.leaks({"password": PASSWORD.encode(), **private_keys(sandbox.root)}) for run in (passing, failing)] == [
        [],
        [],
    ]


def test_the_shipped_account_proves_and_cannot_write(adoption, sandbox, api):
    adopt(adoption)
    manifests = list(
        yaml.safe_load_all(
            (EXAMPLES / "adoption/prover.yml")
            .read_text()
            .replace("namespace: shop", f"namespace: {adoption.namespace}")
        )
    )
    subprocess.run(
        ["kubectl", f"--kubeconfig={sandbox.admin_conf}", f"--cache-dir={sandbox.folder}/cache", "apply", "-f", "-"],
        input=yaml.safe_dump_all(manifests),
        text=True,
        check=True,
        capture_output=True,
    )
    user = "system:serviceaccount:argocd:keelson-prover"

    def write():
        headers = {"Impersonate-User": user, "Content-Type": "application/merge-patch+json"}
        return (
            Api(sandbox.admin_conf)
            .pool.request("PATCH", api.url + web(adoption), body="{}", headers=headers)
            .data.decode()
        )

    wait_until(lambda: "may only make dry runs" in write(), "the admission policy")
    token = api.post("/api/v1/namespaces/argocd/serviceaccounts/keelson-prover/token", {"spec": {}})["status"]["token"]
    assert prove(adoption, api_key=token)["failures"] == []
    events = [json.loads(line) for line in sandbox.plane.audit_log.read_text().splitlines()]
    # The log is shared with tests of refused logins, whose events name no user.
    ours = [event["requestURI"] for event in events if event["user"].get("username") == user]
    assert ours
    assert all("dryRun=All" in uri for uri in ours)


FLAWS = [
    (nested(*SYNC, "dryRun", True), "SYNC_UNFIT"),
    (nested(*SYNC, "resources", [{"kind": "Service", "name": "a"}]), "SYNC_UNFIT"),
    (nested(*SYNC, "manifests", ["{}"]), "SYNC_UNFIT"),
    (nested(*SYNC, "syncOptions", ["Replace=true"]), "SYNC_UNFIT"),
    (nested(*SYNC[:-1], "initiatedBy", {"automated": True}), "SYNC_UNFIT"),
    (
        nested(
            *SYNC[:2],
            "syncResult",
            {
                "revision": "a",
                "resources": [
                    {"group": "", "kind": "Job", "name": "a", "namespace": "", "version": "v1", "hookType": "Sync"}
                ],
            },
        ),
        "HOOK_PRESENT",
    ),
    (nested("status", "reconciledAt", "2020-01-01T00:00:00Z"), "STATUS_STALE"),
    (nested("metadata", "annotations", {"argocd.argoproj.io/skip-reconcile": "true"}), "STATUS_STALE"),
    (nested("spec", "source", "kustomize", {"namePrefix": "x"}), "SOURCE_MISMATCH"),
    (nested("spec", "ignoreDifferences", [{"kind": "Secret", "jsonPointers": ["/data"]}]), "IGNORE_RULES_UNDECLARED"),
    (nested("spec", "syncPolicy", {"automated": {}}), "AUTOMATION_ENABLED"),
    (nested("status", "operationState", None), "SYNC_UNFIT PROVING_PERIOD_INCOMPLETE"),
]


def check_flaws(adoption):
    started = time.time()
    assert prove(adoption)["failures"] == []
    for patch, codes in FLAWS:
        adoption.report(started)
        adoption.api.patch(adoption.path, patch)
        assert list(failed(prove(adoption))) == codes.split(), patch


def test_a_flawed_application_is_refused(adoption):
    adopt(adoption)
    check_flaws(adoption)


@needs_corpus
def test_the_same_under_argo_cds_own_crd(adoption, api):
    remove_crd(api, "applications.argoproj.io")
    api.post(argocd.CRDS, yaml.safe_load((SHARED / "corpus/crds/argocd-application-crd.yaml").read_text()))
    wait_until(lambda: api.is_up(argocd.APPLICATIONS), "the CRD")
    adopt(adoption)
    check_flaws(adoption)


def test_each_relaxation_must_be_asked_for_and_is_shown(adoption):
    adopt(adoption)
    first = adoption.api.get(adoption.path)["status"]["operationState"]
    history = [
        {
            "id": 0,
            "revision": adoption.revision,
            "deployStartedAt": first["startedAt"],
            "deployedAt": first["finishedAt"],
        }
    ]
    later = {
        "history": history,
        "operationState": dict.fromkeys(("startedAt", "finishedAt"), stamp(time.time() + 3600)),
    }
    for patch, fields, name in (
        (nested("spec", "syncPolicy", {"automated": {"enabled": False}}), None, "automation_disabled"),
        (nested(*SYNC, "syncStrategy", None), None, "default_sync_strategy"),
        ({"status": later}, None, "later_sync"),
        (nested("spec", "source", "targetRevision", "main"), {"target_revision": "main"}, "target_revision"),
    ):
        adoption.report(time.time())
        adoption.api.patch(adoption.path, patch)
        assert not prove(adoption)["verified"]
        assert name in prove(adoption, adoption.contract(**fields or {"allow": [name]}))["receipt"].get(
            "relaxations", ()
        ), name


def test_a_flawed_workload_is_refused(adoption, api, tmp_path):
    baseline = {"baseline_file": str(tmp_path / "baseline")}
    commit(adoption, *WORKLOAD), adoption.kubectl("apply", objects=WORKLOAD), adoption.create()
    prove(adoption, take_baseline=True, **baseline)
    assert "BASELINE_UNFIT" in failed(adoption.sync() or prove(adoption, adoption.contract(require_baseline=True)))
    assert failed(prove(adoption, adoption.contract(cluster_uid="other", estate_ip="192.0.2.1"))) == {
        "CLUSTER_MISMATCH": ["estate_ip", "cluster_uid"]
    }

    api.patch(f"{web(adoption)}/status", {"status": {"updatedReplicas": 1}})
    assert list(failed(prove(adoption))) == ["ROLLOUT_INCOMPLETE"]
    api.patch(
        f"{web(adoption)}?fieldManager=kube-controller-manager",
        nested("metadata", "annotations", {"deployment.kubernetes.io/revision": "2"}),
    )
    adoption.roll_out("web")
    assert (list(failed(prove(adoption))), list(failed(prove(adoption, **baseline)))) == ([], ["ROLLED_OUT"])

    time.sleep(1)
    for replicas in (3, 2):
        (
            api.patch(f"{web(adoption)}?fieldManager=kubectl-edit", {"spec": {"replicas": replicas}}),
            adoption.roll_out("web"),
        )
    assert list(failed(prove(adoption))) == ["EDITED_AFTER_SYNC"]

    service = f"/api/v1/namespaces/{adoption.namespace}/services/a"
    api.patch(service, nested("metadata", "annotations", {"argocd.argoproj.io/tracking-id": "other:/Service:a/a"}))
    assert "NOT_TRACKED" in failed(prove(adoption))
    api.delete(service)
    assert "OBJECT_MISSING" in failed(prove(adoption))
    adoption.apply()
    assert failed(prove(adoption, **baseline))["RECREATED"] == ["objects[1].created_at", "objects[1].uid"]


def test_any_kind_and_any_hook(adoption):
    role = obj("ClusterRole", f"system:{adoption.namespace}", "rbac.authorization.k8s.io/v1", {"annotations": None})
    hooks = [
        obj("ConfigMap", "notes", metadata={"annotations": {"argocd.argoproj.io/hook": "PreSync,PostSync"}}),
        obj("ConfigMap", None, metadata={"generateName": "run-", "annotations": {"helm.sh/hook": "post-install"}}),
        obj("ConfigMap", "never", metadata={"annotations": {"argocd.argoproj.io/hook": "Skip"}}),
    ]
    adoption.kubectl("create", objects=[obj("ConfigMap", "run-1")])
    adopt(
        adoption,
        role,
        deployment(replicas=0),
        files={"all.yaml": yaml.safe_dump_all([role, deployment(replicas=0), *hooks])},
    )
    listed = adoption.api.get(adoption.path)["status"]["resources"]
    more = [{"kind": "ConfigMap", "name": "never"}, {"kind": "ConfigMap", "name": "run-1", "hook": True}]
    adoption.api.patch(adoption.path, nested("status", "resources", listed + more))

    names = ["ConfigMap/notes", "ConfigMap/run-"]
    assert list(failed(prove(adoption, adoption.contract(hooks=names)))) == ["HOOK_PRESENT", "ROLLOUT_INCOMPLETE"]
    receipt = prove(adoption, adoption.contract(hooks=names, allow=["older_hooks", "zero_replicas"]))["receipt"]
    assert (receipt["status"], receipt["hooks_skipped"], receipt["hooks_absent"]) == ("verified", names, False)
    assert "RENDER_MISMATCH" in failed(prove(adoption))


@pytest.mark.parametrize("method", ["label", "annotation+label"])
def test_other_tracking_methods_and_an_installation_id(adoption, api, monkeypatch, method):
    marks = {"labels": {"owner": adoption.namespace}}
    if method != "label":
        marks["annotations"] = {
            "argocd.argoproj.io/installation-id": "one",
            "argocd.argoproj.io/tracking-id": f"{adoption.namespace}:/ConfigMap:{adoption.namespace}/a",
        }
    monkeypatch.setattr(adoption, "tracked", lambda: [obj("ConfigMap", metadata=marks)])
    adopt(adoption, obj("ConfigMap"))
    api.patch(
        SETTINGS,
        {
            "data": {
                "application.resourceTrackingMethod": method,
                "application.instanceLabelKey": "owner",
                "installationID": "one",
            }
        },
    )
    try:
        assert list(failed(prove(adoption))) == ["TRACKING_MISMATCH"]
        contract = adoption.contract(tracking_method=method, installation_id="one")
        assert f"tracking_method:{method}" in prove(adoption, contract)["receipt"]["relaxations"]
        marks.get("annotations", marks["labels"]).update(
            {"argocd.argoproj.io/installation-id": "two", "owner": "other"}
        )
        adoption.apply()
        assert "NOT_TRACKED" in failed(prove(adoption, contract))
    finally:
        api.patch(SETTINGS, {"data": None})


def test_kustomize_with_overrides(adoption):
    adoption.source["kustomize"] = {"nameSuffix": "b", "images": ["web=mirror/web:2"]}
    files = {"kustomization.yaml": "resources: [d.yaml]", "d.yaml": yaml.safe_dump(deployment("we", {"app": "web"}))}
    adopt(adoption, deployment(container={"image": "mirror/web:2"}), files=files)
    assert prove(adoption, {**drafted(adoption), "require_baseline": False})["failures"] == []


@pytest.mark.parametrize("is_packaged", [False, True])
def test_a_chart_with_values_from_a_second_source(adoption, tmp_path, monkeypatch, is_packaged):
    template = yaml.safe_dump(deployment("NAME", {"app": "web"}, container={"image": "IMAGE"}, replicas="COUNT"))
    for word, value in {"NAME": ".Release.Name", "IMAGE": ".Values.web.image", "COUNT": ".Values.replicas"}.items():
        template = template.replace(word, f"{{{{ {value} }}}}")
    files = {
        "Chart.yaml": "{apiVersion: v2, name: shop, version: 1.2.3}",
        "templates/d.yaml": template,
        "../env/prod.yaml": "replicas: 3",
    }
    adopt(adoption, deployment(replicas=3), files=files)
    chart = {**adoption.source, "targetRevision": adoption.revision}
    if is_packaged:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        for command in (["package", adoption.repository / "app"], ["repo", "index", "."]):
            subprocess.run(["helm", *command], cwd=tmp_path, check=True, capture_output=True)
        adoption.intercept = lambda r: (200, (tmp_path / r.path[1:]).read_bytes(), {}) if "." in r.path else None
        chart = {"repoURL": adoption.url, "chart": "shop", "targetRevision": "1.2.3"}
    helm = {
        "releaseName": "web",
        "valueFiles": ["$env/env/prod.yaml"],
        "parameters": [{"name": "web.image", "value": "web:1"}],
    }
    sources = [
        {**chart, "helm": helm},
        {"repoURL": str(adoption.repository), "targetRevision": adoption.revision, "ref": "env"},
    ]
    pins = {"revision": None, "revisions": [source["targetRevision"] for source in sources]}
    several = {"source": None, "sources": sources}
    for patch in (
        {"spec": several},
        nested("status", "sync", {**pins, "comparedTo": several}),
        nested(*SYNC, {**pins, **several}),
        nested(*SYNC[:2], "syncResult", {**pins, **several, "revision": ""}),
    ):
        adoption.api.patch(adoption.path, patch)
    result = prove(adoption, {**drafted(adoption), "require_baseline": False})
    assert (result["failures"], result["receipt"].get("revisions")) == ([], pins["revisions"])


def test_argo_cd_is_read_through_its_own_connection(adoption, proxy):
    adopt(adoption)
    assert prove(adoption, kubeconfig=None, host=proxy.url, argocd_kubeconfig=str(adoption.kubeconfig))["verified"]
    assert [request.path for request in proxy.seen if "argo" in request.path] == []


def test_an_object_that_changes_while_it_is_compared_is_read_again(adoption, proxy):
    adopt(adoption, WORKLOAD[2])
    path = f"/api/v1/namespaces/{adoption.namespace}/secrets/a?fieldManager=kube-controller-manager"
    proxy.intercept = once(
        lambda: adoption.api.patch(path, nested("metadata", "labels", {"a": "b"})) and None,
        lambda r: r.method == "PATCH",
    )
    assert prove(adoption, kubeconfig=None, host=proxy.url)["failures"] == []


def test_what_cannot_be_collected_is_unverified(adoption):
    adopt(adoption)
    assert (
        "git cannot fetch the commit" in prove(adoption, adoption.contract(revision="0" * 40))["failures"][0]["message"]
    )
    assert "does not exist" in prove(adoption, adoption.contract(application="gone"))["msg"]
    assert "cannot be reproduced" in prove(adoption, adoption.contract(overrides={"plugin": {"name": "a"}}))["msg"]
    adoption.intercept = lambda request: (
        (302, b"", {"Location": "/login?token=hunter2"}) if "healthz" in request.path else None
    )
    assert list(failed(prove(adoption))) == ["HEALTH_FAILED"]


def test_a_saved_observation_cannot_be_edited_or_with_a_key_forged(adoption, tmp_path):
    adopt(adoption)
    path, signed = tmp_path / "seen.json", adoption.contract(require_signature=True)
    prove(adoption, save_observation=str(path))
    assert prove(adoption, observation_file=str(path))["verified"]
    assert "OBSERVATION_INSUFFICIENT" in failed(
        prove(adoption, adoption.contract(allow=["zero_replicas"]), observation_file=str(path))
    )
    path.write_text(path.read_text().replace('"client-side"', '"server-side"'))
    assert list(failed(prove(adoption, observation_file=str(path)))) == ["OBSERVATION_ALTERED"]

    assert prove(adoption, signed, save_observation=str(path), signing_key="a-signing-key")["receipt"]["signed"]
    assert [
        prove(adoption, signed, observation_file=str(path), signing_key=key)["verified"]
        for key in ("a-signing-key", "another", None)
    ] == [True, False, False]


def test_an_observation_without_its_version_is_not_taken_for_format_1(adoption, tmp_path):
    adopt(adoption)
    path = tmp_path / "seen.json"
    prove(adoption, save_observation=str(path))
    path.write_text(json.dumps({key: value for key, value in json.loads(path.read_text()).items() if key != "version"}))
    assert failed(prove(adoption, observation_file=str(path))) == {"OBSERVATION_MALFORMED": ["version"]}


def test_the_sync_must_have_used_the_applications_source(adoption):
    adopt(adoption)
    own = adoption.api.get(adoption.path)["spec"]["source"]
    for source, expected in ((own, []), ({**own, "path": "other"}, ["SOURCE_MISMATCH"])):
        result = {"revision": adoption.revision, "source": source}
        adoption.api.patch(adoption.path, {"status": {"operationState": {"syncResult": result}}})
        assert list(failed(prove(adoption))) == expected


@pytest.mark.parametrize("login", ["a-token", "user:a-token"])
def test_a_login_in_the_repositorys_url_is_not_saved(adoption, tmp_path, login):
    adoption.source["repoURL"] = f"https://{login}@localhost/r"
    adopt(adoption)
    contract, path = adoption.contract(repo_url="https://localhost/r"), tmp_path / "seen.json"
    assert prove(adoption, contract, repository=str(adoption.repository), save_observation=str(path))["verified"]
    assert "a-token" not in path.read_text()


def test_malformed_sources_and_baselines_are_named(adoption, tmp_path):
    adopt(adoption)
    assert "NUL" in prove(adoption, adoption.contract(repo_url="a\0b"))["msg"]
    assert "has no folder" in prove(adoption, adoption.contract(source_path="a" * 300))["msg"]
    (tmp_path / "empty").touch()
    assert prove(adoption, take_baseline=True, baseline_file=str(tmp_path / "empty"))["failed"]
    files = {".argocd-source.yaml": "kustomize: {images: [a]}", "kustomization.yaml": "images: [x]"}
    adoption.commit(files, adoption.objects)
    assert "The kustomization's images[0]" in prove(adoption)["msg"]


def test_the_health_check_takes_its_proxy_as_the_other_clients_do(adoption, monkeypatch):
    """The fixture's server is the proxy too."""
    adopt(adoption)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTP_PROXY", adoption.url)
    assert prove(adoption, adoption.contract(health_url="http://shop.invalid/up"))["verified"]
    assert prove(adoption)["verified"]
    assert [request.headers["Host"] for request in adoption.seen] == ["shop.invalid", adoption.url.split("/")[2]]


def test_evidence_is_not_saved_on_the_disk_of_an_awx_pod(tmp_path):
    task = {"keelson.cluster.argocd_adoption_proof": {"folder": str(tmp_path)}}
    variables = {"awx_job_id": 7, "keelson_volume": str(tmp_path / "unmounted")}
    run = run_playbook([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}], variables=variables)
    assert "would die with this job's pod" in run.failures["localhost"]
