"""AWX's side, without an AWX: the real awx.awx loads a stand-in, and each template runs through ansible-runner."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.sandbox.api import ApiError
from tests.sandbox.awx import RECORDINGS, Awx, as_stored, recorded_writes
from tests.sandbox.environment import CHECKOUT, EXAMPLES
from tests.sandbox.vault import Vault
from tests.support.awx import WEBHOOK, injected, launch, notification, questions_of, set_up
from tests.support.identities import IDENTITY
from tests.support.modules import run_module
from tests.support.objects import token_of
from tests.support.playbooks import run_playbook

CREDENTIALS = {job: [job] for job in ("reconcile", "drift", "proof")}
CONSENT = re.compile(r"_(allow_(?!ed)|take_over|accept$|rejoin|break_lock|ignore_|drop_sans|replace_catch_all)")


def with_organizations(awx, *names):
    for name in names:
        organization = awx.add("organizations", name=name)
        for job in CREDENTIALS:
            awx.add("credentials", name=job, organization=organization["id"])
    return awx


@pytest.fixture(scope="module")
def awx():
    with with_organizations(Awx(), "Default", "Other") as awx:
        planned = set_up(awx, "--check", keelson_credentials=CREDENTIALS)
        assert (planned.failures, planned.changed, awx.writes) == ({}, ["localhost"], [])
        assert set_up(awx, keelson_credentials=CREDENTIALS).failures == {}
        yield awx


def test_the_stand_in_stores_what_the_recorded_awx_did():
    for write in (write for write in recorded_writes() if write["status"] == 201):
        stored = as_stored(write["path"].split("/")[3], write["body"])
        assert stored == {field: write["answer"][field] for field in stored}


def test_a_dry_run_after_the_first_finds_nothing_and_a_second_organization_takes_nothing(awx):
    before = json.loads(json.dumps([awx.rows, awx.linked]))
    other = {"keelson_organization": "Other", "keelson_image": "other:1", "keelson_credentials": CREDENTIALS}
    assert set_up(awx, **other).failures == {}
    assert {kind: awx.rows[kind][: len(rows)] for kind, rows in before[0].items()} == before[0]
    assert {path: awx.linked[path] for path in before[1]} == before[1]
    theirs = awx.rows["job_templates"][-2]
    assert awx.linked[f"{theirs['url']}credentials/"] == [awx.rows["credentials"][-1]["id"]]

    again = set_up(awx, "--check", keelson_credentials=CREDENTIALS)
    assert (again.failures, again.changed) == ({}, [])


def test_every_template_is_scheduled_reports_failures_and_names_what_exists(awx):
    templates = {row["name"]: row for row in awx.rows["job_templates"][:5]}
    sliced = [name for name, row in templates.items() if row["job_slice_count"] > 1]
    assert sliced == ["Keelson reconcile", "Keelson drift check"]
    by_hand = templates.pop("Keelson emergency sync")
    assert by_hand["id"] not in [row["unified_job_template"] for row in awx.rows["schedules"]]
    for name, template in templates.items():
        schedule = awx.named("schedules", name)
        assert re.fullmatch(r"DTSTART:\d{8}T\d{6}Z RRULE:FREQ=(MINUTE|HOUR|DAI)LY;INTERVAL=\d+", schedule["rrule"])
        assert schedule["enabled"] == bool(awx.linked[f"{template['url']}credentials/"]) == ("renewal" not in name)
        notifier = awx.named("notification_templates", "Keelson failures")
        assert awx.linked[f"{template['url']}notification_templates_error/"] == [notifier["id"]]
        assert (EXAMPLES / "awx" / template["playbook"]).exists()


@pytest.mark.parametrize(("name", "roles"), [("reconcile", ["kms", "tunnel"]), ("certificate renewal", ["pki"])])
def test_every_consent_can_be_given_at_launch_and_nothing_else_can_be_set(awx, name, roles):
    specs = [yaml.safe_load((CHECKOUT / f"roles/{role}/meta/argument_specs.yml").read_text()) for role in roles]
    variables = {name for spec in specs for entry in spec["argument_specs"].values() for name in entry["options"]}
    template = awx.named("job_templates", f"Keelson {name}")
    questions = questions_of(awx, template) - {"reconcile_clusters", "cluster_other_names"}
    assert set(filter(CONSENT.search, variables)) <= questions <= variables
    assert not template["ask_variables_on_launch"]


def test_a_job_with_no_artifacts_is_notified_as_before(awx):
    assert json.loads(notification(awx, None)) == {**WEBHOOK, "failures": {}}
    assert notification(awx, {}, "message") == f"Job #8 'Keelson drift check' failed: {WEBHOOK['url']}"


def test_the_pod_passes_restricted_pod_security_and_a_quota(awx, api, ns):
    home = f"/api/v1/namespaces/{ns.name}"
    api.patch(home, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    hard = {f"{bound}.{what}": "8Gi" for bound in ("requests", "limits") for what in ("cpu", "memory")}
    api.post(f"{home}/resourcequotas", {"metadata": {"name": "jobs"}, "spec": {"hard": hard}})
    api.patch(f"{home}/resourcequotas/jobs/status", {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}})

    api.post(f"{home}/serviceaccounts", {"metadata": {"name": "default"}})

    def create(spec):
        return api.post(f"{home}/pods", {"metadata": {"name": "job"}, "spec": spec})

    ours = yaml.safe_load(awx.named("instance_groups", "Keelson")["pod_spec_override"])["spec"]
    with pytest.raises(ApiError, match="violates PodSecurity"):
        create(yaml.safe_load((RECORDINGS / "pod.yml").read_text())["spec"])
    with pytest.raises(ApiError, match="failed quota"):
        create({**ours, "containers": [{**ours["containers"][0], "resources": {}}]})
    assert create(ours)["status"]["qosClass"] == "Burstable"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "volume").mkdir()
    shutil.copytree(EXAMPLES / "awx", tmp_path / "project")
    edit(tmp_path / "project/group_vars/all.yml", "/var/lib/keelson", str(tmp_path / "volume"))
    return tmp_path / "project"


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def set_for_all(project, **variables):
    with (project / "group_vars/all.yml").open("a") as file:
        yaml.safe_dump(variables, file)


@pytest.mark.usefixtures("connectors")
def test_the_cluster_templates(awx, project, sandbox, api, ns, vault, cloudflare, zone, adoption, tmp_path):
    web = (EXAMPLES / "manifests/web.yml").read_text()
    adoption.commit({"web.yml": web.replace("namespace: shop", f"namespace: {ns.name}")})
    ns.add_service()
    adoption.apply()
    adoption.roll_out("web")
    adoption.sync()
    run_module("cluster_prepare", kubeconfig=str(sandbox.admin_conf), accounts=["proof"], proof_namespaces=[ns.name])
    (project / "contracts").mkdir()
    (project / "contracts/shop.json").write_text(json.dumps(adoption.contract()))
    for file in ("clusters.yml", "group_vars/clusters.yml"):
        edit(project / file, "namespace: shop", f"namespace: {ns.name}")
    uid = api.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    edit(project / "clusters.yml", "00000000-0000-0000-0000-000000000001", uid)
    api.delete("/api/v1/namespaces/kube-system/configmaps/keelson-hosts")
    path = f"secret/{ns.name}/db"
    vault.put(path, {"A": "a-synced-value", **dict.fromkeys("BCD", "b")})
    entries = [{"name": "db", "namespace": ns.name, "path": path}]
    set_for_all(project, tunnel_api_url=cloudflare.api_url, kms_secrets=entries, kms_namespace=ns.name)
    planted = {"vault": vault.token.encode(), "token": cloudflare.token.encode(), "value": b"a-synced-value"}

    def job(name, account, **how):
        kubeconfig = yaml.safe_load(sandbox.admin_conf.read_text())
        kubeconfig["contexts"][0]["name"], kubeconfig["users"][0]["user"] = "prod", {"token": token_of(api, account)}
        credentials = {"kubeconfig": {"kubeconfig": yaml.safe_dump(kubeconfig)}, "KMS identity": IDENTITY}
        credentials["Vault"] = {"address": vault.url, "token": vault.token}
        credentials["Cloudflare"] = {"api_token": cloudflare.token, "account_id": cloudflare.account}
        run = launch(awx, name, project, credentials, **how)
        assert run.leaks(planted) == []
        return run

    assert "has drifted" in job("drift check", "drift", hosts=["prod"]).failures["prod"]
    assert job("reconcile", "reconcile", hosts=["prod"]).changed == ["prod"]
    assert ns.data("db")["A"] == b"a-synced-value"
    for hosts in (["prod"], ["staging"], []):
        assert job("drift check", "drift", hosts=hosts, reconcile_clusters="prod").ok

    vault.put(path, {"A": "a-synced-value"})
    emergency = {"reconcile_emergency_path": path, "reconcile_emergency_reason": "{{ 7*7 }}", "limit": "prod"}
    refused = job("emergency sync", "reconcile", **emergency)
    assert "kms_allow_key_loss" in json.loads(notification(awx, refused.artifacts))["failures"]["prod"]
    assert re.search(r" prod: .*kms_allow_key_loss", notification(awx, refused.artifacts, "message"))
    assert refused.artifacts["keelson_prod_result"]["status"] == "failed"
    allowed = job("emergency sync", "reconcile", **emergency, kms_allow_key_loss=f"{ns.name}/db")
    assert (allowed.failures, "{{ 7*7 }}" in allowed.stdout, set(ns.data("db"))) == ({}, True, {"A"})

    proof = job("adoption proof", "proof", limit="prod")
    assert proof.artifacts["keelson"]["prod"]["receipts"][0]["status"] == "verified"
    assert sorted(path.name for path in (tmp_path / "volume").glob("re*/*")) == ["7.html", "shop-7.json"]
    shutil.rmtree(tmp_path / "volume")
    assert "would die with this job's pod" in notification(
        awx, job("adoption proof", "proof", limit="prod").artifacts, "message"
    )
    assert not (tmp_path / "volume").exists()


@pytest.mark.parametrize("tls", [True, False])
def test_the_vault_credential(programs, awx, sandbox, ns, tmp_path, tls):
    with Vault(tmp_path, tls=tls).running() as vault:
        vault.put("secret/db", {"A": "a-synced-value"})
        if tls:
            role_id, secret = vault.new_app_role({"secret/data/db": "read"}).values()
            inputs = {"role_id": role_id, "secret_id": secret, "ca_cert": vault.ca_cert.read_text()}
        else:
            inputs = {"token": (secret := vault.token)}
        environment = injected(awx, tmp_path, {"Vault": {**inputs, "address": vault.url}})
        variables = {"kms_store": "vault", "kms_secrets": [{"name": "db", "namespace": ns.name, "path": "secret/db"}]}
        environment["K8S_AUTH_KUBECONFIG"] = str(sandbox.admin_conf)
        run = run_playbook("reconcile", variables={**variables, "kms_resources": False}, environment=environment)
    assert (run.failures, ns.data("db")) == ({}, {"A": b"a-synced-value"})
    assert run.leaks({"login": secret.encode()}) == []


def test_the_renewal_template(awx, project, tmp_path):
    components = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet")
    here = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": sys.executable}
    set_for_all(project, pki_root=f"{tmp_path}/{{{{ inventory_hostname }}}}", pki_ports=dict.fromkeys(components, 0))
    set_for_all(project, **here)
    assert run_playbook("pki_bootstrap", project / "hosts.yml").ok
    credentials = {"backup passphrase": {"passphrase": "a passphrase that AWX holds"}}
    refused = launch(awx, "certificate renewal", project, credentials)
    assert "is this job's own pod" in json.loads(notification(awx, refused.artifacts))["failures"]["vault.example.com"]

    # The same plugin under another of its names stands for SSH, which tests/interop covers.
    edit(project / "group_vars/all.yml", "connection: local", "connection: ansible.legacy.local")
    run = launch(awx, "certificate renewal", project, credentials, pki_break_lock="true", pki_timeout="90")
    assert (run.failures, len(list((tmp_path / "volume/backups").iterdir()))) == ({}, 1)
    assert run.leaks({"passphrase": b"a passphrase that AWX holds"}) == []


def test_ansible_builder_takes_the_execution_environment(project):
    subprocess.run(
        ["ansible-galaxy", "collection", "build", CHECKOUT], cwd=project, check=True, input=b"", capture_output=True
    )
    subprocess.run(
        ["ansible-builder", "create", "--output-filename=Containerfile"], cwd=project, check=True, capture_output=True
    )
    (wanted,) = yaml.safe_load((project / "context/_build/requirements.yml").read_text())["collections"]
    assert (project / "context" / wanted["name"].replace("/build", "_build")).is_file()
    containerfile = (project / "context/Containerfile").read_text()
    assert "COPY _build /build" in containerfile
    assert re.search(r"(?is)as builder\n.*helm@.*kustomize.*as final\n.*--from=builder /renderers", containerfile)
