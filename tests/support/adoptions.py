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
