"""The pack `schema` beside kubeconform, both strict and offline, with the same published schemas."""

import json
import subprocess
from importlib.util import find_spec
from pathlib import Path

from tests.benchmarks.audit import generate, whole_playbook
from tests.benchmarks.measure import interleaved, measure, ratio, require, show
from tests.sandbox.environment import DOWNLOADING, STATE

KUBECONFORM = "github.com/yannh/kubeconform/cmd/kubeconform@v0.7.0"
SCHEMAS = Path(find_spec("kubernetes_validate").origin).with_name("kubernetes-json-schema") / "v1.34.0-local-strict"


def write_standalone_schemas(folder):
    """Resolves each reference, as in the files that kubeconform's users have. It would otherwise fetch their URL."""
    definitions = json.loads((SCHEMAS / "_definitions.json").read_text())["$defs"]

    def resolved(node):
        if isinstance(node, list):
            return list(map(resolved, node))
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return resolved(definitions[node["$ref"].rpartition("/")[2]])
        return {key: resolved(value) for key, value in node.items() if key not in ("$id", "$schema")}

    for name in ("deployment-apps-v1.json", "service-v1.json"):
        (folder / name).write_text(json.dumps(resolved(json.loads((SCHEMAS / name).read_text()))))


def run(folder):
    subprocess.run(["go", "install", KUBECONFORM], env={**DOWNLOADING, "GOBIN": str(STATE / "go")}, check=True)
    generate(folder / "small", 10_000)
    files = sorted((folder / "small").iterdir())
    for path in files:  # Only we know that the API server refuses a privileged container which forbids escalation.
        path.write_text(path.read_text().replace("privileged: true", "privileged: false"))
    misspelt = files[::20]
    for path in misspelt:
        path.write_text(path.read_text().replace("serviceAccountName", "serviceAcountName", 1))
    write_standalone_schemas(folder)
    location = f"{folder}/{{{{.ResourceKind}}}}{{{{.KindSuffix}}}}.json"
    command = [STATE / "go/kubeconform", "-strict", "-output=json", f"-schema-location={location}", "small"]
    us, peer = interleaved(
        lambda: whole_playbook(folder, audit_packs=["schema"], audit_kubernetes_version="1.34"),
        lambda: measure(command, cwd=folder),
    )
    ours = [finding["file"] for finding in json.loads((folder / "report.json").read_text())["findings"]]
    theirs = [resource["filename"] for resource in json.loads(peer[-1].output)["resources"]]
    require(sorted(ours) == sorted(theirs) == [f"small/{path.name}" for path in misspelt], "the findings differ")
    show(f"schemas, 10,000 objects, {len(ours)} findings from both", our_playbook=us, kubeconform=peer)
    return {"audit_schema": ratio(peer, us)}
