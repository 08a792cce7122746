"""The tutorial and the recipes, typed as they stand, on two real clusters and a real Vault."""

import os
import re
import secrets
import shutil
import subprocess
from base64 import b64decode
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.sandbox.awx import Awx
from tests.sandbox.cloudflare.connector import kubelet_with_connectors
from tests.sandbox.environment import CHECKOUT, EXAMPLES
from tests.sandbox.sandbox import Sandbox, fill_vault
from tests.support.awx import launch, set_up
from tests.support.release import SECOND_COMMIT, unpack

STEPS = ("connection", "audit", "secrets", "tunnels")


def merged_kubeconfig(**sandboxes):
    config = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
    for name, sandbox in sandboxes.items():
        own = yaml.safe_load((sandbox.root / "super-admin.conf").read_text())
        config["clusters"].append({**own["clusters"][0], "name": name})
        config["users"].append({**own["users"][0], "name": name})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    return yaml.safe_dump(config)


@pytest.fixture(scope="module")
def staging(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("staging")) as staging:
        staging.playbook("pki_bootstrap")
        staging.start_control_plane()
        yield staging


class Learner:
    """Types pages in a project of their own, with a namespace of their own in place of shop."""

    def __init__(self, folder, namespace, environment):
        self.folder, self.namespace, self.environment = folder, namespace, environment

    def save(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def attempt(self, script):
        command = ["bash", "-ec", script]
        return subprocess.run(command, cwd=self.folder, env=self.environment, input="", capture_output=True, text=True)

    def type(self, script):
        done = self.attempt(script)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def follow(self, path):
        page = path.read_text().partition("## Practising in the sandbox")[0]
        page = re.sub(r"shop(?=})|(?<=namespace: )shop", self.namespace, page)
        for prose, language, text in re.findall(r"(.*?)```(\w+)\n(.*?)```", page, re.DOTALL):
            if language == "sh":
                self.type(text)
            else:
                self.save(re.findall(r"(?:this as|In)\s+`(.+?)`", prose)[-1], text)

    def url_in(self, cluster):
        secret = cluster.plane.api.get(f"/api/v1/namespaces/{self.namespace}/secrets/database-url")
        return b64decode(secret["data"]["URL"]).decode()


@pytest.fixture
def learner(sandbox, staging, vault, cloudflare, zone, tmp_path):
    fill_vault(vault)
    vault.put("secret/shop/database", {"USERNAME": "shop", "PASSWORD": "p@ss word"})
    (tmp_path / "kubeconfig").write_text(merged_kubeconfig(prod=sandbox, staging=staging))
    environment = {key: value for key, value in os.environ.items() if key != "ANSIBLE_CONFIG"}
    environment.update(HOME=str(tmp_path), KUBECONFIG=str(tmp_path / "kubeconfig"))
    environment.update(VAULT_ADDR=vault.url, VAULT_TOKEN=vault.token)
    environment.update(CLOUDFLARE_API_TOKEN=cloudflare.token, CLOUDFLARE_ACCOUNT_ID=cloudflare.account)
    learner = Learner(tmp_path / "project", f"tutorial-{secrets.token_hex(3)}", environment)
    learner.save("group_vars/all.yml", f"tunnel_api_url: {cloudflare.api_url}")
    with ExitStack() as running:
        for cluster in (sandbox, staging):
            cluster.plane.api.delete("/api/v1/namespaces/kube-system/configmaps/keelson-hosts")
            running.enter_context(kubelet_with_connectors(cloudflare, cluster.plane.api, learner.namespace))
        yield learner


def test_the_tutorial_and_the_recipes(learner, sandbox, staging, vault, cloudflare):
    learner.follow(CHECKOUT / "docs/tutorial.md")
    assert learner.url_in(sandbox) == learner.url_in(staging) == "postgres://shop:p%40ss%20word@db/shop"
    guarded = sorted(app["domain"] for app in cloudflare.access.rows["apps"].values())
    assert guarded == ["admin-prod.example.com", "admin-staging.example.com"]
    assert 'failures{cluster="staging",mode="run"} 0' in (learner.folder / "keelson.prom").read_text()

    shutil.copy(EXAMPLES / "awx/reconcile.yml", learner.folder)
    credentials = {
        "kubeconfig": {"kubeconfig": Path(learner.environment["KUBECONFIG"]).read_text()},
        "Vault": {"address": vault.url, "token": vault.token},
        "Cloudflare": {"api_token": cloudflare.token, "account_id": cloudflare.account},
    }
    with Awx() as awx:
        awx.add("organizations", name="Default")
        assert set_up(awx).ok
        job = launch(awx, "reconcile", learner.folder, credentials, hosts=["staging"])
    steps = job.artifacts["keelson_staging_result"]["steps"]
    assert {name: step["status"] for name, step in steps.items()} == dict.fromkeys(STEPS, "ok")

    learner.follow(CHECKOUT / "docs/recipes.md")
    assert f":{vault.get('secret/shop/database')['PASSWORD']}@" in learner.url_in(staging)

    slip = learner.attempt("ansible-playbook keelson.cluster.audit -e audit_polices=policies")
    assert (slip.returncode, "Did you mean audit_policies?" in slip.stdout) == (2, True)
    learner.save("deploy/new.yml", "{apiVersion: v1, kind: Servcie, metadata: {name: a}}")
    check = learner.attempt("ansible-playbook keelson.cluster.audit")
    assert (check.returncode, "did you mean Service?" in check.stdout) == (2, True)


def test_the_last_releases_tutorial_runs_after_the_steps_of_the_changelog(learner, staging, vault, tmp_path):
    collection = unpack(tmp_path / "release", SECOND_COMMIT)
    today = learner.environment
    only_that = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "release"), "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false"}
    learner.environment = {**today, **only_that}
    learner.follow(collection / "docs/tutorial.md")
    assert staging.plane.api.get("/api/v1/namespaces/kube-system/configmaps/keelson-hosts") is None

    learner.environment = today
    learner.type("ansible-playbook keelson.cluster.prepare")
    summary = learner.type("./reconcile.sh")
    assert "secrets      ok       2 unchanged" in summary
    assert "tunnels      ok       8 unchanged" in summary
    vault.put("secret/shop/database", {"USERNAME": "shop", "PASSWORD": "next"})
    learner.type("./reconcile.sh")
    assert learner.url_in(staging) == "postgres://shop:next@db/shop"
