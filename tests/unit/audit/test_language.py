import json
import random
import re

import jsonschema
import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.audit.language import parser, policy, waivers
from ansible_collections.keelson.cluster.plugins.module_utils.audit.language.operators import OPERATORS
from ansible_collections.keelson.cluster.plugins.module_utils.audit.model.joins import Joins, selector_of
from ansible_collections.keelson.cluster.plugins.module_utils.audit.model.subjects import BUILT_IN_WORKLOADS, Subject
from ansible_collections.keelson.cluster.plugins.module_utils.audit.packs.catalogue import PACKS
from ansible_collections.keelson.cluster.plugins.module_utils.manifests.documents import Document
from ansible_collections.keelson.cluster.plugins.module_utils.manifests.reading import read_text
from tests.sandbox.environment import CHECKOUT, EXAMPLES
from tests.support.audits import audit, codes, deployment, obj

SCHEMA = json.loads((CHECKOUT / "schemas/policy.json").read_text())
THING = obj(
    "Thing",
    two=2, text="2", on=True, off=False, nothing=None, empty=[], memory="512Mi", word="SMALL", flags=[True],
    env=[{"name": "A", "value": "first"}, {"name": "B"}, {"name": "A", "value": "last"}],
    labels={"a.b/c": "x"}, json='{"cost": 0.5}',
)  # fmt: skip


def findings(clause):
    result = audit(THING, rules=f"[{{code: C, match: {{kind: Thing}}, expect: [{clause}]}}]")
    return [finding["message"] for finding in result["findings"]] if "findings" in result else result["msg"]


@pytest.mark.parametrize(
    "clause",
    [
        "{path: two, equals: 2.0, at_least: 2, at_most: 2, more_than: 1, less_than: 3, one_of: [2], type: number}",
        "{path: 'off', equals: false, not_equals: true, present: true}",
        "{path: nothing, equals: null, unset: true}",
        "{path: gone, absent: true}",
        "{path: gone.deeper, optional: true, equals: 1}",
        "{path: empty, length: 0}",
        "{path: memory, quantity_at_most: 1Gi, quantity_at_least: 0.5Gi, type: quantity}",
        "{path: word, matches: ^small$, ignore_case: true}",
        "{path: word, contains_text: [SM, ALL], none_of: [ALL]}",
        "{path: 'env[-1].value', equals: {from: \"named(env, 'A').value\"}}",
        "{path: \"env[?name == 'A'] | [0].value\", equals: first}",
        "{path: 'labels.\"a.b/c\"', equals: x}",
        "{path: labels, has_key: a.b/c}",
        "{path: '[two, text]', distinct: true}",
        "{path: from_json(json).cost, equals: 0.5}",
        "{path: to_string(env), not_matches: ipBlock}",
        "{some: env, as: entry, expect: [{path: $entry.name, equals: B}, {path: $object.two, equals: 2}]}",
        "{each: env, where: [{path: name, equals: A}], expect: [{path: value, present: true}]}",
        "{any_of: [{path: two, equals: 3}, [{path: two, equals: 2}, {path: text, equals: '2'}]]}",
        "{when: [{path: two, equals: 3}], expect: [{path: gone, present: true}]}",
    ],
)
def test_what_holds(clause):
    assert findings(clause) == []


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ("{path: two, equals: 3}", "two must equal 3, but is 2."),
        ("{path: text, equals: 2}", "text must equal 2, but is a string."),
        ("{path: 'on', equals: 1}", "on must equal 1, but is a boolean."),
        ("{path: 'off', one_of: [0]}", "off must be one of [0], but is false."),
        ("{path: flags, equals: [1]}", "flags must equal [1]."),
        ("{path: flags, contains: 1}", "flags must be a list with 1."),
        ("{path: word, contains: ALL}", 'word must be a list with "ALL".'),
        ("{path: text, at_least: 1}", "text must be at least 1."),
        ("{path: text, not_equals: 2}", "text must be of the same type as 2, but not equal it, but is a string."),
        ("{path: gone, length: 0}", "gone must have a length of 0, but is missing."),
        ("{path: nothing, absent: true}", "nothing must be absent, but is null."),
        ("{path: memory, quantity_at_least: 1Gi}", 'memory must be a quantity of at least "1Gi".'),
        ("{path: 'env[].name', distinct: true}", "env[].name must be a list of values that are set and distinct."),
        ("{each: 'env[].value', expect: [{path: '@', present: true}]}", "env[].value has a null item."),
        ("{each: word, expect: [{path: '@', present: true}]}", "word must be a list, but is a string."),
        ("{some: empty, expect: [{path: '@', present: true}]}", "no item of empty passes."),
        ("{path: word.deeper, optional: true, equals: 1}", "word.deeper meets a string that cannot have 'deeper'."),
        ("{path: length(gone), equals: 0}", "length(gone) gives length() the wrong type."),
        (
            "{path: \"env[?contains(name, 'A')]\", length: 0}",
            "env[?contains(name, 'A')] gives contains() the wrong type.",
        ),
        ("{path: 'flags[?@ == `1`]', length: 1}", "flags[?@ == `1`] must have a length of 1."),
        ("{path: from_json(word), present: true}", "from_json() was given text that is not JSON."),
        (
            "{when: [{path: word.x, equals: 1}], expect: [{path: two, equals: 2}]}",
            "word.x meets a string that cannot have 'x'.",
        ),
        ("{path: 'env[].nmae', not_contains: A}", 'env[].nmae must be a list with no null and no "A".'),
        (
            "{when: [{any_of: [{path: word.x, equals: 1}]}], expect: [{path: two, equals: 2}]}",
            "word.x meets a string that cannot have 'x'.",
        ),
        ("{path: two, equals: {from: gone}}", "the operand gone is missing."),
        ("{path: two, equals: 3, message: Three is the rule.}", "Three is the rule."),
    ],
)
def test_what_fails_and_how_it_is_said(clause, message):
    assert findings(clause) == [message]


@pytest.mark.parametrize("name", sorted(OPERATORS.keys() - {"absent", "unset"}))
def test_a_misspelt_path_passes_no_operator(name):
    operands = (True, 1, "string", [1])
    results = [findings(f"{{path: spec.replicaz, {name}: {json.dumps(operand)}}}") for operand in operands]
    judged = [result for result in results if isinstance(result, list)]
    assert judged
    assert all(result[0].endswith("but is missing.") for result in judged)


@pytest.mark.parametrize(
    ("clause", "expected"),
    [
        ("{path: 'typo != `true`', equals: true}", "a comparison belongs in a [?filter]"),
        ("{path: '!typo', equals: true}", "! belongs in a [?filter]"),
        ("{path: 'x || `true`', equals: true}", "default with not_null()"),
        ("{path: 'env[?a == true]', length: 0}", "backticks"),
        ("{path: 'env[?name == \"A\"]', length: 0}", "single quotes"),
        ("{path: 'env[?!a.b]', length: 0}", "! binds to the first name alone"),
        ("{path: 'env[?a > `1`]', length: 0}", "use `where`"),
        ("{path: 'env[?a][0]', length: 0}", "[?filter] | [0]"),
        ("{path: 'env[?a && lenght(b)]', length: 0}", "no function lenght()"),
        ("{path: named(env), present: true}", "takes 2 arguments"),
        ("{path: labels.a.b/c, present: true}", "goes in quotes"),
        ("{path: $pods.spec, present: true}", "no variable $pods"),
        ("{path: two, equal: 2}", "did you mean `equals`?"),
        ("{path: '&two', present: true}", "must fetch a value"),
        ("{path: word, matches: 'a{99999999999999999999}'}", "takes a regular expression"),
        ("{path: word, matches: {from: text}, ignore_case: true}", "cannot go with `from`"),
        ("{path: two}", "needs an operator"),
        ("{path: two, at_least: '2'}", "takes a number, not a string"),
        ("{path: two, absent: false}", "takes only true"),
        ("{path: two, matches: '('}", "takes a regular expression"),
        ("{each: env, expect: []}", "would check nothing"),
        ("{related: {kind: Service}}", "exactly one of name, selects and selected"),
    ],
)
def test_what_could_not_mean_what_it_says_is_refused(clause, expected):
    assert findings(clause).startswith("(task): rules[0].expect[0]")
    assert expected in findings(clause)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "version: 1\nrules:\n  - code: A\n    match: {}\n    expect:\n      - path: a\n        lenght: 1\n",
            "p.yml:7: rules[0].expect[0].lenght:",
        ),
        ("version: 2\nnew: 1\n", "p.yml:1: version: this release reads version 1."),
        ("rules: []\n", "p.yml:1: the policy: needs `version`."),
        ("version: 1\nrules: []\nrules: []\n", "p.yml:3: the policy repeats a key"),
        ("version: 1\nwaivers:\n  - code: A\n", "p.yml:3: waivers[0]: needs `reason`."),
        ("", "a policy is one YAML document"),
    ],
)
def test_a_policy_is_checked_on_loading(tmp_path, text, expected):
    (tmp_path / "p.yml").write_text(text)
    assert expected in audit(THING, chdir=str(tmp_path), policies=["p.yml"])["msg"]


def test_paths_that_may_be_missing_and_always_were_are_reported():
    clauses = (
        "{path: tow, optional: true, equals: 1}, {path: \"env[?nmae == 'A']\", length: 0}, {path: gone, absent: true}"
    )
    result = audit(THING, rules=f"[{{code: C, match: {{}}, expect: [{clauses}]}}]")
    assert result["unresolved"] == [f"(task): {name} was found in no object" for name in ("tow", "nmae", "gone")]
    assert len(result["warnings"]) == 2


@pytest.mark.parametrize(("optional", "expected"), [(False, ["C"]), (True, [])])
def test_a_rule_that_matches_nothing(optional, expected):
    result = audit(
        THING,
        rules=[{"code": "C", "optional": optional, "match": {"kind": "Thnig"}, "expect": [{"path": "a", "equals": 1}]}],
    )
    assert (codes(result), result["counts"]["unmatched"]) == (expected, 1)


def test_the_indexes_agree_with_a_plain_search():
    rng = random.Random(12)

    def labels():
        return {key: rng.choice("xy") for key in rng.sample("abc", rng.randint(0, 3))}

    def expression():
        return {
            "key": rng.choice("abc"),
            "operator": rng.choice(["In", "NotIn", "Exists", "DoesNotExist"]),
            "values": rng.sample("xyz", 2),
        }

    def holds(selector, found):
        tests = {"In": lambda e: found.get(e["key"]) in e["values"], "Exists": lambda e: e["key"] in found}
        tests.update(NotIn=lambda e: not tests["In"](e), DoesNotExist=lambda e: not tests["Exists"](e))
        return selector["matchLabels"].items() <= found.items() and all(
            tests[e["operator"]](e) for e in selector["matchExpressions"]
        )

    def subjects(make):
        values = (make({"namespace": rng.choice("mn")}) for _ in range(80))
        return [Subject(Document(value), "paths", rng.choice("st"), BUILT_IN_WORKLOADS) for value in values]

    pods = subjects(lambda metadata: obj("Pod", metadata={**metadata, "labels": labels()}))
    budgets = subjects(
        lambda metadata: obj(
            "PodDisruptionBudget",
            metadata=metadata,
            spec={
                "selector": {
                    "matchLabels": labels(),
                    "matchExpressions": [expression() for _ in range(rng.randint(0, 2))],
                }
            },
        )
    )
    joins = Joins([*pods, *budgets], "default")
    expected = {
        (b, p)
        for b in budgets
        for p in pods
        if (b.scope, b.namespace) == (p.scope, p.namespace) and holds(b.value["spec"]["selector"], p.labels)
    }
    assert len(expected) > 100
    assert {
        (b, p) for b in budgets for p in joins.selected((b.scope, b.namespace), None, selector_of(b), by_pod=True)
    } == expected
    assert {
        (b, p) for p in pods for b in joins.selecting((p.scope, p.namespace), "PodDisruptionBudget", p.pod_labels)
    } == expected


def test_a_finding_in_a_related_object_points_there():
    budget = obj("PodDisruptionBudget", "keep", spec={"selector": {}, "minAvailable": 2})
    clause = "{related: {kind: PodDisruptionBudget, selects: pod}, expect: [{path: spec.minAvailable, equals: 1}]}"
    rules = f"[{{code: C, match: {{kind: Deployment}}, expect: [{clause}]}}]"
    (finding,) = audit(deployment("a"), deployment("b"), budget, rules=rules)["findings"]
    assert (finding["kind"], finding["name"], finding["path"]) == ("PodDisruptionBudget", "keep", "spec.minAvailable")


def test_the_schema_says_what_the_loader_says():
    definitions = {"policy": SCHEMA, **SCHEMA["$defs"]}
    tables = {
        "policy": policy.POLICY_KEYS,
        "rule": policy.RULE_KEYS,
        "match": policy.MATCH_KEYS,
        "workload": policy.WORKLOAD_KEYS,
        "waiver": waivers.WAIVER_KEYS,
        "relation": parser.RELATION_KEYS,
        **{form: (form, "message", *keys) for form, keys in parser.FORMS.items()},
    }
    assert {name: set(definitions[name]["properties"]) for name in tables} == {
        name: set(keys) for name, keys in tables.items()
    }
    examples = [path for path in (EXAMPLES / "policies").iterdir() if not path.name.endswith(".test.yml")]
    for text in (*(pack.policy for pack in PACKS.values()), *(path.read_text() for path in examples)):
        jsonschema.validate(read_text(text, "p")[0].value, SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(
            {"version": 1, "rules": [{"code": "A", "match": {}, "expect": [{"path": "a", "equal": 1}]}]}, SCHEMA
        )


def test_the_manuals_examples_load_and_it_names_every_operator_and_code():
    manual = (CHECKOUT / "docs/audit-rules.md").read_text()
    blocks = list(map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)))
    assert len(blocks) > 5
    for block in blocks:
        if isinstance(block, list):
            block = {"rules": block if "code" in block[0] else [{"code": "C", "match": {}, "expect": block}]}
        policy.parse_policy(Document({"version": 1, **block}))
    assert [name for name in OPERATORS if f"`{name}`" not in manual] == []
    pack_codes = {code for pack in PACKS.values() for code in re.findall(r"code: (\w+)", pack.policy)}
    assert [code for code in pack_codes if f"`{code}`" not in (CHECKOUT / "docs/audit.md").read_text()] == []


def test_a_typo_in_a_function_or_an_optional_kind_is_warned_of():
    clauses = "{path: 'not_null(tow, `1`)', equals: 1}, {related: {kind: Thnig, name: a}, optional: true}"
    assert len(audit(THING, rules=f"[{{code: C, match: {{}}, expect: [{clauses}]}}]")["warnings"]) == 2


def test_each_entry_of_a_mapping_is_a_finding_of_its_own():
    rules = "[{code: C, match: {name: '*'}, expect: [{each: entries(data), expect: [{path: value, equals: x}]}]}]"
    result = audit(obj("ConfigMap", "system:a/b", data={"a": "1", "b": "2"}), rules=rules)
    assert [finding["path"] for finding in result["findings"]] == ["data.a", "data.b"]


def test_a_name_that_came_from_a_secret_is_not_shown():
    inner = "{related: {kind: Thing, name: a}, expect: [{related: {kind: ConfigMap, name: {from: $p}}}]}"
    rules = f"[{{code: C, match: {{kind: Secret}}, expect: [{{path: stringData.pw, as: p, expect: [{inner}]}}]}}]"
    result = audit(THING, obj("Secret", stringData={"pw": "hunter2"}), rules=rules)
    assert [finding["message"] for finding in result["findings"]] == ["there is no ConfigMap named so."]


@pytest.mark.parametrize(
    ("clause", "meant"),
    [
        ("{path: $pod.spec.hostNetwrok, optional: true, equals: false}", "hostNetwork"),
        ("{each: $containers, expect: [{path: securityContext.priviliged, unset: true}]}", "privileged"),
        ("{path: \"$containers[?imagePulPolicy == 'Never']\", length: 0}", "imagePullPolicy"),
        ("{related: {kind: ConfigMapp, name: a}, optional: true}", "ConfigMap"),
        ("{path: $pod.spec.hostNetwork, optional: true, equals: false}", None),
        ("{path: $pod.metadata.labels.replica, optional: true, equals: a}", None),
        ("{path: $pod.metadata.labels, expect: [{path: replica, optional: true, equals: a}]}", None),
    ],
)
def test_a_near_miss_for_a_name_of_kubernetes_is_an_error(clause, meant):
    result = audit(deployment(), rules=f"[{{code: C, match: {{workload: true}}, expect: [{clause}]}}]")
    assert [finding["fix"] for finding in result["findings"]] == ([f"Write {meant}."] if meant else [])
