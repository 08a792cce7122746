"""The signer role and pki_join, against real cfssl."""

import json
import shlex
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core import records
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.calls import Joining
from ansible_collections.keelson.cluster.plugins.module_utils.pki.model.stored import SignerEndpoint
from tests.interop.conftest import system_program
from tests.sandbox.control_plane import ControlPlane
from tests.sandbox.processes import free_port, listens, server
from tests.sandbox.programs import install_programs
from tests.support.leaks import private_keys
from tests.support.modules import actions, run_module
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, NODE, Fleet, age_leaves, variables
from tests.support.playbooks import run_playbook

TOKEN = "00112233445566778899aabbccddeeff"


@contextmanager
def as_systemd_would(unit, folder, port):
    """Runs the unit's own command, in a folder that holds only its credentials."""
    settings = [line.split("=", 1) for line in unit.read_text().splitlines() if "=" in line]
    folder.mkdir()
    for name, path in (value.split(":", 1) for key, value in settings if key == "LoadCredential"):
        shutil.copy(path, folder / name)
    with server(
        ["env", "-C", str(folder), *shlex.split(dict(settings)["ExecStart"])], folder / "log", lambda: listens(port)
    ):
        yield


def test_a_node_joins_and_renews_by_itself(tmp_path, multirootca, system_python):
    port, units, node = free_port(), tmp_path / "units", tmp_path / "worker"
    units.mkdir()
    shared = {
        "ansible_connection": "local",
        "ansible_python_interpreter": system_python,
        "pki_root": f"{tmp_path}/{{{{ inventory_hostname }}}}",
        "pki_address": "127.0.0.1",
        "pki_api_endpoint": "https://api.example.com",
        "pki_unit_dir": str(units),
        "pki_start_units": False,
        "pki_ports": {"kubelet": 0},
        "pki_actions": {"kubelet": f"touch {tmp_path}/restarted", "kube-proxy": ""},
    }
    signer = {"pki_signer_address": "127.0.0.1", "pki_signer_listen": "127.0.0.1", "pki_signer_port": port}
    signer.update(pki_signer_dir=str(tmp_path / "cfssl"), pki_signer_package="", pki_signer_program=multirootca)
    cluster = {
        "all": {"vars": shared},
        "pki_authority": {"hosts": {"vault": signer}},
        "kube_control_plane": {"hosts": {"cp": {"pki_api_sans": ["moved.example.com"]}}},
    }
    runs = [run_playbook(name, cluster) for name in ("pki_bootstrap", "pki_signer", "pki_signer")]
    assert [(run.failures, bool(run.changed)) for run in runs] == [({}, True), ({}, True), ({}, False)]
    token = (tmp_path / "cfssl/apitoken.secret").read_text()
    pin = runs[1].results("Say what a joining host needs")["vault"]["msg"]["pki_ca_pin"]
    joining = {"pki_signer_url": f"https://127.0.0.1:{port}", "pki_join_token": f"{token}\r\n", "pki_ca_pin": pin}
    nodes = {
        "all": {"vars": shared},
        "kube_node": {"hosts": {"worker": {**joining, "pki_renewer": str(tmp_path / "renew.pyz")}}},
    }

    with as_systemd_would(units / "cfssl.service", tmp_path / "credentials", port):
        runs.append(run_playbook("pki_join", nodes, "--check"))
        assert (runs[-1].failures, runs[-1].changed, node.exists()) == ({}, ["worker"], False)
        runs += [run_playbook("pki_join", nodes) for _ in range(2)]
        assert [(run.failures, run.changed) for run in runs[-2:]] == [({}, ["worker"]), ({}, [])]
        command = shlex.split((units / "keelson-renew.service").read_text().partition("ExecStart=")[2].splitlines()[0])
        assert subprocess.run(command, capture_output=True, check=True).stdout == b""

        age_leaves(node, tmp_path / "vault", days_ago=25, days_left=5)
        assert subprocess.check_output(command, text=True).count("past two thirds of its life") == 3
        found = run_module("pki_info", path=str(node), fail_on_problems=True)
        assert (found["failed"], found["certificates"][0]["days_left"]) == (False, 29)
        assert (tmp_path / "restarted").exists()

        moved = {**cluster, "kube_node": {"hosts": {"worker": {"pki_api_endpoint": "https://moved.example.com"}}}}
        assert run_playbook("pki_bootstrap", moved).changed == ["worker"]
        subprocess.run(command, capture_output=True, check=True)
        assert "moved.example.com" in (node / "kubelet.conf").read_text()

    shutil.rmtree(tmp_path / "credentials")
    assert [run.leaks({**private_keys(tmp_path), "token": token.encode()}) for run in runs] == [[]] * len(runs)
    verified = subprocess.run(
        [system_program("systemd-analyze"), "verify", *units.iterdir()], capture_output=True, text=True
    )
    assert (verified.returncode, str(units) in verified.stderr) == (0, False), verified.stderr


@pytest.fixture
def nixos_signer(tmp_path):
    """`cfssl serve` as NixOS sets it up: one profile with no extended usage, and a TLS certificate with no SAN."""
    folder, port = tmp_path / "signer", free_port()
    folder.mkdir()
    profile = {"usages": ["digital signature"], "auth_key": "default", "expiry": "720h"}
    config = {
        "signing": {"profiles": {"default": profile}},
        "auth_keys": {"default": {"type": "standard", "key": TOKEN}},
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "csr.json").write_text(json.dumps({"CN": "master", "key": {"algo": "rsa", "size": 2048}}))
    script = "cfssl genkey -initca csr.json | cfssljson -bare ca; cfssl gencert -ca ca.pem -ca-key ca-key.pem tls.json | cfssljson -bare tls"  # noqa: E501
    (folder / "tls.json").write_text((folder / "csr.json").read_text().replace("master", "signer"))
    subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True)
    flags = f"-address 127.0.0.1 -port {port} -ca ca.pem -ca-key ca-key.pem -config config.json -tls-cert tls.pem -tls-key tls-key.pem"  # noqa: E501
    with server(
        ["env", "-C", str(folder), system_program("cfssl"), "serve", *flags.split()],
        folder / "log",
        lambda: listens(port),
    ):
        yield f"https://127.0.0.1:{port}"


def join(root, url, *groups, api_port=6443, token=TOKEN, profile="default", pins=(), trust_on_first_use=False):
    own = {"address": "127.0.0.1", "api_endpoint": f"https://127.0.0.1:{api_port}"}
    settings = variables("master", *groups, layout="nixos", root=str(root), timeout=1, **own)
    joining = records.dump(Joining(SignerEndpoint(url, "", profile, 1), pins, trust_on_first_use))
    return run_module("pki_step", step="JOIN", host="master", settings=settings, token=token, content=joining)


def test_a_signer_that_nixos_set_up_gets_a_real_control_plane_running(tmp_path, nixos_signer):
    root, port = tmp_path / "secrets", free_port()
    first = join(root, nixos_signer, CONTROL_PLANE, ETCD, api_port=port, trust_on_first_use=True)
    assert set(actions(first).values()) == {"created"}, first["msg"]
    assert not join(root, nixos_signer, CONTROL_PLANE, ETCD, api_port=port, pins=[first["ca_pin"].upper()])["changed"]
    install_programs()
    with ControlPlane(root, tmp_path, port, "nixos").running() as plane, plane.controller_manager():
        assert plane.api.get("/api/v1/namespaces/default")


@pytest.mark.parametrize("has_joined", [False, True])
def test_each_failure_names_its_cause_and_leaves_the_files_as_they_were(tmp_path, nixos_signer, has_joined):
    node = Fleet(tmp_path / "node")
    if has_joined:
        assert not join(node.folder, nixos_signer, NODE, trust_on_first_use=True)["failed"]
        (node.folder / "kubelet.pem").unlink()
    before = node.files()
    for options, expected in (
        ({"token": "ff" * 16}, "rejects the token"),
        ({"token": "too short"}, "32 or more hex digits"),
        ({"pins": ["sha256:" + "0" * 64]}, "which is not `pki_ca_pin`"),
        ({"url": f"https://127.0.0.1:{free_port()}"}, "is down: no answer within 1 s (Connection refused)"),
        ({"profile": ""}, "Name its own in `pki_signer_profile`"),
        *([] if has_joined else [({"trust_on_first_use": False}, "Nothing vouches")]),
    ):
        options = {"url": nixos_signer, "trust_on_first_use": True, **options}
        assert expected in join(node.folder, options.pop("url"), NODE, **options)["msg"]
        assert (node.files(), node.folder.exists()) == (before, has_joined)


def test_what_was_not_asked_for_is_not_installed(tmp_path, multirootca):
    Fleet(tmp_path).add("vault", AUTHORITY, CONTROL_PLANE).run()
    everything = {"usages": ["digital signature", "server auth", "client auth"], "auth_key": "k", "expiry": "1h"}
    signing = {"default": everything, "profiles": {"client": everything, "server": everything}}
    (tmp_path / "c.json").write_text(
        json.dumps({"signing": signing, "auth_keys": {"k": {"type": "standard", "key": TOKEN}}})
    )
    (tmp_path / "roots").write_text(
        "[ ca ]\nprivate = file://vault/pki/ca.key\ncertificate = vault/pki/ca.crt\nconfig = c.json\n"
    )
    port = free_port()
    command = ["env", "-C", str(tmp_path), multirootca, "-a", f"127.0.0.1:{port}", "-roots", "roots", "-l", "ca"]
    with server(command, tmp_path / "log", lambda: listens(port)):
        result = join(tmp_path / "node", f"http://127.0.0.1:{port}", NODE, profile="", trust_on_first_use=True)
    assert "than was asked: its usage is not exactly server" in result["msg"]
    assert not (tmp_path / "node").exists()
