"""The manual's path from `pki_bootstrap` to a cluster that kubeadm runs on our files."""

import re

import yaml

from tests.sandbox.environment import CHECKOUT


def test_kubeadm_starts_and_joins_on_our_files_and_kubelets_serve_our_certificate(boot, play):
    page = (CHECKOUT / "docs/pki-kubeadm.md").read_text()
    documents = [
        one for block in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL) for one in yaml.safe_load_all(block)
    ]
    documented = {document["kind"]: document for document in documents}
    settings = {key: documented["ClusterConfiguration"][key] for key in ("apiServer", "controllerManager")}
    ignored = tuple(documented["JoinConfiguration"]["nodeRegistration"]["ignorePreflightErrors"])

    cluster = boot(2)
    play(cluster, "pki_bootstrap")
    cluster.init(settings, documented["KubeletConfiguration"])
    for host in cluster.hosts[1:]:
        cluster.join(host, ignore=ignored, timeouts=documented["JoinConfiguration"]["timeouts"])
    cluster.start_callers()
    cluster.assert_works()
    for host in cluster.hosts:
        assert host.run(f"curl -s --cacert /etc/kubernetes/pki/ca.crt https://{host.address}:10250") != ""
    rerun = play(cluster, "pki_renew")
    assert (rerun.changed, "WARNING" in rerun.stdout) == ([], False)
