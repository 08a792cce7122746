"""The pack `schema` beside the real API server's strict dry run."""

import json
import os
import random
from copy import deepcopy
from pathlib import Path

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.audit.schema.built_in import BuiltInKinds
from ansible_collections.keelson.cluster.plugins.module_utils.audit.schema.removed_apis import removal
from tests.sandbox.argocd import CRDS
from tests.sandbox.processes import wait_until
from tests.support.audits import SHARED, audit, codes, deployment, needs_corpus, obj
from tests.support.leaks import leaks

SOUND = list(yaml.safe_load_all(Path(__file__).with_name("sound.yml").read_text()))
MUTATIONS = int(os.environ.get("SCHEMA_MUTATIONS", "1500"))


def places(value, keys=()):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        yield (*keys, key)
        yield from places(child, (*keys, key))


def mutated(chance, sound):
    """Returns an object with one field misspelt, retyped or missing, and what was done."""
    manifest = deepcopy(chance.choice(sound))
    keys = chance.choice([keys for keys in places(manifest) if keys[0] not in ("apiVersion", "kind")])
    parent = manifest
    for key in keys[:-1]:
        parent = parent[key]
    how = chance.choice(["misspelt", "retyped", "missing"]) if isinstance(keys[-1], str) else "retyped"
    old = parent[keys[-1]]
    if how == "retyped":
        others = [7, True, "7", ["a"], {"a": "b"}]
        parent[keys[-1]] = chance.choice([other for other in others if type(other) is not type(old)])
    else:
        del parent[keys[-1]]
        parent.update({keys[-1] + "x": old} if how == "misspelt" else {})
    return manifest, f"{manifest['kind']} {how} {'.'.join(map(str, keys))}"


class Server:
    def __init__(self, api, namespace):
        self.api, self.namespace, self.served = api, namespace, {}

    def refusal(self, manifest):
        root = "/api/v1" if manifest["apiVersion"] == "v1" else f"/apis/{manifest['apiVersion']}"
        if root not in self.served:
            self.served[root] = self.api.get(root)["resources"]
        entry = next(entry for entry in self.served[root] if entry["kind"] == manifest["kind"])
        path = (
            f"{root}/namespaces/{self.namespace}/{entry['name']}" if entry["namespaced"] else f"{root}/{entry['name']}"
        )
        response = self.api.pool.request(
            "POST", f"{self.api.url}{path}?dryRun=All&fieldValidation=Strict", json=manifest
        )
        return json.loads(response.data)["message"] if response.status >= 300 else None


def disagreements(server, cases, crds=()):
    result = audit(*(manifest for manifest, _what in cases), *crds, packs=["schema"], reports={"json": server.report})
    assert not result["failed"], result["msg"]
    findings = json.loads(Path(server.report).read_text())["findings"]
    errors = [one for one in findings if one["severity"] == "error" and one["code"] != "OBJECT_DEFINED_TWICE"]
    ours = {one["file"]: one["message"] for one in errors}
    verdicts = (
        (what, server.refusal(manifest), ours.get(f"definitions[{n}]")) for n, (manifest, what) in enumerate(cases)
    )
    return sorted(
        {f"{what}: {(theirs or mine)[-200:]}" for what, theirs, mine in verdicts if bool(theirs) != bool(mine)}
    )


@pytest.fixture
def server(api, ns, tmp_path):
    server = Server(api, ns.name)
    server.report = str(tmp_path / "report.json")
    return server


def test_it_agrees_on_every_misspelt_retyped_or_missing_field(server):
    assert [server.refusal(manifest) for manifest in SOUND] == [None] * len(SOUND)
    chance = random.Random(16)
    found = disagreements(server, [mutated(chance, SOUND) for _case in range(MUTATIONS)])
    assert not found, "\n".join(found)


def test_it_agrees_on_a_custom_resource_from_the_inputs_or_the_cluster(server, api, sandbox):
    spec = {
        "size": {"type": "integer", "minimum": 1},
        "mode": {"type": "string", "enum": ["a", "b"], "default": "a"},
        "port": {"x-kubernetes-int-or-string": True},
        "hosts": {"type": "array", "items": {"type": "string", "pattern": "^[a-z]+$"}},
        "limits": {"type": "object", "additionalProperties": {"type": "integer"}},
        "extra": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    }
    fields = {"spec": {"type": "object", "required": ["size", "mode"], "properties": spec}}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": fields}},
    }
    definition = {
        "group": "example.net",
        "scope": "Namespaced",
        "names": {"kind": "Gadget", "plural": "gadgets"},
        "versions": [version],
    }
    crd = obj("CustomResourceDefinition", "gadgets.example.net", "apiextensions.k8s.io/v1", spec=definition)
    api.post(CRDS, crd)
    wait_until(lambda: api.is_up("/apis/example.net/v1/gadgets") and api.is_up("/apis/example.net/v1"), "the CRD")
    values = {"size": 1, "mode": "b", "port": 80, "hosts": ["a"], "limits": {"a": 1}, "extra": {"a": "b"}}
    gadget, chance = obj("Gadget", api_version="example.net/v1", spec=values), random.Random(1)
    assert disagreements(server, [mutated(chance, [gadget]) for _case in range(150)], [crd]) == []

    broken = {**gadget, "spec": {"sise": 1}}
    assert codes(audit(broken, packs=["schema"])) == ["SCHEMA_UNCHECKED"]
    live = audit(broken, packs=["schema"], crds_from_cluster=True, kubeconfig=str(sandbox.admin_conf))
    assert codes(live) == ["SCHEMA_MISSING_FIELD", "SCHEMA_UNKNOWN_FIELD"]


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (deployment(pod={"nodeSelecter": {}}), "nodeSelecter is unknown; did you mean nodeSelector?"),
        (deployment(container={"env": [{"name": "A", "value": 1}]}), "must be text, but is a number; put it in quotes"),
        (deployment(container={"imagePullPolicy": "always"}), "must be one of Always, IfNotPresent, Never"),
        (deployment(container={"volumeMounts": [{"name": "a", "mountPath": "/a"}]}), "names no volume of the pod"),
        (obj("Servcie"), "did you mean Service?"),
        (obj("Ingress", api_version="networking.k8.io/v1"), "use networking.k8s.io/v1"),
        (obj("CronJob", api_version="batch/v1beta1"), "removed in Kubernetes 1.25, so 1.34 does not serve it"),
    ],
)
def test_a_finding_says_enough_to_fix_it(manifest, words):
    (finding,) = audit(manifest, packs=["schema"])["findings"]
    assert words in finding["message"]


def test_no_finding_shows_a_secrets_value():
    value = "correct horse battery!"
    secrets = [
        obj("Secret", "a", data={"a": value}),
        obj("Secret", "b", data=value),
        obj("Secret", "c", stringData={value: ""}),
    ]
    result = audit(*secrets, packs=["schema"])
    assert (result["counts"]["error"], leaks(result, {"value": value.encode()})) == (3, [])


def test_an_api_is_judged_for_the_stated_version():
    spec = {"maxReplicas": 1, "scaleTargetRef": {"kind": "Deployment", "name": "a"}}
    old = obj("HorizontalPodAutoscaler", api_version="autoscaling/v2beta2", spec=spec)
    results = [audit(old, packs=["schema"], kubernetes_version=version) for version in ("1.25", "v1.26.3", 1.30)]
    assert [codes(result) for result in results[:2]] == [[], ["API_VERSION_REMOVED"]]
    assert "Write it in quotes" in results[2]["msg"]


def test_the_table_of_removals_follows_the_published_definitions():
    served = {minor: BuiltInKinds(f"1.{minor}").names.keys() for minor in range(25, 38)}
    for minor in range(26, 38):
        gone = served[minor - 1] - served[minor]
        assert [key for key in gone if not removal(*key, f"1.{minor}")] == []
        assert [key for key in served[minor] if removal(*key, f"1.{minor}")] == []


@needs_corpus
@pytest.mark.usefixtures("programs")
@pytest.mark.parametrize("source", ["paths", "discover"])
def test_other_peoples_manifests_give_no_error(source):
    result = audit(root=str(SHARED / "corpus/manifests"), packs=["schema"], **{source: ["."]})
    assert result["counts"]["objects"] > 300
    assert [finding for finding in result["findings"] if finding["severity"] == "error"] == []
