"""A layout that is only data, and the batches of evictions."""

import random
from dataclasses import replace

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.pki.cluster.pods import batches_apart
from ansible_collections.keelson.cluster.plugins.module_utils.pki.layouts.kubeadm import KUBEADM
from ansible_collections.keelson.cluster.plugins.module_utils.pki.layouts.registry import LAYOUTS
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.layout import Pair, Usage
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificate
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.kubeconfigs import Kubeconfig
from tests.support.pki_hosts import changes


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
