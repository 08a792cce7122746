"""`make demo` and `make sandbox`."""

from __future__ import annotations

import argparse
import os
import shlex
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import yaml

from .demo import demo
from .environment import STATE, isolate
from .programs import install_programs
from .sandbox import Sandbox


def write_tutorial_inventory(sandbox: Sandbox) -> Path:
    """The stand-in's token comes together with its address, so that it is never sent to Cloudflare."""
    prod = {
        "cluster_connection": {"kubeconfig": str(sandbox.admin_conf)},
        "tunnel_api_url": sandbox.cloudflare.api_url,
        "tunnel_api_token": sandbox.cloudflare.token,
        "tunnel_account_id": sandbox.cloudflare.account,
    }
    path = sandbox.folder / "tutorial.yml"
    path.write_text(yaml.safe_dump({"clusters": {"hosts": {"prod": prod}}}))
    return path


def serve(sandbox: Sandbox) -> None:
    print("Starting a control plane, Vault, and stand-ins for luxfi/kms and Cloudflare.", flush=True)
    sandbox.playbook("pki_bootstrap")
    sandbox.start_control_plane()
    sandbox.playbook("prepare")
    sandbox.let_the_pki_know_its_servers()
    sandbox.start_kms()
    sandbox.start_cloudflare()
    sandbox.apply_examples()
    variables = {
        **sandbox.start_vault(),
        "PATH": os.environ["PATH"],
        "PYTHONWARNINGS": os.environ["PYTHONWARNINGS"],
        "ANSIBLE_CONFIG": os.environ["ANSIBLE_CONFIG"],
        "ANSIBLE_INVENTORY": str(sandbox.inventory),
        "KUBECONFIG": str(sandbox.admin_conf),
    }
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    (STATE / "env").write_text(
        "unset KUBECONFIG $(env | grep -oE '^(K8S_AUTH|KUBERNETES|CLOUDFLARE|KEELSON|VAULT|BAO)_[A-Z0-9_]*')\n"
        + exports
    )
    tutorial = write_tutorial_inventory(sandbox)
    print(
        f"\n  API server  {sandbox.plane.api.url}\n"
        f"  Vault       {sandbox.vault.url}, with secrets below secret/shop\n"
        f"  luxfi/kms   {sandbox.kms.endpoint}, which serves {sandbox.kms_file} as you edit it\n"
        f"  Cloudflare  {sandbox.cloudflare.api_url}, with the zone example.com\n"
        f"  Inventory   {sandbox.inventory}\n"
        f"  For the tutorial, copy {tutorial}\n\nIn another terminal:\n\n"
        "  . .sandbox/env\n  ansible-playbook keelson.cluster.reconcile --check --diff\n"
        "  kubectl get kmssecrets -A\n\nCtrl-C stops it all.",
        flush=True,
    )
    signal.pause()


def main() -> None:
    commands = {"demo": demo, "serve": serve}
    parser = argparse.ArgumentParser(prog="tests.sandbox")
    parser.add_argument("command", choices=commands)
    command = commands[parser.parse_args().command]
    install_programs()
    isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="run-", dir=STATE) as folder,
        Sandbox(Path(folder)) as sandbox,
    ):
        command(sandbox)


if __name__ == "__main__":
    main()
