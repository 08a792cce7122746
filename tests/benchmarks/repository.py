"""The audit of 200 overlays and 30 charts, beside kustomize and helm piped into kubeconform on both cores."""

import json
import shutil
import subprocess
from itertools import count

from tests.benchmarks.audit import generate
from tests.benchmarks.measure import interleaved, measure, playbook, ratio, require, show
from tests.benchmarks.schema import KUBECONFORM, write_standalone_schemas
from tests.sandbox.environment import DOWNLOADING, STATE

OVERLAYS, CHARTS, BASES = 200, 30, 20
PEER = """\
{ ls -d repo/overlays/* | sed 's/^/kustomize build /'; ls -d repo/charts/* | sed 's/^/helm template /'; } |
  xargs -P "$(nproc)" -I {} sh -c '{} | "$0" -strict -output=json "-schema-location=$1"' "$1" "$2"
"""


def write_repository(folder):
    """Each base and each chart has ten objects. One overlay in twenty has a misspelt field."""
    generate(folder / "objects", 10 * (BASES + CHARTS))
    # Only we know that the API server refuses a privileged container which forbids escalation.
    texts = [
        path.read_text().replace("privileged: true", "privileged: false")
        for path in sorted((folder / "objects").iterdir())
    ]
    files = {}
    for number, text in enumerate(texts[:BASES]):
        files.update({f"bases/{number}/all.yaml": text, f"bases/{number}/kustomization.yaml": "resources: [all.yaml]"})
    for number, text in enumerate(texts[BASES:]):
        files[f"charts/c{number}/Chart.yaml"] = f"{{apiVersion: v2, name: c{number}, version: 1.0.0}}"
        files[f"charts/c{number}/values.yaml"] = "level: info"
        files[f"charts/c{number}/templates/all.yaml"] = text.replace("value: info", "value: {{ .Values.level }}")
    for number in range(OVERLAYS):
        field = "minReadySeconds" if number % 20 else "minRedySeconds"
        patch = {"target": {"kind": "Deployment"}, "patch": f"- {{op: add, path: /spec/{field}, value: 5}}"}
        overlay = {"resources": [f"../../bases/{number % BASES}"], "namespace": f"team-{number}", "patches": [patch]}
        files[f"overlays/{number}/kustomization.yaml"] = json.dumps(overlay)
    for name, text in files.items():
        (folder / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "repo" / name).write_text(text)


def run(folder):
    subprocess.run(["go", "install", KUBECONFORM], env={**DOWNLOADING, "GOBIN": str(STATE / "go")}, check=True)
    write_repository(folder)
    write_standalone_schemas(folder)
    variables = {"audit_discover": ["repo"], "audit_packs": ["schema"], "audit_fail_on": "never"}
    variables.update(audit_cache_dir=str(folder / "cache"), audit_reports={"json": "report.json"})
    edits = count()

    def audit():
        return playbook("keelson.cluster.audit", "-e", json.dumps(variables), changed=False, cwd=folder)

    def with_an_empty_cache():
        shutil.rmtree(folder / "cache", ignore_errors=True)
        return audit()

    def after_one_change():
        with (folder / "repo/bases/1/all.yaml").open("a") as base:
            base.write(f"# Edit {next(edits)}, which ten overlays build on.\n")
        return audit()

    location = f"{folder}/{{{{.ResourceKind}}}}{{{{.KindSuffix}}}}.json"
    command = ["sh", "-c", PEER, "sh", STATE / "go/kubeconform", location]
    cold, warm, peer = interleaved(with_an_empty_cache, after_one_change, lambda: measure(command, cwd=folder))
    ours = json.loads((folder / "report.json").read_text())["findings"]
    require(len(ours) == peer[-1].output.count(b'"statusInvalid"') > 0, "the findings differ")
    title = f"audit, {OVERLAYS} overlays and {CHARTS} charts, {len(ours)} findings from both"
    show(title, empty_cache=cold, one_change=warm, piped_into_kubeconform=peer)
    return {"audit_repository": ratio(peer, cold), "audit_one_change": ratio(peer, warm)}
