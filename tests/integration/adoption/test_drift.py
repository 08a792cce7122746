"""Drift on the real API server, after a client-side and a server-side sync, with `kubectl diff` as the oracle."""

import time
from copy import deepcopy
from dataclasses import dataclass

import pytest

from tests.sandbox.argocd import CRDS, open_crd
from tests.sandbox.processes import wait_until
from tests.support.adoptions import commit, failed, prove
from tests.support.audits import deployment, obj
from tests.support.leaks import leaks

A, B = ({"name": name, "value": "1"} for name in "AB")
VALUES = {"one": "correct-horse-battery", "two": "staple-horse-correct"}
POD = "/spec/template/spec"
ENV = f"{POD}/containers/0/env"


def web(env=(A, B), **fields):
    container = {
        "env": list(env),
        "resources": {"requests": {"cpu": 0.5}},
        "ports": [{"containerPort": 80}],
        "stdin": False,
    }
    return deployment(container={**container, **fields.pop("container", {})}, **fields)


def widget(**spec):
    return obj("Widget", api_version="example.org/v1", spec={"items": ["a"], **spec})


def secret(field, *keys):
    return obj("Secret", **{field: {key: VALUES[key] if field == "stringData" else "eA==" for key in keys}})


def env_of(*entries):
    return {"spec": {"template": {"spec": {"containers": [{"name": "app", "env": list(entries)}]}}}}


@dataclass
class Scenario:
    synced: dict
    expected: tuple = ("", "")  # the code after a client-side sync, and after a server-side one
    at: str = ""
    kubectl_is_right: tuple = (True, True)
    git: dict | None = None
    by_hand: dict | list | None = None
    before: tuple | None = None  # the earlier owner's command and object
    scaled: bool = False


DRIFT, EXTRA, BLIND = ("DRIFT", "DRIFT"), ("EXTRA_FIELDS", "EXTRA_FIELDS"), (False, False)
POLICY = obj("NetworkPolicy", api_version="networking.k8s.io/v1", spec={"podSelector": {}, "ingress": [], "egress": []})
DNS = obj("Service", spec={"ports": [{"name": kind.lower(), "port": 53, "protocol": kind} for kind in ("TCP", "UDP")]})
TWO_PORTS = web(container={"ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]})
NODE_PORTS = obj(
    "Service",
    spec={"type": "NodePort", "ports": [{"name": "t", "port": 53}, {"name": "u", "port": 53, "protocol": "UDP"}]},
)
HELM = ("create", "--field-manager=helm")
SCENARIOS = {
    "clean": Scenario(web()),
    "clean stringData": Scenario(secret("stringData", "one")),
    "clean custom resource": Scenario(widget()),
    "clean policy with empty lists": Scenario(POLICY, kubectl_is_right=BLIND),
    "clean ports that differ in protocol": Scenario(DNS),
    "clean ports, TCP left out": Scenario(TWO_PORTS, before=(("apply",), TWO_PORTS)),
    "clean node ports, TCP left out": Scenario(NODE_PORTS, before=(("apply",), NODE_PORTS)),
    "clean with empty merge lists": Scenario(web(env=(), pod={"imagePullSecrets": []})),
    "list emptied in git": Scenario(web(), DRIFT, ENV, (True, False), git=web(env=())),
    "key added to an atomic map": Scenario(
        web(pod={"nodeSelector": {"os": "linux"}}),
        ("EXTRA_FIELDS", "DRIFT"),
        f"{POD}/nodeSelector/hand",
        BLIND,
        by_hand={"spec": {"template": {"spec": {"nodeSelector": {"hand": "x"}}}}},
    ),
    "autoscaled, no replicas in git": Scenario(web(), scaled=True),
    "clean, though made by Helm": Scenario(web(), before=(HELM, web())),
    "value edited": Scenario(web(), DRIFT, f"{ENV}/0/value", by_hand=env_of({**A, "value": "2"})),
    "env reordered": Scenario(web(), DRIFT, f"{ENV}/0/name", git=web(env=(B, A))),
    "secret changed": Scenario(
        secret("stringData", "one"), DRIFT, "/data/one", by_hand={"stringData": {"one": VALUES["two"]}}
    ),
    "item added to a custom list": Scenario(widget(), DRIFT, "/spec/items", by_hand={"spec": {"items": ["a", "b"]}}),
    "env removed from git": Scenario(web(), DRIFT, ENV, (True, False), git=web(env=(A,))),
    "custom field removed from git": Scenario(widget(x=1), DRIFT, "/spec/x", (True, False), git=widget()),
    "data key removed from git": Scenario(
        secret("data", "one", "two"), DRIFT, "/data/two", (True, False), git=secret("data", "one")
    ),
    "env added by hand": Scenario(web(), EXTRA, f"{ENV}/", BLIND, by_hand=env_of({"name": "C", "value": "1"})),
    "default edited": Scenario(
        web(), EXTRA, "/spec/revisionHistoryLimit", BLIND, by_hand={"spec": {"revisionHistoryLimit": 3}}
    ),
    "left by Helm": Scenario(web(), EXTRA, "/spec/minReadySeconds", BLIND, before=(HELM, web(minReadySeconds=5))),
    "left by kubectl apply": Scenario(
        web(), ("", "EXTRA_FIELDS"), "/spec/minReadySeconds", before=(("apply",), web(minReadySeconds=5))
    ),
    "stringData key removed": Scenario(
        secret("stringData", "one", "two"), EXTRA, "/data/two", BLIND, git=secret("stringData", "one")
    ),
    "autoscaled, replicas in git": Scenario(web(replicas=2), DRIFT, "/spec/replicas", scaled=True),
    "replicas just dropped from git": Scenario(
        web(replicas=2), ("DRIFT", ""), "/spec/replicas", scaled=True, git=web()
    ),
    "immutable field": Scenario(web(), DRIFT, "/spec/selector", git=web(labels={"app": "other"})),
    "strategy switched": Scenario(
        web(strategy={"rollingUpdate": {"maxSurge": 1}}),
        DRIFT,
        "/spec/strategy",
        git=web(strategy={"type": "Recreate"}),
    ),
}


@pytest.fixture(scope="module", autouse=True)
def widgets(api):
    api.post(CRDS, open_crd("example.org", "v1", "Widget"))
    wait_until(lambda: api.is_up("/apis/example.org/v1/widgets") and api.is_up("/apis/example.org/v1"), "the CRD")


def path_of(adoption, manifest):
    root = "/api" if manifest["apiVersion"] == "v1" else "/apis"
    plural = manifest["kind"].lower().replace("policy", "policie") + "s"
    collection = f"{root}/{manifest['apiVersion']}/namespaces/{adoption.namespace}/{plural}"
    return f"{collection}/{manifest['metadata']['name']}"


def edit(adoption, manifest, patch, manager="kubectl-edit", below=""):
    kind = "merge" if manifest["kind"] == "Widget" else "strategic-merge"
    url = f"{adoption.api.url}{path_of(adoption, manifest)}{below}?fieldManager={manager}"
    assert (
        adoption.api.pool.request(
            "PATCH", url, json=patch, headers={"Content-Type": f"application/{kind}-patch+json"}
        ).status
        == 200
    )


def play(adoption, scenario, server_side):
    if scenario.before:
        adoption.kubectl(*scenario.before[0], objects=[scenario.before[1]])
    commit(adoption, scenario.synced)
    if server_side:  # not through kubectl, which would first take over an earlier apply's fields
        url = f"{adoption.api.url}{path_of(adoption, scenario.synced)}?fieldManager=argocd-controller&force=true"
        headers = {"Content-Type": "application/apply-patch+yaml"}
        assert adoption.api.pool.request("PATCH", url, json=adoption.tracked()[0], headers=headers).status < 300
    else:
        adoption.apply()
    if scenario.by_hand:
        edit(adoption, scenario.synced, scenario.by_hand)
    if scenario.scaled:
        edit(adoption, scenario.synced, {"spec": {"replicas": 5}}, "kube-controller-manager", "/scale")
    if scenario.git:
        commit(adoption, scenario.git)
    adoption.report(time.time())


def differences(result):
    assert "COLLECTION_FAILED" not in failed(result), result["msg"]
    return {code: fields for code, fields in failed(result).items() if code in ("DRIFT", "EXTRA_FIELDS")}


@pytest.mark.parametrize("server_side", [False, True], ids=["client-side", "server-side"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(adoption, tmp_path, name, server_side):
    scenario = SCENARIOS[name]
    play(adoption, scenario, server_side)
    result = prove(adoption, save_observation=str(tmp_path / "seen"), save_receipt=str(tmp_path / "receipt"))
    found, expected = differences(result), scenario.expected[server_side]

    assert bool(found) is bool(expected), found
    assert not expected or any(field.startswith(scenario.at) for field in found[expected]), found
    if scenario.kubectl_is_right[server_side]:
        assert bool(adoption.kubectl("diff", objects=adoption.tracked()).returncode) is bool(expected)
    shown = [result, (tmp_path / "seen").read_text(), (tmp_path / "receipt").read_text()]
    assert not leaks(shown, {key: value.encode() for key, value in VALUES.items()})


def test_only_what_helm_left_is_reported_and_not_the_defaults_that_it_owns(adoption):
    left = deepcopy(
        web(container={"livenessProbe": {"tcpSocket": {"port": 80}}}, metadata={"labels": {"heritage": "Helm"}})
    )
    play(adoption, Scenario(web(), before=(HELM, left)), server_side=False)
    assert differences(prove(adoption)) == {"EXTRA_FIELDS": ["/metadata/labels", f"{POD}/containers/0/livenessProbe"]}


@pytest.mark.parametrize(
    "rule", [{"jsonPointers": ["/spec/replicas"]}, {"managedFieldsManagers": ["kube-controller-manager"]}]
)
def test_ignored_differences(adoption, rule):
    play(adoption, SCENARIOS["autoscaled, replicas in git"], server_side=False)
    for name, expected in (("other", {"DRIFT": ["/spec/replicas"]}), ("web", {})):
        contract = adoption.contract(ignore_differences=[{"group": "apps", "kind": "Deployment", "name": name, **rule}])
        assert differences(prove(adoption, contract)) == expected


def test_an_ignored_operator_may_add_list_items_and_hides_no_other_drift(adoption):
    play(adoption, Scenario(web()), server_side=False)
    edit(adoption, web(), env_of(A, B, {"name": "C", "value": "1"}), "operator")
    rule = {"group": "apps", "kind": "Deployment", "managedFieldsManagers": ["operator"]}
    contract = adoption.contract(ignore_differences=[rule])
    assert "EXTRA_FIELDS" in differences(prove(adoption))
    assert differences(prove(adoption, contract)) == {}
    edit(adoption, web(), env_of({**A, "value": "2"}))
    assert differences(prove(adoption, contract)) == {"DRIFT": [f"{ENV}/0/value"]}


def test_a_refused_dry_run_is_drift_though_all_that_shows_is_ignored(adoption):
    old, new = (obj("Secret", metadata={"labels": {"x": v}}, immutable=True, stringData={"p": v}) for v in "ab")
    play(adoption, Scenario(old, git=new), server_side=False)
    contract = adoption.contract(ignore_differences=[{"kind": "Secret", "jsonPointers": ["/metadata/labels/x"]}])
    assert differences(prove(adoption, contract)) == {"DRIFT": ["/"]}


def test_an_immutable_field_can_be_ignored(adoption):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
    old, new = (obj("PersistentVolumeClaim", spec={**spec, "storageClassName": name}) for name in "ab")
    play(adoption, Scenario(old, git=new), server_side=False)
    rule = {"kind": "PersistentVolumeClaim", "jsonPointers": ["/spec/storageClassName"]}
    assert "/spec/storageClassName" in differences(prove(adoption))["DRIFT"]
    assert differences(prove(adoption, adoption.contract(ignore_differences=[rule]))) == {}


def test_a_generation_that_only_an_empty_list_raised_is_no_rollout(adoption, tmp_path):
    baseline = {"baseline_file": str(tmp_path / "baseline.json")}
    commit(adoption, POLICY)
    adoption.kubectl("apply", objects=[POLICY])
    adoption.create()
    prove(adoption, take_baseline=True, **baseline)
    adoption.sync()
    assert failed(prove(adoption, **baseline)) == {}
    edit(adoption, POLICY, {"spec": {"policyTypes": ["Ingress", "Egress"]}})
    assert "ROLLED_OUT" in failed(prove(adoption, **baseline))
