"""A whole prove_adoption playbook beside `kubectl diff`, on 100 Deployments and 100 Services."""

import json
import math
import os
import time

import yaml

from tests.benchmarks.measure import interleaved, measure
from tests.sandbox.argocd import Adoption
from tests.sandbox.environment import isolate
from tests.sandbox.programs import install_programs
from tests.sandbox.sandbox import Sandbox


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
    install_programs()
    isolate()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as in an installed collection
    with Sandbox(folder) as sandbox:
        sandbox.playbook("pki_bootstrap"), sandbox.start_control_plane(), sandbox.playbook("prepare")
        sandbox.kubectl("create", "namespace", "shop")
        with Adoption(sandbox.plane.api, sandbox.admin_conf, folder, "shop") as adoption:
            return compare(adoption, sandbox, folder)


def compare(adoption, sandbox, folder):
    objects = [obj for number in range(100) for obj in workload(f"app-{number}")]
    adoption.commit({"all.yaml": yaml.safe_dump_all(objects)})
    adoption.kubectl("apply", objects=objects)  # an earlier owner, as in a real adoption
    adoption.sync()
    adoption.report(math.floor(time.time()))
    (folder / "contract.json").write_text(json.dumps(adoption.contract()))
    (folder / "tracked.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": adoption.tracked()}))
    playbook = [
        "ansible-playbook",
        "-i",
        sandbox.inventory,
        "keelson.cluster.prove_adoption",
        "-e",
        "adoption_contract_file=contract.json",
    ]
    diff = [
        "kubectl",
        f"--kubeconfig={sandbox.admin_conf}",
        "--cache-dir=cache",
        "-n",
        "shop",
        "diff",
        "-f",
        "tracked.json",
    ]
    us, peer = interleaved(lambda: measure(playbook, cwd=folder), lambda: measure(diff, cwd=folder), rounds=3)
    if b"verified: shop" not in us.output or peer.output:
        raise SystemExit(f"They do not both find it clean:\n{us.output.decode()[-2000:]}{peer.output.decode()[-2000:]}")
    print("proof, 200 objects, clean by both")
    for label, cost in (("ours", us), ("kubectl diff", peer)):
        print(f"  {label:14} {cost.wall:6.1f} s wall {cost.megabytes:6.0f} MB")
    return {"proof": round(peer.wall / us.wall, 1)}
