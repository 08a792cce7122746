"""Rehearsals of single objects, beside what a real Argo CD then did to them."""

import json
import time

import pytest

from tests.sandbox.argocd import CRDS, SETTINGS
from tests.sandbox.environment import CHECKOUT
from tests.sandbox.processes import wait_until
from tests.support.adoptions import commit, drafted, failed, prove, rehearse
from tests.support.recordings import restore_object

RECORDED = json.loads((CHECKOUT / "tests/vectors/argocd-syncs.json").read_text())


@pytest.fixture(scope="module", autouse=True)
def custom_kinds(api):
    for crd in RECORDED["crds"]:
        api.post(CRDS, crd)
    schemas = "/openapi/v3/apis/recorded.example.org/v1"
    wait_until(
        lambda: api.is_up(schemas) and all(kind in str(api.get(schemas)) for kind in ("Widget", "Gadget")), "CRDs"
    )


@pytest.fixture
def sync(adoption, api, name):
    """Puts the cluster back to before the recorded sync, and returns the recording."""
    recording = json.loads(json.dumps(RECORDED["syncs"][name]).replace("NAMESPACE", adoption.namespace))
    adoption.spec = recording["spec"]
    commit(adoption, *recording["git"])
    for obj in recording["before"]:
        restore_object(api, obj)
    adoption.create()
    api.patch(adoption.path, {"metadata": {"annotations": recording["annotations"]}})
    api.patch(SETTINGS, {"data": recording["settings"]})
    yield recording
    api.patch(SETTINGS, {"data": None})
    api.delete(f"/api/v1/namespaces/{adoption.namespace}/services/web")  # This frees its node port.


@pytest.mark.parametrize("name", RECORDED["syncs"])
def test_a_rehearsal_names_exactly_the_fields_that_changed(adoption, sync):
    (row,) = rehearse(adoption)["applications"]
    named = [
        [failure["object"], field]
        for failure in row["failures"]
        for field in (["REPLACED"] if failure["code"] == "WOULD_REPLACE" else failure["fields"])
    ]
    assert sorted(named) == sync["changed"], row
    assert row["verdict"] == ("unsafe" if sync["changed"] else "safe")


@pytest.mark.parametrize("name", [name for name, recording in RECORDED["syncs"].items() if "after" in recording])
def test_what_argo_cd_writes_in_a_harmless_sync_is_no_change_and_no_drift(adoption, api, sync, tmp_path):
    contract, baseline = drafted(adoption), {"baseline_file": str(tmp_path / "baseline.json")}
    assert prove(adoption, contract, take_baseline=True, **baseline)["safe"]
    for obj in sync["after"]:
        restore_object(api, obj)
    adoption.report(time.time())
    assert failed(prove(adoption, contract, **baseline)) == {}
