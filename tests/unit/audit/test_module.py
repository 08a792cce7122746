"""Inputs, waivers, results and reports."""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from functools import partial
from xml.etree import ElementTree as ET

import pytest
import yaml

from tests.support.audits import audit, codes, deployment, obj
from tests.support.leaks import leaks

PRIVILEGED = {"securityContext": {"privileged": True}}
BAD = deployment(container=PRIVILEGED, pod={"initContainers": [{"name": "setup", **PRIVILEGED}]})
TODAY = datetime.now(UTC).date()


@pytest.fixture
def tree(tmp_path):
    def write(files, **options):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return audit(**{"chdir": str(tmp_path), "paths": ["."], "packs": ["pss-baseline"], **options})

    return write


def files_of(result):
    return sorted({finding["file"] for finding in result["findings"]})


def test_a_failure_reads_at_a_glance_and_is_the_same_in_check_mode(tree):
    result = tree({"app/web.yaml": deployment(container=PRIVILEGED)}, fail_on="error")
    assert result == tree({}, fail_on="error", check=True)
    assert (result["failed"], result["changed"], result["compatible"]) == (True, False, False)
    assert result["msg"].splitlines() == [
        "Audited 1 object: 1 error.",
        "app/web.yaml:17 error PSS_PRIVILEGED Deployment default/web: in container app, securityContext.privileged "
        "must equal false, but is true. Fix: Remove privileged, and add only the capabilities that it needs.",
    ]


@pytest.mark.parametrize(("fail_on", "failed"), [("error", False), ("warning", True), ("info", True), ("never", False)])
def test_fail_on(fail_on, failed):
    result = audit(obj("Service", spec={"type": "NodePort"}), packs=["best-practices"], fail_on=fail_on)
    assert (result["failed"], result["compatible"]) == (failed, False)


def test_folders_globs_and_exclusions(tree, tmp_path):
    names = [
        "a/one.YAML",
        "a/deep/two.json",
        "a/.hidden/three.yml",
        "a/notes.txt",
        "b/four.yml",
        "b/templates/five.yml",
    ]
    tree(dict.fromkeys(names, json.dumps(BAD)))
    (tmp_path / "a/loop").symlink_to(tmp_path / "a")
    assert files_of(tree({}, paths=["a", "./a/one.YAML"])) == ["a/deep/two.json", "a/one.YAML"]
    assert files_of(tree({}, paths=["b/**/*.yml", "a/notes.txt"], exclude=["**/templates"])) == [
        "a/notes.txt",
        "b/four.yml",
    ]
    assert files_of(tree({}, root="b", paths=["*"], max_findings=1)) == ["four.yml"]


def test_unreadable_input_is_a_finding_and_the_run_goes_on(tree, tmp_path):
    os.mkfifo(tmp_path / "pipe.yml")
    (tmp_path / "link.yml").symlink_to("nowhere")
    files = {"bad.yml": "a: 1\nb: [", "twice.yml": yaml.safe_dump(BAD) + "kind: Deployment\n", "values.yml": "a: 1"}
    result = tree(files, paths=[".", "gone/*.yml"])
    assert {(finding["code"], finding["file"], finding["line"]) for finding in result["findings"]} >= {
        ("INPUT_UNREADABLE", "bad.yml", 2),
        ("INPUT_UNREADABLE", "pipe.yml", None),
        ("INPUT_UNREADABLE", "link.yml", None),
        ("INPUT_UNREADABLE", "gone/*.yml", None),
        ("INPUT_AMBIGUOUS", "twice.yml", files["twice.yml"].count("\n")),
        ("PSS_PRIVILEGED", "twice.yml", 17),
        ("NOT_AN_OBJECT", "values.yml", 1),
    }


def test_nothing_to_audit_is_never_a_pass(tree):
    assert codes(tree({"empty.yml": "---\n"})) == ["INPUT_UNREADABLE"]
    assert "nothing to audit" in audit(packs=["references"])["msg"]
    assert "no rule to apply" in audit(BAD)["msg"]


def test_a_template_in_an_annotation_is_just_text(tree):
    annotated = {**BAD, "metadata": {"name": "a", "annotations": {"t": "{{- with secret }}\n{{ . }}\n{{- end }}\n"}}}
    assert codes(tree({"a.yml": annotated})) == ["PSS_PRIVILEGED"]


def test_a_kustomizations_patch_is_not_taken_for_an_object(tree):
    patch = obj("Deployment", api_version="apps/v1", spec={"replicas": 3})
    result = tree({"o/kustomization.yaml": {"patches": [{"path": "p.yml"}]}, "o/p.yml": patch, "a.yml": deployment()})
    assert (codes(result, "info"), result["compatible"], result["counts"]["objects"]) == (["NOT_AN_OBJECT"], True, 1)
    assert codes(tree({}, paths=["o"]), "error") == ["INPUT_UNREADABLE"]
    both = {"o/kustomization.yaml": {"patches": [{"path": "p.yml"}], "resources": ["p.yml"]}, "o/p.yml": BAD}
    assert codes(tree(both)) == ["PSS_PRIVILEGED"]


def test_a_policy_and_a_file_of_plain_text_are_not_taken_for_manifests(tree):
    rule = {
        "code": "A",
        "match": {"file": "Dockerfile", "text": True},
        "expect": [{"path": "@", "contains_text": "USER"}],
    }
    files = {"p.yml": {"version": 1, "rules": [rule]}, "Dockerfile": "FROM a: b: c\nUSER 1", "~a.yml": deployment()}
    assert codes(tree(files, paths=[".", "Dockerfile", "~a.yml"], policies=["p.yml"])) == []


def test_waivers():
    def run(**fields):
        result = audit(BAD, packs=["pss-baseline"], waivers=[{"code": "PSS_*", "reason": "needed", **fields}])
        return [finding["container"] or finding["code"] for finding in result["findings"]], result["counts"]["waived"]

    assert run(kind="Deployment", namespace="default", name="w*") == ([], 2)
    assert run(container="setup", expires=str(TODAY + timedelta(1))) == (["app"], 1)
    assert run(expires=str(TODAY - timedelta(1))) == (["app", "setup", "WAIVER_EXPIRED"], 0)
    assert run(name="other") == (["app", "setup", "WAIVER_UNUSED"], 0)


def test_a_wildcard_does_not_waive_unreadable_input():
    for code, expected in (("*", ["INPUT_UNREADABLE", "WAIVER_UNUSED"]), ("INPUT_UNREADABLE", [])):
        assert codes(audit("[", packs=["references"], waivers=[{"code": code, "reason": "r"}])) == expected


def test_reports(tree, tmp_path):
    reports = {name: f"out/{name}" for name in ("json", "sarif", "junit")}
    waivers = [{"code": "PSS_PRIVILEGED", "container": "setup", "reason": "mounts <disks>"}]
    files = {"a b.yml": BAD, "bad.yml": "[", "odd.yml": deployment('x\x1b]"<&', container=PRIVILEGED)}

    def sarif_results():
        return json.loads((tmp_path / "out/sarif").read_text())["runs"][0]["results"]

    result = tree(files, reports=reports, waivers=waivers, max_findings=1, check=True)
    assert (len(result["findings"]), result["findings_omitted"]) == (1, 2)
    report = json.loads((tmp_path / "out/json").read_text())
    assert (report["schemaVersion"], report["compatible"], len(report["findings"]), len(report["waived"])) == (
        1,
        False,
        3,
        1,
    )
    assert report["findings"][0] == result["findings"][0]

    first, *_ = before = sarif_results()
    assert first["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b.yml"},
        "region": {"startLine": 17},
    }
    assert len(before) == len(report["findings"])

    suite = ET.parse(tmp_path / "out/junit").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == [
        str(2 * result["counts"]["rules"] + 1),
        "2",
        "1",
    ]
    assert "PSS_PRIVILEGED Deployment default/web" in suite.find("testcase/failure").text

    tree({"a b.yml": "# moved down\n" + yaml.safe_dump(BAD)}, reports=reports, waivers=waivers)
    assert [row["partialFingerprints"] for row in sarif_results()] == [row["partialFingerprints"] for row in before]
    tree({"a.yml": deployment()}, paths=["a.yml"], reports=reports)
    assert sarif_results() == []


def test_no_secret_value_is_shown_whatever_the_rule(tree, tmp_path):
    planted = {"text": "correct-horse-battery", "pin": 918273645546372}
    secret = obj("Secret", stringData=planted)
    env = [{"name": "PASSWORD", "value": value} for value in planted.values()]
    clauses = [
        *(
            {"path": path, "equals": other}
            for path in ("stringData.text", "stringData.pin", "stringData", "values(stringData)[0]")
            for other in (1, "x")
        ),
        {"path": "stringData.text", "not_equals": planted["text"]},
        {"path": "abs(stringData.text)", "present": True},
        {"related": {"kind": "Pod", "name": {"from": "stringData.text"}}},
    ]
    rules = [
        {"code": "A", "match": {"kind": "Secret"}, "expect": clauses},
        {
            "code": "B",
            "match": {"workload": True},
            "expect": [{"each": "$containers[].env[]", "expect": [{"path": "value", "equals": 1}]}],
        },
        {
            "code": "C",
            "match": {"file": "s.yml", "text": True},
            "expect": [{"path": "@", "not_matches": "correct-[a-z-]+"}],
        },
        {
            "code": "D",
            "match": {"workload": True},
            "expect": [
                {"related": {"kind": "Secret", "name": "a"}, "together": [{"path": "[0].stringData.pin", "equals": 1}]}
            ],
        },
    ]
    files = {
        "s.yml": secret,
        "d.yml": deployment(container={"env": env}),
        "bad.yml": f"data: {{a: {planted['text']}: [",
    }
    result = tree(
        files,
        rules=rules,
        packs=["best-practices"],
        fail_on="error",
        reports={name: name for name in ("json", "sarif", "junit")},
    )
    assert set(codes(result)) >= {"A", "B", "C", "D", "SECRET_IN_ENV", "INPUT_UNREADABLE"}
    assert [finding["line"] for finding in result["findings"] if finding["code"] == "C"] == [7]
    output = json.dumps(result) + "".join((tmp_path / name).read_text() for name in ("json", "sarif", "junit"))
    assert leaks(output, {name: str(value).encode() for name, value in planted.items()}) == []


def test_what_may_make_pods_and_was_not_rendered_fails_until_it_is_accepted(tmp_path):
    release = obj("HelmRelease", api_version="helm.toolkit.fluxcd.io/v2", spec={})
    operated = obj("Thing", api_version="example.com/v1", spec={"pod": {"containers": [{"image": "a"}]}})
    gate = partial(audit, release, operated, packs=["pss-baseline"], fail_on="error")
    assert [finding["code"] for finding in gate()["findings"]] == ["NOT_JUDGED"] * 2
    assert not gate(waivers=[{"code": "NOT_JUDGED", "name": "a", "reason": "Its vendor audits it."}])["failed"]
    assert not gate(baseline=str(tmp_path / "known.json"), write_baseline=True)["failed"]
    assert not gate(packs=["schema"])["failed"]


@pytest.mark.parametrize("option", ["discover", "kustomize"])
def test_too_many_kustomizations_are_refused_before_any_is_built(tmp_path, monkeypatch, option):
    folders = [f"app{number}" for number in range(5010)]
    for folder in folders:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "kustomization.yaml").write_text("resources: []")
    monkeypatch.setattr(subprocess, "Popen", None)
    monkeypatch.setenv("PATH", "")
    result = audit(chdir=str(tmp_path), packs=["references"], **{option: True if option == "discover" else folders})
    assert "more than 5000 renders" in result["msg"]
