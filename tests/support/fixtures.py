"""The fixtures of every test that needs the real API server."""

import secrets
from functools import partial

import pytest

from tests.sandbox.argocd import Adoption
from tests.sandbox.cloudflare.connector import kubelet_with_connectors
from tests.sandbox.kubelet import Kubelet
from tests.sandbox.programs import install_programs
from tests.sandbox.sandbox import Sandbox
from tests.sandbox.vault import Vault, VaultProxy
from tests.support.modules import run_module
from tests.support.objects import Namespace
from tests.support.proxy import Proxy
from tests.support.syncs import VALUES, granted


@pytest.fixture(scope="session")
def programs():
    install_programs()


@pytest.fixture(scope="session")
def sandbox(programs, tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox")) as running:
        running.playbook("pki_bootstrap")
        running.start_control_plane()
        running.playbook("prepare")
        yield running


@pytest.fixture(scope="session")
def api(sandbox):
    return sandbox.plane.api


@pytest.fixture(scope="session")
def vault(programs, tmp_path_factory):
    with Vault(tmp_path_factory.mktemp("vault")).running() as server:
        yield server


@pytest.fixture
def vault_proxy(vault):
    with VaultProxy(vault) as server:
        yield server


@pytest.fixture
def new_namespace(api):
    """Nothing finalises a namespace here, so the resources that a cluster-wide run would see are removed instead."""
    made = []

    def make(**labels):
        made.append(Namespace(api, f"test-{secrets.token_hex(4)}", **labels))
        return made[-1]

    yield make
    for namespace in made:
        api.delete(namespace.kms_secrets)
        api.delete(namespace.tunnels)
        for held in (api.get(namespace.tunnels) or {}).get("items", ()):
            api.patch(f"{namespace.tunnels}/{held['metadata']['name']}", {"metadata": {"finalizers": None}})


@pytest.fixture
def ns(new_namespace):
    return new_namespace()


@pytest.fixture
def adoption(sandbox, api, ns, tmp_path):
    with Adoption(api, sandbox.admin_conf, tmp_path, ns.name) as fixture:
        yield fixture


@pytest.fixture
def kubelet(api, ns):
    with Kubelet(api, ns.name) as player:
        yield player


@pytest.fixture
def connectors(cloudflare, api):
    """Every workload rolls out, and a tunnel's connector reaches the stand-in."""
    with kubelet_with_connectors(cloudflare, api) as kubelet:
        yield kubelet


@pytest.fixture
def proxy(api):
    with Proxy(api) as server:
        yield server


@pytest.fixture
def sync(proxy, ns):
    return partial(run_module, "kms_secret_sync", host=proxy.url, namespace=ns.name)


@pytest.fixture
def declare(ns, kms, sync):
    """Adds a KMSSecret, and has `sync` grant its host and its path."""
    sync.keywords.update(granted(kms))

    def add(name="db", values=VALUES, *, into=ns, **fields):
        kms.put(name, "dev", values)
        return into.add_kms_secret(name, kms.endpoint, **fields)

    return add
