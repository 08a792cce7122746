"""The table of what bears on a sync, held to Argo CD's own CRD and settings."""

import json

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.manifests import application_fields as table
from tests.support.audits import SHARED, needs_corpus


def classified_paths(schema, path):
    """Yields each field's path, down to the first that the table has or that has no fields."""
    properties = schema.get("items", schema).get("properties")
    if path in table.APPLICATION_FIELDS or not properties:
        yield path
        return
    for name, child in properties.items():
        yield from classified_paths(child, f"{path}.{name}")


@needs_corpus
def test_the_table_has_exactly_the_fields_of_the_crd():
    crd = yaml.load((SHARED / "corpus/crds/argocd-application-crd.yaml").read_text(), yaml.CSafeLoader)
    spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    assert set(classified_paths(spec, "spec")) == set(table.APPLICATION_FIELDS)


@needs_corpus
def test_all_that_a_real_argo_cd_was_recorded_with_is_understood():
    snapshots = [path.parent for path in SHARED.glob("vectors/argocd*/*/*/application.json")]
    assert len(snapshots) > 100
    for folder in snapshots:
        application = json.loads((folder / "application.json").read_text())
        assert table.unknown_fields(application) == []
        assert table.unknown_annotations(application["metadata"].get("annotations", {})) == []
        assert table.unknown_sync_options(application["spec"].get("syncPolicy", {}).get("syncOptions", [])) == []
        assert table.unknown_settings(json.loads((folder / "argocd-cm.json").read_text())) == []


@pytest.mark.parametrize(
    ("spec", "unknown"),
    [
        ({"future": 0}, ["spec.future"]),
        ({"future": False, "info": [{"any": "thing"}]}, []),
        ({"source": {"plugin": {}}}, ["spec.source.plugin"]),
        ({"source": {"directory": {"recurse": True, "jsonnet": {}}}}, []),  # Argo CD's CLI writes this.
        ({"source": {"directory": {"jsonnet": {"libs": ["a"]}}}}, ["spec.source.directory.jsonnet"]),
        ({"sources": [{"helm": {"parameters": [{"name": "a", "x": 1}]}}] * 2}, ["spec.sources.helm.parameters.x"]),
        ({"source": {"helm": {"valuesObject": {"any": "thing"}}}}, []),
        ({"syncPolicy": {"automated": {"future": {"a": 1}}}}, ["spec.syncPolicy.automated.future"]),
    ],
)
def test_a_field_that_is_set_and_not_understood_is_named(spec, unknown):
    assert table.unknown_fields({"spec": spec}) == unknown


def test_a_value_can_decide():
    options = ["ServerSideApply=True", "Prune=confirm", "Future=true"]
    assert table.unknown_sync_options(options) == ["ServerSideApply=True", "Future=true"]
    settings = {"helm.enable": "false", "kustomize.enable": "true", "accounts.a": "login", "future": "a", "empty": ""}
    assert table.unknown_settings(settings) == ["helm.enable", "future"]
    annotations = {"argocd.argoproj.io/skip-reconcile": "true", "link.argocd.argoproj.io/a": "b"}
    assert table.unknown_annotations(annotations) == ["argocd.argoproj.io/skip-reconcile"]
