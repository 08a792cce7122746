"""A rotation on a real API server and etcd: clients outside notice nothing until the drop, and are refused after it."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.calls import Offer
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.layout import Pair
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.restarts import Probe
from ansible_collections.keelson.cluster.plugins.module_utils.pki.restart.refusals import is_refused
from tests.sandbox.api import Api
from tests.sandbox.control_plane import ControlPlane
from tests.sandbox.processes import free_port, listens, server, wait_until
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, Fleet, restart_plan_of
from tests.support.pki_kubeadm import write_ca
from tests.support.pki_role import NO_RESTARTS, Play

AUTHENTICATION = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"


@pytest.fixture
def running(programs, tmp_path):
    """No server is ever restarted here, so each goes on with the CAs that it does not read again."""
    port, root = free_port(), tmp_path / "hosts/cp"
    write_ca(root / "pki/etcd/ca", "etcd-ca", has_identifier=False)
    fleet = Fleet(root.parent).add("cp", AUTHORITY, CONTROL_PLANE, ETCD, address="127.0.0.1", actions=NO_RESTARTS)
    fleet.hosts["cp"].update(api_endpoint=f"https://127.0.0.1:{port}", timeout=70)
    fleet.run()
    fleet.hosts["cp"]["ports"]["kube-apiserver"] = port
    with ControlPlane(root, tmp_path, port).running() as plane:
        yield fleet, plane, shutil.copytree(root, tmp_path / "old")


def succeeds(*command):
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def test_old_clients_work_until_the_drop_which_waits_for_them_and_is_then_proven(running, tmp_path):
    fleet, plane, old = running
    play, etcd_port = Play(fleet), plane.etcd_url.rpartition(":")[2]
    secret = {"metadata": {"name": "copy"}, "stringData": {"config": (old / "admin.conf").read_text()}}
    plane.api.post("/api/v1/namespaces/kube-system/secrets", secret)
    assert play.run("rotate", rotate="ca,etcd/ca,front-proxy-ca") == {}

    assert succeeds("kubectl", "--kubeconfig", old / "super-admin.conf", "get", "--raw", "/api")
    assert Api(old / "super-admin.conf").get("/api")
    client = old / "pki/etcd/healthcheck-client"
    old_etcd_client = (f"--cacert={old}/pki/etcd/ca.crt", f"--cert={client}.crt", f"--key={client}.key")
    assert plane.etcdctl(*old_etcd_client, "get", "x").returncode == 0
    assert plane.etcdctl("get", "x").returncode == 0  # etcd still trusts only the old CA, and the chain leads there.
    for port, ca in ((plane.port, "ca"), (etcd_port, "etcd/ca")):
        openssl = ["openssl", "s_client", "-connect", f"127.0.0.1:{port}", "-verify_return_error"]
        login = ["-cert", f"{client}.crt", "-key", f"{client}.key"]
        assert succeeds(*openssl, *login, "-CAfile", old / f"pki/{ca}.crt")
        assert not succeeds(*openssl, *login, "-CAfile", old / "pki/front-proxy-ca.crt")

    # kubeadm's scheduler takes its client CAs from the cluster.
    port, current = free_port(), shutil.copy(plane.root / "super-admin.conf", tmp_path / "current.conf")
    flags = [f"--{kind}kubeconfig={current}" for kind in ("", "authentication-", "authorization-")]
    scheduler = ["kube-scheduler", "--bind-address=127.0.0.1", f"--secure-port={port}", *flags]
    probes = {"kube-scheduler": port, "kube-apiserver": plane.port, "etcd": int(etcd_port)}
    restart_plan = restart_plan_of(fleet, "cp")
    restart_plan = replace(restart_plan, probes={name: Probe("127.0.0.1", port) for name, port in probes.items()})

    def refused(component, stem):
        return is_refused(restart_plan, Offer("", Pair(f"{stem}.crt", f"{stem}.key"), component))

    kept = shutil.copytree(plane.root / "pki", tmp_path / "probes")
    offers = [(name, kept / f"keelson-probe-{ca}") for name in list(probes)[:2] for ca in ("ca", "front-proxy-ca")]
    with server(scheduler, tmp_path / "scheduler.log", lambda: listens(port)):
        wait_until(lambda: not any(refused(*offer) for offer in offers), "the probes to be let in before the drop")
        assert (refused("etcd", client), refused("etcd", kept / "keelson-probe-ca")) == (False, True)

        drop = {"rotate": "ca,front-proxy-ca", "drop_old": True}
        assert "secret/kube-system/copy (a certificate under the old ca)" in play.run("rotate", **drop)["cp"]
        assert play.run("rotate", **drop, accept=["secret/kube-system/copy"]) == {}
        proven = [row["reasons"] for row in play.results["cp"]["outcomes"] if row["kind"] == "Server"]
        assert proven == [["refuses the old ca"], ["refuses the old front-proxy-ca"]]
        wait_until(lambda: all(refused(*offer) for offer in offers), "the scheduler to refuse the probes")
    assert not succeeds("kubectl", "--kubeconfig", old / "super-admin.conf", "get", "--raw", "/api")
    assert list(plane.root.rglob("keelson-probe-*")) == []

    # Release 0.2.0 left its dropped CAs there.
    api = Api(plane.root / "super-admin.conf")
    config_map = api.get(AUTHENTICATION)
    clean = dict(config_map["data"])
    config_map["data"]["client-ca-file"] += (old / "pki/ca.crt").read_text()
    api.put(AUTHENTICATION, config_map)
    assert play.run("renew") == {}
    assert api.get(AUTHENTICATION)["data"] == clean
