"""The examples of the manual and of the plugins, with the sandbox's addresses and folders put in."""

import base64
import os
import re
import subprocess
import sys
import textwrap
from importlib import import_module

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.kms.templates.template import FUNCTION_NAMES
from tests.sandbox.environment import CHECKOUT, EXAMPLES
from tests.sandbox.sandbox import EXAMPLE_KEYS, fill_vault
from tests.support.identities import MNEMONIC
from tests.support.modules import run_module
from tests.support.objects import Namespace
from tests.support.pki_hosts import AUTHORITY, CONTROL_PLANE, ETCD, Fleet

COMPONENTS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"]


def blocks(page, language):
    text = (CHECKOUT / page if page.endswith(".md") else CHECKOUT / f"docs/{page}.md").read_text()
    return [textwrap.dedent(block) for block in re.findall(rf"```{language}\n(.*?) *```", text, re.DOTALL)]


class Reader:
    """Types what a page shows, in a folder of its own."""

    def __init__(self, folder, **environment):
        self.folder, self.environment, self.instead = folder, {**os.environ, "HOME": str(folder), **environment}, {}
        (folder / "examples").symlink_to(EXAMPLES)

    def adapt(self, text):
        for shown, own in self.instead.items():
            text = text.replace(shown, str(own))
        return text

    def save(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(self.adapt(text))

    def type(self, script):
        command = ["bash", "-ec", self.adapt(script)]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def tasks(self, *texts, **play):
        tasks = textwrap.indent("\n".join(texts), "    ")
        head = yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, **play}])
        self.save("play.yml", f"{head}  tasks:\n{tasks}")
        return self.type("ansible-playbook play.yml")


@pytest.fixture
def reader(sandbox, api, kms, vault, cloudflare, connectors, zone, tmp_path):
    if not api.get("/api/v1/namespaces/shop"):
        Namespace(api, "shop")
    sandbox.kubectl("apply", "-f", str(EXAMPLES / "manifests/00-shop.yml"))
    kms.subtree = True
    fill_vault(vault)
    for path, names in EXAMPLE_KEYS.items():
        kms.put(path, "prod", dict.fromkeys(names, b"some value"))
    config = yaml.safe_load(sandbox.admin_conf.read_text())
    config["contexts"][0]["name"] = config["current-context"] = "prod"
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    person = Reader(tmp_path, KUBECONFIG=str(tmp_path / "kubeconfig"), VAULT_ADDR=vault.url, VAULT_TOKEN=vault.token)
    person.instead = {
        "127.0.0.1:9999": kms.endpoint,
        "/etc/kubernetes": sandbox.root,
        "/var/lib/prometheus/node-exporter": tmp_path,
    }
    return person


def test_tasks(reader, api, cloudflare):
    api.post("/api/v1/namespaces/shop/secrets", {"metadata": {"name": "legacy"}, "stringData": {"A": "1"}})
    reader.save("shop.env", "DEBUG=0\n")
    plugins = [
        "modules.kms_secret",
        "modules.kms_secret_sync",
        "modules.kms_identity_info",
        "modules.cluster_info",
        "modules.pki_info",
        "lookup.kms",
        "filter.pki_paths",
    ]
    examples = [import_module(f"ansible_collections.keelson.cluster.plugins.{name}").EXAMPLES for name in plugins]
    pages = [
        *blocks("values", "yaml"),
        blocks("pki-renewal", "yaml")[1],
        blocks("tunnels", "yaml")[0],
    ]
    variables = {
        "kms_mnemonic": MNEMONIC,
        "cloudflare_token": cloudflare.token,
        "cloudflare_account": cloudflare.account,
    }
    defaults = {"group/keelson.cluster.cloudflare": {"api_url": cloudflare.api_url}}
    flags = yaml.safe_dump([{"debug": {"msg": blocks("pki", "jinja")[0]}}])
    assert "--client-cert-auth=true" in reader.tasks(*examples, *pages, flags, vars=variables, module_defaults=defaults)
    reader.save("luxfi.yml", blocks("luxfi", "yaml")[0].replace("name: database,", "name: from-luxfi,"))
    assert "1 created" in reader.type("ansible-playbook keelson.cluster.reconcile -e @luxfi.yml")
    reader.save("play.yml", blocks("connecting", "yaml")[0])
    reader.save("mnemonic.txt", MNEMONIC + "\n")
    reader.type(f"ansible-playbook play.yml\n{blocks('connecting', 'sh')[0]}{blocks('luxfi', 'sh')[0]}")


def test_the_readme_and_the_fleet(reader, cloudflare):
    reader.instead["examples/inventory.yml"] = f"examples/inventory.yml -e example_folder={reader.folder}"
    commands = "".join(blocks("README.md", "sh")).splitlines()
    reader.save("secrets.yml", blocks("README.md", "yaml")[0])
    reader.type("\n".join(line for line in commands if line.startswith("ansible-playbook")))  # test_release installs

    inventory = yaml.safe_load(blocks("reconcile", "yaml")[0])
    del inventory["clusters"]["hosts"]["staging"]  # test_fleet has a second cluster
    inventory["clusters"]["vars"].update(yaml.safe_load(blocks("kmssecret", "yaml")[1]))
    inventory["clusters"]["vars"].update(tunnel_api_url=cloudflare.api_url)
    reader.save("clusters.yml", yaml.safe_dump(inventory))
    reader.save("secrets/shop.yml", blocks("secrets", "yaml")[0])
    assert "Emergency: only secret/shop/database" in reader.type("".join(blocks("reconcile", "sh")))
    assert (reader.folder / "report.html").exists()


def test_the_pages_on_secrets_from_vault(reader, api, vault):
    def data(name):
        stored = api.get(f"/api/v1/namespaces/shop/secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in stored.items()}

    vault.put("secret/shop/database", {"USERNAME": "shop", "PASSWORD": "p@ss/w:rd#1"})
    vault.call("PUT", "sys/policies/acl/manual", {"policy": blocks("vault", "hcl")[0]})
    token = vault.call("POST", "auth/token/create", {"policies": ["manual"], "no_default_policy": True})
    reader.environment["VAULT_TOKEN"] = token["auth"]["client_token"]
    api.patch("/api/v1/namespaces/shop", {"metadata": {"labels": {"team": "shop"}}})
    reader.save("secrets/shop.yml", blocks("secrets", "yaml")[0])
    reader.save("secrets/mail.yml", blocks("templates", "yaml")[0])
    reader.type(blocks("secrets", "sh")[0])
    assert data("mail")["URL"].endswith("@mail:25")
    assert data("database-url") == {"URL": "postgres://shop:p%40ss%2Fw%3Ard%231@db/shop"}
    assert "registry.example.com" in data("registry")[".dockerconfigjson"]

    reader.save("resource.yml", blocks("kmssecret", "yaml")[0])
    reader.type(f"kubectl apply -f resource.yml\n{blocks('kmssecret', 'sh')[0]}kubectl delete -f resource.yml")
    assert data("orders") == {"PASSWORD": "p@ss/w:rd#1"}

    reader.environment["SHOP_REGION"] = "north"
    for block in (*blocks("secrets", "yaml")[1:], *blocks("vault", "yaml")):
        reader.save("entries.yml", f"{block}kms_store: vault\npayments_api_key: a-key\n")
        reader.type("ansible-playbook keelson.cluster.reconcile -e @entries.yml -e kms_take_over=true")
    assert data("payments") == {"API_KEY": "a-key", "REGION": "north"}
    assert data("web").keys() == {"DB_PASSWORD", "user", "password"}


def test_the_page_on_templates_lists_every_function():
    table = (CHECKOUT / "docs/templates.md").read_text().split("## Functions")[1].split("\n\n")[1]
    assert set(re.findall(r"`(\w+)`", table)) == FUNCTION_NAMES


def test_a_cloudflare_tunnel_resource(reader, sandbox, cloudflare, api):
    resource = yaml.safe_load(blocks("tunnels", "yaml")[1])
    own = Namespace(api, "manual")
    own.add_service(resource["spec"]["service"]["name"])
    own.add_secret(
        resource["spec"]["tokenSecretName"],
        {"token": cloudflare.token.encode(), "accountID": cloudflare.account.encode()},
    )
    reader.save("tunnel.yml", blocks("tunnels", "yaml")[1].replace("namespace: shop", "namespace: manual"))
    reader.type("kubectl apply -f tunnel.yml")
    result = run_module(
        "cloudflare_tunnel", resources=True, kubeconfig=str(sandbox.admin_conf), api_url=cloudflare.api_url
    )
    api.delete(own.tunnels)
    assert (result["failed"], len(cloudflare.tunnels.live)) == (False, 1), result.get("msg")


def test_the_pki_pages(tmp_path):
    reader = Reader(tmp_path)
    reader.instead = {
        "pki_rotate=ca,sa": "pki_rotate=etcd/ca,sa"
    }  # for `ca` an API server must answer: see test_quorum
    inventory = yaml.safe_load(blocks("pki", "yaml")[0])
    inventory["all"]["vars"].update(
        yaml.safe_load(blocks("pki", "yaml")[1]),
        ansible_become=False,
        ansible_connection="local",
        ansible_pipelining=True,
        ansible_python_interpreter=sys.executable,
        pki_root=f"{tmp_path}/{{{{ inventory_hostname }}}}",
        pki_ports=dict.fromkeys(COMPONENTS, 0),
        pki_actions=dict.fromkeys([*COMPONENTS, "kube-proxy"], ""),
    )
    reader.save("inventory.yml", yaml.safe_dump(inventory))
    reader.type("".join(block for page in ("pki", "pki-renewal", "pki-rotation") for block in blocks(page, "sh")))
    assert (tmp_path / "worker1/deploy.conf").exists()

    text = re.sub(r'"etcd:etcd"|deploy(?=})', f'"{os.getuid()}"', blocks("pki-renewal", "yaml")[0])
    options = {name.removeprefix("pki_"): value for name, value in yaml.safe_load(text).items()}
    Fleet(tmp_path / "more").add("cp", AUTHORITY, CONTROL_PLANE, ETCD, **options).run()
    assert (tmp_path / "more/cp/pki/etcd/server.key").stat().st_mode & 0o777 == 0o640


def test_the_audit_page(tmp_path):
    reader = Reader(tmp_path)
    (tmp_path / "deploy").symlink_to(EXAMPLES / "manifests")
    reader.type("".join([*blocks("audit", "sh"), *blocks("audit-rules", "sh")]))
    waived = run_module(
        "manifest_audit",
        paths=[str(EXAMPLES / "manifests")],
        packs=["best-practices"],
        fail_on="never",
        **yaml.safe_load(blocks("audit", "yaml")[0]),
    )
    assert not waived["failed"]


def test_every_link_leads_somewhere():
    for page in (CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")):
        for target, trust_root in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if trust_root:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert trust_root in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings], (
                    f"{page.name}: {trust_root}"
                )
