"""An Application's source, rendered beside the commands that Argo CD runs for it."""

import json
import os
import random
import re
import signal
import subprocess
import sys
from base64 import b64encode

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils import core
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.manifests import rendering
from ansible_collections.keelson.cluster.plugins.module_utils.manifests.applications import (
    Platform,
    Target,
    render_source,
)
from ansible_collections.keelson.cluster.plugins.module_utils.manifests.variables import build_variables
from tests.sandbox.processes import wait_until
from tests.support.audits import deployment, obj

pytestmark = pytest.mark.usefixtures("programs")
# `%#v` shows each value's Go type too.
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
    "values.yaml": "list: [own, own, own]",
    "templates/a.yaml": 'kind: A\nvalues: {{ toJson .Values }}\ntyped: {{ printf "%#v" .Values.AsMap | quote }}',
}
KUSTOMIZATION = {
    "kustomization.yaml": "{resources: [web.yaml], images: [{name: web, newName: mirror/web, newTag: '2'}]}",
    "web.yaml": yaml.safe_dump(deployment()),
}
ODD_TEXT = "\U0001f525 caf\u00e9 \u2028 \x85 \x7f \ufeff"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def render(root, files, **overrides):
    variables = build_variables("team_shop", "mall", "default", {"path": "app"}, "0123456789abcdef")
    target = Target("shop", "mall", lambda: Platform(rendering.Capabilities(), ""), variables)
    _raw, read = render_source(write(root / "app", files), overrides, {"": root, "$top": root}, target, "app")
    return [item.value for item in read]


def run(*command, folder):
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("seed", range(8))
def test_parameters_mean_what_they_mean_to_helm(tmp_path, seed):
    chance = random.Random(seed)
    values = [
        *("10485760", "0", "007", "-5", "+5", "1.5", "9" * 19, "TRUE", "null", "", "a,b", r"a\,b", r"^a\.b", "a\\"),
        *("{a,1,true}", r"{a\,b,}", "{}", "a=b", "a}", " 1", "two\nlines", "\U0001f525"),
    ]
    names = ["a", "b.c", r"d\.e", "list", "f[1]", "g[0].h", *"ijklmn"]
    parameters = [
        {"name": name, "value": value, "forceString": chance.random() < 0.3}
        for name, value in zip(names, chance.sample(values, len(names)), strict=True)
    ]
    ours = render(tmp_path, CHART, helm={"parameters": parameters})

    flags = []
    for parameter in parameters:
        value = parameter["value"]
        escaped = value if value[:1] + value[-1:] == "{}" else re.sub(r"(?<!\\),", r"\\,", value)
        flags.append(f"--set{'-string' * parameter['forceString']}={parameter['name']}={escaped}")
    assert ours == list(yaml.safe_load_all(run("helm", "template", "app", *flags, folder=tmp_path)))


def test_no_text_of_a_parameter_is_among_the_arguments(tmp_path, monkeypatch):
    commands, run_program = [], rendering.run_program
    monkeypatch.setattr(rendering, "run_program", lambda c, **more: commands.append(c) or run_program(c, **more))
    parameters = [{"name": "a", "value": "hunter2"}, {"name": "list", "value": "{hunter3}"}]
    parameters.append({"name": "pin", "value": "314159", "forceString": True})
    (rendered,) = render(tmp_path, CHART, helm={"parameters": parameters})
    assert rendered["values"] == {"a": "hunter2", "list": ["hunter3"], "pin": "314159"}
    assert not re.search("hunter|314159", str(commands))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$ARGOCD_APP_NAME/${ARGOCD_APP_NAMESPACE}", "team_shop/mall"),
        ("v$ARGOCD_APP_REVISION_SHORT", "v0123456"),
        ("pa$word", "pa"),
        ("pa$$word$", "pa$word$"),
        ("$1a$(b)", "a$(b)"),
        ("$HOME.", "."),
    ],
)
def test_variables_in_a_parameter(tmp_path, text, expected):
    assert render(tmp_path, CHART, helm={"parameters": [{"name": "a", "value": text}]})[0]["values"]["a"] == expected


@pytest.mark.parametrize(
    ("names", "winner"),
    [
        (["envs/*.yaml"], "z"),
        (["envs/**/*.yaml"], "below"),
        (["envs/z.yaml", "envs/*.yaml"], "a"),
        (["envs/a.yaml", "envs/z.yaml", "envs/a.yaml"], "z"),
        (["envs/a.yaml", "none/*.yaml", "none.yaml"], "a"),
        (["$ARGOCD_APP_NAMESPACE.yaml"], "mall"),
        (["$top/app/envs/[a].yaml"], "a"),
        (["/app/$ARGOCD_APP_NAMESPACE.yaml"], "mall"),
        (["../app/envs/?.yaml"], "z"),
    ],
)
def test_which_values_file_wins(tmp_path, names, winner):
    files = {f"{name}.yaml": f"from: {name.split('/')[-1]}" for name in ("envs/a", "envs/z", "envs/b/below", "mall")}
    helm = {"valueFiles": names, "ignoreMissingValueFiles": True}
    assert render(tmp_path, {**CHART, **files}, helm=helm)[0]["values"]["from"] == winner


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"helm": {"valueFiles": ["none/*.yaml"]}}, "No values file matches"),
        ({"helm": {"valueFiles": ["../../*.yaml"]}}, "outside the pinned sources"),
        ({"helm": {"valueFiles": ["{a,b}*.yaml"]}}, "cannot be reproduced"),
        ({"helm": {"valueFiles": ["$other/a.yaml"]}}, "no source's `ref`"),
        ({"helm": {"fileParameters": [{"name": "a", "path": "../../a"}]}}, "outside the pinned sources"),
        ({"helm": {"parameters": [{"name": "a", "value": '{"a": {}}'}]}}, "as one value"),
        ({"helm": {"parameters": [{"name": "a=b,c", "value": "d"}]}}, "a comma or an equals sign"),
        ({"helm": {"postRenderer": "a"}}, "helm.postRenderer"),
        ({"kustomize": {"version": "v3"}}, "kustomize.version"),
        ({"kustomize": {"namePrefix": "a"}}, "no kustomization"),
        ({"helm": {"skipCrds": True}, "directory": {"recurse": True}}, "Keep one"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(tmp_path, overrides, words):
    with pytest.raises(KeelsonError, match=words):
        render(tmp_path, CHART, **overrides)


def test_the_source_file_of_an_application_in_another_namespace(tmp_path):
    files = {
        ".argocd-source.yaml": "{path: ignored, helm: {fileParameters: [{name: a, path: a.txt}]}}",
        ".argocd-source-shop.yaml": "helm: {values: 'b: wrong'}",
        ".argocd-source-team_shop.yaml": "helm: {values: 'b: right'}",
        "a.txt": "text\n",
    }
    assert render(tmp_path, {**CHART, **files})[0]["values"].items() >= {"a": "text\n", "b": "right"}.items()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_source_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/.argocd-source.yaml").write_bytes("---\r\nhelm:\r\n  values: 'a: b'\r\n---\r\n".encode(encoding))
    assert render(tmp_path, CHART)[0]["values"]["a"] == "b"


def test_helm_takes_the_last_of_a_repeated_key(tmp_path):
    assert render(tmp_path, CHART, helm={"values": "a: 1\na: 2"})[0]["values"]["a"] == 2


def test_any_character_reaches_helm_and_kustomize(tmp_path):
    template = {"templates/a.yaml": "kind: A\na: {{ b64enc .Values.a }}"}
    (chart,) = render(tmp_path / "helm", {**CHART, **template}, helm={"valuesObject": {"a": ODD_TEXT}})
    assert chart["a"] == b64encode(ODD_TEXT.encode()).decode()
    (built,) = render(
        tmp_path / "kustomize", KUSTOMIZATION, kustomize={"commonAnnotations": {"a": "\U0001f525 \u00e9"}}
    )
    assert built["metadata"]["annotations"] == {"a": "\U0001f525 \u00e9"}


@pytest.mark.parametrize(
    ("settings", "edit"),
    [
        ({"images": ["web:$ARGOCD_APP_NAMESPACE"]}, "set image web:mall"),
        ({"images": ["web=*:3"]}, "set image web=*:3"),
        ({"images": ["web=other:*"]}, "set image web=other:*"),
        ({"images": ["mirror/web=chained"]}, "set image mirror/web=chained"),
        ({"replicas": [{"name": "web", "count": "3"}]}, "set replicas web=3"),
        ({"commonLabels": {"a": "$ARGOCD_APP_NAMESPACE"}}, "add label a:mall"),
        ({"commonLabels": {"a": "b"}, "labelWithoutSelector": True}, "add label --without-selector a:b"),
        (
            {"commonLabels": {"a": "b"}, "labelWithoutSelector": True, "labelIncludeTemplates": True},
            "add label --without-selector --include-templates a:b",
        ),
        ({"commonAnnotations": {"a": "$ARGOCD_APP_NAME"}}, "add annotation a:$ARGOCD_APP_NAME"),
        (
            {"commonAnnotations": {"a": "$ARGOCD_APP_NAME"}, "commonAnnotationsEnvsubst": True},
            "add annotation a:team_shop",
        ),
        ({"components": ["gone", "extra"], "ignoreMissingComponents": True}, "add component extra"),
    ],
)
def test_settings_for_kustomize_mean_what_its_edit_commands_mean(tmp_path, settings, edit):
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "namePrefix": "extra-"}
    files = {**KUSTOMIZATION, "extra/kustomization.yaml": json.dumps(component)}
    theirs = write(tmp_path / "theirs", files)
    run("kustomize", "edit", *edit.split(), folder=theirs)
    expected = list(yaml.safe_load_all(run("kustomize", "build", folder=theirs)))
    assert render(tmp_path, files, kustomize=settings) == expected


def test_a_folders_patterns_can_hold_choices_anywhere(tmp_path):
    files = {f"{name}.yaml": yaml.safe_dump(obj("A", name)) for name in ("a", "b", "c", "sub/a", "sub/test")}
    directory = {"recurse": True, "include": "{a,sub/*}.{yml,yaml}", "exclude": "*/test.*"}
    assert [item["metadata"]["name"] for item in render(tmp_path, files, directory=directory)] == ["a", "sub/a"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_run_that_is_ended_in_a_render_leaves_no_copy(tmp_path, ending):
    """The render runs in a thread of the pool, which nothing unwinds. Its helm has made a copy of its own."""
    write(tmp_path, {"bin/helm": '#!/bin/sh\necho secret > "$TMPDIR/copy"; sleep 20', "tmp/.keep": ""})
    (tmp_path / "bin/helm").chmod(0o755)
    program = f"""
from pathlib import Path
from {rendering.__name__} import Chart, helm
from {core.__name__}.cleanup import cleaning_up_on_signals
from {core.__name__}.threads import each
with cleaning_up_on_signals():
    each(helm, [Chart(Path("bin").absolute())])
"""
    environ = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TMPDIR": str(tmp_path / "tmp")}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, env=environ, stderr=subprocess.DEVNULL) as job:
        wait_until(lambda: list(tmp_path.glob("tmp/*/copy")), "the render")
        job.send_signal(ending)
    assert list(tmp_path.glob("tmp/*/copy")) == []
