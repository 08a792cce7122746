"""`make demo`: the shipped playbooks on the examples, from nothing to a quiet rerun."""

from __future__ import annotations

import json
import re
import time
from itertools import count

from .argocd import Adoption
from .environment import CHECKOUT, EXAMPLES
from .sandbox import Sandbox

READY_WEB = {"kind": "Deployment", "namespace": "shop", "name": "web", "condition": "Available"}
_steps = count(1)


def demo(sandbox: Sandbox) -> None:
    started = time.monotonic()
    _step("Make the PKI of an authority, a control plane and a worker")
    _play(sandbox, "pki_bootstrap")
    _step("Boot real etcd and kube-apiserver on it, with the flags from keelson.cluster.pki_flags")
    sandbox.start_control_plane()
    print(f"  etcd (mutual TLS)  {sandbox.plane.etcd_url}\n  kube-apiserver     {sandbox.plane.api.url}")
    _step("Give admin.conf its rights, and install the CRDs")
    _play(sandbox, "prepare", "--diff")
    _step("Audit the manifests, before anything is applied")
    _play(sandbox, "audit", "-e", "@examples/audit.yml", shows_messages=True)
    _step("Start stand-ins for the KMS and Cloudflare, and apply the manifests")
    sandbox.start_kms()
    sandbox.start_cloudflare()
    _show("kubectl apply -f examples/manifests", sandbox.apply_examples())
    _step("A dry run as admin.conf, with the tunnel of examples/tunnel.yml. It names keys, never values")
    _play(sandbox, "reconcile", "--check", "--diff")
    _step("The run")
    _play(sandbox, "reconcile")
    command = ("get", "kmssecrets,secrets,deployments", "-n", "shop")
    _show(" ".join(("kubectl", *command)), sandbox.kubectl(*command))
    print("  No kubelet runs here, so the connector's pods do not start.")
    _step("A rerun has nothing to do")
    if re.search("changed=[1-9]", _play(sandbox, "reconcile")):
        raise RuntimeError("The rerun changed something.")
    _adoption(sandbox)
    print(f"\nDone in {time.monotonic() - started:.0f} s. `make sandbox` keeps such a cluster running for you to try.")


def _adoption(sandbox: Sandbox) -> None:
    _step("Prove that Argo CD adopted the shop. No Argo CD runs here: a fixture syncs and reports as it would")
    with Adoption(sandbox.plane.api, sandbox.admin_conf, sandbox.folder, "shop") as adoption:
        adoption.commit({"web.yml": (EXAMPLES / "manifests/web.yml").read_text()})
        adoption.roll_out("web")
        adoption.sync()
        contract = sandbox.folder / "contract.json"
        contract.write_text(json.dumps(adoption.contract(ready_checks=[READY_WEB]), indent=2))
        _play(
            sandbox,
            "prove_adoption",
            "-e",
            f"adoption_contract_file={contract.relative_to(CHECKOUT)}",
            shows_messages=True,
        )


def _step(title: str) -> None:
    print(f"\n{next(_steps)}. {title}", flush=True)


def _play(sandbox: Sandbox, name: str, *arguments: str, shows_messages: bool = False) -> str:
    """Shows the diffs and the recap, and leaves out Ansible's banners."""
    output = sandbox.playbook(name, *arguments)
    noise = re.compile(
        r"(PLAY|TASK) |(ok|changed|skipping|included): |@@|--- before|    msg:|$" + "|    - " * (not shows_messages)
    )
    lines = [re.sub(r" +(: ok=.*failed=\d+).*", r" \1", line) for line in output.splitlines() if not noise.match(line)]
    _show(" ".join(["ansible-playbook", f"keelson.cluster.{name}", *arguments]), "\n".join(lines))
    return output


def _show(command: str, output: str) -> None:
    print(f"  $ {command}", *(f"    {line}".rstrip() for line in output.splitlines()), sep="\n", flush=True)
