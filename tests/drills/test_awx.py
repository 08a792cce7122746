"""AWX's side, without an AWX: the loader against awx.awx's argument specs, and each template through ansible-runner."""

import json
import os
import re
import shutil
import subprocess
import sys

import jinja2
import pytest
import yaml

from tests.sandbox.environment import CHECKOUT, EXAMPLES
from tests.sandbox.programs import install_collections
from tests.sandbox.vault import Vault
from tests.support.identities import IDENTITY, serve
from tests.support.modules import run_module
from tests.support.objects import token_of
from tests.support.playbooks import run_playbook

# Stands in for each awx.awx module: it validates as the real one would, and says what it was given.
RECORDER = """
import json, pathlib
from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        here = pathlib.Path(__file__)
        self.validate_argument_spec(json.loads(here.with_suffix(".json").read_text()))
        with here.with_name("calls").open("a") as calls:
            print(json.dumps([here.stem, self._task.args]), file=calls)
        return {"changed": True}
"""
CREDENTIALS = {job: [job] for job in ("reconcile", "drift", "proof")}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """What awx_setup would send, by module and name."""
    names = set(re.findall(r"awx\.awx\.(\w+):", (CHECKOUT / "playbooks/awx_setup.yml").read_text()))
    environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(install_collections())}
    command = ["ansible-doc", "--json", *(f"awx.awx.{name}" for name in names)]
    docs = json.loads(subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL))
    root = tmp_path_factory.mktemp("collections")
    (actions := root / "ansible_collections/awx/awx/plugins/action").mkdir(parents=True)
    for name in names:
        options = docs[f"awx.awx.{name}"]["doc"]["options"]
        spec = {
            key: {k: v for k, v in option.items() if k in ("type", "elements", "choices", "required")}
            for key, option in options.items()
        }
        (actions / f"{name}.json").write_text(json.dumps(spec))
        (actions / f"{name}.py").write_text(RECORDER)
    settings = {**yaml.safe_load((EXAMPLES / "awx/settings.yml").read_text()), "keelson_credentials": CREDENTIALS}
    run = run_playbook("awx_setup", variables=settings, environment={"ANSIBLE_COLLECTIONS_PATH": str(root)})
    assert run.ok, run.failures
    return {
        (module, given["name"]): given
        for module, given in map(json.loads, (actions / "calls").read_text().splitlines())
    }


def test_every_template_is_scheduled_reports_failures_and_names_what_exists(loaded):
    templates = {name: given for (module, name), given in loaded.items() if module == "job_template"}
    assert {name: given["job_slice_count"] > 1 for name, given in templates.items()} == {
        "Keelson reconcile": True,
        "Keelson emergency sync": False,
        "Keelson drift check": True,
        "Keelson adoption proof": False,
        "Keelson certificate renewal": False,
    }
    assert ("schedule", templates.pop("Keelson emergency sync")["name"]) not in loaded
    for name, given in templates.items():
        schedule = loaded["schedule", name]
        assert re.fullmatch(r"DTSTART:\d{8}T\d{6}Z RRULE:FREQ=(MINUTE|HOUR|DAI)LY;INTERVAL=\d+", schedule["rrule"])
        assert schedule["enabled"] == ("credentials" in given) == ("renewal" not in name)
        assert ("notification_template", *given["notification_templates_error"]) in loaded
        assert (EXAMPLES / "awx" / given["playbook"]).exists()
        assert (EXAMPLES / "awx" / loaded["inventory_source", given["inventory"]]["source_path"]).exists()


def injected(loaded, folder, credentials):
    """The environment that AWX makes from credentials of our types."""
    environment = {}
    for kind, inputs in credentials.items():
        definition = loaded["credential_type", f"Keelson {kind}"]
        assert inputs.keys() == {field["id"] for field in definition["inputs"]["fields"]}
        values, injectors = {**inputs, "tower": {"filename": folder / "injected"}}, definition["injectors"]
        if "file" in injectors:
            (folder / "injected").write_text(jinja2.Template(injectors["file"]["template"]).render(values))
        environment.update({name: jinja2.Template(text).render(values) for name, text in injectors["env"].items()})
    return environment


def launch(loaded, name, project, credentials, *, limit=None, only_host=None, **variables):
    """In a throwaway copy of the project, as in an execution pod. A slice's inventory has its own hosts alone."""
    template, pod = loaded["job_template", f"Keelson {name}"], project.with_name("pod")
    shutil.copytree(project, pod)
    inventory = pod / loaded["inventory_source", template["inventory"]]["source_path"]
    if only_host:
        groups = yaml.safe_load(inventory.read_text())
        groups["clusters"]["hosts"] = {only_host: groups["clusters"]["hosts"][only_host]}
        inventory.write_text(yaml.safe_dump(groups))
    assert template["ask_limit_on_launch"] or not limit
    flags = {"--tags": template["job_tags"], "--skip-tags": template["skip_tags"], "--limit": limit}
    arguments = [f"{flag}={value}" for flag, value in flags.items() if value]
    try:
        return run_playbook(
            template["playbook"],
            inventory,
            *arguments,
            *["--check"] * (template["job_type"] == "check"),
            project=pod,
            variables={**template["extra_vars"], "awx_job_id": 7, **variables},
            environment=injected(loaded, pod, credentials),
        )
    finally:
        shutil.rmtree(pod)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "volume").mkdir()
    shutil.copytree(EXAMPLES / "awx", tmp_path / "project")
    for file in (tmp_path / "project/inventory").iterdir():
        file.write_text(file.read_text().replace("/var/lib/keelson", str(tmp_path / "volume")))
    return tmp_path / "project"


@pytest.mark.usefixtures("connectors")
def test_the_cluster_templates(loaded, project, sandbox, api, ns, kms, cloudflare, zone, adoption, tmp_path):
    def own(text):
        return text.replace("namespace: shop", f"namespace: {ns.name}")

    adoption.commit({"web.yml": own((EXAMPLES / "manifests/web.yml").read_text())})
    ns.add_service()
    adoption.apply()
    adoption.roll_out("web")
    adoption.sync()
    run_module("cluster_prepare", kubeconfig=str(sandbox.admin_conf), accounts=["proof"], proof_namespaces=[ns.name])
    (project / "contracts").mkdir()
    (project / "contracts/shop.json").write_text(json.dumps(adoption.contract()))
    file, uid = project / "inventory/clusters.yml", api.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    file.write_text(own(file.read_text()).replace("00000000-0000-0000-0000-000000000001", uid))
    serve(kms, "signed")
    kms.put(ns.name, "dev", {"A": b"a-synced-value"})
    ns.add_kms_secret("db", kms.endpoint, scope={"secretsPath": ns.name})
    planted = {
        "mnemonic": IDENTITY["mnemonic"].encode(),
        "token": cloudflare.token.encode(),
        "value": b"a-synced-value",
    }

    def job(name, account, host="prod", **variables):
        kubeconfig = yaml.safe_load(sandbox.admin_conf.read_text())
        kubeconfig["contexts"][0]["name"], kubeconfig["users"][0]["user"] = "prod", {"token": token_of(api, account)}
        credentials = {"kubeconfig": {"kubeconfig": yaml.safe_dump(kubeconfig)}, "KMS identity": IDENTITY}
        credentials["Cloudflare"] = {"api_token": cloudflare.token, "account_id": cloudflare.account}
        variables.update(kms_endpoint=kms.endpoint, tunnel_api_url=cloudflare.api_url)
        is_sliced = loaded["job_template", f"Keelson {name}"]["job_slice_count"] > 1
        run = launch(loaded, name, project, credentials, **{"only_host" if is_sliced else "limit": host}, **variables)
        assert run.leaks(planted) == []
        return run

    assert "has drifted" in job("drift check", "drift").failures["prod"]
    assert (job("reconcile", "reconcile").failures, ns.data("db")) == ({}, {"A": b"a-synced-value"})
    assert [job("drift check", "drift", host, reconcile_clusters="prod").ok for host in ("prod", "staging")] == [
        True,
        True,
    ]
    questions = loaded["job_template", "Keelson emergency sync"]["survey_spec"]["spec"]
    assert "Emergency: only" in job("emergency sync", "reconcile", **{q["variable"]: ns.name for q in questions}).stdout
    assert job("adoption proof", "proof").artifacts["keelson"]["prod"]["receipts"][0]["status"] == "verified"
    assert sorted(path.name for path in (tmp_path / "volume").glob("*/*")) == ["7.html", "shop-7.json"]
    doomed = job("adoption proof", "proof", adoption_save_receipt="receipt.json")
    assert "would die with this job's pod" in doomed.stdout


@pytest.mark.parametrize("tls", [True, False])
def test_the_vault_credential(programs, loaded, sandbox, ns, tmp_path, tls):
    with Vault(tmp_path, tls=tls).running() as vault:
        vault.put("secret/db", {"A": "a-synced-value"})
        inputs = dict.fromkeys(("token", "role_id", "secret_id", "vault_namespace", "ca_cert"), "")
        if tls:
            role_id, secret_id = vault.new_app_role({"secret/data/db": "read"}).values()
            inputs.update(role_id=role_id, secret_id=secret_id, ca_cert=vault.ca_cert.read_text())
        else:
            inputs.update(token=vault.token)
        environment = injected(loaded, tmp_path, {"Vault": {**inputs, "address": vault.url}})
        variables = {"kms_store": "vault", "kms_secrets": [{"name": "db", "namespace": ns.name, "path": "secret/db"}]}
        environment["K8S_AUTH_KUBECONFIG"] = str(sandbox.admin_conf)
        run = run_playbook("reconcile", variables=variables, environment=environment)
    assert (run.failures, ns.data("db")) == ({}, {"A": b"a-synced-value"})
    assert run.leaks({"login": (inputs["token"] or inputs["secret_id"]).encode()}) == []


def test_the_renewal_template(loaded, project, tmp_path):
    components = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet")
    here = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": sys.executable}
    here.update(pki_root=f"{tmp_path}/{{{{ inventory_hostname }}}}", pki_ports=dict.fromkeys(components, 0))
    assert run_playbook("pki_bootstrap", project / "inventory/hosts.yml", variables=here).ok
    credentials = {"backup passphrase": {"passphrase": "a passphrase that AWX holds"}}
    assert "is this job's own pod" in launch(loaded, "certificate renewal", project, credentials, **here).stdout

    # The same plugin under another of its names stands for SSH, which tests/interop covers.
    run = launch(
        loaded, "certificate renewal", project, credentials, **{**here, "ansible_connection": "ansible.legacy.local"}
    )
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
    assert "COPY _build /build" in (project / "context/Containerfile").read_text()
    assert (project / "context" / wanted["name"].replace("/build", "_build")).is_file()
