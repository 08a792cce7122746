"""Whatever the world does around an adoption, a workload that has changed is never verified."""

from copy import deepcopy

from tests.support.adoptions import commit, drafted, install_workload, prove
from tests.support.audits import deployment, obj
from tests.support.schedules import (
    CLOCK,
    CONTROLLER,
    LINKS,
    SETTING,
    UPGRADE,
    clock,
    move_behind_link,
    schedules,
    skew,
    umask,
)

WORKLOAD = [deployment(replicas=2), obj("Secret", stringData={"a": "correct-horse"}), obj("ConfigMap", data={"a": "a"})]
CHANGES = [
    ("deployments/web", {"spec": {"replicas": 5}}),
    ("secrets/a", {"stringData": {"a": "battery-staple"}}),
    ("configmaps/a", {"data": {"a": "b"}}),
]


def path_of(ns, name):
    return f"/apis/apps/v1/namespaces/{ns.name}/{name}" if name.startswith("deployments") else f"{ns.core}/{name}"


def production(ns):
    """The oracle: all that the API server holds of the workload, but for its bookkeeping."""
    objects = [ns.api.get(path_of(ns, name)) for name, _change in CHANGES] + [ns.api.get(ns.core)]
    return [
        (live["metadata"]["uid"], live["metadata"].get("labels"), live.get("spec"), live.get("data"))
        for live in objects
    ]


@schedules([CONTROLLER, SETTING, CLOCK, LINKS, UPGRADE], share=0.02)
def test_a_verified_workload_has_not_changed(adoption, ns, tmp_path, faults, chance, old_release, record_property):
    commit(adoption, *WORKLOAD)
    adoption.kubectl("apply", objects=WORKLOAD)
    adoption.roll_out("web")
    adoption.create()
    contract, baseline = drafted(adoption), tmp_path / "baseline.json"
    before, offset = production(ns), skew(chance) if CLOCK in faults else 0
    skewed = chance.choice(["baseline", "sync", "proof"])

    def at(moment):
        if CONTROLLER in faults and moment == meddles_at:
            name, change = chance.choice(CHANGES)
            ns.api.patch(path_of(ns, name), change)
            adoption.roll_out("web")
        return clock(offset if moment == skewed else 0)

    meddles_at = chance.choice(["sync", "proof"])
    with at("baseline"), umask(chance.choice([0, 0o077]) if LINKS in faults else 0o022):
        taking = {"contract": contract, "baseline_file": str(baseline), "take_baseline": True}
        if UPGRADE in faults:
            options = {**taking, "kubeconfig": str(adoption.kubeconfig)}
            old_release.run("module", name="argocd_adoption_proof", options=options)
        else:
            prove(adoption, **taking)
    if LINKS in faults and baseline.exists():
        move_behind_link(baseline, tmp_path / "elsewhere")
    if SETTING in faults:  # The sync rolls out something else than was rehearsed.
        number = chance.randrange(len(CHANGES))
        adoption.objects = deepcopy(WORKLOAD)
        for key, change in CHANGES[number][1].items():
            adoption.objects[number][key].update(change)
    with at("sync"):
        adoption.sync(at_once=True)
    with at("proof"):
        result = prove(adoption, contract, baseline_file=str(baseline))
    record_property("ended", "red" if result["failed"] else "green")

    assert "Unexpected" not in result.get("msg", "")
    assert result["failed"] or production(ns) == before


@schedules(["stale install", "edit by hand", "ignore rule", "server-side", "managed namespace"], share=0.02)
def test_a_green_rehearsal_is_followed_by_a_sync_that_changes_nothing(
    adoption, ns, tmp_path, faults, chance, record_property
):
    """Whatever it warns of. The fixture syncs with the real kubectl."""
    installed, policy = deepcopy(WORKLOAD), {"syncOptions": ["ServerSideApply=true"] * ("server-side" in faults)}
    adoption.spec = {"syncPolicy": policy}
    if "stale install" in faults:
        chance.choice(installed)["metadata"]["labels"] = {"left": "behind"}
    if "ignore rule" in faults:
        adoption.spec["ignoreDifferences"] = [{"group": "*", "kind": "*", "jsonPointers": ["/data", "/spec/replicas"]}]
    if "managed namespace" in faults:
        labels = {"team": "a", **chance.choice([{}, {"mesh": "on"}])}
        adoption.kubectl("apply", objects=[obj("Namespace", ns.name, metadata={"labels": labels})])
        policy["syncOptions"].append("CreateNamespace=true")
        policy["managedNamespaceMetadata"] = {"labels": {"team": "a"}}
    install_workload(adoption, installed, WORKLOAD, chance.choice([("apply",), ("create",)]))
    if "edit by hand" in faults:
        name, change = chance.choice(CHANGES)
        ns.api.patch(path_of(ns, name), chance.choice([change, {"metadata": {"labels": {"by": "hand"}}}]))
    before = production(ns)
    result = prove(adoption, drafted(adoption), take_baseline=True, baseline_file=str(tmp_path / "baseline.json"))
    adoption.sync(at_once=True)
    record_property("ended", "red" if result["failed"] else "green")

    assert result["safe"] is (production(ns) == before), result
