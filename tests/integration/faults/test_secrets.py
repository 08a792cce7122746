"""Whatever the world does to a sync, a green run leaves Secrets equal to one moment of the store."""

from base64 import b64encode
from itertools import count
from threading import Lock

from tests.support.identities import serve
from tests.support.modules import run_module
from tests.support.schedules import CLOCK, CONTROLLER, SETTING, STORE, UPGRADE, at_requests, clock, schedules, skew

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
    ns.api.post(ns.deployments, {"metadata": metadata, "spec": spec})
    ns.api.patch(f"{ns.deployments}/web/status", {"status": {"replicas": 1, "readyReplicas": 1}})
    return lambda: ns.api.get(f"{ns.deployments}/web")["spec"]["template"]


class OtherController:
    """Overwrites our Secret, deletes it, or replaces it by one of its own, just before one of our requests."""

    def __init__(self, ns, proxy, chance):
        self.ns, self.proxy, self.acted_at = ns, proxy, None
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

    @property
    def came_after_our_last_look(self):
        """That is the sync's write, or its read if it had nothing to write. Pruning reads no data."""
        requests = [(number, one) for number, one in enumerate(self.proxy.seen) if "/secrets" in one.path]
        looks = [number for number, one in requests if one.is_write] or [number for number, _one in requests[:1]]
        return self.acted_at is not None and self.acted_at > max(looks)


@schedules([STORE, CONTROLLER, SETTING, CLOCK, UPGRADE], share=0.37)
def test_a_green_sync_holds_one_moment_of_the_store(
    ns, proxy, kms, vault, vault_proxy, faults, chance, old_release, record_property
):
    generation = chance.choice(["plain", "signed"] if UPGRADE in faults else ["plain", "bound", "vault"])
    if generation == "vault":
        folder, login = f"secret/{ns.name}", {**vault.options, "vault_addr": vault_proxy.url}
        store = Store(lambda path, new: vault.put(f"{folder}/{path}", {key: new[key].decode() for key in new}))
    else:
        folder, login = "app", serve(kms, generation)
        store = Store(lambda path, new: kms.put(f"app/{path}", "default", new))
    kms.subtree = True
    entry = {"name": "db", "namespace": ns.name, "sources": [{"path": f"{folder}/{path}"} for path in PATHS]}
    if UPGRADE in faults:  # That release had no `sources`.
        entry = {"name": "db", "namespace": ns.name, "path": "app", "env": "default", "recursive": True}
    options = {**login, "host": proxy.url, "secrets": [entry], "prune": True, "set_name": ns.name}
    pod_template = add_reader(ns)
    if UPGRADE in faults:
        old_release.run("module", name="kms_secret_sync", options=options)
    else:
        run_module("kms_secret_sync", **options)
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
    if SETTING in faults:
        entry.update(chance.choice(BAD_SETTINGS))
    offset = skew(chance) if CLOCK in faults else 0
    with clock(offset):
        now = kms.gate.clock
        kms.gate.clock = lambda: now() - offset
        result = run_module("kms_secret_sync", **options)
    record_property("ended", "red" if result["failed"] else "green")

    data = ns.data("db")
    assert "Unexpected" not in result.get("msg", "")
    if other and other.acted_at is not None and other.deed == "own":
        assert data == {"THEIRS": b"theirs"}, "another controller's Secret was changed"
    if not (other and other.acted_at is not None):
        assert data in store.moments, "the Secret is lost, or mixes two moments"
    if not result["failed"] and not (other and other.came_after_our_last_look):
        assert data in store.moments[start:], "it is green with a stale Secret"
        is_named = any("/web keeps its old values" in warning for warning in result["warnings"])
        assert pod_template() != first_template or is_named, "its reader keeps the old values in silence"
