"""`make demo`: the shipped playbooks on the examples, from nothing to a report."""

from __future__ import annotations

import json
import os
import secrets
import time
from base64 import b64decode
from itertools import count

import yaml

from .argocd import Adoption
from .environment import CHECKOUT, EXAMPLES
from .sandbox import Sandbox, playbook_name

READY_WEB = {"kind": "Deployment", "namespace": "shop", "name": "web", "condition": "Available"}
REPORT = "build/report.html"
_steps = count(1)


def demo(sandbox: Sandbox) -> None:
    started = time.monotonic()
    os.environ["ANSIBLE_STDOUT_CALLBACK"] = "keelson.cluster.brief"
    _step("Make the PKI of an authority, a control plane and a worker")
    _play(sandbox, "pki_bootstrap")
    _step("Boot real etcd and kube-apiserver on it, with the flags from keelson.cluster.pki_flags")
    sandbox.start_control_plane()
    print(f"  etcd (mutual TLS)  {sandbox.plane.etcd_url}\n  kube-apiserver     {sandbox.plane.api.url}")
    _step("Give admin.conf its rights, and install the CRDs and an account for each job")
    _play(sandbox, "prepare")
    _step("Start the real Vault and a stand-in for Cloudflare, and apply the manifests")
    os.environ.update(sandbox.start_vault())
    sandbox.start_cloudflare()
    _show("kubectl apply -f examples/manifests", sandbox.apply_examples())
    print("  No pod runs here. The sandbox plays the kubelet and the tunnel's connector, and a fixture plays Argo CD.")
    sandbox.set(**yaml.safe_load((EXAMPLES / "audit.yml").read_text()))
    _step("The plan. It names keys, never values")
    _play(sandbox, "reconcile", "--check", "--diff")
    _step("The run. It waits for the restart of the shop, and for the tunnel's connector")
    _play(sandbox, "reconcile")
    with Adoption(sandbox.plane.api, sandbox.admin_conf, sandbox.folder, "shop") as adoption:
        _adopt(sandbox, adoption)
        _reconcile(sandbox)
    print(f"\nDone in {time.monotonic() - started:.0f} s. `make sandbox` keeps such a cluster running for you to try.")
    print(f"The report is in {CHECKOUT / REPORT}")


def _adopt(sandbox: Sandbox, adoption: Adoption) -> None:
    _step("Take a baseline of the shop, and let Argo CD adopt it")
    adoption.commit({"web.yml": (EXAMPLES / "manifests/web.yml").read_text()})
    adoption.roll_out("web")
    adoption.create()
    contract, baseline = sandbox.folder / "contract.json", sandbox.folder / "baseline.json"
    contract.write_text(json.dumps(adoption.contract(ready_checks=[READY_WEB]), indent=2))
    sandbox.set(adoption_contract_file=str(contract), adoption_baseline_file=str(baseline))
    _play(sandbox, "prove_adoption", "-e", "adoption_take_baseline=true")
    adoption.sync()


def _reconcile(sandbox: Sandbox) -> None:
    _step("A rerun has nothing to do, and proves the adoption")
    if "localhost - ok" not in _play(sandbox, "reconcile"):
        raise RuntimeError("The rerun changed something.")
    _rotate_and_roll_back(sandbox)
    _step("Someone changes a key in Vault, and edits a DNS record by hand. A dry run sees both")
    password = secrets.token_urlsafe()
    sandbox.vault.put("secret/shop/payments", {"API_KEY": password})
    (record,) = sandbox.zone.records.values()
    record["proxied"] = False
    _play(sandbox, "reconcile", "--check", "--diff", "--tags", "secrets,tunnels")
    _step("The next run repairs both")
    _play(sandbox, "reconcile", "-e", f"reconcile_report={REPORT}")
    synced = sandbox.plane.api.get("/api/v1/namespaces/shop/secrets/payments")["data"]["API_KEY"]
    if b64decode(synced).decode() != password or not all(r["proxied"] for r in sandbox.zone.records.values()):
        raise RuntimeError("The run did not repair both.")


def _rotate_and_roll_back(sandbox: Sandbox) -> None:
    def url() -> str:
        return b64decode(sandbox.plane.api.get("/api/v1/namespaces/shop/secrets/cache")["data"]["URL"]).decode()

    first = url()
    _step("Rotate the cache's password in Vault, and sync the URL that is built from it")
    _play(sandbox, "examples/rotate.yml", "--diff", "-e", "rotation=2026-Q4")
    _play(sandbox, "reconcile", "--diff", "--tags", "secrets")
    if url() == first or sandbox.vault.get("secret/shop/cache")["PASSWORD"] not in url():
        raise RuntimeError("The rotation did not reach the Secret.")
    _step("Roll back, by pinning the first version")
    _play(sandbox, "reconcile", "--diff", "--tags", "secrets", "-e", "cache_version=1")
    if url() != first:
        raise RuntimeError("The rollback did not reach the Secret.")
    sandbox.set(cache_version=1)


def _step(title: str) -> None:
    print(f"\n{next(_steps)}. {title}", flush=True)


def _play(sandbox: Sandbox, name: str, *arguments: str) -> str:
    output = sandbox.playbook(name, *arguments)
    _show(" ".join(["ansible-playbook", playbook_name(name), *arguments]), output)
    if "warning" in output.lower():
        raise RuntimeError("The run printed a warning.")
    return output


def _show(command: str, output: str) -> None:
    print(f"  $ {command}", *(f"    {line}".rstrip() for line in output.splitlines()), sep="\n", flush=True)
