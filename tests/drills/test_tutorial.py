"""The tutorial and the recipes, typed as they stand, on two real clusters and a real Vault."""

import os
import re
import shutil
import subprocess
from base64 import b64decode

import yaml

from tests.sandbox.awx import Awx
from tests.sandbox.cloudflare.connector import kubelet_with_connectors
from tests.sandbox.environment import CHECKOUT, EXAMPLES
from tests.sandbox.sandbox import Sandbox, fill_vault
from tests.support.awx import launch, set_up

STEPS = ("connection", "audit", "secrets", "tunnels")


def merged_kubeconfig(**sandboxes):
    config = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
    for name, sandbox in sandboxes.items():
        own = yaml.safe_load((sandbox.root / "super-admin.conf").read_text())
        config["clusters"].append({**own["clusters"][0], "name": name})
        config["users"].append({**own["users"][0], "name": name})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    return yaml.safe_dump(config)


def follow_the_recipes(type_, save):
    page = (CHECKOUT / "docs/recipes.md").read_text()
    variables, rotation = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    save("group_vars/clusters/secrets.yml", variables)
    save("rotate.yml", rotation)
    for script in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        done = type_(script)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_tutorial(sandbox, vault, cloudflare, zone, tmp_path):
    project = tmp_path / "project"
    sandbox.plane.api.delete("/api/v1/namespaces/kube-system/configmaps/keelson-hosts")
    fill_vault(vault)
    vault.put("secret/shop/database", {"USERNAME": "shop", "PASSWORD": "p@ss word"})
    environment = {key: value for key, value in os.environ.items() if key != "ANSIBLE_CONFIG"}
    environment.update(
        HOME=str(tmp_path), KUBECONFIG=str(tmp_path / "kubeconfig"), VAULT_ADDR=vault.url, VAULT_TOKEN=vault.token
    )
    environment.update(CLOUDFLARE_API_TOKEN=cloudflare.token, CLOUDFLARE_ACCOUNT_ID=cloudflare.account)

    def save(name, text):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)

    def type_(script):
        return subprocess.run(
            ["bash", "-ec", script], cwd=project, env=environment, input="", capture_output=True, text=True
        )

    save("group_vars/all.yml", f"tunnel_api_url: {cloudflare.api_url}")
    (tmp_path / "staging").mkdir()
    with Sandbox(tmp_path / "staging") as staging:
        staging.playbook("pki_bootstrap")
        staging.start_control_plane()
        (tmp_path / "kubeconfig").write_text(merged_kubeconfig(prod=sandbox, staging=staging))
        page = (
            (CHECKOUT / "docs/tutorial.md")
            .read_text()
            .partition("## Practising in the sandbox")[0]
            .replace("shop}", "tutorial}")
            .replace("namespace: shop", "namespace: tutorial")
        )
        for prose, language, text in re.findall(r"(.*?)```(\w+)\n(.*?)```", page, re.DOTALL):
            if language == "sh":
                with (
                    kubelet_with_connectors(cloudflare, sandbox.plane.api, "tutorial"),
                    kubelet_with_connectors(cloudflare, staging.plane.api, "tutorial"),
                ):
                    done = type_(text)
                assert done.returncode == 0, done.stdout + done.stderr
            else:
                save(re.findall(r"this as\s+`(.+?)`", prose)[-1], text)
        for cluster in (sandbox, staging):
            url = cluster.plane.api.get("/api/v1/namespaces/tutorial/secrets/database-url")["data"]["URL"]
            assert b64decode(url) == b"postgres://shop:p%40ss%20word@db/shop"

        shutil.copy(EXAMPLES / "awx/reconcile.yml", project)
        credentials = {
            "kubeconfig": {"kubeconfig": (tmp_path / "kubeconfig").read_text()},
            "Vault": {"address": vault.url, "token": vault.token},
            "Cloudflare": {"api_token": cloudflare.token, "account_id": cloudflare.account},
        }
        with Awx() as awx:
            awx.add("organizations", name="Default")
            assert set_up(awx).ok
            job = launch(awx, "reconcile", project, credentials, hosts=["staging"])
        steps = job.artifacts["keelson_staging_result"]["steps"]
        assert {name: step["status"] for name, step in steps.items()} == dict.fromkeys(STEPS, "ok")

        follow_the_recipes(type_, save)
        url = staging.plane.api.get("/api/v1/namespaces/tutorial/secrets/database-url")["data"]["URL"]
        assert f":{vault.get('secret/shop/database')['PASSWORD']}@" in b64decode(url).decode()

    guarded = sorted(app["domain"] for app in cloudflare.access.rows["apps"].values())
    assert guarded == ["admin-prod.example.com", "admin-staging.example.com"]
    assert 'failures{cluster="staging",mode="run"} 0' in (project / "keelson.prom").read_text()
    slip = type_("ansible-playbook keelson.cluster.audit -e audit_polices=policies")
    assert (slip.returncode, "Did you mean audit_policies?" in slip.stdout) == (2, True)
    save("deploy/new.yml", "{apiVersion: v1, kind: Servcie, metadata: {name: a}}")
    check = type_("ansible-playbook keelson.cluster.audit")
    assert (check.returncode, "did you mean Service?" in check.stdout) == (2, True)
