"""Variables, values and Kustomizations, against Flux's own Go libraries on seeded random cases."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.audit.deployers.flux_values import release_values
from ansible_collections.keelson.cluster.plugins.module_utils.audit.deployers.substitution import Variables
from ansible_collections.keelson.cluster.plugins.module_utils.audit.judging import Judge
from ansible_collections.keelson.cluster.plugins.module_utils.core.document import Node
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from tests.sandbox.environment import DOWNLOADING, STATE
from tests.support.audits import audit, deployment, flux_kustomization, obj, write_files


@pytest.fixture(scope="module")
def flux():
    program = STATE / "go/flux-libraries"
    subprocess.run(["go", "build", "-o", program], cwd=Path(__file__).with_name("flux"), env=DOWNLOADING, check=True)
    return lambda cases: json.loads(subprocess.check_output([program], input=json.dumps(cases), text=True))


def or_none(work):
    try:
        return work()
    except KeelsonError:
        return None


def test_variables(flux):
    chance, variables = random.Random(26), {"A": "a-b/c.a-b", "E": "", "U": "Üb"}
    operators = [
        "",
        "",
        ":-",
        ":=",
        "=",
        ":+",
        ":?",
        ":",
        ",",
        ",,",
        "^",
        "^^",
        "/",
        "//",
        "/#",
        "/%",
        "#",
        "##",
        "%",
        "%%",
    ]
    words = ["a", "-", "b", "/", "*", "?", "1", "2", ":", "$$", "\\/", "${A}", "${N:=x}", "."]

    def reference():
        name, operator = chance.choice(["A", "A", "E", "N", "#A"]), chance.choice(operators)
        return f"${{{name}{operator}{''.join(chance.choices(words, k=chance.choice([0, 1, 1, 2, 3])))}}}"

    texts = [
        "".join(chance.choice([reference(), reference(), "${U^^}", "$", "$$", "x", "}"]) for _ in "ab")
        for _ in range(5000)
    ]
    texts = [text for text in texts if not re.search(r"\w[#%][^}]*\\", text)]  # We refuse an escape in a pattern.
    theirs = flux([{"text": text, "variables": variables} for text in texts])
    ours = [or_none(lambda text=text: Variables(variables).fill_in(text)) for text in texts]
    assert [case for case in zip(texts, ours, theirs, strict=True) if case[1] != case[2]] == []
    assert 1000 < theirs.count(None) < 4000


def test_values(flux):
    chance = random.Random(26)
    texts = ["true", "Null", "7", "007", "1.5", "'7'", '"a"', "{1,a}", "a\\,b", "", "x=y"]

    def tree(depth):
        leaves = [1, "x", None, [1]]
        return {
            key: tree(depth - 1) if depth and chance.random() < 0.8 else chance.choice(leaves)
            for key in chance.sample("abc", 2)
        }

    def case():
        data, entries = {}, []
        for key in "klm"[: chance.randint(1, 3)]:
            entries.append({"kind": "ConfigMap", "name": "a", "valuesKey": key})
            data[key] = json.dumps(tree(2))
            if chance.random() < 0.6:
                path = chance.choice(["a", "a.b", "b.c.a", "a.a.a", "d[1].a", "c.d\\.e"])
                entries[-1].update(targetPath=path, literal=chance.random() < 0.2)
                data[key] = chance.choice([text for text in texts if text or "[" not in path])  # We refuse that one.
        return {"values": tree(2), "valuesFrom": entries, "data": data}

    cases = [case() for _case in range(2000)]
    ours = [or_none(lambda case=case: release_values(Node(case), lambda _entry: case["data"])[0]) for case in cases]
    theirs = flux(cases)
    assert [case for case in zip(cases, ours, theirs, strict=True) if case[1] != case[2]] == []
    assert theirs.count(None) < 1000


def random_repository(chance):
    def some(**choices):
        return {key: value for key, value in choices.items() if chance.random() < 0.5}

    def images():
        return [
            {"name": "web", **some(newName="mirror/web", newTag=chance.choice(["2", "v${TAG}"]), digest="sha256:1")}
        ]

    def patch(replicas):
        return [{"target": {"kind": "Deployment"}, "patch": f"- {{op: add, path: /spec/replicas, value: {replicas}}}"}]

    off = {"labels": {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}}
    files = {
        "apps/web.yaml": deployment(container={"envFrom": [{"configMapRef": {"name": "a"}}]}),
        "apps/deep/a.yml": obj("ConfigMap", data={"a": "${TAG:=none} $${B} $C"}, metadata=some(**off)),
        "apps/own/kustomization.yaml": {"resources": ["../../shared.yaml"], "namePrefix": "own-"},
        "apps/own/unlisted.yaml": obj("ConfigMap", "unlisted"),
        "apps/other.json": json.dumps(obj("ConfigMap", "json")),
        "shared.yaml": obj("ServiceAccount"),
        "part/kustomization.yaml": {"kind": "Component", "configMapGenerator": [{"name": "part", "literals": ["a=b"]}]},
    }
    own = some(namespace="own", namePrefix="own-", images=images(), patches=patch(2))
    files.update(some(**{"apps/kustomization.yaml": {"resources": ["web.yaml", "deep/a.yml"], **own}}))
    variables = some(substitute={"TAG": "3", "COUNT": "4"}, substituteFrom=[{"kind": "ConfigMap", "name": "vars"}])
    spec = some(targetNamespace="shop", namePrefix="a-", nameSuffix="-z", images=images(), patches=patch("'${COUNT}'"))
    spec.update(some(components=["../part", "../gone"], postBuild=variables), ignoreMissingComponents=True)
    return files, flux_kustomization("a", "./apps", **spec)


@pytest.mark.usefixtures("programs")
def test_kustomizations(flux, tmp_path, monkeypatch):
    chance, data, cases, ours = random.Random(26), {"TAG": "5", "COUNT": "6\n"}, [], []
    verdicts = Judge.verdicts

    def noting(judge, inputs, crds):
        ours.append([subject.value for subject in inputs.subjects if subject.source == "kustomize"])
        return verdicts(judge, inputs, crds)

    monkeypatch.setattr(Judge, "verdicts", noting)
    for number in range(40):
        root, (files, kustomization) = tmp_path / str(number), random_repository(chance)
        write_files(root, {**files, "flux/all.yaml": [kustomization, obj("ConfigMap", "vars", data=data)]})
        audit(root=str(root), discover=["flux"], packs=["references"])
        cases.append({"root": str(root), "folder": str(root / "apps"), "kustomization": kustomization, "data": data})

    def in_order(objects):
        return sorted(objects, key=lambda value: (value["kind"], value["metadata"]["name"]))

    for case, own, theirs in zip(cases, ours, flux(cases), strict=True):
        assert in_order(own) == in_order(theirs), case
