"""The real kustomize, helm and API server as sources, and the playbook."""

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.modules import manifest_audit
from tests.sandbox.environment import EXAMPLES
from tests.support.audits import audit, codes, deployment, obj
from tests.support.leaks import leaks
from tests.support.playbooks import run_playbook

PASSWORD = "correct-horse-battery"
PRIVILEGED = deployment(container={"securityContext": {"privileged": True}})


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))


@pytest.mark.usefixtures("programs")
def test_each_overlay_is_a_scope_of_its_own(tmp_path):
    service = obj("Service", spec={"selector": {"app": "web"}})
    write(
        tmp_path,
        {"a/d.yml": deployment(), "a/s.yml": service, "a/kustomization.yaml": {"resources": ["d.yml", "s.yml"]}},
    )
    write(tmp_path, {"b/s.yml": service, "b/kustomization.yaml": {"resources": ["s.yml"]}})
    nameless = {"apiVersion": "v1", "kind": "Secret", "stringData": {"a": PASSWORD}}
    write(tmp_path, {"c/secret.yml": nameless, "c/kustomization.yaml": {"resources": ["secret.yml"]}})
    result = audit(root=str(tmp_path), kustomize=["a", "b", "c", "gone"], packs=["references"])
    errors = [finding for finding in result["findings"] if finding["severity"] == "error"]
    assert [(error["file"], error["code"]) for error in errors] == [
        ("b/s.yml", "SERVICE_SELECTS_NOTHING"),
        ("c", "INPUT_UNREADABLE"),
        ("gone", "INPUT_UNREADABLE"),
    ]
    assert "secret.yml" in errors[1]["message"]
    assert not leaks(result, {"password": PASSWORD.encode()})


@pytest.mark.usefixtures("programs")
def test_a_chart(tmp_path):
    template = (
        yaml.safe_dump(PRIVILEGED).replace("true", "{{ .Values.privileged }}")
        + "{{ if .Values.stop }}{{ fail .Values.stop }}{{ end }}"
    )
    write(
        tmp_path,
        {
            "web/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"},
            "web/templates/web.yaml": template,
        },
    )
    write(tmp_path, {"web/values.yaml": {"privileged": False}, "prod.yml": {"privileged": True}})

    def run(**chart):
        return audit(root=str(tmp_path), helm=[{"chart": "web", **chart}], packs=["pss-baseline"])

    assert codes(run()) == codes(run(values_files=["prod.yml"], values={"privileged": False})) == []
    (finding,) = run(values_files=["prod.yml"], namespace="shop")["findings"]
    assert (finding["file"], finding["line"], finding["namespace"]) == ("web/templates/web.yaml", 17, "shop")
    failed = run(values={"stop": PASSWORD})
    assert "templates/web.yaml:18" in failed["findings"][0]["message"]
    assert not leaks(failed, {"password": PASSWORD.encode()})


def test_live_objects(ns, proxy):
    ns.api.post(ns.deployments, PRIVILEGED)
    ns.add_service(selector={"app": "other"})
    live = [{"kind": kind, "namespace": ns.name} for kind in ("Deployment", "Deployment", "Service", "Rollout")]
    result = audit(host=proxy.url, live=live, packs=["pss-baseline", "references"])
    assert codes(result, "error") == ["INPUT_UNREADABLE", "PSS_PRIVILEGED", "SERVICE_SELECTS_NOTHING"]
    assert (result["counts"]["objects"], proxy.writes) == (2, [])


def test_the_playbook_passes_and_fails_and_shows_no_secret(tmp_path):
    variables = {
        "audit_root": str(EXAMPLES),
        "audit_paths": ["manifests"],
        "audit_policies": [str(EXAMPLES / "policies/shop.yml")],
    }
    few = {"code": "FEW", "severity": "warning", "fix": "Run three.", "match": {"kind": "Deployment"}}
    variables.update(
        audit_packs=["pss-restricted", "references"],
        audit_definitions=[obj("Secret", stringData={"a": PASSWORD})],
        audit_rules=[{**few, "expect": [{"path": "spec.replicas", "at_least": 3}]}],
    )
    runs = [
        run_playbook("audit", None, "--check", variables={**variables, "audit_fail_on": level})
        for level in ("error", "warning", "typo")
    ]
    assert [run.ok for run in runs] == [True, False, False]
    assert "manifests/web.yml:10 warning FEW Deployment shop/web" in runs[1].stdout
    assert runs[1].failures["localhost"].startswith("Audited ")
    assert "FEW" not in runs[1].failures["localhost"]
    assert [run.leaks({"password": PASSWORD.encode()}) for run in runs] == [[]] * 3


def test_the_documented_examples_run(sandbox, tmp_path):
    play = {"hosts": "localhost", "gather_facts": False, "tasks": yaml.safe_load(manifest_audit.EXAMPLES)}
    run = run_playbook(
        [play],
        variables={"project": str(EXAMPLES), "output": str(tmp_path)},
        environment={"KUBECONFIG": str(sandbox.admin_conf)},
    )
    assert (run.ok, [path.name for path in tmp_path.iterdir()]) == (True, ["audit.sarif"])
