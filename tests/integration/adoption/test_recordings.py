"""The verdicts on what a real Argo CD wrote, and our fixture beside the same recordings."""

import json
import re

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.adoption import proof
from ansible_collections.keelson.cluster.plugins.module_utils.adoption.observe import requests
from tests.sandbox.argocd import SETTINGS
from tests.support.adoptions import commit, drafted, failed, prove, rehearse
from tests.support.audits import needs_corpus
from tests.support.recordings import RECORDINGS, REHEARSAL_RECORDINGS, Replay, folder_of, recorded

pytestmark = needs_corpus
SCENARIOS = sorted(path.parent.name for path in RECORDINGS.glob("*/index.md")) or ["missing"]
REHEARSED = sorted(path.parent.name for path in REHEARSAL_RECORDINGS.glob("*/index.md")) or ["missing"]
# Where either verdict is right, these are the codes that docs/adoption.md promises.
CHOSEN = {
    "automated/1-after-sync": "AUTOMATION_ENABLED SYNC_UNFIT",
    "cli-created/3-branch-moved": "SOURCE_MISMATCH",
    "excluded-kind/2-after-sync": "",
    "helm-hooks/2-after-sync": "HOOK_PRESENT",
    "helm-out-of-sync-only/2-after-sync": "NOT_TRACKED",
    "helm-out-of-sync-only/3-synced-again": "NOT_TRACKED",
    "hooks/4-hook-ran-then-apply-only": "",
    "label-helm/2-after-sync": "CHANGED",
    "label-helm/3-helm-marks-ignored": "CHANGED",
    "sts-only/2-after-sync": "",
    "sync-rolls-out/4-synced-again-no-baseline": "BASELINE_UNFIT",
    "two-sources-override/2-after-sync": "",
}
REHEARSALS = {
    "baseline-same-second": {"WOULD_CHANGE"},
    "helm-lookup": {"WOULD_CHANGE"},
    "helm-wrong-name": {"WOULD_CREATE"},
    "hpa-reset": {"WOULD_CHANGE"},
    "label-helm": {"WOULD_CHANGE"},
    "sync-overwrites": {"WOULD_CHANGE"},
    "sync-rolls-out": {"WOULD_ROLL_OUT"},
}


@pytest.fixture
def replay(adoption, api, monkeypatch, tmp_path, scenario):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    replay = Replay(adoption, scenario)
    monkeypatch.setattr(proof, "_now", lambda: replay.now)
    monkeypatch.setattr(requests, "now", lambda: replay.now.isoformat())
    yield replay
    api.patch(SETTINGS, {"data": None})


def steps_of(scenario):
    """Yields each snapshot after the sync, with the contract that its steps name and its right verdict."""
    for part in (folder_of(scenario) / "index.md").read_text().split("- Recorded `")[1:]:
        if verdict := re.search(r"(?<!Rehearse\. )Right verdict: \*\*(.+?)\*\*", part):
            contract = re.search(r"Prove with `(.+?)`", part)
            yield part.partition("/")[0], contract[1] if contract else "contract.json", verdict[1]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_recorded_scenario_gets_its_right_verdict(adoption, replay, scenario, tmp_path):
    replay.restore(replay.snapshots[0])
    contract = drafted(adoption, application=replay.name)
    baseline = {"baseline_file": str(tmp_path / "baseline.json")}
    rehearsal = prove(adoption, contract, take_baseline=True, **baseline)
    assert set(failed(rehearsal)) == REHEARSALS.get(scenario, set()), rehearsal.get("msg")

    steps = list(steps_of(scenario))
    assert steps
    for snapshot, name, verdict in steps:
        replay.restore(snapshot)
        edits = {}
        if name != "contract.json":
            edited = json.loads((RECORDINGS / scenario / name).read_text())
            keys = ("allow", "ignore_differences", "overrides", "tracking_method")
            edits = {key: edited[key] for key in keys if key in edited}
        result = prove(adoption, {**contract, **edits}, **({} if "no-baseline" in snapshot else baseline))
        codes, place = set(failed(result)), f"{scenario}/{snapshot}"
        if verdict.startswith("either"):
            verdict = "fail " + CHOSEN[place] if CHOSEN[place] else "verified"
        assert result["verified"] is verdict.startswith("verified"), (place, result.get("msg"))
        named = set(re.findall(r"\b[A-Z_]{5,}\b", verdict.partition("but NOT")[0]))
        assert named <= codes, place
        assert not codes & {"COLLECTION_FAILED", "CONTRACT_INVALID", "OBSERVATION_MALFORMED"}, (place, result["msg"])
        assert "BASELINE_UNFIT" not in codes or scenario == "automated" or "no-baseline" in snapshot, place


def changed_by_the_sync(scenario):
    """Returns the objects and fields that the recording lists, as a rehearsal names them."""
    listing = (folder_of(scenario) / "index.md").read_text().partition("## What the sync changed")[2]
    fields = re.findall(r"^- `(\w+)/(\S+) (/\S+):", listing, re.MULTILINE)
    return {(kind, name, pointer) for kind, name, pointer in fields if "argocd.argoproj.io" not in pointer}


@pytest.mark.parametrize("scenario", REHEARSED)
def test_a_rehearsal_names_what_the_real_sync_changed(adoption, replay, scenario, tmp_path):
    replay.restore(replay.snapshots[0])
    place = {"application": replay.name, "application_namespace": replay.namespace}
    (row,) = rehearse(adoption, **place)["applications"]
    right = re.search(r"Rehearse. Right verdict: \*\*(\w+)(.*?)\*\*", (folder_of(scenario) / "index.md").read_text())
    assert (row["verdict"], row["revisions"][-1]) == (right[1], adoption.revision), row
    assert set(re.findall(r"[A-Z_]{5,}", right[2])) <= set(failed(row))
    named = {
        (failure["object"].split()[0], re.split("[ /]", failure["object"])[-1], field.replace("~1", "/"))
        for failure in row["failures"]
        for field in failure["fields"]
    }
    assert named == changed_by_the_sync(scenario)

    contract, baseline = drafted(adoption, **place), {"baseline_file": str(tmp_path / "baseline.json")}
    assert prove(adoption, contract, take_baseline=True, **baseline)["safe"] is (right[1] == "safe")
    ((snapshot, _contract, verdict),) = steps_of(scenario)
    replay.restore(snapshot)
    result = prove(adoption, contract, **baseline)
    verdict = "verified" if verdict.startswith("either") and not CHOSEN[f"{scenario}/{snapshot}"] else verdict
    assert result["verified"] is (verdict == "verified"), result.get("msg")
    assert result["verified"] or {"CHANGED", *re.findall(r"[A-Z_]{5,}", verdict)} <= set(failed(result))


def shape(value):
    if isinstance(value, dict):
        return {key: shape(child) for key, child in value.items() if key not in ("images", "syncWave")}
    return sorted({json.dumps(shape(item), sort_keys=True) for item in value}) if isinstance(value, list) else None


def writers(obj):
    entries = [
        entry for entry in obj["metadata"]["managedFields"] if entry["manager"].startswith(("argocd", "kubectl"))
    ]
    return {
        (entry["manager"], entry["operation"]): entry["manager"].startswith("argocd") and entry["fieldsV1"]
        for entry in entries
    }


@pytest.mark.parametrize("scenario", ["rbac", "rbac-aggregated", "ssa", "hpa-no-replicas"])
def test_the_fixture_writes_what_the_real_controller_wrote(adoption, scenario):
    before, after = (recorded(scenario, step, "application") for step in ("1-before-sync", "2-after-sync"))
    text = (RECORDINGS / scenario / "git/app/all.yaml").read_text()
    objects = list(yaml.safe_load_all(text.replace("name: rbac-aggregated", f"name: {adoption.namespace}")))
    adoption.spec = {key: value for key, value in before["spec"].items() if key == "syncPolicy"}
    commit(adoption, *objects)
    adoption.kubectl("apply", objects=objects)
    parts = ("sync", "health", "reconciledAt", "resources", "history", "operationState")
    for step, real in ((adoption.create, before), (adoption.sync, after)):
        step()
        ours = adoption.api.get(adoption.path)["status"]
        assert [shape(ours.get(part)) for part in parts] == [shape(real["status"].get(part)) for part in parts]

    live = json.loads(adoption.kubectl("get", "-ojson", "--show-managed-fields", objects=objects).stdout)["items"]
    real = {obj["kind"]: writers(obj) for obj in recorded(scenario, "2-after-sync", "live")}
    assert {obj["kind"]: writers(obj) for obj in live} == {obj["kind"]: real[obj["kind"]] for obj in live}
