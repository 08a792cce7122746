"""Flux's fields, variables and values. The interop tests hold the last two to Flux's own libraries."""

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.audit.deployers import flux_fields
from ansible_collections.keelson.cluster.plugins.module_utils.audit.deployers.flux_values import release_values
from ansible_collections.keelson.cluster.plugins.module_utils.audit.deployers.substitution import Variables
from ansible_collections.keelson.cluster.plugins.module_utils.core.document import Node
from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from tests.support.audits import SHARED, needs_corpus


def classified_paths(schema, path, table):
    properties = schema.get("items", schema).get("properties")
    if path in table or not properties:
        return {path}
    return set().union(*(classified_paths(child, f"{path}.{name}", table) for name, child in properties.items()))


@needs_corpus
@pytest.mark.parametrize(
    ("plural", "table"),
    [
        ("kustomizations", flux_fields.KUSTOMIZATION_FIELDS),
        ("helmreleases", flux_fields.RELEASE_FIELDS),
        ("helmrepositories", flux_fields.HELM_REPOSITORY_FIELDS),
        ("ocirepositories", flux_fields.OCI_REPOSITORY_FIELDS),
    ],
)
def test_a_table_has_exactly_the_fields_of_the_crd(plural, table):
    (path,) = (SHARED / "corpus/crds").glob(f"*.fluxcd.io_{plural}.yaml")
    (version,) = yaml.load(path.read_text(), yaml.CSafeLoader)["spec"]["versions"]
    assert classified_paths(version["schema"]["openAPIV3Schema"]["properties"]["spec"], "spec", table) == set(table)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${A} $A $${A} ${NONE}.", "a-b-c $A ${A} ."),
        ("${NONE:=x${A}y} ${A:-x} ${NONE=}", "xa-b-cy a-b-c "),
        ("${A^^} ${A^} ${#A}", "A-B-C A-b-c 5"),
        ("${A:2} ${A:2:1} ${A: -1}", "b-c b a-b-c"),
        ("${A/-/_} ${A//-/} ${A/#a/x} ${A/%c/\\/}", "a_b-c abc x-b-c a-b-/"),
        ("${A#*-} ${A##*-} ${A%-*} ${A%%-*}", "b-c c a-b a"),
        ("${PATH##*/}", "z"),
    ],
)
def test_variables(text, expected):
    assert Variables({"A": "a-b-c", "PATH": "x/y/z"}).fill_in(text) == expected


@pytest.mark.parametrize("text", ["${", "${}", "${A", "${A-x}", "${A/x}", "${A.b}", "${A:=" * 2000])
def test_what_flux_cannot_read_is_refused(text):
    with pytest.raises(KeelsonError, match="Flux cannot read"):
        Variables({}).fill_in(text)


def test_an_unknown_value_is_never_taken_for_an_empty_one():
    variables = Variables({"A": None, "B": "b"}, is_complete=False)
    assert variables.fill_in("${A} ${B} ${C:=c}") == "${A} b ${C:=c}"
    assert variables.unknown == {"A", "C"}


def at_path(path, text, **fields):
    return {"targetPath": path, "text": text, **fields}


@pytest.mark.parametrize(
    ("inline", "entries", "expected"),
    [
        ({"a": {"b": 1}}, [{"text": "a: {b: 2, c: 3}"}], {"a": {"b": 1, "c": 3}}),
        ({"a": {"b": 1}}, [at_path("a.b", "true")], {"a": {"b": True}}),
        ({"a": 1}, [at_path("a", "2")], {"a": 1}),
        ({}, [at_path("a", "1"), {"text": "a: 2"}], {"a": 2}),
        ({}, [at_path(r"a\.b[1].c", "'007'")], {"a.b": [None, {"c": "007"}]}),
        ({}, [at_path("a", "{1,x}"), at_path("b", "{1,x}", literal=True)], {"a": [1, "x"], "b": "{1,x}"}),
    ],
)
def test_values(inline, entries, expected):
    spec = {"values": inline, "valuesFrom": [{"kind": "ConfigMap", "name": "a", **entry} for entry in entries]}
    assert release_values(Node(spec), lambda entry: {"values.yaml": entry["text"].value}) == (expected, [])
