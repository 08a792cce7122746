"""For the fault harness: a situation for each module that writes to a service, in several variants.

A world has a `module` with its `options`, the `secrets` that must not show, and `facts()`: its state, in terms that are
the same for every copy of it.
"""

import base64
import json
from contextlib import ExitStack

from tests.sandbox.cloudflare.server import FakeCloudflare
from tests.sandbox.kms import FakeKms
from tests.sandbox.vault import VaultProxy
from tests.support.identities import serve
from tests.support.modules import run_module
from tests.support.objects import RBAC
from tests.support.proxy import Proxy, RollingProxy
from tests.support.tunnels import NEXT_SECRET, SECRET, login, records, rules

OLD, NEW = b"the-value-from-before", b"the-value-from-now-on"


class World(ExitStack):
    secrets = {"old": OLD, "new": NEW}
    proxy_class = Proxy
    may_vanish = ()  # facts that are documented to be absent for a moment

    def __init__(self, ns, vault, variant):
        super().__init__()
        self.ns = ns
        self.kubernetes = self.enter_context(self.proxy_class(ns.api))
        self.cloudflare = self.enter_context(FakeCloudflare())
        self.kms = self.enter_context(FakeKms())
        self.vault, self.vault_proxy = vault, self.enter_context(VaultProxy(vault))
        self.connection = {"host": self.kubernetes.url, "request_timeout": 60}
        self.build(variant)

    def run(self, **more):
        return run_module(self.module, **{**self.options, **more})

    def use_vault(self, capabilities):
        """Returns the options of an AppRole's login, whose secret id joins the secrets that must not show."""
        login = self.vault.new_app_role({"secret/data/*": capabilities, "old/kv/*": capabilities})
        self.secrets = {**self.secrets, "secret id": login["vault_secret_id"].encode()}
        return {"store": "vault", "vault_addr": self.vault_proxy.url, "kms_timeout": 60, **login}

    def prepare(self, **more):
        result = self.run(**more)
        assert not result["failed"], result["msg"]


class Secrets(World):
    module, variants, may_vanish = "kms_secret_sync", ("plain", "bound", "inline", "vault"), ("Secret frozen",)
    proxy_class = RollingProxy

    def build(self, variant):
        ns, names = self.ns, ("rotated", "frozen", "gone")
        self.is_vault = variant == "vault"
        store = self.use_vault("read") if self.is_vault else serve(self.kms, variant.replace("inline", "sealed"))
        self.options = {**self.connection, **store, "namespace": ns.name}
        self.options.update(prune=True, allow_replace=True, allowed_paths={"*": "/"}, kms_timeout=60)
        for name in (*names, "new"):
            self.put(name, OLD)
        ns.add_secret("theirs", {"THEIRS": OLD})
        self.declare(variant, names)
        self.prepare()
        ns.api.patch(f"{ns.secrets}/frozen", {"immutable": True})
        container = {"name": "app", "image": "app", "envFrom": [{"secretRef": {"name": name}} for name in names[:2]]}
        template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}}
        metadata = {"name": "web", "annotations": {"keelson.cluster/auto-reload": "true"}}
        ns.api.post(
            ns.deployments,
            {"metadata": metadata, "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": template}},
        )
        for name in names[:2]:
            self.put(name, NEW)
        self.declare(variant, ("rotated", "frozen", "new"))

    def path(self, name):
        return f"secret/{self.ns.name}/{name}" if self.is_vault else name

    def put(self, name, value):
        if self.is_vault:
            self.vault.put(self.path(name), {"A": value.decode(), "B": "steady"})
        else:
            self.kms.put(name, "dev", {"A": value, "B": b"steady"})

    def declare(self, variant, names):
        if variant == "inline":
            entries = [{"name": name, "path": name, "env": "dev"} for name in names]
            merge = {"name": "theirs", "path": "rotated", "env": "dev", "merge": True}
            self.options.update(secrets=[*entries, merge], set_name="all")
            return
        existing = {item["metadata"]["name"] for item in self.ns.api.get(self.ns.kms_secrets)["items"]}
        for name in existing - set(names):
            self.ns.api.delete(f"{self.ns.kms_secrets}/{name}")
        for name in set(names) - existing:
            self.ns.add_kms_secret(name, self.kms.endpoint, scope={"secretsPath": self.path(name)})

    def facts(self):
        api, ns = self.ns.api, self.ns
        secrets = {item["metadata"]["name"]: item for item in api.get(ns.secrets)["items"]}
        seen = json.loads(
            api.get(f"{ns.deployments}/web")["metadata"]["annotations"].get("keelson.cluster/kms-seen", "{}")
        )
        facts = {f"Secret {name}": secret["data"] for name, secret in secrets.items()}
        for name in ("rotated", "frozen"):
            is_new = name in secrets and base64.b64decode(secrets[name]["data"]["A"]) == NEW
            revision = is_new and secrets[name]["metadata"]["annotations"]["keelson.cluster/revision"]
            facts[f"restarted for {name}"] = seen.get("entries", {}).get(f"Secret/{name}") == revision
        return facts


class Values(World):
    module, variants = "kms_secret", ("write", "delete")

    def build(self, variant):
        self.kms.put("app", "dev", {"KEPT": OLD, "CHANGED": OLD})
        wishes = {"values": {"CHANGED": NEW.decode(), "ADDED": NEW.decode()}, "generate": ["KEPT", "MADE"]}
        self.options = {**serve(self.kms, "signed"), "path": "app", "env": "dev", "kms_timeout": 60}
        self.options.update(wishes if variant == "write" else {"state": "absent", "keys": ["CHANGED", "NEVER"]})

    def facts(self):
        return {name: len(value) if name == "MADE" else value for name, value in self.kms.values["app", "dev"].items()}


class Rotation(World):
    module, variants = "kms_secret", ("bound", "secret", "old/kv")

    def build(self, variant):
        self.variant, self.path = variant, f"{variant}/{self.ns.name}"
        store = (
            {**serve(self.kms, "bound"), "kms_timeout": 60}
            if variant == "bound"
            else self.use_vault("read create update")
        )
        self.options = {**store, "path": self.path}
        self.prepare(values={"PASSWORD": OLD.decode(), "THEIRS": OLD.decode()})
        self.options.update(values={"ADDED": NEW.decode()}, generate=["PASSWORD"], rotation="Q1")

    def facts(self):
        if self.variant == "bound":
            stored = {name: value.decode() for name, value in self.kms.values[self.path, "default"].items()}
        else:
            stored = self.vault.get(self.path)
        return {name: len(value) if name == "PASSWORD" else value for name, value in stored.items()}


class Tunnel(World):
    module, variants = "cloudflare_tunnel", ("create", "change", "change local", "remove")

    def build(self, variant):
        self.zone = self.cloudflare.add_zone("example.com")
        self.secrets = {"old": SECRET.encode(), "new": NEXT_SECRET.encode(), "token": self.cloudflare.token.encode()}
        self.options = {
            **self.connection,
            **login(self.cloudflare),
            "name": "shop",
            "connector": {"namespace": self.ns.name},
            "wait": False,  # Each copy of a world must make the same requests, and a wait polls.
        }
        self.options.update(ingress=rules("kept.example.com", "old.example.com"), tunnel_secret=SECRET)
        self.options.update({"config_src": "local"} if "local" in variant else {})
        if variant != "create":
            self.prepare()
        if variant.startswith("change"):
            self.options.update(ingress=rules("kept.example.com", "new.example.com"), tunnel_secret=NEXT_SECRET)
        if variant == "remove":
            self.options.update(state="absent")

    def facts(self):
        tunnels, objects = self.cloudflare.tunnels.live, self.ns.connector()
        ids = {f"{tunnel.id}.cfargotunnel.com" for tunnel in tunnels}
        facts = {f"record {name}": content in ids for name, _type, content in records(self.zone)}
        facts.update(
            {f"tunnel {number}": tunnel.secret for number, tunnel in enumerate(tunnels)}, **dict.fromkeys(objects, True)
        )
        routes = json.dumps([tunnel.config for tunnel in tunnels] + [objects.get("ConfigMap", {}).get("data")])
        facts.update({f"route {name}": True for name in ("kept", "old", "new") if f"{name}.example.com" in routes})
        if "Secret" in objects:
            stored = b"".join(self.ns.data("shop-cf-tunnel").values())
            holds = [s for s in (SECRET, NEXT_SECRET) if any(s in text for text in _texts(stored))]
            facts["the connector's secret"] = holds
        return facts


class Prepare(World):
    module, variants = "cluster_prepare", ("install",)
    PATHS = (
        f"/apis/{RBAC}/v1/clusterrolebindings/keelson-audit",
        "/api/v1/namespaces/keelson-system/serviceaccounts/keelson-audit",
        f"/apis/{RBAC}/v1/clusterroles/keelson-audit",
    )

    def build(self, variant):
        self.options = {**self.connection, "accounts": ["audit"]}
        self.prepare()
        for path in self.PATHS[:2]:
            self.ns.api.delete(path)
        self.ns.api.patch(self.PATHS[2], {"rules": []})

    def facts(self):
        found = {path: self.ns.api.get(path) for path in self.PATHS}
        return {
            path: {key: value for key, value in obj.items() if key != "metadata"} for path, obj in found.items() if obj
        }


def _texts(stored):
    """A connector's secret lies in a JSON file, or in a token that is base64 of one."""
    yield stored.decode()
    if not stored.startswith(b"{"):
        yield base64.b64decode(stored).decode()


WORLDS = [(kind, variant) for kind in (Secrets, Values, Rotation, Tunnel, Prepare) for variant in kind.variants]
