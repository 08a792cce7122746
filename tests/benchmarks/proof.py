"""A whole prove_adoption playbook beside `kubectl diff`, on 100 Deployments and 100 Services."""

import json
import math
import time
from contextlib import contextmanager

import yaml

from tests.benchmarks.measure import cluster, interleaved, measure, playbook, ratio, require, show
from tests.sandbox.argocd import Adoption


def workload(name):
    container = {
        "name": "app",
        "image": "web:1",
        "ports": [{"containerPort": 80}],
        "env": [{"name": "A", "value": "1"}],
    }
    container["resources"] = {"requests": {"cpu": "100m", "memory": "64Mi"}}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template}
    yield {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
    yield {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"selector": {"app": name}, "ports": [{"port": 80}]},
    }


def run(folder):
    with cluster(folder) as sandbox:
        with adopted(sandbox, "shop", 100) as prove:
            diff = [
                "kubectl",
                f"--kubeconfig={sandbox.admin_conf}",
                "--cache-dir=cache",
                "-nshop",
                "diff",
                "-f",
                "shop/live.json",
            ]
            us, peer = interleaved(prove, lambda: measure(diff, cwd=folder))
        require(peer[-1].output == b"", "kubectl diff finds drift")
        with adopted(sandbox, "mall", 1000) as prove:
            show("proof, 200 objects, clean by both", ours=us, kubectl_diff=peer, ours_times_10=[prove()])
    return {"proof": ratio(peer, us)}


@contextmanager
def adopted(sandbox, namespace, workloads):
    sandbox.kubectl("create", "namespace", namespace)
    (folder := sandbox.folder / namespace).mkdir()
    with Adoption(sandbox.plane.api, sandbox.admin_conf, folder, namespace) as adoption:
        objects = [obj for number in range(workloads) for obj in workload(f"app-{number}")]
        adoption.commit({"all.yaml": yaml.safe_dump_all(objects)})
        adoption.kubectl("apply", objects=objects)  # an earlier owner, as in a real adoption
        adoption.sync()
        (folder / "contract.json").write_text(json.dumps(adoption.contract()))
        (folder / "live.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": adoption.tracked()}))
        adoption.report(math.floor(time.time()))
        arguments = [
            "-i",
            sandbox.inventory,
            "keelson.cluster.prove_adoption",
            "-e",
            "adoption_contract_file=contract.json",
        ]
        yield lambda: playbook(*arguments, changed=False, cwd=folder)  # it fails unless verified
