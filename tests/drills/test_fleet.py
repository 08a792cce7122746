"""The playbook reconcile over several real clusters."""

import json
import os
import subprocess
from functools import partial

import pytest
import urllib3
import yaml

from tests.sandbox.environment import EXAMPLES
from tests.sandbox.processes import free_port
from tests.sandbox.sandbox import Sandbox
from tests.support.modules import run_module
from tests.support.objects import Namespace, token_of
from tests.support.pki_hosts import age_leaves
from tests.support.playbooks import run_playbook
from tests.support.syncs import granted_to_role
from tests.support.tunnels import login

PRIVILEGED = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "root"},
    "spec": {"containers": [{"name": "a", "image": "a", "securityContext": {"privileged": True}}]},
}


@pytest.fixture(scope="module")
def fresh(programs, tmp_path_factory):
    """A second cluster, with no CRDs."""
    with Sandbox(tmp_path_factory.mktemp("fresh")) as running:
        running.playbook("pki_bootstrap")
        running.start_control_plane()
        yield running


def host(sandbox, **variables):
    return {"cluster_connection": {"kubeconfig": str(sandbox.root / "super-admin.conf")}, **variables}


def statuses(run):
    return {
        name: {step: row["status"] for step, row in found["steps"].items()}
        for name, found in run.artifacts["keelson"].items()
    }


def tunnel(cloudflare, namespace):
    variables = yaml.safe_load(
        (EXAMPLES / "tunnel.yml").read_text().replace("namespace: shop", f"namespace: {namespace}")
    )
    return {**variables, **{f"tunnel_{name}": value for name, value in login(cloudflare).items()}}


def test_two_clusters_are_reconciled_a_third_is_named_and_nothing_crosses(sandbox, fresh, ns, kms, tmp_path):
    twin = Namespace(fresh.plane.api, ns.name)
    for env in ("prod", "staging", "lab"):
        kms.put("db", env, {"PASSWORD": f"the-password-of-{env}".encode()})
    secrets = [{"name": "db", "namespace": ns.name, "path": "db", "env": "{{ inventory_hostname }}"}]
    hosts = {
        "lab": {"cluster_connection": {"host": f"https://127.0.0.1:{free_port()}"}},
        "prod": host(sandbox),
        "staging": host(fresh),
    }
    inventory = {"clusters": {"hosts": hosts, "vars": {"kms_endpoint": kms.endpoint, "kms_secrets": secrets}}}
    injected = {
        "K8S_AUTH_HOST": sandbox.plane.api.url,
        "K8S_AUTH_API_KEY": token_of(ns.api, "secrets"),
        "K8S_AUTH_VERIFY_SSL": "False",
    }
    reconcile = partial(run_playbook, "reconcile", inventory, environment=injected)

    run = reconcile(variables={"reconcile_report": str(tmp_path / "report.html")})
    assert (run.ok, list(run.failures), run.changed) == (False, ["lab"], ["prod", "staging"])
    synced = {"connection": "ok", "secrets": "changed"}
    assert statuses(run) == {"lab": {"connection": "failed"}, "prod": synced, "staging": synced}
    assert (ns.data("db"), twin.data("db")) == (kms.values["db", "prod"], kms.values["db", "staging"])
    assert "the-password" not in (tmp_path / "report.html").read_text() + run.stdout

    hosts["lab"] = host(sandbox)
    kms.put("db", "staging", {"PASSWORD": b"rotated"})
    run = reconcile()
    assert ("lab and prod reach the same cluster" in run.failures["prod"], run.changed) == (True, ["staging"])

    hosts["prod"]["cluster_uid"] = ns.api.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    hosts["staging"] = host(sandbox, cluster_uid=twin.api.get("/api/v1/namespaces/kube-system")["metadata"]["uid"])
    run = reconcile("--limit", "lab,staging")
    assert "lab and prod reach the same cluster" in run.failures["lab"]
    assert "not the pinned" in run.failures["staging"]
    assert ns.data("db") == kms.values["db", "prod"]


def test_only_an_emergency_gets_past_the_gate(sandbox, ns, kms, cloudflare, zone, tmp_path):
    for name in ("db", "other"):
        kms.put(name, "dev", {"A": b"1"})
        ns.add_kms_secret(name, kms.endpoint)
    variables = host(
        sandbox, audit_definitions=[PRIVILEGED], audit_packs=["pss-baseline"], **tunnel(cloudflare, ns.name)
    )
    variables.update(granted_to_role(kms))
    reconcile = partial(run_playbook, "reconcile", {"clusters": {"hosts": {"prod": variables}}})
    for arguments, expected in (
        ((), {"audit": "failed", "secrets": "blocked", "tunnels": "blocked"}),
        (("--tags", "secrets"), {"audit": "failed", "secrets": "blocked"}),
        (("--skip-tags", "audit"), {"secrets": "blocked", "tunnels": "blocked"}),
    ):
        run = reconcile(*arguments)
        assert (run.ok, run.changed, statuses(run)["prod"]) == (False, [], expected)

    assert "must name one path" in reconcile(variables={"reconcile_emergency_path": "/"}).stdout
    emergency = {"reconcile_emergency_path": "db", "reconcile_emergency_reason": "It leaked."}
    run = reconcile(variables={**emergency, "reconcile_report": str(tmp_path / "report.html")})
    assert (run.ok, statuses(run)["prod"]) == (True, {"audit": "bypassed", "secrets": "changed"})
    assert (ns.data("db"), ns.secret("other"), cloudflare.writes) == ({"A": b"1"}, None, [])
    assert "only db was let past the audit. Reason: It leaked." in (tmp_path / "report.html").read_text()


def test_a_dry_run_plans_a_new_cluster_and_can_raise_the_alarm(fresh, kms, cloudflare, zone, tmp_path):
    kms.put("/", "default", {"A": b"1"})
    variables = host(fresh, **tunnel(cloudflare, "not-yet"), tunnel_resources=True, kms_resources=True)
    variables.update(kms_endpoint=kms.endpoint, kms_secrets=[{"name": "db", "namespace": "not-yet"}])
    run = run_playbook(
        "reconcile", None, "--check", variables={**variables, "reconcile_report": str(tmp_path / "plan.html")}
    )
    assert (run.ok, statuses(run)["localhost"]) == (True, {"secrets": "changed", "tunnels": "changed"})
    for unknown in (
        "Which KMSSecrets there will be is unknown",
        "Which CloudflareTunnels",
        "Service not-yet/web is unknown",
    ):
        assert unknown in (tmp_path / "plan.html").read_text()
    alarm = run_playbook("reconcile", None, "--check", variables={**variables, "reconcile_fail_on_drift": True})
    assert "secrets has drifted: 1 created" in alarm.failures["localhost"]
    assert (statuses(alarm)["localhost"]["secrets"], cloudflare.writes) == ("drifted", [])
    typos = run_playbook("reconcile", None, "--check", variables={**variables, "audit_path": ".", "cluster_uuid": "x"})
    assert statuses(typos)["localhost"] == {"connection": "failed"}
    assert "Did you mean cluster_uid?" in typos.failures["localhost"]


def test_certificates_near_their_end_and_a_failed_proof_fail_the_play_but_no_other_step(
    sandbox, fresh, ns, kms, tmp_path
):
    kms.put("db", "dev", {"A": b"1"})
    ns.add_kms_secret("db", kms.endpoint)
    age_leaves(fresh.folder / "worker1", fresh.folder / "vault", days_ago=300, days_left=9)
    inventory = yaml.safe_load(fresh.inventory.read_text())
    inventory["clusters"] = {
        "hosts": {"prod": host(sandbox, adoption_proofs=[{"contract_file": str(tmp_path / "none.json")}])}
    }
    variables = {"reconcile_report": str(tmp_path / "report.html"), **granted_to_role(kms)}
    run = run_playbook("reconcile", inventory, variables=variables)
    statuses_of_prod = {step: status for step, status in statuses(run)["prod"].items() if step != "connection"}
    assert statuses_of_prod == {"secrets": "changed", "certificates": "failed", "adoption": "failed"}
    assert "certificates: worker1: In " in run.failures["prod"]
    assert "CONTRACT_INVALID" in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("connectors")
def test_each_job_passes_under_its_own_account_and_not_under_anothers(
    sandbox, api, ns, kms, cloudflare, zone, adoption
):
    adoption.commit(
        {"web.yml": (EXAMPLES / "manifests/web.yml").read_text().replace("namespace: shop", f"namespace: {ns.name}")}
    )
    ns.add_service()
    adoption.apply()
    adoption.roll_out("web")
    adoption.sync()
    admin = {
        "kubeconfig": str(sandbox.admin_conf),
        "accounts": ["proof"],
        "proof_namespaces": [ns.name],
        "nixos_rbac": True,
    }
    assert [run_module("cluster_prepare", **admin)["changed"] for _ in range(2)] == [True, False]
    kms.put("db", "dev", {"A": b"1"})
    ns.add_kms_secret("db", kms.endpoint)
    jobs = {
        "secrets": {"kms_prune": True, "kms_restart": True, **granted_to_role(kms)},
        "tunnels": {**tunnel(cloudflare, ns.name), "tunnel_resources": True},
        "audit": {"audit_live": [{"kind": "Deployment", "namespace": ns.name}], "audit_packs": ["pss-baseline"]},
        "proof": {"adoption_contract": adoption.contract()},
    }

    def as_account(account, job, *arguments):
        connection = {"host": api.url, "api_key": token_of(api, account), "ca_cert": str(sandbox.root / "pki/ca.crt")}
        uid = api.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
        variables = {**jobs[job], "cluster_connection": connection, "cluster_uid": uid, "kms_namespace": ns.name}
        return run_playbook(
            "reconcile", None, "--tags", job.replace("proof", "adoption"), *arguments, variables=variables
        )

    assert "(403)" in as_account("audit", "secrets").failures["localhost"]
    assert "(403)" in as_account("drift", "tunnels").failures["localhost"]
    for job in reversed(jobs):
        run = as_account(job, job)
        assert (run.failures, len(statuses(run)["localhost"])) == ({}, 2)
    write = urllib3.PoolManager(ca_certs=str(sandbox.root / "pki/ca.crt")).request(
        "PATCH",
        f"{api.url}{ns.deployments}/web",
        body=b'{"spec": {"replicas": 0}}',
        headers={"Authorization": f"Bearer {token_of(api, 'proof')}", "Content-Type": "application/merge-patch+json"},
    )
    assert "may only make dry runs" in write.json()["message"]


def plain_run(inventory, folder, *arguments, **environment):
    """Returns the lines that a user sees who has changed none of Ansible's settings."""
    (folder / "hosts.json").write_text(json.dumps(inventory))
    (folder / "ansible.cfg").touch()
    own = {**os.environ, "ANSIBLE_CONFIG": str(folder / "ansible.cfg"), **environment}
    command = ["ansible-playbook", "-i", folder / "hosts.json", "keelson.cluster.reconcile", *arguments]
    done = subprocess.run(
        command, env=own, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    return done.stdout.splitlines()


def test_a_run_reads_at_a_glance(sandbox, fresh, ns, kms, cloudflare, zone, tmp_path):
    Namespace(fresh.plane.api, ns.name)
    kms.put("db", "dev", {"A": b"1"})
    entries = [{"name": f"db{number}", "namespace": ns.name, "path": "db", "env": "dev"} for number in range(20)]
    variables = {f"tunnel_{name}": value for name, value in login(cloudflare).items()}
    variables.update(
        tunnel_name="{{ inventory_hostname }}", tunnel_ingress=[], kms_endpoint=kms.endpoint, kms_secrets=entries
    )
    variables.update(audit_paths=[str(EXAMPLES / "manifests")], audit_packs=["schema"], kms_namespace=ns.name)
    inventory = {"clusters": {"hosts": {"prod": host(sandbox), "staging": host(fresh)}, "vars": variables}}
    entries.append({**entries[0], "name": "bad", "path": "nothing"})
    plan = plain_run(inventory, tmp_path, "--check", "--diff")
    assert {f"    created Secret {ns.name}/db0: keys added: A", "+  A: (hidden)"} <= set(plan)
    entries.pop()
    plain_run(inventory, tmp_path)

    quiet = plain_run(inventory, tmp_path, f"-ereconcile_metrics={tmp_path}/m.prom")
    assert (len(quiet) <= 60, [line for line in quiet if "skipping" in line]) == (True, []), "\n".join(quiet)
    brief = {"ANSIBLE_STDOUT_CALLBACK": "keelson.cluster.brief"}
    wrong = plain_run(
        inventory,
        tmp_path,
        f"-ekms_endpoint=127.0.0.1:{free_port()}",
        f"-ereconcile_metrics={tmp_path}/m.prom",
        **brief,
    )
    assert sum("20 items" in line for line in wrong) <= 2 < len(wrong) < 30, "\n".join(wrong)
    samples = dict(line.split() for line in (tmp_path / "m.prom").read_text().splitlines() if line[0] != "#")
    success, last, failures = (
        int(samples[f'keelson_reconcile_{name}{{cluster="prod",mode="run"}}'])
        for name in ("last_success_timestamp_seconds", "last_run_timestamp_seconds", "failures")
    )
    assert (0 < success < last, failures) == (True, 20)
