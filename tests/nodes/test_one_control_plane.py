"""The rest of a kubeadm cluster's life, on one control plane and one worker."""

import json
from pathlib import Path

from tests.nodes.writer import Writer

EXPIRE = Path(__file__).with_name("expire.py").read_text()


def test_rotations_follow_one_another(boot, play):
    cluster = boot(1)
    cluster.start_with_kubeadm_alone()
    cluster.start_callers()
    (writer := Writer(cluster)).start()
    play(cluster, "pki_renew")
    assert play(cluster, "pki_renew", pki_leaf_days=200).changed == ["cp1", "worker1"]
    cluster.assert_works()

    play(cluster, "pki_rotate", pki_rotate="ca")
    cluster.assert_works()
    cluster.assert_a_worker_can_join()
    waiting = play(cluster, "pki_rotate", pki_rotate="ca", pki_drop_old=True, fails=True)
    assert "default/caller-" in waiting.failures["cp1"]
    assert "kube-proxy" not in waiting.failures["cp1"]
    for _ in range(2):
        play(cluster, "pki_rotate", pki_rotate="ca", pki_restart_pods=True)
        play(cluster, "pki_rotate", pki_rotate="ca", pki_drop_old=True)
        cluster.assert_works()

    metadata = {"name": "old", "annotations": {"kubernetes.io/service-account.name": "default"}}
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "metadata": metadata}
    cluster.kubectl("create -f -", json.dumps(secret))
    play(cluster, "pki_rotate", pki_rotate="sa", pki_restart_pods=True)
    assert "default/old" in play(cluster, "pki_rotate", pki_rotate="sa", pki_drop_old=True, fails=True).failures["cp1"]
    cluster.kubectl("""patch secret old -p '{"data": {"token": null}}'""")
    play(cluster, "pki_rotate", pki_rotate="sa", pki_drop_old=True)
    cluster.assert_works()
    cluster.assert_a_worker_can_join()
    assert "401" not in cluster.caller_codes()
    assert writer.lost_writes() == set()


def test_a_cluster_whose_certificates_have_all_expired_comes_back(boot, play):
    cluster = boot(1)
    cluster.start_with_kubeadm_alone()
    cluster.start_callers()
    keys = cluster.control_planes[0].run("cd /etc/kubernetes/pki; cat ca.key etcd/ca.key front-proxy-ca.key")
    for host in cluster.hosts:
        host.write("/root/expire.py", EXPIRE)
        host.run(
            "python3 /root/expire.py; systemctl stop kubelet; crictl rmp --all --force; systemctl start kubelet", keys
        )
    assert cluster.kubectl("get nodes", check=False) == ""
    play(cluster, "pki_renew")
    cluster.assert_works()


def test_kubeadm_alone_joins_a_control_plane_between_the_two_commands(boot, play):
    cluster = boot(2)
    late = cluster.control_planes.pop()
    cluster.start_with_kubeadm_alone()
    cluster.start_callers()
    everything = {"pki_rotate": "ca,etcd/ca,front-proxy-ca,sa", "pki_restart_pods": True}
    play(cluster, "pki_rotate", **everything)

    cluster.control_planes.append(late)
    cluster.copy_shared_keys(late)
    cluster.join(late)
    for condition in ("create", "condition=Ready"):
        cluster.kubectl(f"wait --for {condition} -n kube-system pod/kube-controller-manager-cp2 --timeout 120s")
    play(cluster, "pki_rotate", **everything)
    play(cluster, "pki_rotate", **everything, pki_drop_old=True)
    cluster.assert_works()
