"""Boots hosts on a bridge in this process's network namespace, and runs commands on them."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from functools import cache
from itertools import count
from pathlib import Path

from tests.nodes import cgroups
from tests.nodes.rootfs import IMAGE_FILE, ROOTFS
from tests.sandbox.processes import wait_until

HUB = "10.77.0.1"
# A bridge with no address of its own takes the lowest of its ports'. A host that comes or goes could then change it,
# and cut the others off from the load balancer until their ARP entries expire.
_HUB_MAC = "02:00:0a:4d:00:01"
_NUMBERS = count(10)


@cache
def _hub() -> Path:
    """Makes the bridge and an SSH key, and returns the folder that holds the hosts."""
    if "NODES_FOLDER" not in os.environ:
        raise RuntimeError("Run this through `make nodes`, which gives it a network of its own.")
    folder = Path(os.environ["NODES_FOLDER"])
    # ssh's sockets need a short path. Only our own mount namespace sees this one.
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/dev/shm"], check=True)
    bridge = f"link add hub address {_HUB_MAC} type bridge"
    _ip("link set lo up", bridge, f"address add {HUB}/24 dev hub", "link set hub up")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    return folder


def _ip(*commands: str, inside: int | None = None) -> None:
    enter = ["nsenter", f"--target={inside}", "--net"] if inside else []
    subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Host:
    """One booted host. Its name only needs to be unique in its cluster."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._number = next(_NUMBERS)
        self.address = f"10.77.0.{self._number}"
        self._folder = _hub() / str(self._number)
        self._folder.mkdir()
        self._process = self._start()
        self._init = self._find_init()
        self._connect()
        wait_until(self._has_booted, f"{name} to boot; see {self._folder}/log")
        self.write("/root/.ssh/authorized_keys", (_hub() / "key.pub").read_text())
        network = {"type": "bridge", "bridge": "cni0", "isDefaultGateway": True, "ipMasq": True}
        network["ipam"] = {"type": "host-local", "subnet": f"10.244.{self._number}.0/24"}
        self.write("/etc/cni/net.d/10-pods.conf", json.dumps({"cniVersion": "1.0.0", "name": "pods", **network}))
        self.run(f"ctr -n k8s.io images import /{IMAGE_FILE}")

    @property
    def connection(self) -> dict[str, str]:
        """Returns the variables with which Ansible reaches this host over SSH."""
        known = _hub() / "known-hosts"
        known.write_text(f"10.77.0.* {(ROOTFS / 'etc/ssh/ssh_host_ed25519_key.pub').read_text()}")
        return {
            "ansible_host": self.address,
            "ansible_user": "root",
            "ansible_private_key_file": str(_hub() / "key"),
            "ansible_ssh_args": f"-F /dev/null -oUserKnownHostsFile={known} -oControlMaster=auto -oControlPersist=60",
            "ansible_control_path_dir": "/dev/shm/nodes",
            "ansible_python_interpreter": "/usr/bin/python3",
        }

    def run(self, script: str, stdin: str = "", *, check: bool = True) -> str:
        environment = ["env", "-i", "HOME=/root", "PATH=/usr/local/bin:/usr/sbin:/usr/bin"]
        command = ["nsenter", f"--target={self._init}", "--all", *environment, "bash", "-ec", script]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=400)
        if check and done.returncode:
            raise RuntimeError(f"On {self.name}, {script} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def write(self, path: str, text: str) -> None:
        self.run(f"mkdir -p $(dirname {path}); cat >{path}", text)

    def remove(self) -> None:
        self._process.kill()
        self._process.wait()
        wait_until(lambda: not Path(f"/proc/{self._init}/root").exists(), f"{self.name} to end")
        shutil.rmtree(self._folder, ignore_errors=True)  # What is left goes with the folder of all hosts.

    def _start(self) -> subprocess.Popen[bytes]:
        own_cgroups = cgroups.make(f"{_hub().name}/{self._number}")
        join = "".join(f"echo $$ >{cgroup}/cgroup.procs; " for cgroup in own_cgroups)
        unshare = "exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child"
        boot = [str(Path(__file__).with_name("boot.sh")), str(ROOTFS), str(self._folder), self.name]
        with (self._folder / "log").open("wb") as log:
            command = ["sh", "-ec", f'{join}{unshare} "$@"', "sh", *boot]
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)

    def _find_init(self) -> int:
        def children() -> str:
            return subprocess.run(["pgrep", "-P", str(self._process.pid)], capture_output=True, text=True).stdout

        wait_until(children, f"the init of {self.name}", 10)
        return int(children())

    def _connect(self) -> None:
        link = f"host{self._number}"
        _ip(f"link add {link} type veth peer name eth0 netns {self._init}", f"link set {link} master hub up")
        address, route = f"address add {self.address}/24 dev eth0", f"route add default via {HUB}"
        _ip("link set lo up", address, "link set eth0 up", route, inside=self._init)

    def _has_booted(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError(f"{self.name} did not boot:\n{(self._folder / 'log').read_text()}")
        is_systemd = Path(f"/proc/{self._init}/comm").read_text() == "systemd\n"
        return is_systemd and self.run("systemctl is-active containerd ssh", check=False).split() == ["active"] * 2
