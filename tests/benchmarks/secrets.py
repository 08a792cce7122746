"""Unchanged Secrets of 20 keys: our whole playbook, with its KMS reads, beside kubernetes.core.k8s with none."""

import base64
import json
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import yaml

from tests.benchmarks.latency import delayed
from tests.benchmarks.measure import cluster, interleaved, module, playbook, ratio, require, show, with_peers
from tests.sandbox.kms import FakeKms
from tests.sandbox.vault import Vault
from tests.support.identities import serve
from tests.support.objects import Namespace


class IndexedKms(FakeKms):
    """Lists a path without scanning all the others, or we would measure the stand-in."""

    def _list_exact(self, request):
        return {"names": sorted(self.values[request.path, request.env])}


def random_values(count):
    rng = random.Random(count)
    return {f"app-{n}": {f"KEY_{k}": rng.randbytes(24).hex().encode() for k in range(20)} for n in range(count)}


class Load:
    def __init__(self, sandbox, kms, count):
        self.sandbox, self.kms, self.ns = sandbox, kms, Namespace(sandbox.plane.api, f"ours-{count}")
        self.values = random_values(count)
        for name, values in self.values.items():
            kms.put(f"{count}/{name}", "dev", values)
        with ThreadPoolExecutor(8) as pool:
            list(
                pool.map(
                    lambda n: self.ns.add_kms_secret(n, kms.endpoint, scope={"secretsPath": f"{count}/{n}"}),
                    self.values,
                )
            )
        self.first = self.ours(changed=True)

    def ours(self, *, changed=False, **more):
        self.kms.requests.clear()
        variables = {
            "kms_namespace": self.ns.name,
            "kms_endpoint": self.kms.endpoint,
            "kms_allowed_paths": {"*": ["/"]},
            "cluster_connection": {"kubeconfig": str(self.sandbox.admin_conf)},
            **more,
        }
        return playbook("keelson.cluster.reconcile", "-e", json.dumps(variables), changed=changed)

    def from_vault(self, vault):
        """Syncs the same values from Vault, with a token that cannot write, and returns the rerun."""
        ns = Namespace(self.ns.api, f"vault-{len(self.values)}")
        for name, values in self.values.items():
            vault.put(f"secret/{name}", {key: value.decode() for key, value in values.items()})
        variables = {
            "cluster_connection": {"kubeconfig": str(self.sandbox.admin_conf)},
            "kms_store": "vault",
            "kms_vault_addr": vault.url,
            "kms_vault_token": vault.new_token({"secret/data/*": "read"}),
            "kms_secrets": [{"name": name, "namespace": ns.name, "path": f"secret/{name}"} for name in self.values],
        }
        file = self.sandbox.folder / "vault.json"
        file.write_text(json.dumps(variables))
        playbook("keelson.cluster.reconcile", "-e", f"@{file}", changed=True)
        require(stored_in(ns) == stored_in(self.ns), "the Secrets from Vault differ")

        def rerun():
            log = self.sandbox.plane.audit_log
            start = log.stat().st_size
            cost = playbook("keelson.cluster.reconcile", "-e", f"@{file}", changed=False)
            require(b'"username":"kubernetes-admin"' not in log.read_bytes()[start:], "the rerun wrote to the cluster")
            return cost

        return rerun

    def module(self, generation):
        self.kms.requests.clear()
        options = {**serve(self.kms, generation), "min_generation": generation, "allowed_paths": {"*": "/"}}
        cost = module(
            "kms_secret_sync",
            self.sandbox.folder,
            kubeconfig=str(self.sandbox.admin_conf),
            namespace=self.ns.name,
            endpoint=self.kms.endpoint,
            **options,
        )
        self.kms.generation = "plain"
        require(json.loads(cost.output)["summary"]["unchanged"] == len(self.values), cost.output[:500])
        return cost

    def peer(self, *, in_a_loop):
        """Makes the same Secrets in a namespace of its own, and returns its rerun."""
        theirs, file = Namespace(self.ns.api, f"peer-{len(self.values)}"), self.sandbox.folder / "peer.json"
        secrets = [
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": name, "namespace": theirs.name},
                "data": {key: base64.b64encode(value).decode() for key, value in values.items()},
            }
            for name, values in self.values.items()
        ]
        arguments = {"kubeconfig": str(self.sandbox.admin_conf), "definition": "{{ item }}" if in_a_loop else secrets}
        task = {"kubernetes.core.k8s": arguments, **({"loop": secrets} if in_a_loop else {})}
        file.write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))
        playbook(file, changed=True, env=with_peers())
        require(stored_in(self.ns) == stored_in(theirs), "the Secrets differ")
        return lambda: playbook(file, changed=False, env=with_peers())


def declared_in(source, sandbox, vault, count):
    """Syncs from a file for each ten entries, or from `values`, and returns the rerun. Vault has the values already."""
    ns, values = Namespace(sandbox.plane.api, f"{source}-{count}"), dict(list(random_values(1000).items())[:count])
    variables = {"cluster_connection": {"kubeconfig": str(sandbox.admin_conf)}}
    entries = [{"name": name, "namespace": ns.name, "path": f"secret/{name}"} for name in values]
    if source == "files":
        for start in range(0, count, 10):
            document = {"version": 1, "secrets": entries[start : start + 10]}
            (sandbox.folder / f"{ns.name}-{start}.yml").write_text(yaml.safe_dump(document))
        variables.update(kms_store="vault", kms_vault_addr=vault.url, kms_vault_token=vault.token)
        variables["kms_files"] = [f"{sandbox.folder}/{ns.name}-*.yml"]
    else:
        variables["kms_secrets"] = [
            {"name": name, "namespace": ns.name, "values": {key: value.decode() for key, value in own.items()}}
            for name, own in values.items()
        ]
    (file := sandbox.folder / f"{ns.name}.json").write_text(json.dumps(variables))
    reconcile = partial(playbook, "keelson.cluster.reconcile", "-e", f"@{file}")
    reconcile(changed=True)
    return partial(reconcile, changed=False)


def stored_in(ns):
    return {secret["metadata"]["name"]: secret["data"] for secret in ns.api.get(ns.secrets)["items"]}


def run(folder):
    figures = {}
    with cluster(folder) as sandbox, IndexedKms() as kms, Vault(folder).running() as vault:
        for count in (50, 1000):
            load = Load(sandbox, kms, count)
            rerun_peer = load.peer(in_a_loop=count == 50)
            us, peer = interleaved(load.ours, rerun_peer)
            show(f"secrets, {count}", ours=us, k8s=peer, our_first_run=[load.first])
            figures[f"secrets_{count}"] = ratio(peer, us)

        us, peer = interleaved(load.from_vault(vault), rerun_peer)
        show("secrets, 1000, from Vault", ours=us, k8s=peer)
        figures["secrets_vault_1000"] = ratio(peer, us)

        for source in ("files", "values"):
            reruns = [declared_in(source, sandbox, vault, count) for count in (100, 1000)]
            usual, large = interleaved(*reruns)
            show(f"secrets, declared in {source}", of_100=usual, of_1000=large)

        runs = [partial(load.module, generation) for generation in ("plain", "sealed", "signed", "bound")]
        plain, sealed, signed, bound = interleaved(*runs, rounds=5)
        show("the module alone, 1000", plain=plain, sealed=sealed, signed=signed, bound=bound)
        figures.update(sealed_cost=ratio(sealed, plain), bound_cost=ratio(bound, plain))

        with delayed(kms.port, 0.02) as kms_port, delayed(sandbox.plane.port, 0.02) as api_port:
            far = {"kubeconfig": str(sandbox.admin_conf), "host": f"https://127.0.0.1:{api_port}"}
            from_afar = partial(load.ours, kms_endpoint=f"127.0.0.1:{kms_port}", cluster_connection=far)
            near, distant = interleaved(load.ours, from_afar)
        show("secrets, 1000", with_no_latency=near, with_20_ms_of_latency=distant)
        figures["latency_cost"] = ratio(distant, near)

        large = Load(sandbox, kms, 10_000)
        show("secrets, 10,000", ours_times_10=[large.ours()], its_first_run=[large.first])
    return figures
