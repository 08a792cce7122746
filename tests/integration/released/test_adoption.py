"""What earlier releases stored for the adoption still opens."""

import json

import yaml

from tests.sandbox.argocd import Adoption
from tests.sandbox.environment import CHECKOUT
from tests.support.adoptions import commit, failed, prove
from tests.support.golden import FIRST, golden
from tests.support.modules import run_module

STORED = CHECKOUT / "tests/golden/0.2.0/adoption"
SIGNING_KEY = "the golden signing key"


def test_a_contract_and_an_observation_with_its_baseline_give_the_same_receipt():
    receipt, observation = golden("receipt.json"), golden("observation.json")
    files = {"contract_file": str(FIRST / "contract.json"), "observation_file": str(FIRST / "observation.json")}
    result = run_module("argocd_adoption_proof", **files, at=receipt["verified_at"], signing_key=SIGNING_KEY)
    assert "records no content" in result["receipt"].pop("not_covered")[0]
    assert result["receipt"] == {**receipt, "offline": True, "replayed": True, "checks_not_made": ["content"]}
    assert (receipt["baseline_compared"], observation["baseline"]["objects"]) == (
        True,
        golden("baseline.json")["objects"],
    )
    kept = run_module(
        "argocd_adoption_proof",
        contract_file=files["contract_file"],
        baseline_file=str(FIRST / "baseline.json"),
        take_baseline=True,
    )
    assert (kept["failed"], kept["changed"]) == (False, False)


def test_an_unversioned_observation_gives_the_same_receipt_with_the_same_names_of_checks(tmp_path):
    recorded = json.loads((CHECKOUT / "tests/vectors/adoption.json").read_text())
    (tmp_path / "observation.json").write_text(json.dumps(recorded["base"]["observation"]))
    options = {"contract": recorded["base"]["contract"], "observation_file": str(tmp_path / "observation.json")}
    assert run_module("argocd_adoption_proof", **options, at=recorded["now"])["receipt"] == golden(
        "receipt-of-unversioned.json"
    )


def test_an_observation_of_format_3_gives_the_same_receipt():
    receipt = json.loads((STORED / "receipt.json").read_text())
    files = {"contract_file": str(STORED / "contract.json"), "observation_file": str(STORED / "observation.json")}
    result = run_module("argocd_adoption_proof", **files, at=receipt["verified_at"], signing_key=SIGNING_KEY)
    assert result["receipt"] == {**receipt, "offline": True, "replayed": True}


def test_a_baseline_of_format_2_still_tells_a_change_from_none(api, sandbox, tmp_path):
    api.post("/api/v1/namespaces", {"metadata": {"name": "golden-shop"}})
    workload = list(yaml.safe_load_all((STORED / "workload.yml").read_text()))
    contract, baseline = (json.loads((STORED / f"{name}.json").read_text()) for name in ("contract", "baseline"))
    with Adoption(api, sandbox.admin_conf, tmp_path, "golden-shop") as adoption:
        adoption.source["repoURL"] = contract["repo_url"]
        adoption.spec = {"ignoreDifferences": contract["ignore_differences"]}
        commit(adoption, *workload)
        made = json.loads(adoption.kubectl("apply", "-ojson", "--show-managed-fields", objects=workload).stdout)
        adoption.sync()

        # Only what names this cluster, this commit and these objects is new. The digests are the stored ones.
        cluster = {"cluster_uid": adoption.contract()["cluster_uid"]}
        contract.update(cluster, revision=adoption.revision)
        baseline.update(cluster, revisions=[adoption.revision])
        for entry, live in zip(baseline["objects"], made["items"], strict=True):
            entry.update(uid=live["metadata"]["uid"], last_edited_at=live["metadata"]["managedFields"][0]["time"])
        (tmp_path / "baseline.json").write_text(json.dumps(baseline))
        options = {"baseline_file": str(tmp_path / "baseline.json"), "repository": str(adoption.repository)}

        assert prove(adoption, contract, signing_key=SIGNING_KEY, **options)["failures"] == []
        api.patch("/api/v1/namespaces/golden-shop/configmaps/a", {"data": {"a": "b"}})
        assert failed(prove(adoption, contract, signing_key=SIGNING_KEY, **options))["CHANGED"] == ["/data/a"]
