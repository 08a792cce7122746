"""A whole prove_adoption playbook beside `kubectl diff`, on 100 Deployments and 100 Services."""

import json
from contextlib import contextmanager

import yaml

from tests.benchmarks.measure import cluster, interleaved, measure, playbook, ratio, require, show
from tests.sandbox.argocd import Adoption

WITH_BASELINE = "-eadoption_baseline_file=baseline.json"
TAKE_BASELINE = "-eadoption_take_baseline=true"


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
            kubectl = ["kubectl", f"--kubeconfig={sandbox.admin_conf}", "--cache-dir=cache", "--namespace=shop"]
            diff = [*kubectl, "diff", "--filename=shop/live"]
            us, peer, with_baseline, concurrent = interleaved(
                prove,
                lambda: measure(diff, cwd=folder),
                lambda: prove(WITH_BASELINE),
                lambda: measure([*diff, "--concurrency=8"], cwd=folder),
            )
        require(peer[-1].output == concurrent[-1].output == b"", "kubectl diff finds drift")
        show("proof, 200 objects, clean by both", ours=us, kubectl_diff=peer)
        show("the same with a baseline, and with 8 threads", ours=with_baseline, kubectl_diff=concurrent)
        with adopted(sandbox, "mall", 1000) as prove:
            show("proof with a baseline, 2,000 objects", ours_times_10=[prove(WITH_BASELINE)])
    return {"proof": ratio(peer, us), "proof_concurrent": ratio(concurrent, with_baseline)}


@contextmanager
def adopted(sandbox, namespace, workloads):
    sandbox.kubectl("create", "namespace", namespace)
    (folder := sandbox.folder / namespace).mkdir()
    with Adoption(sandbox.plane.api, sandbox.admin_conf, folder, namespace) as adoption:
        objects = [obj for number in range(workloads) for obj in workload(f"app-{number}")]
        adoption.commit({"all.yaml": yaml.safe_dump_all(objects)})
        adoption.kubectl("apply", objects=objects)  # an earlier owner, as in a real adoption
        for number in range(workloads):
            adoption.roll_out(f"app-{number}")
        adoption.create()
        (folder / "contract.json").write_text(json.dumps(adoption.contract()))

        def prove(*more):
            """It fails unless the adoption is verified."""
            arguments = ["keelson.cluster.prove_adoption", "-eadoption_contract_file=contract.json", *more]
            return playbook("-i", sandbox.inventory, *arguments, changed=TAKE_BASELINE in more, cwd=folder)

        rehearsal = ["keelson.cluster.rehearse_adoption", f"-erehearsal_application={namespace}"]
        show(
            f"rehearsal, {len(objects)} objects",
            ours=[playbook("-i", sandbox.inventory, *rehearsal, changed=False, cwd=folder)],
        )
        show(f"rehearsal and baseline, {len(objects)} objects", ours=[prove(WITH_BASELINE, TAKE_BASELINE)])
        adoption.sync()
        (folder / "live").mkdir()
        for number, obj in enumerate(adoption.tracked()):  # kubectl shares out files among its threads, not objects.
            (folder / f"live/{number}.json").write_text(json.dumps(obj))
        yield prove
