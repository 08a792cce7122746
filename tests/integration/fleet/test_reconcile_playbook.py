"""The playbook and the modules' examples, with every event searched for secrets."""

import secrets
from functools import partial

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.filter import pki_flags
from ansible_collections.keelson.cluster.plugins.modules import (
    cloudflare_tunnel,
    cloudflare_tunnel_info,
    cluster_prepare,
)
from tests.sandbox.cloudflare.connector import kubelet_with_connectors
from tests.sandbox.environment import EXAMPLES
from tests.support.leaks import private_keys
from tests.support.playbooks import run_playbook
from tests.support.syncs import granted_to_role
from tests.support.tunnels import SECRET, login


def test_no_run_shows_a_secret_whether_it_passes_or_fails(sandbox, ns, kms):
    planted = {name: secrets.token_urlsafe().encode() for name in ("A", "B", "rotated", "old")}
    kms.put("db", "dev", {"A": planted["A"], "B": planted["B"]})
    ns.add_kms_secret("db", kms.endpoint)
    applied = {"kubectl.kubernetes.io/last-applied-configuration": planted["old"].decode()}
    ns.add_secret("db", {"A": planted["old"]}, {"annotations": applied})
    connection = {"kubeconfig_content": sandbox.admin_conf.read_text()}

    def reconcile(*arguments, **variables):
        return run_playbook(
            "reconcile",
            None,
            *arguments,
            variables={"cluster_connection": connection, **granted_to_role(kms), **variables},
        )

    runs = [reconcile(), reconcile("--check", kms_take_over=True), reconcile(kms_take_over="true"), reconcile()]
    assert [(run.ok, run.changed) for run in runs] == [
        (False, ["localhost"]),  # The refusal is written to the resource's status.
        (True, ["localhost"]),
        (True, ["localhost"]),
        (True, []),
    ]
    assert "+  B: (hidden)" in runs[1].stdout

    kms.put("db", "dev", {"A": planted["rotated"]})
    kms.intercept = lambda r: r.reply(2, {"error": planted["B"].decode()}) if r.name == "B" else None
    runs.append(reconcile())
    assert "failed to read 'B'" in runs[-1].failures["localhost"]
    assert [run.leaks({**planted, **private_keys(sandbox.root)}) for run in runs] == [[]] * 5


def test_as_an_awx_job_with_a_token_and_the_documented_rights(sandbox, api, ns, kms):
    kms.put("db", "dev", {"A": b"1"})
    ns.add_kms_secret("db", kms.endpoint)
    group = "secrets.lux.network"
    token = ns.token(
        ("", "secrets", "get list create update"),
        (group, "kmssecrets", "get list"),
        (group, "kmssecrets/status", "update"),
    )
    injected = {
        "K8S_AUTH_HOST": api.url,
        "K8S_AUTH_API_KEY": token,
        "K8S_AUTH_VERIFY_SSL": "True",
        "K8S_AUTH_SSL_CA_CERT": str(sandbox.root / "pki/ca.crt"),
    }
    run = run_playbook("reconcile", variables={"kms_namespace": ns.name, **granted_to_role(kms)}, environment=injected)
    assert (run.ok, ns.data("db"), ns.condition("db")["status"]) == (True, {"A": b"1"}, "True")
    assert run.leaks({"token": token.encode()}) == []


def test_a_sync_answers_alike_in_ansibles_process_and_as_a_module(sandbox, ns, kms):
    kms.put("db", "dev", {"A": b"1"})
    entries = [{"name": "db", "namespace": name, "path": "db", "env": "dev"} for name in (ns.name, "not-yet")]
    options = {"kubeconfig": str(sandbox.admin_conf), "endpoint": kms.endpoint, "secrets": entries}
    task = {"keelson.cluster.kms_secret_sync": options}
    tasks = [{**task, "register": "here"}, {**task, "register": "packed", "environment": {"ANY": "thing"}}]
    alike = [f"here.{key} == packed.{key}" for key in ("changed", "outcomes", "diff", "warnings")]
    run = run_playbook(
        [{"hosts": "localhost", "gather_facts": False, "tasks": [*tasks, {"assert": {"that": alike}}]}], None, "-C"
    )
    assert (run.ok, run.stdout.count("Using module file")) == (True, 1)


def test_text_from_the_cluster_is_never_evaluated(sandbox, ns, kms):
    ns.add_kms_secret("db", kms.endpoint, scope={"secretsPath": "{{ 7 * 191 }}"})
    tasks = [
        {"import_role": {"name": "keelson.cluster.kms"}, "ignore_errors": True},
        {"name": "Show", "debug": {"msg": "{{ kms_result.msg }}"}},
    ]
    defaults = {"group/keelson.cluster.kubernetes": {"kubeconfig": str(sandbox.admin_conf)}}
    run = run_playbook([{"hosts": "localhost", "gather_facts": False, "module_defaults": defaults, "tasks": tasks}])
    assert "path '{{ 7 * 191 }}'" in run.results("Show")["localhost"]["msg"]
    assert "`kms_allowed_paths`" in run.results("Show")["localhost"]["msg"]


@pytest.mark.parametrize("plugin", [cluster_prepare, pki_flags])
def test_the_documented_examples_run(plugin, sandbox):
    text = plugin.EXAMPLES.replace("/etc/kubernetes", str(sandbox.root))
    play = {"hosts": "localhost", "gather_facts": False, "tasks": yaml.safe_load(text)}
    run = run_playbook([play], environment={"KUBECONFIG": str(sandbox.admin_conf)})
    assert (run.ok, run.stats["ok"]) == (True, {"localhost": len(play["tasks"])})


@pytest.mark.parametrize(
    ("playbook", "inventory", "arguments", "expected"),
    [
        ("reconcile", {"web": {"hosts": {"web1": {}}}}, ["-l", "web1"], "No host of this run"),
        (
            "prepare",
            {"kube_control_plane": {"hosts": {"cp": {}}}, "web": {"hosts": {"web1": {}}}},
            ["-l", "web1"],
            "No host of this run",
        ),
        (
            "reconcile",
            {"all": {"hosts": {"prod": {"cluster_connection": {"context": "prod"}}}}},
            [],
            "Put prod in the group",
        ),
        (
            "reconcile",
            {"clusters": {"hosts": {"a": {}, "b": {"cluster_connection": {"context": "b"}}}}},
            [],
            "Set cluster_connection for a.",
        ),
    ],
)
def test_a_run_that_would_miss_its_cluster_fails(playbook, inventory, arguments, expected):
    run = run_playbook(playbook, inventory, *arguments)
    assert run.failures
    assert all(expected in message for message in run.failures.values())


def test_a_cluster_host_runs_on_the_controller_whatever_the_inventory_says_of_ssh_and_sudo(sandbox, ns, kms):
    kms.put("db", "dev", {"A": b"1"})
    ns.add_kms_secret("db", kms.endpoint)
    inventory = {
        "all": {
            "vars": {
                "ansible_become": True,
                "ansible_become_exe": "false",
                "ansible_become_user": "nobody",
                "ansible_connection": "none",
            }
        },
        "clusters": {"hosts": {"prod": {"cluster_connection": {"kubeconfig": str(sandbox.admin_conf)}}}},
    }
    inventory["clusters"]["vars"] = granted_to_role(kms)
    assert run_playbook("reconcile", inventory).changed == ["prod"]


def test_the_tunnel_step_and_examples_show_no_secret(sandbox, ns, cloudflare, zone, tmp_path):
    ns.add_service()
    example = (EXAMPLES / "tunnel.yml").read_text()
    variables = {**yaml.safe_load(example.replace("namespace: shop", f"namespace: {ns.name}")), "tunnel_secret": SECRET}
    variables.update({f"tunnel_{name}": value for name, value in login(cloudflare).items()})
    reconcile = partial(run_playbook, environment={"KUBECONFIG": str(sandbox.admin_conf)})
    runs = [
        reconcile("reconcile", None, "--tags", "tunnels", variables={**variables, **more})
        for more in (
            {"tunnel_wait": "maybe"},
            {"tunnel_wait": True, "tunnel_wait_timeout": 0.1},
            {"tunnel_resources": True, "tunnel_wait": False},
        )
    ]
    assert [run.ok for run in runs] == [False, False, True]
    assert runs[2].changed == []

    text = (cloudflare_tunnel_info.EXAMPLES + cloudflare_tunnel.EXAMPLES).replace(
        "namespace: shop", f"namespace: {ns.name}"
    )
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "vars": {"cloudflare_token": cloudflare.token, "cloudflare_account": cloudflare.account},
        "module_defaults": {"group/keelson.cluster.cloudflare": {"api_url": cloudflare.api_url}},
        "tasks": yaml.safe_load(text.replace("/etc/cloudflared", str(tmp_path))),
    }
    with kubelet_with_connectors(cloudflare, ns.api, ns.name):
        runs.append(reconcile([play]))
    assert (runs[-1].ok, [tunnel.name for tunnel in cloudflare.tunnels.live]) == (True, ["office"])
    planted = {tunnel.name: tunnel.secret.encode() for tunnel in cloudflare.tunnels.all.values()}
    assert [run.leaks({**planted, "token": cloudflare.token.encode()}) for run in runs] == [[]] * 4


def test_a_failed_step_does_not_stop_the_next(sandbox, ns, kms, cloudflare):
    ns.add_kms_secret("empty", kms.endpoint)
    variables = {f"tunnel_{name}": value for name, value in {**login(cloudflare), "name": "a", "ingress": []}.items()}
    run = run_playbook("reconcile", variables=variables, environment={"KUBECONFIG": str(sandbox.admin_conf)})
    assert (run.ok, len(cloudflare.tunnels.live)) == (False, 1)
