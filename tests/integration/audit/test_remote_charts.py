"""Charts from a repository and a registry on loopback, through the real Helm; and the cache."""

import base64
import os
import random
import threading
from functools import partial

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.manifests import remote_charts, renderer
from tests.sandbox.charts import ChartServer
from tests.support.audits import (
    POD_CHART,
    argo_application,
    audit,
    deployment,
    flux_kustomization,
    found,
    helm_release,
    local_chart,
    obj,
    write_files,
)
from tests.support.leaks import leaks

pytestmark = pytest.mark.usefixtures("programs")
PRIVILEGED, UNSAFE_CHART = {"privileged": True}, {**POD_CHART, "values.yaml": "privileged: true\n"}
PASSWORD = "correct-horse-battery"


@pytest.fixture
def server(monkeypatch, tmp_path):
    for name in ("HELM_CONFIG_HOME", "HELM_CACHE_HOME", "DOCKER_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    with ChartServer() as running:
        running.add("web", "1.0.0", POD_CHART)
        yield running


@pytest.fixture
def run(tmp_path):
    def audit_of(files, **options):
        write_files(tmp_path / "repo", files)
        usual = {"offline": False, "chart_hosts": ["127.0.0.1"], "cache_size": 10, "cache_dir": str(tmp_path / "cache")}
        return audit(root=str(tmp_path / "repo"), discover=True, packs=["pss-baseline"], **{**usual, **options})

    return audit_of


@pytest.fixture
def renders(monkeypatch):
    """Lists the runs of helm template and kustomize build."""
    calls = []

    def noting(program, *arguments):
        calls.append(program.__name__)
        return program(*arguments)

    for name in ("helm", "kustomize"):
        monkeypatch.setattr(renderer, name, partial(noting, getattr(renderer, name)))
    return calls


def source(kind, **spec):
    return obj(kind, "source", "source.toolkit.fluxcd.io/v1", spec=spec)


def from_repository(url, version="1.0.0", name="a", **spec):
    release = helm_release(name, "web", "HelmRepository", {"version": version}, **spec)
    return {"source.yaml": source("HelmRepository", url=url), f"{name}.yaml": release}


def test_each_way_to_name_a_remote_chart_is_judged_with_its_values(run, server, tmp_path):
    def by_reference(name, kind):
        return helm_release(name, chartRef={"kind": kind, "name": "source"}, values=PRIVILEGED)

    def application(name, url, **fields):
        return argo_application(name, repoURL=url, targetRevision="1.x", helm={"valuesObject": PRIVILEGED}, **fields)

    deployers = [
        by_reference("artifact", "OCIRepository"),
        source("OCIRepository", url=f"{server.registry}/web", ref={"semver": ">=1"}, insecure=True),
        by_reference("shared", "HelmChart"),
        source("HelmChart", chart="web", sourceRef={"kind": "HelmRepository", "name": "source"}),
        application("argo", server.url, chart="web"),
        application("bare", server.registry.removeprefix("oci://"), chart="web"),
        application("oci", f"{server.registry}/web", path="."),
    ]
    result = run({**from_repository(server.url, values=PRIVILEGED), "more.yaml": deployers})
    assert found(result, "code", "name") == [
        ("PSS_PRIVILEGED", name) for name in ("a", "argo", "artifact", "bare", "oci", "shared")
    ]
    line = (tmp_path / "repo/a.yaml").read_text().split("\n").index("  values:") + 1
    assert ("a.yaml", line) in found(result, "file", "line")
    assert sum(request.path == "/index.yaml" for request in server.seen) == 1


@pytest.mark.parametrize("place", ["url", "registry"])
def test_a_range_is_resolved_in_each_run_and_offline_has_only_the_cache(run, server, place):
    ranged, pinned = (from_repository(getattr(server, place), version) for version in ("^1", "1.0.0"))
    assert "`offline` is set, and it is not in the cache" in run(pinned, offline=True)["findings"][0]["message"]
    assert server.seen == []
    assert found(run(pinned), "code") == found(run(ranged), "code") == []
    for version in ("1.1.0", "2.0.0"):
        server.add("web", version, UNSAFE_CHART if version == "1.1.0" else POD_CHART)
    assert found(run(ranged), "code") == ["PSS_PRIVILEGED"]
    server.seen.clear()
    assert found(run(pinned), "code") == []
    assert found(run(ranged, offline=True), "code") == ["PSS_PRIVILEGED"]
    assert server.seen == []


def test_a_dependency_and_an_inflated_chart_come_through_the_same_door(run, server):
    server.add("web", "1.1.0", UNSAFE_CHART)
    chart = {"name": "web", "version": "1.1.0"}
    dependencies = [{**chart, "repository": server.url}]
    files = {
        "umbrella/Chart.yaml": {"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": dependencies},
        "inflating/kustomization.yaml": {"helmCharts": [{**chart, "repo": server.url, "releaseName": "inflated"}]},
        "based/kustomization.yaml": {"resources": [f"{server.url}/base.yaml"]},
    }
    assert found(run(files, offline=True), "code") == found(run(files, chart_hosts=[]), "code") == ["NOT_JUDGED"] * 3
    assert server.seen == []
    result = run(files, exclude=["based"])
    assert found(result, "code", "name") == [("PSS_PRIVILEGED", "inflated"), ("PSS_PRIVILEGED", "release-name")]


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("http://charts.invalid", "neither https:// nor oci://"),
        ("file:///etc", "neither https:// nor oci://"),
        ("https://charts.invalid", "`chart_hosts` does not have 'charts.invalid'"),
        (f"http://user:{PASSWORD}@HERE", "holds a login"),
    ],
)
def test_an_address_is_checked_before_anything_is_fetched(run, server, url, words):
    result = run(from_repository(url.replace("HERE", server.url.removeprefix("http://"))))
    assert words in result["findings"][0]["message"]
    assert server.seen == []
    assert not leaks(result, {"password": PASSWORD.encode()})


def test_an_index_cannot_send_helm_to_another_host(run, server):
    with ChartServer() as other:
        server.address_prefix = f"{other.url}/"
        result = run(from_repository(server.url), chart_hosts=[server.url.removeprefix("http://")])
    assert "`chart_hosts` does not have" in result["findings"][0]["message"]
    assert other.seen == []


def test_only_the_users_own_login_is_used(run, server, tmp_path):
    login = {"username": "user", "password": PASSWORD}
    server.authorization = f"Basic {base64.b64encode(f'user:{PASSWORD}'.encode()).decode()}"
    files = from_repository(server.url)
    files["source.yaml"] = [
        source("HelmRepository", url=server.url, secretRef={"name": "login"}),
        obj("Secret", "login", stringData=login),
    ]
    assert "it needs a login" in run(files)["findings"][0]["message"]
    write_files(tmp_path, {"home/repositories.yaml": {"repositories": [{"name": "a", "url": server.url, **login}]}})
    assert run(files)["findings"] == []


def test_a_host_that_does_not_answer_is_waited_for_once(run, server, monkeypatch):
    monkeypatch.setattr(remote_charts, "SECONDS", 3)
    ended = threading.Event()
    server.intercept = lambda request: ended.wait(30) and None
    files = {key: value for n in range(12) for key, value in from_repository(server.url, f"1.0.{n}", f"r{n}").items()}
    result = run(files)
    ended.set()
    assert ["did not answer within 3 s" in finding["message"] for finding in result["findings"]] == [True] * 12
    assert len(server.seen) <= 1


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (lambda: {"big": os.urandom(remote_charts.MAX_ARCHIVE_BYTES)}, "it is larger than 20 MiB"),
        (lambda: {"bomb": bytes(101 * 1024 * 1024)}, "it unpacks to more than 100 MiB"),
        (lambda: {"../../escaped": "a"}, "it has a file outside its folder"),
    ],
)
def test_a_harmful_archive_gives_one_error(run, server, files, words):
    server.add("web", "1.0.0", files())
    (finding,) = run(from_repository(server.url))["findings"]
    assert words in finding["message"]


def test_a_remote_charts_values_files_replace_its_defaults(run, server):
    server.add("web", "1.0.0", {**POD_CHART, "values-ci.yaml": "privileged: true"})
    release = helm_release("a", "web", "HelmRepository", {"valuesFiles": ["values.yaml", "values-ci.yaml"]})
    assert found(run({**from_repository(server.url), "a.yaml": release}), "code") == ["PSS_PRIVILEGED"]


def names_from(*origins):
    """A ConfigMap whose name says what each input held."""
    name = "-".join(f"{{{{ {origin} }}}}" for origin in origins)
    return f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: '{name}-template1'}}}}"


INPUTS = {
    "chart/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0, appVersion: chart1,"
    " dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]}",
    "chart/values.yaml": "default: default1",
    "chart/files/a": "data1",
    "chart/templates/a.yaml": names_from(
        *(".Chart.AppVersion", ".Values.default", ".Values.file", ".Values.inline", ".Values.set", ".Values.read"),
        *('.Files.Get "files/a"', ".Release.Name", ".Release.Namespace", ".Capabilities.KubeVersion.Minor"),
    ),
    "lib/Chart.yaml": "{apiVersion: v2, name: lib, version: 1.0.0}",
    "lib/templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: dependency1}}",
    "prod.values": "file: file1",
    "read.txt": "read1",
    "app.yaml": "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {"
    "destination: {namespace: namespace1}, source: {path: chart, helm: {releaseName: release1, kubeVersion: '1.31',"
    " valueFiles: [../prod.values], values: 'inline: inline1', parameters: [{name: set, value: set1}],"
    " fileParameters: [{name: read, path: ../read.txt}]}}}}",
    "base/kustomization.yaml": "{resources: [a.yaml], nameSuffix: -base1}",
    "base/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: resource1}}",
    "top/kustomization.yaml": "{resources: [../base], transformers: [plugin.yaml],"
    " configMapGenerator: [{name: made, envs: [a.env]}], namePrefix: top1-}",
    "top/plugin.yaml": "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: patch.json,"
    " target: {name: '.*resource.*'}}",
    "top/patch.json": '[{"op": "add", "path": "/metadata/namespace", "value": "patch1"}]',
    "top/a.env": "A=env1",
}
EDITS = "chart default data template dependency file read namespace release inline set base resource top patch env"


def test_a_render_is_made_once_and_an_edit_of_any_input_is_seen(run, renders):
    def objects(files, **options):
        rules = [{"code": "C", "match": {"kind": "ConfigMap"}, "expect": [{"path": "no", "present": True}]}]
        return found(run(files, rules=rules, **options), "code", "namespace", "name")

    first = objects(INPUTS)
    assert [code for code, _namespace, _name in first] == ["C"] * 4
    assert sorted(renders) == ["helm", "kustomize"]
    assert objects(INPUTS) == first
    assert len(renders) == 2
    for old, new in (*((f"{word}1", f"{word}2") for word in EDITS.split()), ("1.31", "1.32")):
        edited = objects({name: text.replace(old, new) for name, text in INPUTS.items()})
        assert edited != first, old
    assert len(renders) == 2 + len(EDITS.split()) + 1


def test_another_release_of_helm_renders_anew(run, renders, monkeypatch):
    run(local_chart())
    monkeypatch.setattr(renderer, "version_of", lambda _program: "another")
    run({})
    assert renders == ["helm"] * 2


def test_overlays_share_the_render_of_one_release(run, renders):
    overlays = {
        f"{name}/kustomization.yaml": {"resources": ["../base"], "labels": [{"pairs": {"a": name}}]} for name in "bc"
    }
    base = {"base/kustomization.yaml": {"resources": ["a.yaml"]}, "base/a.yaml": helm_release("a", values=PRIVILEGED)}
    assert found(run({**local_chart(), **base, **overlays}, cache_size=0), "code") == ["PSS_PRIVILEGED"]
    assert renders.count("helm") == 1


def test_the_cache_holds_no_secrets_value(run, tmp_path):
    echo = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {a: '{{ .Values.a }}'}}"
    reference = {"kind": "Secret", "name": "login"}
    files = {
        **local_chart(**{"templates/echo.yaml": echo}),
        "generated/kustomization.yaml": {"secretGenerator": [{"name": "a", "literals": [f"a={PASSWORD}"]}]},
        "all.yaml": [
            obj("Secret", "login", stringData={"A": PASSWORD}),
            helm_release("direct", valuesFrom=[{**reference, "valuesKey": "A", "targetPath": "a"}]),
            flux_kustomization("apps", "apps", postBuild={"substituteFrom": [reference]}),
        ],
        "apps/a.yaml": helm_release("substituted", values={"a": "${A}"}, postRenderers=[{"kustomize": {}}]),
        "plain/kustomization.yaml": {"configMapGenerator": [{"name": "cached"}]},
    }
    assert run(files)["findings"] == []
    stored = b"".join(path.read_bytes() for path in (tmp_path / "cache").glob("*/*")).decode(errors="replace")
    assert "name: cached" in stored
    assert not leaks(stored, {"password": PASSWORD.encode()})


def test_the_cache_keeps_its_size_and_survives_damage(run, tmp_path):
    def big(number):
        data = {"a": random.Random(number).randbytes(150_000).hex()}
        objects = [obj("ConfigMap", data=data), deployment(container={"securityContext": PRIVILEGED})]
        return {"kustomization.yaml": {"resources": ["a.yaml"]}, "a.yaml": objects}

    for number in range(5):
        run(big(number), cache_size=1)
    entries = list((tmp_path / "cache").glob("*/[!.]*"))
    assert len(entries) == 3
    for path in entries:
        path.write_bytes(path.read_bytes()[:1000])
    (tmp_path / "file").touch()
    for folder in ("cache", "file/cache"):
        assert found(run({}, cache_dir=str(tmp_path / folder)), "code") == ["PSS_PRIVILEGED"]


@pytest.mark.parametrize(
    "fields",
    [
        lambda url: {"components": [f"{url}?ref=."]},
        lambda url: {"patches": [{"path": url}]},
        lambda url: {"configMapGenerator": [{"name": "a", "files": [f"a={url}"]}]},
    ],
)
def test_offline_kustomize_loads_no_url(run, server, fields):
    assert found(run({"kustomization.yaml": fields(f"{server.url}/a")}, offline=True), "code") == ["NOT_JUDGED"]
    assert server.seen == []


def test_a_dependency_can_go_by_the_users_name_for_its_repository_and_keeps_to_its_lock(run, server, tmp_path):
    server.add("web", "1.1.0", UNSAFE_CHART)
    server.add("web", "1.2.0", POD_CHART)
    write_files(tmp_path, {"home/repositories.yaml": {"repositories": [{"name": "ours", "url": server.url}]}})
    dependency = {"name": "web", "version": "^1", "repository": "@ours"}
    chart = {"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": [dependency]}
    lock = {"dependencies": [{**dependency, "version": "1.1.0"}]}
    assert found(run({"all/Chart.yaml": chart, "all/Chart.lock": lock}), "code") == ["PSS_PRIVILEGED"]
