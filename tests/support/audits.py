"""What the audit tests share."""

import os

import pytest
import yaml

from tests.sandbox.environment import CHECKOUT
from tests.support.modules import run_module

SHARED = CHECKOUT.parent / "shared"
needs_corpus = pytest.mark.skipif(
    not SHARED.is_dir() and not os.environ.get("CI"), reason="other people's manifests are kept beside the repository"
)


def audit(*definitions, **options):
    """Rules can be YAML text."""
    if isinstance(options.get("rules"), str):
        options["rules"] = yaml.safe_load(options["rules"])
    inputs = {"definitions": list(definitions)} if definitions else {}
    # No test may fetch from a host that it has not started, or touch the user's cache.
    usual = {"fail_on": "never", "max_findings": 100_000, "offline": True, "cache_size": 0}
    return run_module("manifest_audit", **{**usual, **inputs, **options})


def codes(result, *severities):
    return sorted(
        {finding["code"] for finding in result["findings"] if finding["severity"] in severities or not severities}
    )


def obj(kind, name="a", api_version="v1", metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def deployment(name="web", labels=None, pod=None, container=None, metadata=None, **spec):
    labels = labels or {"app": name}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "app", "image": "web:1", **(container or {})}], **(pod or {})},
    }
    return obj(
        "Deployment",
        name,
        "apps/v1",
        metadata,
        spec={"selector": {"matchLabels": labels}, "template": template, **spec},
    )


def write_files(folder, files):
    """A file's content is text, one document, or a list of documents."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        documents = content if isinstance(content, list) else [content]
        (folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump_all(documents))


def flux_kustomization(name, path, metadata=None, **spec):
    spec = {"path": path, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}, **spec}
    return obj("Kustomization", name, "kustomize.toolkit.fluxcd.io/v1", metadata, spec=spec)


def helm_release(name, chart="chart", source="GitRepository", chart_fields=None, metadata=None, **spec):
    template = {"chart": chart, "sourceRef": {"kind": source, "name": "source"}, **(chart_fields or {})}
    spec = spec if "chartRef" in spec else {"chart": {"spec": template}, **spec}
    return obj("HelmRelease", name, "helm.toolkit.fluxcd.io/v2", metadata, spec=spec)


def argo_application(name, destination=None, **source):
    spec = {"source": {"repoURL": "https://git.invalid/a/b", **source}, "destination": destination or {}}
    return obj("Application", name, "argoproj.io/v1alpha1", spec=spec)


def found(result, *fields):
    """Lists these fields of each error."""
    errors = [finding for finding in result["findings"] if finding["severity"] == "error"]
    return sorted(tuple(error[field] for field in fields) if fields[1:] else error[fields[0]] for error in errors)


POD_CHART = {
    "values.yaml": "privileged: false\n",
    "templates/pod.yaml": (
        "apiVersion: v1\nkind: Pod\nmetadata: {name: {{ .Release.Name }} }\nspec:\n"
        "  containers: [{name: app, image: 'app:1', securityContext: {privileged: {{ .Values.privileged }} }}]\n"
    ),
}


def local_chart(folder="chart", **more):
    files = {"Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}", **POD_CHART, **more}
    return {f"{folder}/{name}": content for name, content in files.items()}
