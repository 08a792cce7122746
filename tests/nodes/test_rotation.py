"""A rotation of every key, on three control planes that plain kubeadm made, under load."""

from tests.nodes.writer import Writer

EVERYTHING = {"pki_rotate": "ca,etcd/ca,front-proxy-ca,sa", "pki_restart_pods": True}


def status_of_request(cluster, login):
    return cluster.control_planes[0].run(f"curl -sk -o /dev/null -w %{{http_code}} {login} https://localhost:6443/api")


def test_a_takeover_and_a_rotation_of_all_keys_lose_no_write_and_no_node(boot, play):
    cluster = boot(3)
    cluster.start_with_kubeadm_alone()
    cluster.start_callers()
    cluster.control_planes[0].run("cp -L /var/lib/kubelet/pki/kubelet-client-current.pem /root/old.pem")
    old_logins = [
        "--cert /root/old.pem",
        f"-H 'Authorization: Bearer {cluster.kubectl('create token default').strip()}'",
    ]
    (writer := Writer(cluster)).start()

    play(cluster, "pki_renew")
    play(cluster, "pki_rotate", **EVERYTHING)
    cluster.assert_works()
    cluster.assert_a_worker_can_join()
    assert "ca-signing.crt" in cluster.kubectl("get configmap -n kube-system kubeadm-config -o yaml")
    assert [status_of_request(cluster, login) for login in old_logins] == ["200", "200"]

    play(cluster, "pki_rotate", **EVERYTHING, pki_drop_old=True)
    cluster.assert_works()
    cluster.assert_a_worker_can_join()
    assert "ca-signing.crt" not in cluster.kubectl("get configmap -n kube-system kubeadm-config -o yaml")
    assert [status_of_request(cluster, login) for login in old_logins] == ["401", "401"]
    assert "401" not in cluster.caller_codes()
    assert writer.lost_writes() == set()
