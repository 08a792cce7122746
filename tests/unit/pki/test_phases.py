"""What the plan hands to the role's loops, and a layout that is only data."""

import random
from dataclasses import replace

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.pods import batches_apart
from ansible_collections.keelson.cluster.plugins.module_utils.pki.layouts.kubeadm import KUBEADM
from ansible_collections.keelson.cluster.plugins.module_utils.pki.layouts.registry import LAYOUTS
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.layout import Pair, Usage
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.stored import Stage
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.phases import RENEW, rotation_phases
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.plan import PlanOptions
from ansible_collections.keelson.cluster.plugins.module_utils.pki.planning.restart_order import check_earlier_turns
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificate
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.kubeconfigs import Kubeconfig
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, NODE, changes


def test_each_server_has_a_batch_of_its_own_and_workers_with_work_share_the_last(built):
    assert built.plan(PlanOptions(RENEW)).batches == (("cp1",), ("cp2",))
    built.add("worker2", NODE)
    (built.folder / "worker/kubelet.conf").unlink()
    assert built.plan(PlanOptions(RENEW)).batches == (("cp1",), ("cp2",), ("worker", "worker2"))


def test_clusters_roll_side_by_side(built):
    built.add("lab1", AUTHORITY, CONTROL_PLANE, cluster="lab").run()
    assert built.plan(PlanOptions(RENEW)).batches == (("cp1", "lab1"), ("cp2",))


def test_a_turn_needs_every_earlier_server_to_have_finished_this_very_phase():
    check_earlier_turns({"cp1": "roll out sign"}, "roll out sign")
    for finished in (None, "roll out trust"):
        with pytest.raises(KeelsonError, match="cp1 did not finish"):
            check_earlier_turns({"cp1": finished}, "roll out sign")


def test_the_phases_enter_every_stage_once_and_in_order():
    phases = (*rotation_phases([False]), *rotation_phases([True]))
    assert [phase.enters for phase in phases if phase.enters] == list(Stage)
    with pytest.raises(KeelsonError, match="Some hosts set pki_drop_old"):
        rotation_phases([True, False])


@pytest.mark.parametrize("embeds", [True, False])
def test_a_layout_can_have_a_server_ca_and_a_client_ca(fleet, monkeypatch, embeds):
    trust_roots = {name: root for name, root in KUBEADM.trust_roots.items() if name != "ca"}
    for name in ("server-ca", "client-ca"):
        pair = Pair(f"pki/{name}.crt", f"pki/{name}.key")
        trust_roots[name] = replace(KUBEADM.trust_roots["ca"], name=name, pair=pair, subject={"CN": name}, signing="")

    def reissued(identity):
        issuer = "server-ca" if Usage.SERVER in identity.usages else "client-ca"
        return replace(identity, issuer=issuer) if identity.issuer == "ca" else identity

    identities = tuple(reissued(one) for one in KUBEADM.identities if (one.name, bool(one.server)) != ("kubelet", True))
    layout = replace(KUBEADM, trust_roots=trust_roots, identities=identities, embeds=embeds)
    monkeypatch.setitem(LAYOUTS, "kubeadm", replace(layout, server_ca="server-ca", client_ca="client-ca"))
    fleet.run()
    assert changes(fleet.plan()) == {}

    root = fleet.folder / "cp1"
    server_ca, client_ca, server = (
        load_certificate((root / f"pki/{name}.crt").read_text()) for name in ("server-ca", "client-ca", "apiserver")
    )
    assert server.is_signed_by(server_ca)
    if embeds:
        admin = Kubeconfig.parse((root / "admin.conf").read_bytes())
        assert admin.ca == (root / "pki/server-ca.crt").read_bytes()
        assert load_certificate(admin.certificate.decode()).is_signed_by(client_ca)
    else:
        assert str(root / "pki/server-ca.crt") in (root / "admin.conf").read_text()
        assert load_certificate((root / "pki/admin.crt").read_text()).is_signed_by(client_ca)


def test_a_batch_of_evictions_never_holds_two_pods_of_one_workload():
    dice = random.Random(14)
    for _ in range(200):
        size, owners = dice.randint(1, 4), dice.choices("abcde", k=dice.randrange(20))
        pods = [{"metadata": {"ownerReferences": [{"controller": True, "uid": owner}]}} for owner in owners]
        batches = [[pod["metadata"]["ownerReferences"][0]["uid"] for pod in one] for one in batches_apart(pods, size)]
        assert all(len(set(batch)) == len(batch) <= size for batch in batches)
        assert sorted(owner for batch in batches for owner in batch) == sorted(owners)
