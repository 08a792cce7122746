"""Other people's manifests, with verdicts that were recorded from other programs."""

import json
import shutil

import pytest

from tests.sandbox.environment import EXAMPLES
from tests.support.audits import SHARED, audit, codes, needs_corpus

pytestmark = [needs_corpus, pytest.mark.usefixtures("programs")]

MANIFESTS = SHARED / "corpus/manifests"
OPERATIONS = "deploy/kubernetes/ql3-cluster/operations"
MANAGER, CLIENT = (f"{OPERATIONS}/provider-credential-management{suffix}" for suffix in ("", "-client"))
PROJECTS = {
    "argo-cd/install-no-crds.yaml": 56,
    "argo-cd/ha-namespace-install.yaml": 61,
    "ingress-nginx/cloud.yaml": 19,
    "ingress-nginx/kind.yaml": 19,
    "microservices-demo/release": 40,
    "kube-prometheus": 89,
}
OVERLAYS = {
    "": 35,
    "tests/memorystore-with-all-components": 49,
    "tests/service-mesh-istio-with-all-components": 55,
    "tests/spanner-with-all-components": 49,
}


def edited(folder, edits):
    shutil.rmtree(folder, ignore_errors=True)
    for source in (SHARED / "corpus/qinglong").rglob("*.yaml"):
        path = folder / source.relative_to(SHARED / "corpus/qinglong")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source.read_bytes())
    for edit in edits:
        path = folder / edit["file"]
        text = path.read_text()
        path.unlink()
        if edit["op"] != "delete":
            assert edit.get("find", "") in text
            path.write_text(
                text + edit["text"] if edit["op"] == "append" else text.replace(edit["find"], edit["replace"], 1)
            )
    return str(folder)


def by_file(root, **options):
    return audit(root=root, policies=[str(EXAMPLES / "policies/ql3-credential-management.yml")], **options)


def rendered(root):
    return audit(
        root=root,
        policies=[str(EXAMPLES / "policies/ql3-rendered.yml")],
        kustomize=[f"{MANAGER}/base", f"{MANAGER}/cloudnative-pg", CLIENT],
    )


def test_the_clean_tree_is_compatible(tmp_path):
    root = str(SHARED / "corpus/qinglong")
    result = by_file(root, reports={"json": str(tmp_path / "report")})
    assert (result["findings"], result["warnings"], rendered(root)["findings"]) == ([], [], [])
    assert by_file(root, paths=["."])["findings"] == []
    assert (
        json.loads((tmp_path / "report").read_text()).items()
        >= {
            "schemaVersion": 1,
            "profile": "cluster-admin",
            "manager": "optional-tls13-mtls-oidc-https",
            "client": "caller-driven-one-shot",
            "postgresAuthority": "ql3_ai_credential_manager",
            "compatible": True,
        }.items()
    )


def test_every_recorded_mutation_gives_the_recorded_codes(tmp_path):
    cases = json.loads((SHARED / "vectors/audit/ql3-mutations.json").read_text())["cases"]
    ours = {case["id"]: codes(by_file(edited(tmp_path, case["edits"]))) for case in cases}
    assert ours == {case["id"]: sorted(set(case["expected_codes"])) for case in cases}
    assert len({code for found in ours.values() for code in found}) == 18


@pytest.mark.parametrize(
    ("file", "find", "replace", "code"),
    [
        (
            f"{MANAGER}/base/deployment.yaml",
            "      volumes:\n",
            "        - {name: b, image: b, securityContext: {privileged: true}}\n      volumes:\n",
            "CONTAINER_NOT_LOCKED_DOWN",
        ),
        (
            f"{MANAGER}/cloudnative-pg/deployment-patch.yaml",
            "POOL_MAX\n      value: '2'",
            "POOL_MAX\n      value: '20'",
            "POOL_WIDENED",
        ),
        (
            f"{CLIENT}/base/network-policy.yaml",
            "      ports:\n        - protocol: UDP\n          port: 53\n        - protocol: TCP\n          port: 53\n",
            "",
            "EGRESS_OPEN",
        ),
        (
            f"{MANAGER}/base/network-policy.yaml",
            "      ports:\n        - protocol: UDP\n          port: 53\n        - protocol: TCP\n          port: 53\n",
            "",
            "EGRESS_OPEN",
        ),
        (f"{CLIENT}/config.example.yaml", "immutable: true", "immutable: false", "EXAMPLE_MUTABLE"),
        (f"{MANAGER}/config.example.yaml", '"maxCostMicrousd":0', '"maxCostMicrousd":0.5', "ALLOWLIST_SPENDS"),
        (f"{MANAGER}/base/service.yaml", "  selector:\n", "  selector:\n    tier: none\n", "SERVICE_DANGLING"),
    ],
    ids=lambda value: value if value.isupper() else "",
)
def test_the_stricter_example_catches_what_the_first_cannot(tmp_path, file, find, replace, code):
    root = edited(tmp_path, [{"file": file, "op": "replace", "find": find, "replace": replace}])
    assert (codes(by_file(root)), codes(rendered(root))) == ([], [code])


def test_every_project_loads_with_no_false_report():
    results = {path: audit(root=str(MANIFESTS), paths=[path], packs=["references"]) for path in PROJECTS}
    for path in OVERLAYS:
        results[path] = audit(
            root=str(MANIFESTS / "microservices-demo/kustomize"), kustomize=[path or "."], packs=["references"]
        )
    assert {path: result["counts"]["objects"] for path, result in results.items()} == {**PROJECTS, **OVERLAYS}
    reports = {
        (path, f["code"], f["name"])
        for path, result in results.items()
        for f in result["findings"]
        if f["severity"] != "info"
    }
    # These two are true: the overlays delete the redis-cart Deployment, and keep its policy.
    assert reports == {
        (f"tests/{name}-with-all-components", "NETWORK_POLICY_SELECTS_NOTHING", "redis-cart")
        for name in ("memorystore", "spanner")
    }
    # Taken together, the projects hold two installs each of Argo CD, ingress-nginx and the shop.
    together = audit(root=str(MANIFESTS), paths=["."], packs=["references"])["findings"]
    assert {(f["code"], f["severity"], f["file"]) for f in together if f["severity"] != "info"} == {
        ("OBJECT_DEFINED_TWICE", "warning", "argo-cd/install-no-crds.yaml"),
        ("OBJECT_DEFINED_TWICE", "warning", "ingress-nginx/kind.yaml"),
        ("OBJECT_DEFINED_TWICE", "warning", "microservices-demo/release/istio-manifests.yaml"),
        ("OBJECT_DEFINED_TWICE", "warning", "microservices-demo/release/kubernetes-manifests.yaml"),
    }


def test_pod_security_verdicts():
    def verdicts(pack):
        found = {}
        for finding in audit(root=str(MANIFESTS), paths=list(PROJECTS), packs=[pack])["findings"]:
            found.setdefault((finding["file"].split("/")[0], finding["name"]), set()).add(
                finding["code"].removeprefix("PSS_")
            )
        return found

    nginx, exporter = ("ingress-nginx", "ingress-nginx-controller"), ("kube-prometheus", "node-exporter")
    shared = {"CAPABILITIES", "HOST_NAMESPACES", "HOST_PORTS"}
    assert verdicts("pss-baseline") == {nginx: {"HOST_PORTS"}, exporter: {*shared, "HOST_PATH_VOLUMES"}}
    restricted = verdicts("pss-restricted")
    assert (restricted.pop(nginx), restricted.pop(exporter)) == (
        {"HOST_PORTS"},
        {*shared, "RESTRICTED_VOLUMES", "SECCOMP_PROFILE"},
    )
    assert list(restricted.values()) == [{"SECCOMP_PROFILE"}] * 13
    assert [key for key in restricted if key[0] != "microservices-demo"] == [("kube-prometheus", "blackbox-exporter")]
