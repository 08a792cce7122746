"""kubeadm's set on one host, in RSA-2048: our whole playbook beside community.crypto's, and kubeadm itself."""

import json
import shutil
import sys
from pathlib import Path

import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.pki.config.settings import parse_settings
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.certificates import load_certificates
from ansible_collections.keelson.cluster.plugins.module_utils.pki.x509.kubeconfigs import Kubeconfig
from tests.benchmarks.measure import interleaved, measure, playbook, ratio, require, show, with_peers
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, NODE, variables

ENDPOINT = "https://192.0.2.10:6443"
CAS = {"ca": "kubernetes", "etcd/ca": "etcd-ca", "front-proxy-ca": "front-proxy-ca"}
PEERS_CAS = [{"name": name, "subject": {"CN": title}, "sans": [], "usages": []} for name, title in CAS.items()]
BEYOND_KUBEADM = ("pki/kubelet.crt", "kube-proxy.conf")  # we make these too, and the peer need not


def inventory(folder, control_planes):
    hosts = {f"cp{number}": {} for number in range(control_planes)}
    shared = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable, "pki_address": "192.0.2.10"}
    shared.update(pki_api_endpoint=ENDPOINT, pki_root=f"{folder}/ours/{{{{ inventory_hostname }}}}")
    groups = {AUTHORITY: {"hosts": {"cp0": {}}}, CONTROL_PLANE: {"hosts": hosts}, ETCD: {"hosts": hosts}}
    (folder / "hosts.json").write_text(json.dumps({"all": {"vars": shared}, **groups}))


def quiet_renewal(folder, workers):
    """No server runs, so none is checked. What is timed is the work that grows with the number of hosts."""
    folder = folder / f"{workers}-workers"
    folder.mkdir()
    inventory(folder, 3)
    hosts = json.loads((folder / "hosts.json").read_text())
    hosts["all"]["vars"].update(pki_key_type="ecdsa-p256", pki_ports=variables("")["ports"])
    hosts[NODE] = {"hosts": {f"worker{number}": {} for number in range(workers)}}
    (folder / "hosts.json").write_text(json.dumps(hosts))
    playbook("-i", folder / "hosts.json", "keelson.cluster.pki_bootstrap", changed=True)
    return playbook("-i", folder / "hosts.json", "keelson.cluster.pki_renew", changed=False)


def kubeadm_leaves(host, *groups):
    leaves = parse_settings(variables(host, *groups, api_endpoint=ENDPOINT)).leaves
    return [leaf for leaf in leaves if leaf.pair.public not in BEYOND_KUBEADM]


def for_the_peer(leaf):
    sans = [f"{'DNS' if san[0].isalpha() else 'IP'}:{san}" for san in leaf.sans]
    return {
        "name": leaf.pair.public.removeprefix("pki/").removesuffix(".crt"),
        "issuer": leaf.issuer,
        "subject": {"CN": leaf.common_name, **({"O": leaf.organizations[0]} if leaf.organizations else {})},
        "sans": sans,
        "usages": [f"{usage.value}Auth" for usage in leaf.usages],
    }


def described(path):
    content = path.read_bytes()
    found = load_certificates(Kubeconfig.parse(content).certificate if path.suffix == ".conf" else content)[0]
    return found.subject, found.sans, found.usages, found.key_type, found.parsed.issuer


def require_alike(ours, theirs, leaves):
    for file in (leaf.pair.public for leaf in leaves):
        require(described(ours / file) == described(theirs / file.removeprefix("pki/")), f"{file} differs")


def kubeadm(folder):
    init = {"kind": "InitConfiguration", "localAPIEndpoint": {"advertiseAddress": "192.0.2.10"}}
    init["nodeRegistration"] = {"name": "cp0", "criSocket": f"unix://{folder}/none"}
    cluster = {
        "kind": "ClusterConfiguration",
        "kubernetesVersion": "v1.34.3",
        "certificatesDir": f"{folder}/kubeadm/pki",
    }
    (folder / "k.yml").write_text(
        yaml.safe_dump_all({"apiVersion": "kubeadm.k8s.io/v1beta4", **p} for p in (init, cluster))
    )
    phase = "kubeadm init phase {} all --config k.yml"
    cost = measure(
        ["sh", "-c", f"{phase.format('certs')} && {phase.format('kubeconfig')} --kubeconfig-dir kubeadm"], cwd=folder
    )
    require((folder / "kubeadm/scheduler.conf").exists(), cost.output)
    return cost


def run(folder):
    leaves = kubeadm_leaves("cp0", CONTROL_PLANE, ETCD)
    given = json.dumps({"root": str(folder / "peer"), "cas": PEERS_CAS, "leaves": list(map(for_the_peer, leaves))})

    def ours(*, first):
        if first:
            shutil.rmtree(folder / "ours", ignore_errors=True)
        return playbook("-i", folder / "hosts.json", "keelson.cluster.pki_bootstrap", changed=first)

    def peer(*, first):
        if first:
            shutil.rmtree(folder / "peer", ignore_errors=True)
            (folder / "peer/etcd").mkdir(parents=True)
        return playbook(Path(__file__).with_suffix(".yml"), "-e", given, changed=first, env=with_peers())

    inventory(folder, 1)
    runs = [lambda run=run, first=first: run(first=first) for first in (True, False) for run in (ours, peer)]
    our_first, their_first, our_rerun, their_rerun = interleaved(*runs)
    require_alike(folder / "ours/cp0", folder / "peer", leaves)
    inventory(folder, 10)
    show(
        "pki, first run",
        ours=our_first,
        community_crypto=their_first,
        kubeadm=[kubeadm(folder)],
        ours_times_10=[ours(first=True)],
    )
    show(
        "pki, rerun",
        ours=our_rerun,
        community_crypto=their_rerun,
        kubeadm=[kubeadm(folder)],
        ours_times_10=[ours(first=False)],
    )
    show("pki, quiet renewal", of_20_workers=[quiet_renewal(folder, 20)], of_200_workers=[quiet_renewal(folder, 200)])
    return {"pki_first": ratio(their_first, our_first), "pki_rerun": ratio(their_rerun, our_rerun)}
