"""The example cluster, brought up the way a user would bring up a real one."""

from __future__ import annotations

import secrets
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import yaml

from .cloudflare.connector import kubelet_with_connectors
from .cloudflare.server import FakeCloudflare
from .control_plane import ControlPlane
from .environment import CHECKOUT, EXAMPLES
from .kms import FakeKms
from .processes import free_port
from .vault import Vault

EXAMPLE_KEYS = {
    "shop/database": ("USERNAME", "PASSWORD", "URL"),
    "shop/payments": ("API_KEY", "WEBHOOK_SECRET"),
}


class Sandbox:
    """Each method is one stage. Everything that a stage starts is stopped on leaving the context."""

    plane: ControlPlane
    kms: FakeKms
    vault: Vault
    cloudflare: FakeCloudflare

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.root = folder / "cp1"
        self.admin_conf = self.root / "admin.conf"
        self.inventory = folder / "inventory.yml"
        self.kms_file = folder / "kms.yml"  # what the KMS serves, for people to edit
        self._port = free_port()
        self._running = ExitStack()
        self._variables: dict[str, object] = {}
        self.set(
            example_folder=str(folder),
            pki_api_endpoint=f"https://127.0.0.1:{self._port}",
            cluster_connection={"kubeconfig": str(self.admin_conf)},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()

    def playbook(self, name: str, *arguments: str) -> str:
        return run(["ansible-playbook", "-i", str(self.inventory), playbook_name(name), *arguments])

    def kubectl(self, *arguments: str) -> str:
        return run(["kubectl", f"--kubeconfig={self.admin_conf}", f"--cache-dir={self.folder}/cache", *arguments])

    def start_control_plane(self) -> None:
        self.plane = self._running.enter_context(ControlPlane(self.root, self.folder, self._port).running())

    def let_the_pki_know_its_servers(self) -> None:
        """Keeps a renewal or a rotation away from this machine's own ports and services."""
        absent = ("kube-controller-manager", "kube-scheduler", "kubelet")
        ports = {"etcd": int(self.plane.etcd_url.rpartition(":")[2]), "kube-apiserver": self._port}
        actions = dict.fromkeys((*ports, *absent, "kube-proxy", "flannel"), "")
        self.set(pki_api_port=self._port, pki_ports={**ports, **dict.fromkeys(absent, 0)}, pki_actions=actions)

    def start_kms(self) -> None:
        self.kms = self._running.enter_context(FakeKms())
        values = {path: {name: secrets.token_urlsafe() for name in names} for path, names in EXAMPLE_KEYS.items()}
        self.kms_file.write_text(yaml.safe_dump({"prod": values}))
        self.kms.intercept = lambda request: self._load_kms_file()
        self.set(kms_endpoint=self.kms.endpoint)

    def start_vault(self) -> dict[str, str]:
        """Adds the example's entries to the inventory, and returns the variables by which to reach Vault."""
        self.vault = self._running.enter_context(Vault(self.folder).running())
        fill_vault(self.vault)
        (self.folder / "group_vars").mkdir(exist_ok=True)
        shutil.copy(EXAMPLES / "vault.yml", self.folder / "group_vars/all.yml")
        return {"VAULT_ADDR": self.vault.url, "VAULT_TOKEN": self.vault.token}

    def start_cloudflare(self) -> None:
        self.cloudflare = server = self._running.enter_context(FakeCloudflare())
        self._running.enter_context(kubelet_with_connectors(server, self.plane.api))
        self.zone = server.add_zone("example.com")
        self.set(**yaml.safe_load((EXAMPLES / "tunnel.yml").read_text()))
        self.set(tunnel_api_url=server.api_url, tunnel_api_token=server.token, tunnel_account_id=server.account)

    def apply_examples(self) -> str:
        return self.kubectl("apply", "-f", str(EXAMPLES / "manifests"))

    def _load_kms_file(self) -> None:
        self.kms.values = {
            (path, env): {name: str(value).encode() for name, value in values.items()}
            for env, paths in yaml.safe_load(self.kms_file.read_text()).items()
            for path, values in paths.items()
        }

    def set(self, **variables: object) -> None:
        """Writes the example inventory with this sandbox's ports and folders."""
        self._variables.update(variables)
        inventory = yaml.safe_load((EXAMPLES / "inventory.yml").read_text())
        inventory["all"]["vars"].update(self._variables)
        self.inventory.write_text(yaml.safe_dump(inventory))


def playbook_name(name: str) -> str:
    return name if name.endswith(".yml") else f"keelson.cluster.{name}"


def fill_vault(vault: Vault) -> None:
    """Writes the secrets that the examples and the manual read."""
    vault.put("secret/shop/database", {"USERNAME": "shop", "PASSWORD": secrets.token_urlsafe()})
    vault.put("secret/shop/payments", {name: secrets.token_urlsafe() for name in EXAMPLE_KEYS["shop/payments"]})
    vault.put("secret/shop/cache", {"PASSWORD": secrets.token_urlsafe()})
    vault.put("secret/shop/registry", {"username": "deploy", "password": secrets.token_urlsafe()})
    vault.put("secret/shop/mail", {"login": {"user": "shop", "password": secrets.token_urlsafe()}})


def run(command: list[str]) -> str:
    done = subprocess.run(
        command, cwd=CHECKOUT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout}")
    return done.stdout
