"""What Flux and Argo CD would deploy is what is judged."""

import pytest

from tests.support.audits import (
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

pytestmark = pytest.mark.usefixtures("programs")
EXPOSED = deployment(container={"securityContext": {"privileged": True}})
NEEDS_A_MAP = deployment(container={"envFrom": [{"configMapRef": {"name": "shared"}}]})
SHOP = {"namespace": "shop"}


@pytest.fixture
def run(tmp_path):
    def audit_of(files, **options):
        write_files(tmp_path, files)
        return audit(root=str(tmp_path), **{"discover": True, "packs": ["pss-baseline", "references"], **options})

    return audit_of


def holds(kind, **expected):
    """Options for a rule by which each object of a kind has these values, at paths with _ for a dot."""
    clauses = [{"path": path.replace("_", "."), "equals": value} for path, value in expected.items()]
    return {"rules": [{"code": "DIFFERS", "match": {"kind": kind}, "expect": clauses}]}


def test_a_folder_with_no_kustomization_gets_all_of_fluxs_settings(run):
    spec = {
        "targetNamespace": "shop",
        "namePrefix": "a-",
        "images": [{"name": "web", "newTag": "${TAG}"}],
        "components": ["../parts", "../gone"],
        "ignoreMissingComponents": True,
        "commonMetadata": {"labels": {"team": "x"}},
        "patches": [
            {"target": {"kind": "Deployment"}, "patch": '- {op: add, path: /spec/replicas, value: "${COUNT}"}'}
        ],
        "postBuild": {"substitute": {"TAG": "2"}, "substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]},
    }
    files = {
        "flux.yaml": [
            flux_kustomization("a", "./apps", **spec),
            obj("ConfigMap", "settings", data={"COUNT": "3", "TAG": "1"}),
        ],
        "apps/deep/web.yml": deployment(),
        "apps/.sops.yaml": "creation_rules: []",
        "apps/notes/a.yaml": "just: notes",
        ".sourceignore": "# Comment\nnotes/\n",
        "parts/kustomization.yaml": {"kind": "Component", "commonAnnotations": {"part": "z"}},
    }
    image = {"spec_template_spec_containers[0]_image": "web:2"}
    metadata = {"metadata_name": "a-web", "metadata_namespace": "shop", "metadata_labels_team": "x"}
    result = run(files, **holds("Deployment", spec_replicas=3, metadata_annotations_part="z", **image, **metadata))
    assert found(result, "message") == []
    assert result["counts"]["objects"] == 3


def test_an_image_entry_is_merged_into_the_kustomizations_own(run):
    files = {
        "flux.yaml": flux_kustomization("a", "apps", images=[{"name": "web", "newTag": "2"}]),
        "apps/kustomization.yaml": {"resources": ["../web.yaml"], "images": [{"name": "web", "newName": "mirror/web"}]},
        "web.yaml": deployment(),
    }
    image = {"spec_template_spec_containers[0]_image": "mirror/web:2"}
    assert found(run(files, **holds("Deployment", **image)), "message") == []


def test_a_kustomization_cannot_read_outside_its_repository(tmp_path):
    files = {"repo/a.yaml": flux_kustomization("a", "apps"), "outside.yaml": obj("ConfigMap")}
    write_files(tmp_path, {**files, "repo/apps/kustomization.yaml": {"resources": ["../../outside.yaml"]}})
    result = audit(root=str(tmp_path / "repo"), discover=True, packs=["references"])
    assert "outside its repository" in result["findings"][0]["message"]


def test_a_linked_file_is_built_too(run, tmp_path):
    write_files(tmp_path, {".real/web.yaml": EXPOSED, "apps/kustomization.yaml": {"resources": ["link/web.yaml"]}})
    (tmp_path / "apps/link").symlink_to("../.real")
    assert found(run({"flux.yaml": flux_kustomization("a", "apps")}), "code") == ["PSS_PRIVILEGED"]


def test_a_value_that_cannot_be_read_is_named_and_the_rest_is_judged(run):
    secret = obj("Secret", "vars", stringData={"HOST": "ENC[a]", "values.yaml": "ENC[b]"}, sops={"mac": "ENC[c]"})
    reference = {"kind": "Secret", "name": "vars", "optional": True}
    off = {"annotations": {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}}
    files = {
        **local_chart(),
        "flux.yaml": [secret, flux_kustomization("apps", "apps", postBuild={"substituteFrom": [reference]})],
        "apps/a.yaml": [
            helm_release("a", values={"privileged": True, "host": "${HOST}"}, valuesFrom=[reference]),
            obj("ConfigMap", "script", metadata=off, data={"a": "${ not a variable"}),
        ],
    }
    assert found(run(files), "code", "kind") == [
        ("PSS_PRIVILEGED", "Pod"),
        ("VALUE_UNKNOWN", "HelmRelease"),
        ("VALUE_UNKNOWN", "Kustomization"),
    ]


def test_a_cluster_that_manages_itself_is_judged_once_with_its_parents_patches(run):
    patch = {"target": {"kind": "HelmRelease"}, "patch": "- {op: add, path: /spec/values, value: {privileged: true}}"}
    for_children = {"target": {"name": "apps"}, "patch": f"- {{op: add, path: /spec/patches, value: [{patch}]}}"}
    files = {
        **local_chart(),
        "cluster/flux-system/kustomization.yaml": {"resources": ["sync.yaml"]},
        "cluster/flux-system/sync.yaml": flux_kustomization("root", "./cluster", patches=[for_children]),
        "cluster/apps.yaml": flux_kustomization("apps", "./apps", targetNamespace="shop"),
        "apps/kustomization.yaml": {"resources": ["web.yaml"]},
        "apps/web.yaml": helm_release("web"),
    }
    result = run(files)
    assert found(result, "code", "namespace") == [("PSS_PRIVILEGED", "shop")]
    assert result["counts"]["objects"] == 4


def test_each_clusters_renders_are_joined_and_no_others(run):
    def cluster(*paths):
        return [flux_kustomization(path.partition("/")[0], path, targetNamespace="shop") for path in paths]

    files = {
        "clusters/prod/all.yaml": cluster("apps", "settings/prod"),
        "clusters/test/all.yaml": cluster("apps", "settings/test"),
        "apps/web.yaml": NEEDS_A_MAP,
        "settings/prod/a.yaml": obj("ConfigMap", "shared"),
        "settings/test/a.yaml": obj("ConfigMap", "shared"),
    }
    assert found(run(files, packs=["references"]), "code") == []
    assert found(run({"settings/test/a.yaml": obj("ConfigMap", "other")}), "code") == ["CONFIG_MAP_MISSING"]


@pytest.mark.parametrize(
    ("destination", "expected"),
    [
        ({**SHOP, "server": "https://kubernetes.default.svc"}, []),
        ({**SHOP, "name": "edge"}, ["CONFIG_MAP_MISSING"]),
        ({"namespace": "other"}, ["CONFIG_MAP_MISSING"]),
    ],
)
def test_applications_are_joined_by_cluster_and_namespace(run, destination, expected):
    applications = [argo_application("a", SHOP, path="a"), argo_application("b", destination, path="b")]
    files = {"apps.yaml": applications, "a/web.yaml": NEEDS_A_MAP, "b/map.yaml": obj("ConfigMap", "shared")}
    assert found(run(files), "code") == expected


def test_a_root_chart_with_the_tasks_values_is_followed(run):
    child = argo_application(
        "{{ .Values.name }}", SHOP, path="chart", helm={"values": "privileged: no\nprivileged: true"}
    )
    files = {**local_chart(), "root/Chart.yaml": local_chart()["chart/Chart.yaml"], "root/templates/a.yaml": child}
    result = run(files, helm=[{"chart": "root", "values": {"name": "web"}}])
    assert found(result, "code", "namespace", "name") == [("PSS_PRIVILEGED", "shop", "web")]


def test_a_loop_of_deployers_gives_one_error(run):
    children = [argo_application(f"{{{{ .Release.Name }}}}{letter}", path="loop") for letter in "ab"]
    files = {"loop/Chart.yaml": local_chart()["chart/Chart.yaml"], "loop/templates/a.yaml": children}
    (message,) = found(run({**files, "app.yaml": argo_application("a", path="loop")}), "message")
    assert "deploys itself again and again" in message


def test_a_release_gets_fluxs_name_files_hooks_and_metadata(run):
    test = {**EXPOSED, "metadata": {"name": "test", "annotations": {"helm.sh/hook": "test"}}}
    files = {**local_chart(**{"templates/test.yaml": test}), "prod.values": "privileged: false\ntitle: \U0001f525"}
    chart_fields = {"valuesFiles": ["prod.values", "gone"], "ignoreMissingValuesFiles": True}
    spec = {"targetNamespace": "n" * 30, "commonMetadata": {"labels": {"team": "x"}}}
    release = helm_release("r" * 30, chart_fields=chart_fields, **spec)
    name = f"{'n' * 30}-{'r' * 9}-"
    rules = holds("Pod", metadata_labels_team="x")
    rules["rules"][0]["expect"].append({"path": "metadata.name", "matches": f"^{name}[0-9a-f]{{12}}$"})
    assert found(run({**files, "a.yaml": release}, **rules), "message") == []
    assert found(run({"a.yaml": helm_release("a", test={"enable": True})}), "name") == ["test"]
    broken = helm_release("a", chart_fields={"valuesFiles": ["gone"]})
    assert found(run({"a.yaml": broken}), "code") == ["INPUT_UNREADABLE"]
    assert found(run({}, exclude=["chart"]), "code") == []


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.yaml": helm_release("a", upgrade={"preserveValues": True})}, "It sets spec.upgrade.preserveValues"),
        ({"a.yaml": flux_kustomization("a", ".", postBuild={"future": 1})}, "It sets spec.postBuild.future"),
        ({"a.yaml": argo_application("a", path=".", plugin={})}, "It sets spec.source.plugin"),
        ({"a.yaml": argo_application("a", path="."), "main.jsonnet": "{}"}, "Jsonnet"),
        ({"a.yaml": obj("ConfigMap"), "helmfile.yaml": "releases: []"}, "helmfile"),
        ({"a.yaml": obj("ResourceSet", api_version="fluxcd.controlplane.io/v1")}, "cannot follow"),
        ({"a.yaml": obj("HelmChart", api_version="helm.cattle.io/v1")}, "cannot follow"),
        ({"a.yaml": helm_release("a", source="HelmRepository")}, "is not among the inputs"),
    ],
)
def test_what_is_not_understood_does_not_pass(run, files, words):
    result = run(files)
    assert set(found(result, "code")) == {"NOT_JUDGED"}
    assert words in result["not_judged"][0]["reason"]


def application_set(generator, name, path, **spec):
    template = argo_application(name, {"namespace": name}, path=path)
    spec = {"generators": [generator], "template": {key: template[key] for key in ("metadata", "spec")}, **spec}
    return obj("ApplicationSet", "all", "argoproj.io/v1alpha1", spec=spec)


FOLDERS = {"git": {"directories": [{"path": "apps/*"}, {"path": "apps/c", "exclude": True}]}}
FILES = {"git": {"files": [{"path": "apps/*/app.conf"}], "values": {"prefix": "x"}}}
LIST = {"list": {"elements": [{"app": "a"}, {"app": "b"}]}}
MATRIX = {"matrix": {"generators": [LIST, {"git": {"directories": [{"path": "apps/{{ .app }}"}]}}]}}


@pytest.mark.parametrize(
    ("arguments", "spec", "namespaces"),
    [
        ((LIST, "{{app}}", "apps/{{ app }}"), {}, "a b default"),
        ((FOLDERS, "{{path.basename}}", "{{path}}"), {}, "a b default"),
        (
            (FOLDERS, "{{ index .path.segments 1 | upper | lower }}", "{{.path.path}}"),
            {"goTemplate": True},
            "a b default",
        ),
        ((FILES, "{{values.prefix}}{{team.name}}", "{{path}}"), {}, "default default xshop"),
        ((FILES, "{{.values.prefix}}{{.team.name}}", "{{.path.path}}"), {"goTemplate": True}, "default default xshop"),
        ((MATRIX, "{{.app}}{{.path.basename}}", "{{.path.path}}"), {"goTemplate": True}, "aa bb default"),
        (
            (LIST, "{{.app}}", "apps/{{.app}}"),
            {"goTemplate": True, "templatePatch": "spec: {destination: {namespace: p{{.app}} }}"},
            "default pa pb",
        ),
    ],
)
def test_an_application_set_is_generated(run, arguments, spec, namespaces):
    files = {f"apps/{name}/web.yaml": EXPOSED for name in "abc"}
    files.update({"apps/a/app.conf": "team: {name: shop}", "set.yaml": application_set(*arguments, **spec)})
    result = run(files, packs=["pss-baseline"])
    assert found(result, "code", "namespace") == [("PSS_PRIVILEGED", namespace) for namespace in namespaces.split()]


@pytest.mark.parametrize("generator", [{"clusters": {}}, {"scmProvider": {"a": 1}}, {**LIST, "selector": {"a": 1}}])
def test_other_generators_are_not_judged(run, generator):
    assert found(run({"set.yaml": application_set(generator, "a", ".")}), "code", "name") == [("NOT_JUDGED", "all")]


def test_values_that_a_generator_takes_from_an_encrypted_file_are_unknown(run):
    generator = {"name": "values", "files": ["values.yaml=secret.enc"], "options": {"disableNameSuffixHash": True}}
    files = {
        "app/kustomization.yaml": {"resources": ["a.yaml"], "secretGenerator": [generator]},
        "app/secret.enc": "privileged: ENC[AES256_GCM,data:a,type:bool]",
        "app/a.yaml": helm_release("a", valuesFrom=[{"kind": "Secret", "name": "values"}]),
    }
    assert found(run({**local_chart(), **files}), "code") == ["VALUE_UNKNOWN"]


def test_an_applications_folder_may_hold_other_files(run):
    files = {"app.yaml": argo_application("a", SHOP, path="a"), "a/web.yaml": EXPOSED, "a/settings.json": '{"a": 1}'}
    result = run({**files, "a/skipped.yaml": "# +argocd:skip-file-rendering\nkind: ["}, packs=["pss-baseline"])
    assert [(finding["code"], finding["namespace"]) for finding in result["findings"]] == [("PSS_PRIVILEGED", "shop")]
