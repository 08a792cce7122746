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
    return run_module("manifest_audit", **{"fail_on": "never", "max_findings": 100_000, **inputs, **options})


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
