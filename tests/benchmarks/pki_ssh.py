"""Three control planes and three workers over a real sshd: our playbook beside community.crypto's."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

from tests.benchmarks.measure import interleaved, playbook, ratio, show, with_peers
from tests.benchmarks.pki import ENDPOINT, PEERS_CAS, for_the_peer, kubeadm_leaves, require_alike
from tests.sandbox.sshd import sshd
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, NODE

GROUPS = {**{f"cp{n}": (CONTROL_PLANE, ETCD) for n in range(3)}, **{f"worker{n}": (NODE,) for n in range(3)}}


def write_inventory(folder, connection):
    """Both sides get this one. Each host has a connection of its own, as it would at an address of its own."""
    shared = {**connection, "ansible_python_interpreter": sys.executable, "cas": PEERS_CAS}
    shared.update(pki_address="192.0.2.10", pki_api_endpoint=ENDPOINT)
    inventory = {"all": {"vars": shared}, AUTHORITY: {"hosts": {"cp0": {}}}}
    for host, groups in GROUPS.items():
        own = {
            "ansible_control_path": f"{folder}/{host}.socket",
            "pki_root": f"{folder}/ours/{host}",
            "root": f"{folder}/peer/{host}",
            "leaves": list(map(for_the_peer, kubeadm_leaves(host, *groups))),
        }
        for group in groups:
            inventory.setdefault(group, {"hosts": {}})["hosts"][host] = own
    (folder / "hosts.json").write_text(json.dumps(inventory))


def ours(folder, *, first):
    if first:
        shutil.rmtree(folder / "ours", ignore_errors=True)
    return playbook("-i", folder / "hosts.json", "keelson.cluster.pki_bootstrap", changed=first)


def peer(folder, *, first):
    if first:
        shutil.rmtree(folder / "peer", ignore_errors=True)
        for host in GROUPS:
            (folder / "peer" / host / "etcd").mkdir(parents=True)
    return playbook("-i", folder / "hosts.json", Path(__file__).with_suffix(".yml"), changed=first, env=with_peers())


def run(folder):
    with sshd(folder) as connection:
        write_inventory(folder, connection)
        runs = [partial(side, folder, first=first) for first in (True, False) for side in (ours, peer)]
        our_first, their_first, our_rerun, their_rerun = interleaved(*runs, rounds=2)
    for host, groups in GROUPS.items():
        require_alike(folder / "ours" / host, folder / "peer" / host, kubeadm_leaves(host, *groups))
    show("pki over SSH, first run", ours=our_first, community_crypto=their_first)
    show("pki over SSH, rerun", ours=our_rerun, community_crypto=their_rerun)
    return {"pki_ssh_first": ratio(their_first, our_first), "pki_ssh_rerun": ratio(their_rerun, our_rerun)}
