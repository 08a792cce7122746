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
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import attempt
from ansible_collections.keelson.cluster.plugins.module_utils.tunnel.spec.go_regexp import check_pattern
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


def crd_with(plural, fields, **changes):
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": plural[:-1].title(), "plural": plural}
    spec = {"group": "example.org", "scope": "Namespaced", "names": names, "versions": [version], **changes}
    return obj("CustomResourceDefinition", f"{plural}.example.org", "apiextensions.k8s.io/v1", spec=spec)


def texts(*values, **schema):
    return {"type": "string", **schema}, values


PORT = {
    "type": "object",
    "required": ["port"],
    "properties": {"port": {"type": "integer"}, "protocol": {"type": "string", "default": "TCP"}},
}
KEYED = {"type": "array", "items": PORT, "x-kubernetes-list-type": "map"}
ONE_OF = {
    "type": "object",
    "properties": {"a": {"type": "string", "default": "x"}, "b": {"type": "string"}},
    "oneOf": [{"required": ["a"]}, {"required": ["b"]}],
}
DEMANDS = [
    texts(
        "2030-01-02T03:04:05Z",
        "2030-01-02t03:04:05.1+01:00",
        "2030-02-30T03:04:05Z",
        "2030-01-02",
        "",
        format="date-time",
    ),
    texts("2030-01-02", "2030-13-02", "20300102", format="date"),
    texts("90s", "1h30m", "1.5h", "3 days", "0", "5", "soon", "", format="duration"),
    texts("YQ==", "YQ", "a b=", "", format="byte"),
    texts("10.0.0.1", "010.0.0.1", "10.0.0.256", "::1", "a", format="ipv4"),
    texts("::1", "2001:db8::g", "10.0.0.1", format="ipv6"),
    texts("10.0.0.0/8", "10.0.0.1/8", "10.0.0.0", "10.0.0.0/33", "::/0", format="cidr"),
    texts("https://example.com/a", "/a", "example.com", "", format="uri"),
    texts("a@example.com", "A <a@example.com>", "a", "a@", format="email"),
    texts("example.com", "a", "-a.com", "a..com", "a_b.com", "", format="hostname"),
    texts("00:11:22:33:44:55", "00:11", format="mac"),
    texts("6ba7b810-9dad-11d1-80b4-00c04fd430c8", "6ba7b810", format="uuid"),
    texts("anything", format="no-such-format"),
    ({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"}, (["a", "b"], ["a", "a"])),
    (
        {**KEYED, "x-kubernetes-list-map-keys": ["port", "protocol"]},
        ([{"port": 1}, {"port": 1, "protocol": "UDP"}], [{"port": 1}, {"port": 1, "protocol": "TCP"}]),
    ),
    (ONE_OF, ({}, {"a": "y"}, {"a": None}, {"b": "y"})),
]
PATTERN_PIECES = r"a B - . * + ? | ^ $ ( ) (?: (?i) (?i: (?s) (?P<n> [a-c] [^a] [[:alpha:]] [\w-.] [a&&b] [[] \d \s \S"
PATTERN_PIECES += r" \z \A \pL \p{Greek} \Qa.\E \. \< \_ \x41 {2} {,2} { ]"


def test_it_agrees_on_formats_list_types_defaults_and_patterns(server, api):
    chance, demands = random.Random(26), list(DEMANDS)
    while len(demands) < len(DEMANDS) + 60:
        pattern = "".join(chance.choices(PATTERN_PIECES.split(), k=chance.randint(1, 5)))
        if attempt(check_pattern, pattern) is None:
            values = ["".join(chance.choices("aAbB1 .<λ{-", k=chance.randint(0, 3))) for _value in range(5)]
            demands.append(texts(*values, pattern=pattern))
    demands.append(texts("WARN", "abort", "", "stop", pattern="^(?i)(abort|warn)?$"))
    crd = crd_with("sprockets", {f"f{number}": schema for number, (schema, _values) in enumerate(demands)})
    api.post(CRDS, crd)
    wait_until(lambda: api.is_up("/apis/example.org/v1/sprockets") and api.is_up("/apis/example.org/v1"), "the CRD")
    cases = [
        (obj("Sprocket", api_version="example.org/v1", spec={f"f{number}": value}), f"{value!r} for {schema}"[:150])
        for number, (schema, values) in enumerate(demands)
        for value in values
    ]
    assert codes(audit(crd, packs=["schema"])) == []
    assert disagreements(server, cases, [crd]) == []


def test_it_agrees_on_invalid_crds(server):
    text = {"type": "string"}
    fields = [
        text,
        {},
        {"x-kubernetes-int-or-string": True},
        {"type": "array"},
        {"type": "array", "items": text, "uniqueItems": True},
        {"type": "object", "properties": {"a": text}, "additionalProperties": False},
        {"type": "string", "pattern": "^(?!a)"},
        {"type": "string", "pattern": "("},
        KEYED,
        {**KEYED, "x-kubernetes-list-map-keys": ["port"]},
        {**KEYED, "x-kubernetes-list-map-keys": ["other"]},
    ]
    sound = crd_with("things", {})
    (version,) = sound["spec"]["versions"]
    changes = [
        {"group": "example.com"},
        {"versions": [{**version, "storage": False}]},
        {"versions": [{**version, "schema": None}]},
    ]
    cases = [(crd_with("things", {"a": field}), str(field)) for field in fields]
    assert disagreements(server, cases + [(crd_with("things", {}, **change), str(change)) for change in changes]) == []


def test_a_kind_whose_crd_cannot_be_used_never_passes_and_cel_rules_are_counted():
    thing = obj("Thing", api_version="example.org/v1", spec={"a": "b"})
    result = audit(thing, crd_with("things", {"a": {"type": "string", "pattern": "("}}), packs=["schema"])
    assert {finding["kind"] for finding in result["findings"]} == {"Thing", "CustomResourceDefinition"}
    with_cel = crd_with("things", {"a": {"type": "string", "x-kubernetes-validations": [{"rule": "false"}] * 2}})
    assert audit(thing, with_cel, packs=["schema"])["lines"] == [
        "Audited 2 objects: no findings. CEL rules not run: 2."
    ]


@needs_corpus
def test_real_crds_are_sound_and_check_their_kinds():
    rule = obj("PrometheusRule", api_version="monitoring.coreos.com/v1", spec={"groups": [{"name": "a"}] * 2})
    result = audit(rule, root=str(SHARED / "corpus/crds"), paths=["."], packs=["schema"])
    assert [finding["message"] for finding in result["findings"]] == ["spec.groups[1] has the name of an earlier item."]
