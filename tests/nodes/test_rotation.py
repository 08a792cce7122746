"""A rotation of every key, under load, on three control planes that plain kubeadm made and that have lived."""

from tests.nodes import lived
from tests.nodes.writer import Writer

EVERYTHING = {"pki_rotate": "ca,etcd/ca,front-proxy-ca,sa", "pki_restart_pods": True, "pki_ignore_nodes": "worker2"}
WITHOUT_IT = ("--limit", "all:!worker2")


def status_of_request(cluster, login, port=6443):
    curl = f"curl -sk -o /dev/null -w %{{http_code}} {login} https://localhost:{port}/metrics"
    return cluster.control_planes[0].run(curl)


def test_nothing_outside_breaks_before_the_drop_and_nothing_old_is_let_in_after_it(boot, play):
    cluster = boot(3, workers=2)
    cluster.start_with_kubeadm_alone()
    cluster.start_callers()
    lived.start_static_pod(cluster)
    lived.start_aggregated_server(cluster)
    lived.hand_out_logins(cluster)
    cp1, away = cluster.control_planes[0], cluster.workers[1]
    cp1.run("cp -L /var/lib/kubelet/pki/kubelet-client-current.pem /root/old.pem")
    old_certificate = "--cert /root/old.pem"
    old_token = f"-H 'Authorization: Bearer {cluster.kubectl('create token default').strip()}'"
    old_logins = [(old_certificate, port) for port in (6443, 10250, 10257, 10259)] + [(old_token, 6443)]
    lived.assert_all_work(cluster)
    cluster.switch_off(away)
    (writer := Writer(cluster)).start()
    (outsider := lived.Outsider(cluster)).start()

    first = play(cluster, "pki_rotate", *WITHOUT_IT, **EVERYTHING)
    assert first.stdout.count("TASK [") <= 70
    cluster.assert_works()
    lived.assert_all_work(cluster)
    assert [status_of_request(cluster, *login) for login in old_logins] == ["403"] * 5

    held_up = play(cluster, "pki_rotate", *WITHOUT_IT, **EVERYTHING, pki_drop_old=True, fails=True).failures["cp1"]
    assert f"cp1:{lived.HOME_KUBECONFIG}" in held_up
    assert f"worker1:{lived.CNI_KUBECONFIG}" in held_up
    assert outsider.refusals() == []
    lived.hand_out_logins(cluster)

    drop = play(cluster, "pki_rotate", *WITHOUT_IT, **EVERYTHING, pki_drop_old=True)
    proven = drop.results("Finish on the authority")["cp1"]["outcomes"]
    assert len([row for row in proven if "refuses the old" in "".join(row["reasons"])]) == 8
    lived.assert_all_work(cluster)
    assert [status_of_request(cluster, *login) for login in old_logins] == ["401"] * 5
    assert "cluster-signing-cert-file" not in cluster.kubectl("get configmap -n kube-system kubeadm-config -o yaml")
    assert cp1.run("find /etc/kubernetes -name 'keelson-probe*' -o -name '*super-admin*'").count("\n") == 1
    assert "401" not in cluster.caller_codes()
    assert writer.lost_writes() == set()

    cluster.switch_on(away)
    assert play(cluster, "pki_renew", pki_rejoin="worker2").changed == ["worker2"]
    cluster.assert_works()
