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


def install_workload(adoption, live, git=None, command=("apply",)):
    """Leaves a running workload, and an Application that has not been synced."""
    commit(adoption, *(git or live))
    adoption.kubectl(*command, objects=live)
    for obj in live:
        if obj["kind"] == "Deployment":
            adoption.roll_out(obj["metadata"]["name"])
    adoption.create()


def rehearse(adoption, **options):
    defaults = {"kubeconfig": str(adoption.kubeconfig), "application": adoption.namespace}
    return run_module("argocd_adoption_rehearsal", **{**defaults, **options})
