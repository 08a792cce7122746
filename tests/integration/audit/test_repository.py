"""The audit as a pull-request gate: whole repositories, baselines, rule tests, and the recipes for CI."""

import json
import os
import subprocess

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.audit.language import patterns
from tests.sandbox.environment import EXAMPLES
from tests.support.audits import audit, codes, deployment, obj
from tests.support.modules import run_module
from tests.support.playbooks import run_playbook

pytestmark = pytest.mark.usefixtures("programs")
PRIVILEGED = {"securityContext": {"privileged": True}}
TEMPLATE = """\
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}
spec:
  containers:
    - name: app
      image: {{ required "Set image to what should run" .Values.image }}
      securityContext:
        privileged: {{ .Values.privileged }}
"""
CHART = {
    "charts/web/Chart.yaml": {"apiVersion": "v2", "name": "web", "version": "1.0.0"},
    "charts/web/values.yaml": {"privileged": False},
    "charts/web/templates/pod.yaml": TEMPLATE,
}
OVERLAYS = {
    "base/kustomization.yaml": {"resources": ["web.yaml"]},
    "base/web.yaml": deployment(
        container={"envFrom": [{"configMapRef": {"name": "a"}}]}, pod={"serviceAccountName": "a"}
    ),
    "prod/kustomization.yaml": {
        "resources": ["../base", "account.yaml"],
        "namePrefix": "prod-",
        "patches": [{"path": "patch.yaml"}],
        "configMapGenerator": [{"name": "a"}],
    },
    "prod/account.yaml": obj("ServiceAccount"),
    "prod/patch.yaml": obj(
        "Deployment", "web", "apps/v1", spec={"template": {"spec": {"containers": [{"name": "app", **PRIVILEGED}]}}}
    ),
}
VALUES = {"image": "web:1", "privileged": True}


@pytest.fixture
def repository(tmp_path):
    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return {"chdir": str(tmp_path), "packs": ["pss-baseline", "references", "schema"]}

    return write


def errors(result):
    return [
        (one["code"], one["name"], one["file"], one["line"]) for one in result["findings"] if one["severity"] == "error"
    ]


def release(name, source, chart="./charts/web", **spec):
    chart = {"spec": {"chart": chart, "sourceRef": {"kind": source, "name": "a"}}}
    return obj("HelmRelease", name, "helm.toolkit.fluxcd.io/v2", spec={"chart": chart, **spec})


def application(name, **source):
    return obj(
        "Application", name, "argoproj.io/v1alpha1", spec={"source": {"repoURL": "https://example.com/a/b", **source}}
    )


def test_only_the_top_kustomization_is_judged_and_the_finding_points_at_the_patch(repository, tmp_path):
    options = repository({**OVERLAYS, "renovate.json": "{}", "mkdocs.yml": "a: !!python/name:b ["})
    line = (tmp_path / "prod/patch.yaml").read_text().split("\n").index("          privileged: true") + 1
    assert errors(audit(discover=True, **options)) == [("PSS_PRIVILEGED", "prod-web", "prod/patch.yaml", line)]


def test_without_discover_one_finding_names_the_option(repository):
    options = repository({**OVERLAYS, **CHART})
    findings = audit(paths=["."], **options)["findings"]
    assert [(one["code"], "`discover`" in one["message"] + one["fix"]) for one in findings] == [
        ("INPUT_UNREADABLE", True),
        ("INPUT_NOT_RENDERED", True),
    ]


def test_releases_and_applications_are_rendered_with_their_values_or_listed(repository):
    deployers = [
        release("flux", "GitRepository", valuesFrom=[{"kind": "ConfigMap", "name": "a"}]),
        obj("ConfigMap", data={"values.yaml": json.dumps(VALUES)}),
        application("argo", path="charts/web", helm={"valuesObject": VALUES}),
        release("remote", "HelmRepository", "redis"),
        application("far", chart="redis"),
    ]
    result = audit(discover=["."], **repository({**CHART, "apps.yaml": yaml.safe_dump_all(deployers)}))
    assert [error for error in errors(result) if error[0] != "NOT_JUDGED"] == [
        ("PSS_PRIVILEGED", name, "charts/web/templates/pod.yaml", 10) for name in ("argo", "flux")
    ]
    assert [entry["name"] for entry in result["not_judged"]] == ["remote", "far"]


def test_another_repositorys_path_is_not_taken_for_ours(repository, tmp_path):
    options = repository({**CHART, "app.yaml": application("argo", path="charts/web", helm={"valuesObject": VALUES})})
    subprocess.run("git init -q && git remote add origin git@example.com:c/d.git", shell=True, cwd=tmp_path, check=True)
    result = audit(discover=True, **options)
    assert [entry["name"] for entry in result["not_judged"]] == ["argo"]
    assert "Set image to what should run" in " ".join(result["lines"])


def test_an_application_that_manages_itself_is_rendered_once_and_nothing_is_written(repository, tmp_path):
    own = application("root", path="prod", kustomize={"nameSuffix": "-x"})
    top = {**OVERLAYS["prod/kustomization.yaml"], "resources": ["../base", "account.yaml", "app.yaml"]}
    options = repository({**OVERLAYS, "prod/kustomization.yaml": top, "prod/app.yaml": own})
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.yaml")}
    assert [error[1] for error in errors(audit(discover=True, **options))] == ["prod-web-x"]
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_a_baseline_fails_only_new_findings_and_reports_fixed_ones(repository):
    def gate(*objects, **more):
        options = repository({"all.yaml": yaml.safe_dump_all(objects)})
        return audit(paths=["."], baseline="known.json", fail_on="error", **options, **more)

    old, new = deployment(container=PRIVILEGED), deployment("other", container=PRIVILEGED)
    assert "write_baseline" in gate(old)["msg"]
    assert [gate(old, write_baseline=True, check=check)["changed"] for check in (True, False, False)] == [
        True,
        True,
        False,
    ]
    moved = json.loads(json.dumps(old))
    moved["spec"]["template"]["spec"]["containers"].insert(0, {"name": "first", "image": "a"})
    assert (gate(obj("ConfigMap"), moved)["failed"], gate(old)["findings"]) == (False, [])
    result = gate(new)
    assert (result["failed"], [error[1] for error in errors(result)], result["fixed"][0]["name"]) == (
        True,
        ["other"],
        "web",
    )


def test_unreadable_input_is_never_known(repository):
    options = repository({"a.yaml": "a: ["})
    assert audit(paths=["a.yaml"], baseline="b", write_baseline=True, fail_on="error", **options)["failed"]


def test_repeats_are_grouped_by_code_with_their_fix_once():
    lines = audit(*(deployment(f"w{n}", container=PRIVILEGED) for n in range(40)), packs=["pss-baseline"])["lines"]
    assert (lines[1][:32], len(lines), sum("Fix:" in line for line in lines)) == (
        "error PSS_PRIVILEGED, 40 times. ",
        8,
        1,
    )


def test_what_a_controller_makes_is_not_missing():
    pod = deployment(container={"envFrom": [{"secretRef": {"name": "a"}}, {"configMapRef": {"name": "b"}}]})
    spec = {
        "managedKubeSecretReferences": [{"secretName": "a"}],
        "managedKubeConfigMapReferences": [{"configMapName": "b"}],
    }
    assert (
        codes(
            audit(pod, obj("KMSSecret", api_version="secrets.lux.network/v1alpha1", spec=spec), packs=["references"]),
            "error",
            "warning",
        )
        == []
    )
    ours = obj("Ours", "b", "example.com/v1")
    makers = [{"kind": "Ours", "makes": "ConfigMap", "name": "metadata.name"}]
    assert [codes(audit(pod, ours, packs=["references"], makers=some), "error") for some in ([], makers)] == [
        ["CONFIG_MAP_MISSING"],
        [],
    ]


def test_links_that_loop_and_patterns_that_backtrack_end(repository, tmp_path, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.2)
    options = repository(
        {"a/b.yaml": yaml.safe_dump_all([obj("ConfigMap", f"n{n}", data={"a": "a" * 60 + "b"}) for n in range(200)])}
    )
    for name in "xyz":
        (tmp_path / "a" / name).symlink_to(tmp_path)
    rules = [{"code": "SLOW", "match": {}, "expect": [{"path": "data.a", "not_matches": "^(a+)+$"}]}]
    result = audit(paths=["**/*.yaml"], rules=rules, **options)
    assert (result["counts"]["files"], result["counts"]["error"]) == (1, 200)
    assert "rewrite it" in result["findings"][0]["message"]


def test_an_operand_is_shown_only_if_it_is_a_name():
    clauses = [{"path": "metadata.name", "equals": {"from": path}} for path in ("spec.host", "spec.token", "data.name")]
    thing = obj(
        "Thing", api_version="a.b/v1", spec={"host": "shop.example.com", "token": "hunter2"}, data={"name": "hunter2"}
    )
    text = json.dumps(audit(thing, rules=[{"code": "A", "match": {}, "expect": clauses}]))
    assert ("shop.example.com" in text, "hunter2" in text) == (True, False)


def test_clusters_that_share_a_report_lose_nothing(tmp_path):
    hosts = {"a": {"audit_definitions": [deployment(container=PRIVILEGED)]}, "b": {"audit_definitions": [deployment()]}}
    hosts = {name: {**own, "cluster_connection": {}} for name, own in hosts.items()}
    reports = {name: str(tmp_path / name) for name in ("json", "sarif", "junit")}
    run_playbook(
        "audit",
        {"clusters": {"hosts": hosts}},
        "-f1",
        variables={"audit_packs": ["pss-baseline"], "audit_reports": reports},
    )
    report = json.loads((tmp_path / "json").read_text())
    assert (report["compatible"], [one["cluster"] for one in report["findings"]]) == (False, ["a"])
    assert all("PSS_PRIVILEGED" in (tmp_path / name).read_text() for name in reports)


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ({"objects": [deployment()], "gives": ["PSS_PRIVILEGED"]}, "It does not give PSS_PRIVILEGED"),
        (
            {"objects": [deployment(container=PRIVILEGED)], "does_not_give": ["PSS_PRIVILEGED"]},
            "It gives PSS_PRIVILEGED",
        ),
        ({"objects": [deployment()], "does_not_give": ["PSS_PRIVILEDGED"]}, "no rule has"),
        ({"files": ["gone.yml"], "does_not_give": ["PSS_PRIVILEGED"]}, "fixture is broken"),
        ({"objects": [obj("ConfigMap")], "gives": ["IDLE"]}, "It does not give IDLE"),
    ],
)
def test_a_rule_test_can_fail(repository, test, words):
    policy = {
        "version": 1,
        "rules": [{"code": "IDLE", "match": {"kind": "Pod"}, "expect": [{"path": "a", "present": True}]}],
    }
    tests = {"version": 1, "packs": ["pss-baseline"], "policies": ["p.yml"], "tests": [{"name": "a", **test}]}
    result = run_module(
        "audit_rule_tests", paths=["."], chdir=repository({"a.test.yml": tests, "p.yml": policy})["chdir"]
    )
    assert (result["failed"], words in result["msg"]) == (True, True)


def commands_of(recipe):
    document = yaml.safe_load((EXAMPLES / "ci" / recipe).read_text())
    if "jobs" in document:
        return [
            step["run"]
            for step in document["jobs"]["audit"]["steps"]
            if step.get("name", "").startswith(("Test", "Audit"))
        ]
    return document["audit"]["script"]


@pytest.mark.parametrize("recipe", ["github.yml", "gitlab.yml"])
def test_a_recipes_commands_pass_known_findings_and_fail_a_new_one(repository, tmp_path, recipe):
    files = {f"policies/{name}": (EXAMPLES / "policies" / name).read_text() for name in ("shop.yml", "shop.test.yml")}
    repository(
        {
            **files,
            "audit.yml": (EXAMPLES / "ci/audit.yml").read_text(),
            "deploy/old.yaml": deployment(container=PRIVILEGED),
        }
    )

    def passes(*commands):
        return (
            subprocess.run(
                " && ".join(one.strip() for one in commands),
                shell=True,
                cwd=tmp_path,
                env=os.environ,
                stdin=subprocess.DEVNULL,
            ).returncode
            == 0
        )

    assert passes(
        "ansible-playbook keelson.cluster.audit -e @audit.yml -e audit_write_baseline=true", *commands_of(recipe)
    )
    repository({"deploy/new.yaml": obj("Servcie")})
    assert not passes(commands_of(recipe)[-1])
    assert any("deploy/new.yaml" in path.read_text() for path in tmp_path.glob("audit-report.*"))


EXPOSED = deployment("exposed", container=PRIVILEGED)
SOUND = {"deploy/sound.yaml": deployment("sound")}


def application_of(name, path, **source):
    spec = {"source": {"repoURL": "https://git.example.com/shop", "path": path, **source}, "destination": {}}
    return obj("Application", name, "argoproj.io/v1alpha1", spec=spec)


def release_with_values(namespace, values):
    place = {"namespace": namespace}
    one = release("web", "GitRepository", valuesFrom=[{"kind": "ConfigMap", "name": "a"}])
    settings = obj("ConfigMap", metadata=place, data={"values.yaml": json.dumps(values)})
    return yaml.safe_dump_all([{**one, "metadata": {"name": "web", **place}}, settings])


def beta_release(chart_fields=None, **spec):
    one = release("web", "GitRepository", values={"image": "web:1"}, **spec)
    one["spec"]["chart"]["spec"].update(chart_fields or {})
    return {**one, "apiVersion": "helm.toolkit.fluxcd.io/v2beta1"}


PATCH = obj("Pod", "web", spec={"containers": [{"name": "app", **PRIVILEGED}]})
HIDING_PLACES = {
    "a namesake in another namespace": {
        "deploy/a.yaml": release_with_values("dev", {"image": "web:1"}),
        "deploy/b.yaml": release_with_values("prod", VALUES),
    },
    "a namesake in another cluster's folder": {
        "deploy/dev/web.yaml": release_with_values("shop", {"image": "web:1"}),
        "deploy/prod/web.yaml": release_with_values("shop", VALUES),
    },
    "a plain folder outside": {"deploy/app.yaml": application_of("a", "plain"), "plain/web.yaml": EXPOSED},
    "beside a chart": {"deploy/Chart.yaml": CHART["charts/web/Chart.yaml"], "deploy/prod/web.yaml": EXPOSED},
    "a folder named like a namespace": {
        "deploy/kustomization.yaml": {"namespace": "shop", "resources": ["sound.yaml"]},
        "deploy/shop/kustomization.yaml": {"resources": ["web.yaml"]},
        "deploy/shop/web.yaml": EXPOSED,
    },
    "a beta release's one values file": {
        "deploy/web.yaml": beta_release({"valuesFile": "prod.yaml"}),
        "prod.yaml": VALUES,
    },
    "a beta release's patches": {
        "deploy/web.yaml": beta_release(postRenderers=[{"kustomize": {"patchesStrategicMerge": [PATCH]}}])
    },
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_discovery_finds_a_privileged_pod(repository, place):
    result = audit(discover=["deploy"], **repository({**CHART, **SOUND, **HIDING_PLACES[place]}))
    assert codes(result, "error") == ["PSS_PRIVILEGED"]


def test_an_application_that_manages_itself_keeps_its_gaps_and_bad_values_fail(repository):
    files = {
        "deploy/kustomization.yaml": {"resources": ["root.yaml", "remote.yaml"]},
        "deploy/root.yaml": application_of("root", "deploy"),
        "deploy/remote.yaml": application_of("remote", "", chart="redis"),
    }
    assert [row["name"] for row in audit(discover=["deploy"], **repository(files))["not_judged"]] == ["remote"]
    broken = {**CHART, "deploy/web.yaml": application_of("web", "charts/web", helm={"values": "a: ["})}
    assert codes(audit(discover=["deploy"], **repository(broken)), "error") == ["INPUT_UNREADABLE", "NOT_JUDGED"]


def test_a_known_finding_is_new_once_it_spreads_to_another_overlay(repository):
    overlay = {"resources": ["../base"]}
    files = {"base/kustomization.yaml": {"resources": ["a.yaml"]}, "base/a.yaml": EXPOSED}
    options = {"discover": ["."], "baseline": "known.json", **repository({**files, "dev/kustomization.yaml": overlay})}
    audit(write_baseline=True, **options)
    assert errors(audit(**options)) == []
    repository({"prod/kustomization.yaml": overlay})
    assert codes(audit(**options), "error") == ["PSS_PRIVILEGED"]
    audit(write_baseline=True, **options)
    assert errors(audit(**options)) == []


def test_a_variable_of_flux_hides_no_other_refusal():
    flux = obj("Kustomization", api_version="kustomize.toolkit.fluxcd.io/v1", spec={"postBuild": {}})
    container = {"resources": {"limits": {"memory": "${MEMORY}"}}, "volumeMounts": [{"name": "a", "mountPath": "/a"}]}
    result = audit(flux, deployment(container=container), packs=["schema", "best-practices"])
    (error,) = [
        finding for finding in result["findings"] if finding["severity"] == "error" and finding["name"] == "web"
    ]
    assert "names no volume" in error["message"]


def test_a_value_that_a_slip_has_made_a_key_is_not_shown():
    slips = [deployment(container={"env": [{"name": "A", "value:pw": None}]}), obj("Secret", horse="", stringDate={})]
    result = audit(*slips, packs=["schema"])
    assert (len(errors(result)), "did you mean stringData?" in str(result)) == (3, True)
    assert not any(word in str(result) for word in ("value:pw", "horse"))


def test_the_pre_commit_hook_gives_no_warning_and_each_finding_once(repository, tmp_path):
    (hook,) = yaml.safe_load((EXAMPLES.parent / ".pre-commit-hooks.yaml").read_text())
    repository({"audit.yml": {"audit_paths": ["a.yaml"], "audit_packs": ["pss-baseline"]}, "a.yaml": EXPOSED})
    command = [*hook["entry"].split(), *hook["args"]]
    done = subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stdout.count("PSS_PRIVILEGED") == 1
    assert "WARNING" not in done.stdout + done.stderr
