"""Whatever the world does to a sync, a green run leaves Secrets equal to one moment of the store, and in use.

A warning excuses nothing.
"""

from base64 import b64encode
from contextlib import nullcontext
from itertools import count
from threading import Lock

import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.consent import Consent
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.gate import Tags
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.run import Fleet, reconcile_cluster
from ansible_collections.keelson.cluster.plugins.module_utils.fleet.variables import check_variables
from ansible_collections.keelson.cluster.plugins.modules.kms_secret_sync import OPTIONS
from ansible_collections.keelson.cluster.plugins.plugin_utils.host_variables import role_variables
from tests.sandbox.kubelet import report
from tests.sandbox.webhook import webhook
from tests.support.identities import serve
from tests.support.modules import run_module
from tests.support.proxy import RollingProxy
from tests.support.schedules import CLOCK, CONTROLLER, SETTING, STORE, UPGRADE, at_requests, clock, schedules, skew

SLIP, HIDDEN, WEBHOOK, STALL = "misspelt variable", "hidden list", "webhook", "stalled rollout"
WEBHOOKS = [
    {"patch": [{"op": "add", "path": "/data/PASSWORD", "value": "b3RoZXI="}]},
    {"patch": [{"op": "add", "path": "/spec/template/metadata/annotations", "value": {}}], "resource": "deployments"},
    {"patch": None},
    {"patch": None, "resource": "deployments"},
]
PATHS = ("login", "server")
BAD_SETTINGS = [
    {"sources": [{"path": "misspelt"}]},
    {"keys": ["USER", "PASWORD"]},
    {"template": {"URL": "{{ .PASWORD }}"}},
    {"type": "kubernetes.io/tls"},
    {"rename": {"USER": "PASSWORD"}},
    {"namespace": "misspelt"},
]


class Store:
    """Two paths that one Secret draws on. `moments` lists all that they have held together."""

    def __init__(self, write):
        self._write, self._generations, self._lock = write, count(), Lock()
        self.moments = [{}]
        self.change("login")
        self.change("server")

    def change(self, path):
        with self._lock:
            keys = ("USER", "PASSWORD") if path == "login" else ("HOST", "PORT")
            values = dict.fromkeys(keys, f"generation-{next(self._generations)}".encode())
            self._write(path, values)
            self.moments.append({**self.moments[-1], **values})


def add_reader(ns):
    container = {"name": "app", "image": "app", "envFrom": [{"secretRef": {"name": "db"}}]}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}}
    metadata = {"name": "web", "annotations": {"keelson.cluster/auto-reload": "true"}}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    report(ns.api, ns.api.post(ns.deployments, {"metadata": metadata, "spec": spec}))
    return lambda: ns.api.get(f"{ns.deployments}/web")["spec"]["template"]


class OtherController:
    """Overwrites our Secret, deletes it, or replaces it by one of its own, just before one of our requests."""

    def __init__(self, ns, proxy, chance):
        self.ns, self.proxy, self.acted_at = ns, proxy, None
        self.its_data = None  # A hung webhook can refuse its Secret.
        self.deed = chance.choice(["write", "delete", "own"])
        proxy.seen.clear()
        proxy.intercept = at_requests({chance.randrange(6)}, self.act)

    def act(self):
        self.acted_at, path = len(self.proxy.seen) - 1, f"{self.ns.secrets}/db"
        if self.deed == "write":
            self.ns.api.patch(path, {"data": {"PASSWORD": b64encode(b"theirs").decode()}})
            return
        self.ns.api.delete(path)
        if self.deed == "own":
            owner = {"apiVersion": "example.com/v1", "kind": "Other", "name": "db", "uid": "1", "controller": True}
            self.ns.add_secret("db", {"THEIRS": b"theirs"}, {"ownerReferences": [owner]})
            self.its_data = self.ns.data("db")  # A webhook may have added to it.

    @property
    def came_after_our_last_look(self):
        """That is the sync's write, or its read if it had nothing to write. Pruning reads no data."""
        requests = [(number, one) for number, one in enumerate(self.proxy.seen) if "/secrets" in one.path]
        looks = [number for number, one in requests if one.is_write] or [number for number, _one in requests[:1]]
        return self.acted_at is not None and self.acted_at > max(looks)


class Controller:
    """Takes Ansible's place for the steps of `reconcile`."""

    def __init__(self, options):
        self.variables = {f"kms_{name.removeprefix('kms_')}": value for name, value in options.items()}
        self.variables["cluster_connection"] = {"host": self.variables.pop("kms_host")}

    def spoil_variables(self, faults, chance):
        (entry,) = self.variables["kms_secrets"]
        if SETTING in faults:
            entry.update(chance.choice(BAD_SETTINGS))
        if HIDDEN in faults:
            self.variables["kms_secrets"] = chance.choice([[], [{**entry, "name": "other"}]])
        if SLIP in faults:
            self.misspell(chance)

    def misspell(self, chance):
        name = chance.choice(["kms_secrets", "kms_set_name", "kms_prune", "kms_restart_timeout"])
        at = chance.randrange(len(name) - 3, len(name))
        slip = chance.choice([name.removeprefix("kms_"), name[:at] + name[at + 1 :], name[:at] + name[at - 1 :]])
        self.variables[slip] = self.variables.pop(name)

    def reconcile(self):
        self.variables.update(inventory_hostname="localhost", ansible_check_mode=False)
        reports = reconcile_cluster(self, self.variables, Tags(), Fleet((), {}, has_unseen_hosts=False))
        return [report.problem for report in reports if report.problem]

    def check_variables(self, plan):
        check_variables(self.variables, role_variables(), [step.role for step in plan.steps], Consent())

    def call(self, call):
        return run_module(call.role.module, **call.options(OPTIONS, self.variables))

    def show(self, report):
        pass


@pytest.fixture
def proxy(api):
    with RollingProxy(api) as server:
        yield server


def open_store(generation, ns, kms, vault, vault_proxy):
    """Returns the folder of its paths, the options that reach it, and the store."""
    if generation != "vault":
        return "app", serve(kms, generation), Store(lambda path, new: kms.put(f"app/{path}", "default", new))
    folder = f"secret/{ns.name}"
    store = Store(lambda path, new: vault.put(f"{folder}/{path}", {key: new[key].decode() for key in new}))
    return folder, {**vault.options, "vault_addr": vault_proxy.url}, store


@schedules([STORE, CONTROLLER, SETTING, CLOCK, UPGRADE, SLIP, HIDDEN, WEBHOOK, STALL], share=0.37)
def test_a_green_sync_holds_one_moment_of_the_store(
    sandbox, ns, proxy, kms, vault, vault_proxy, faults, chance, old_release, record_property
):
    generation = chance.choice(["plain", "signed"] if UPGRADE in faults else ["plain", "bound", "vault"])
    folder, login, store = open_store(generation, ns, kms, vault, vault_proxy)
    kms.subtree = True
    entry = {"name": "db", "namespace": ns.name, "sources": [{"path": f"{folder}/{path}"} for path in PATHS]}
    if UPGRADE in faults:  # That release had no `sources`.
        entry = {"name": "db", "namespace": ns.name, "path": "app", "env": "default", "recursive": True}
    options = {**login, "host": proxy.url, "secrets": [entry], "prune": True, "set_name": ns.name}
    if UPGRADE in faults:
        old_release.run("module", name="kms_secret_sync", options=options)
    else:
        run_module("kms_secret_sync", **options)
    pod_template = add_reader(ns)
    first_data, first_template = ns.data("db"), pod_template()
    assert first_data == store.moments[-1]
    store.change("login")
    if UPGRADE in faults:
        old_release.run_until_request(chance.randrange(8), proxy, "kms_secret_sync", options)

    start = len(store.moments) - 1
    if STORE in faults:
        moments = set(chance.sample(range(30), chance.choice([1, 3, 12, 30])))
        kms.intercept = vault_proxy.intercept = at_requests(moments, lambda: store.change(chance.choice(PATHS)))
    other = OtherController(ns, proxy, chance) if CONTROLLER in faults else None
    controller = Controller({**options, "restart_timeout": 0.3})
    controller.spoil_variables(faults, chance)
    proxy.crashes = STALL in faults
    admission = (
        webhook(ns.api, sandbox.root, ns.name, **chance.choice(WEBHOOKS)) if WEBHOOK in faults else nullcontext()
    )
    offset = skew(chance) if CLOCK in faults else 0
    with admission, clock(offset):
        now = kms.gate.clock
        kms.gate.clock = lambda: now() - offset
        problems = controller.reconcile()
        is_disturbed = other and other.acted_at is not None
        if problems and not other and chance.random() < 0.5:  # The next run on a schedule must not forget a failure.
            problems = controller.reconcile()
    record_property("ended", "red" if problems else "green")

    data = ns.data("db")
    assert "Unexpected" not in str(problems)
    if is_disturbed and other.deed == "own":
        assert data == other.its_data, "another controller's Secret was changed"
    if not is_disturbed and WEBHOOK not in faults:
        assert data in store.moments, "the Secret is lost, or mixes two moments"
    if HIDDEN in faults and is_disturbed and other.deed != "write":  # Nothing declares it, so nothing makes it again.
        assert [request.path for request in proxy.writes if request.method == "DELETE"] == [], "it passed the brake"
    elif not problems and not (other and other.came_after_our_last_look):
        assert data in store.moments[start:], "it is green with a stale Secret"
        assert pod_template() != first_template, "its reader keeps the old values"
        status = ns.api.get(f"{ns.deployments}/web")["status"]
        assert status["replicas"] == status["updatedReplicas"] == status["availableReplicas"], "its new pods are not up"
