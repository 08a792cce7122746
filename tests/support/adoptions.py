"""What the adoption tests share."""

import yaml

from tests.support.modules import run_module


def prove(adoption, contract=None, **options):
    defaults = {"kubeconfig": str(adoption.kubeconfig), "contract": contract or adoption.contract()}
    return run_module("argocd_adoption_proof", **{**defaults, **options})


def failed(result):
    """The fields of each code."""
    found = {}
    for failure in result["failures"]:
        found.setdefault(failure["code"], []).extend(failure["fields"])
    return found


def commit(adoption, *objects):
    adoption.commit({"all.yaml": yaml.safe_dump_all(objects)})


def drafted(adoption, **options):
    options = {"health_url": adoption.url, "minimum_proving_seconds": 0, "allow": ["short_proving_period"], **options}
    options.setdefault("application", adoption.namespace)
    result = run_module("argocd_adoption_contract", kubeconfig=str(adoption.kubeconfig), **options)
    assert not result["failed"], result["msg"]
    return result["contract"]
