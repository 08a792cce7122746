"""manifest_audit beside conftest: the same 15 rules, and the same findings."""

import json
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import yaml

from tests.benchmarks.measure import interleaved, measure, module, playbook, ratio, require, show
from tests.sandbox.environment import DOWNLOADING, STATE
from tests.sandbox.programs import install_programs

HERE = Path(__file__).parent
LINTED = {
    "host-network": "HOST_NETWORK",
    "latest-tag": "TAG",
    "privileged-container": "PRIVILEGED",
    "no-read-only-root-fs": "READ_ONLY",
    "no-readiness-probe": "PROBE",
    "dangling-service": "DANGLING",
}
DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
  namespace: {namespace}{note}
  labels:
    app: {name}
    {team}: shop
spec:
  replicas: {replicas}
  selector:
    matchLabels:{anchor}
      app: {name}
  template:
    metadata:
      labels:
        {own_label}
        tier: web
    spec:
      serviceAccountName: {name}
      hostNetwork: {host_network}
      securityContext:
        runAsNonRoot: {non_root}
      containers:
        - name: app
          image: registry.example.com/{name}:{tag}
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: LOG_LEVEL
              value: info
            - name: {variable}
              value: "{name}"
          resources:
            requests:{requests}
            limits:
              memory: {memory}
          {probe}:
            httpGet:
              path: /ready
              port: http
          securityContext:
            privileged: {privileged}
            allowPrivilegeEscalation: {escalation}
            readOnlyRootFilesystem: {read_only}
            capabilities:
              drop: [{drop}]
---
apiVersion: v1
kind: Service
metadata:
  name: {name}
  namespace: {namespace}
spec:
  type: {service_type}
  selector:
    app: {selected}
    tier: web
  ports:
    - name: http
      port: 80
      targetPort: http
"""
FAULTS = {
    "team": ("team", "taem"), "replicas": (2, 1), "host_network": ("false", "true"), "non_root": ("true", "false"),
    "tag": ("1.2.3", "latest"), "variable": ("SERVICE", "DB_PASSWORD"), "memory": ("512Mi", "8Gi"),
    "probe": ("readinessProbe", "startupProbe"), "privileged": ("false", "true"), "escalation": ("false", "true"),
    "read_only": ("true", "false"), "drop": ("ALL", "NET_RAW"), "service_type": ("ClusterIP", "NodePort"),
}  # fmt: skip


def styles(rng, name):
    """Published manifests have block scalars in 11% of their objects and flow mappings in 14%. Anchors are rarer."""
    has_block, has_flow, has_anchor = (rng.random() < 2 * share for share in (0.11, 0.14, 0.005))  # One of two objects.
    requests = ("cpu: 100m", "memory: 128Mi")
    return {
        "note": "\n  annotations:\n    note: |\n      Owned by the shop.\n      See the runbook." * has_block,
        "requests": f" {{{', '.join(requests)}}}" if has_flow else "".join(f"\n{' ' * 14}{r}" for r in requests),
        "anchor": " &labels" * has_anchor,
        "own_label": "<<: *labels" if has_anchor else f"app: {name}",
    }


def generate(folder, objects):
    """Ten objects a file, and each fault in 2% of them."""
    rng = random.Random(14)
    folder.mkdir()
    for file in range(objects // 10):
        pairs = []
        for name in (f"app-{file}-{number}" for number in range(5)):
            fields = {key: values[rng.random() < 0.02] for key, values in FAULTS.items()}
            fields.update(styles(rng, name))
            namespace, selected = "default" if rng.random() < 0.02 else "shop", "gone" if rng.random() < 0.02 else name
            pairs.append(DEPLOYMENT.format(name=name, namespace=namespace, selected=selected, **fields))
        (folder / f"{file}.yaml").write_text("---\n".join(pairs))


def ours(folder, name, policy=HERE / "audit.yml"):
    options = {
        "chdir": str(folder),
        "paths": [name],
        "policies": [str(policy)],
        "reports": {"json": "report.json"},
    }
    return module("manifest_audit", folder, **options)


def whole_playbook(folder, **variables):
    """It passes whatever it finds, so that a failure of its own makes the benchmark void."""
    variables.update(audit_paths=["small"], audit_reports={"json": "report.json"}, audit_fail_on="never")
    return playbook("keelson.cluster.audit", "-e", json.dumps(variables), changed=False, cwd=folder)


def run(folder):
    conftest = install_programs(["conftest ==0.68.0"], "peers") / "conftest"
    generate(folder / "small", 10_000)
    command = [conftest, "test", "--combine", "--policy", HERE / "audit.rego", "--output", "json", "small"]
    us, peer, whole = interleaved(
        lambda: ours(folder, "small"),
        lambda: measure(command, cwd=folder),
        lambda: whole_playbook(folder, audit_policies=[str(HERE / "audit.yml")]),
        rounds=5,
    )

    our_findings = Counter(
        f"{f['code']} {f['kind']} {f['name']}" for f in json.loads((folder / "report.json").read_text())["findings"]
    )
    their_findings = Counter(failure["msg"] for result in json.loads(peer[-1].output) for failure in result["failures"])
    require(
        our_findings == their_findings and len({text.split()[0] for text in our_findings}) == 15, "the findings differ"
    )
    generate(folder / "large", 100_000)
    title = f"audit, 10,000 objects, {our_findings.total()} findings from both"
    show(title, our_playbook=whole, our_module=us, conftest=peer, module_times_10=[ours(folder, "large")])
    figures = {"audit": ratio(peer, us, "cpu"), "audit_playbook": ratio(peer, whole, "cpu")}
    return {**figures, **beside_kube_linter(folder, our_findings)}


def beside_kube_linter(folder, expected):
    """On the six of our rules that it has as checks. Its module is served only by its root, hence the `go get`."""
    tools = STATE / "kube-linter"
    if not (tools / "kube-linter").exists():
        tools.mkdir(exist_ok=True)
        name = "golang.stackrox.io/kube-linter"
        script = (
            f"rm -f go.mod; go mod init tools && go get {name}@v0.6.4 && go install -mod=mod {name}/cmd/kube-linter"
        )
        if subprocess.run(
            script, shell=True, cwd=tools, env={**DOWNLOADING, "GOBIN": str(tools)}, capture_output=True
        ).returncode:
            print("kube-linter could not be built with Go, so it is left out.")
            return {}
    policy = yaml.safe_load((HERE / "audit.yml").read_text())
    (folder / "some.json").write_text(
        json.dumps({"version": 1, "rules": [r for r in policy["rules"] if r["code"] in LINTED.values()]})
    )
    command = [tools / "kube-linter", "lint", "--do-not-auto-add-defaults", f"--include={','.join(LINTED)}", "small"]
    us, peer = interleaved(lambda: ours(folder, "small", folder / "some.json"), lambda: measure(command, cwd=folder))
    found = re.findall(r"object: \S*/(\S+) \S+, Kind=(\w+)\).*\(check: ([-\w]+)", peer[-1].output.decode())
    theirs = {f"{LINTED[check]} {kind} {name}" for name, kind, check in found}
    require(
        theirs == {text for text in expected if text.split()[0] in LINTED.values()}, "kube-linter's findings differ"
    )
    show(f"audit, {len(LINTED)} rules, {len(theirs)} findings from both", ours=us, kube_linter=peer)
    return {"audit_kube_linter": ratio(peer, us, "cpu")}
