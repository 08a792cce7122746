"""A takeover takes what the real kubeadm made, and kubeadm goes on signing during a rotation."""

import random
import shutil

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.stored import Stage
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, Fleet, changes
from tests.support.pki_kubeadm import certificate_in, kubeadm, kubeadm_folder, reissue, write_ca
from tests.support.pki_role import NO_RESTARTS, Play, playing

# Each is what some release of kubeadm gave that file.
SUBJECTS = {
    ("pki/apiserver-kubelet-client.crt", "ca"): [
        "CN=kube-apiserver-kubelet-client",
        "CN=kube-apiserver-kubelet-client,O=system:masters",
        "CN=kube-apiserver-kubelet-client,O=kubeadm:cluster-admins",
    ],
    ("admin.conf", "ca"): ["CN=kubernetes-admin,O=system:masters", "CN=kubernetes-admin,O=kubeadm:cluster-admins"],
    ("pki/apiserver-etcd-client.crt", "etcd/ca"): [
        "CN=kube-apiserver-etcd-client",
        "CN=kube-apiserver-etcd-client,O=system:masters",
    ],
    ("pki/etcd/healthcheck-client.crt", "etcd/ca"): [
        "CN=kube-etcd-healthcheck-client",
        "CN=kube-etcd-healthcheck-client,O=system:masters",
    ],
    ("pki/etcd/server.crt", "etcd/ca"): ["CN=cp1", "CN=kube-etcd"],
}


def one_host(folder, **overrides):
    return Fleet(folder).add("cp1", AUTHORITY, CONTROL_PLANE, ETCD, actions=NO_RESTARTS, **overrides)


def leaves_in(root):
    paths = [*root.glob("*.conf"), *root.rglob("*.crt")]
    return {path: certificate for path in paths if not (certificate := certificate_in(path)).can_sign}


@pytest.mark.parametrize("seed", range(12))
def test_whatever_kubeadm_would_go_on_with_is_accepted_unchanged_and_renewed_as_it_is(programs, tmp_path, seed):
    dice, root = random.Random(seed), tmp_path / "hosts/cp1"
    for stem, name in (("ca", "kubernetes"), ("etcd/ca", "etcd-ca"), ("front-proxy-ca", "front-proxy-ca")):
        write_ca(root / "pki" / stem, name, age=dice.choice([0, 30, 400, 3000]), has_identifier=dice.random() < 0.5)
    kubeadm_folder(root, certificateValidityPeriod=dice.choice(["8760h", "8760h", "4000h", "15000h"]))
    for (file, ca), subjects in SUBJECTS.items():
        reissue(root / file, root / "pki" / ca, subject=dice.choice(subjects))
    if dice.random() < 0.5:
        (root / "super-admin.conf").unlink()
    if dice.random() < 0.5:  # Its releases differ in whether this one dials its own host.
        scheduler = root / "scheduler.conf"
        scheduler.write_text(scheduler.read_text().replace("192.0.2.10", "api.example.com"))
    fleet = one_host(root.parent, key_type=dice.choice(["ecdsa-p256", "rsa-2048"]))
    before, leaves = fleet.files(), leaves_in(root)

    for _run in range(2):
        assert Play(fleet).run("renew") == {}
        after = fleet.files()
        assert before.items() <= after.items()
        assert after.keys() - before.keys() == {"cp1/pki/keelson.json", "cp1/pki/ca-signing.crt"}

    for path in leaves:
        ca = "etcd/ca" if "etcd" in path.name + path.parent.name else "front-proxy-ca" if "front" in path.name else "ca"
        reissue(path, root / "pki" / ca, days_left=20)
    (root / "pki/apiserver-kubelet-client.crt").unlink()
    assert Play(fleet).run("renew") == {}
    for path, renewed in leaves_in(root).items():
        assert (renewed.subject, renewed.sans) == (leaves[path].subject, leaves[path].sans)
        assert renewed.key_id != leaves[path].key_id
    assert leaves_in(root).keys() == leaves.keys()
    assert changes(fleet.plan()) == {}


def test_kubeadm_signs_and_makes_a_joining_control_planes_certificates_at_every_stage(programs, tmp_path):
    root = tmp_path / "hosts/cp1"
    root.parent.mkdir()
    kubeadm_folder(root)
    play = playing(one_host(root.parent, rotate="ca,etcd/ca,front-proxy-ca,sa"))
    for stage in (Stage.TRUST, Stage.TRUSTED, Stage.SIGN, Stage.DROP):
        assert play.run("rotate", drop_old=stage is Stage.DROP, only=lambda phase: phase.stage is stage) == {}  # noqa: B023
        joining = tmp_path / stage.label
        (joining / "pki/etcd").mkdir(parents=True)
        for path in [*root.rglob("*ca.crt"), *root.rglob("*ca.key"), *root.rglob("sa.*")]:
            if not path.name.startswith("keelson-"):
                shutil.copy(path, joining / path.relative_to(root))
        kubeadm_folder(joining, node="cp2")
        kubeadm(root, "certs", "renew", "etcd-server")
        assert certificate_in(root / "pki/etcd/server.crt").is_signed_by(certificate_in(root / "pki/etcd/ca.crt"))
        assert play.run("renew") == {}
