"""For each field of a kubeconfig, the real API server must take us for the same user as it takes kubectl."""

import base64
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qs

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.kube.auth import login
from ansible_collections.keelson.cluster.plugins.module_utils.kube.client import connect
from ansible_collections.keelson.cluster.plugins.module_utils.kube.resources import Resource
from tests.sandbox.faulty_http import FaultyServer
from tests.sandbox.forward_proxy import ForwardProxy
from tests.sandbox.processes import free_port
from tests.support.leaks import leaks
from tests.support.modules import run_module

WHO_AM_I = Resource("authentication.k8s.io", "v1", "selfsubjectreviews", "SelfSubjectReview")
EXEC_VERSION = "client.authentication.k8s.io/v1"
REFUSED = "refused"
EXPIRED_TOKEN = "e30.eyJleHAiOjF9.x"
# It leads to this machine, yet Go does not count it as loopback, so the proxy variables apply to it.
NOT_LOOPBACK = "0.0.0.0"


def user_of(client):
    return client.create(WHO_AM_I, {"metadata": {"name": ""}})["status"]["userInfo"]


class Kubeconfigs:
    def __init__(self, sandbox, ns, folder):
        document = yaml.safe_load(sandbox.admin_conf.read_text())
        self.cluster, self.admin = document["clusters"][0]["cluster"], document["users"][0]["user"]
        self.port, self.folder, self.path = sandbox.plane.port, folder, folder / "config"
        self.tokens = [ns.token(), ns.token()]

    def write(self, user=None, **cluster):
        cluster = {name: value for name, value in {**self.cluster, **cluster}.items() if value is not None}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": self.admin if user is None else user}],
        }
        self.path.write_text(yaml.safe_dump(document))
        return str(self.path)

    def file(self, name, content):
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def pem(self, name):
        return base64.b64decode({**self.cluster, **self.admin}[f"{name}-data"])

    def plugin(self, status, version=EXEC_VERSION, **fields):
        """The plugin keeps what it was told in the file `told`."""
        answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
        told = "[sys.argv[1:], os.getenv('OWN'), json.loads(os.environ['KUBERNETES_EXEC_INFO'])]"
        script = f"import json, os, sys\njson.dump({told}, open({str(self.folder / 'told')!r}, 'w'))\nprint({answer!r})"
        (self.folder / self.file("plugin", f"#!{sys.executable}\n{script}")).chmod(0o755)
        return {"exec": {"apiVersion": EXEC_VERSION, "command": "./plugin", "interactiveMode": "Never", **fields}}

    def kubectl(self, **environ):
        command = ["kubectl", f"--kubeconfig={self.path}", f"--cache-dir={self.folder}", "auth", "whoami", "-ojson"]
        done = subprocess.run(command, env={**os.environ, **environ}, input="", capture_output=True, text=True)
        return REFUSED if done.returncode else json.loads(done.stdout)["status"]["userInfo"]

    def client(self, **environ):
        return connect({"kubeconfig": str(self.path), "request_timeout": 5}, {**os.environ, **environ}, read_only=False)

    def ours(self, **environ):
        try:
            with self.client(**environ) as client:
                return user_of(client)
        except KeelsonError:
            return REFUSED


@pytest.fixture
def configs(sandbox, ns, tmp_path):
    return Kubeconfigs(sandbox, ns, tmp_path)


ACCEPTED_USERS = {
    "an inline certificate": lambda c: c.admin,
    "a certificate in files": lambda c: {
        name: c.file(name, c.pem(name)) for name in ("client-certificate", "client-key")
    },
    "a token": lambda c: {"token": c.tokens[0]},
    "a token file with CRLF": lambda c: {"tokenFile": c.file("token", c.tokens[0] + "\r\n")},
    "a token and a token file": lambda c: {"token": c.tokens[0], "tokenFile": c.file("token", c.tokens[1])},
    "a token and a missing file": lambda c: {"token": c.tokens[0], "tokenFile": "gone"},
    "a token and a certificate": lambda c: {**c.admin, "token": c.tokens[0]},
    "impersonation": lambda c: {
        **c.admin,
        "as": "zoë",
        "as-uid": "1234",
        "as-groups": ["one", "two, three"],
        "as-user-extra": {"example.com/Scope%": ["a", "b"]},
    },
    "a plugin's token": lambda c: c.plugin({"token": c.tokens[0], "expirationTimestamp": "2999-01-01T00:00:00.5Z"}),
    "a plugin's certificate": lambda c: c.plugin(
        {"clientCertificateData": c.pem("client-certificate").decode(), "clientKeyData": c.pem("client-key").decode()}
    ),
    "a plugin and a token": lambda c: {**c.plugin({"token": c.tokens[0]}), "token": c.tokens[1]},
    "a plugin and a certificate": lambda c: {**c.plugin({"token": c.tokens[0]}), **c.admin},
}
REFUSED_USERS = {
    "an empty token file": lambda c: {"tokenFile": c.file("token", "\n")},
    "groups with no user": lambda c: {**c.admin, "as-groups": ["one"]},
    "a uid with no user": lambda c: {**c.admin, "as-uid": "1234"},
    "a plugin of another version": lambda c: c.plugin({"token": c.tokens[0]}, f"{EXEC_VERSION}beta1"),
    "a plugin with no credentials": lambda c: c.plugin({}),
    "a plugin that needs a terminal": lambda c: c.plugin({"token": c.tokens[0]}, interactiveMode="Always"),
    "azure": lambda c: {**c.admin, "auth-provider": {"name": "azure", "config": {"access-token": c.tokens[0]}}},
    "gcp": lambda c: {"auth-provider": {"name": "gcp", "config": {"access-token": c.tokens[0]}}},
    "a token that is a list": lambda c: {"token": [c.tokens[0]]},
}


@pytest.mark.parametrize("name", [*ACCEPTED_USERS, *REFUSED_USERS])
def test_a_user(configs, name):
    configs.write({**ACCEPTED_USERS, **REFUSED_USERS}[name](configs))
    ours = configs.ours()
    assert ours == configs.kubectl()
    assert (ours == REFUSED) == (name in REFUSED_USERS)


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
@pytest.mark.parametrize(
    ("fields", "is_accepted"),
    [
        ({"tls-server-name": "kubernetes.default"}, True),
        ({"tls-server-name": "other.example.com"}, False),
        ({"certificate-authority-data": None, "certificate-authority": "ca.crt"}, True),
        ({"certificate-authority-data": None, "insecure-skip-tls-verify": True}, True),
        ({"certificate-authority-data": None}, False),
        ({"disable-compression": True}, True),
        ({"proxy-url": "ftp://127.0.0.1"}, False),
    ],
)
def test_a_cluster(configs, fields, is_accepted):
    configs.file("ca.crt", b"# A comment, as in a bundle.\r\n" + configs.pem("certificate-authority"))
    configs.write(**fields)
    ours = configs.ours()
    assert (ours, ours != REFUSED) == (configs.kubectl(), is_accepted)


def test_a_plugin_is_told_what_kubectl_tells_it(configs):
    fields = {"args": ["a b"], "env": [{"name": "OWN", "value": "1"}], "provideClusterInfo": True}
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop"}}]
    cluster = {"extensions": extensions, "tls-server-name": "kubernetes"}
    configs.write(configs.plugin({"token": configs.tokens[0]}, **fields), **cluster)
    told = []
    for who_am_i in (configs.ours, configs.kubectl):
        assert who_am_i() != REFUSED
        told.append(json.loads((configs.folder / "told").read_text()))
    assert told[0] == told[1]


@pytest.mark.parametrize(
    ("host", "proxy_url", "environ", "expected_login"),
    [
        ("127.0.0.1", "http://me:p%40ss@PROXY", {}, "me:p@ss"),
        ("cluster.invalid", "socks5://PROXY", {}, ""),
        ("cluster.invalid", "socks5://me:p%40ss@PROXY", {}, "me:p@ss"),
        (NOT_LOOPBACK, "http://PROXY", {"NO_PROXY": "*"}, ""),
        ("127.0.0.1", None, {"HTTPS_PROXY": "http://PROXY"}, None),
        ("cluster.invalid", None, {"https_proxy": "me:pass@PROXY", "no_proxy": "uster.invalid"}, "me:pass"),
        (NOT_LOOPBACK, None, {"HTTP_PROXY": "http://PROXY", "ALL_PROXY": "http://PROXY"}, None),
        (NOT_LOOPBACK, None, {"HTTPS_PROXY": "http://PROXY", "NO_PROXY": "example.com, 0.0.0.0/8"}, None),
        (NOT_LOOPBACK, None, {"HTTPS_PROXY": "http://PROXY", "NO_PROXY": "0.0.0.0:1"}, ""),
    ],
)
def test_a_proxy(configs, host, proxy_url, environ, expected_login):
    with ForwardProxy(configs.port) as proxy:
        environ = {name: value.replace("PROXY", proxy.address) for name, value in environ.items()}
        cluster = {
            "tls-server-name": "kubernetes",
            "proxy-url": proxy_url and proxy_url.replace("PROXY", proxy.address),
        }
        configs.write(server=f"https://{host}:{configs.port}", **cluster)
        for who_am_i in (configs.kubectl, configs.ours):
            proxy.asked.clear()
            assert who_am_i(**environ)["username"] == "kubernetes-admin"
            assert proxy.asked == (set() if expected_login is None else {(host, expected_login)})


def test_a_token_file_is_read_again_after_a_401_and_after_a_while(configs, monkeypatch):
    monkeypatch.setattr(login, "_TOKEN_FILE_SECONDS", 0)
    configs.write({"tokenFile": configs.file("token", configs.tokens[0])})
    with configs.client() as client:
        first = user_of(client)
        configs.file("token", configs.tokens[1])
        assert user_of(client) == configs.kubectl() != first
    monkeypatch.undo()
    configs.file("token", "revoked")
    with configs.client() as client:
        configs.file("token", configs.tokens[0])
        assert user_of(client) == first


def test_a_plugin_runs_again_after_a_401_though_its_token_has_no_expiry(configs):
    configs.write(configs.plugin({"token": "revoked"}))
    with configs.client() as client:
        configs.plugin({"token": configs.tokens[0]})
        assert user_of(client) == configs.kubectl()


class IdentityProvider(FaultyServer):
    """Accepts each refresh token once, as Dex does. Its ID token is a service account's, which the cluster accepts."""

    def __init__(self, id_token):
        super().__init__()
        self.id_token, self.refreshes = id_token, 0

    def user(self, **config):
        usual = {"client-id": "kubectl", "id-token": EXPIRED_TOKEN, "idp-issuer-url": self.url}
        return {"auth-provider": {"name": "oidc", "config": {**usual, "refresh-token": self.current, **config}}}

    @property
    def current(self):
        return f"refresh-token-number-{self.refreshes}"

    def answer(self, request):
        headers = {"Content-Type": "application/json"}
        if request.method == "GET":
            return 200, json.dumps({"token_endpoint": f"{self.url}/token"}).encode(), headers
        form = parse_qs(request.body.decode())
        if (form.get("client_id"), form["refresh_token"]) != (["kubectl"], [self.current]):
            return 400, json.dumps({"error": "invalid_grant", "sent": form}).encode(), headers
        self.refreshes += 1
        tokens = {"access_token": "unused", "id_token": self.id_token, "refresh_token": self.current}
        return 200, json.dumps(tokens).encode(), headers


@pytest.fixture
def provider(configs):
    with IdentityProvider(configs.tokens[0]) as server:
        yield server


def test_refreshed_oidc_tokens_are_saved_as_kubectl_saves_them(configs, provider):
    users = []
    for who_am_i in (configs.kubectl, configs.ours):
        configs.write(provider.user())
        configs.path.chmod(0o640)
        users.append(who_am_i())
        saved = yaml.safe_load(configs.path.read_text())["users"][0]["user"]
        assert saved == provider.user(**{"id-token": provider.id_token})
        assert configs.path.stat().st_mode & 0o777 == 0o640
    assert users[0] == users[1] == configs.kubectl() != REFUSED
    assert provider.refreshes == 2


def test_runs_that_share_a_kubeconfig_spend_its_refresh_token_once(configs, provider):
    configs.write(provider.user())
    with ThreadPoolExecutor(6) as pool:
        assert REFUSED not in list(pool.map(lambda _: configs.ours(), range(6)))
    assert provider.refreshes == 1


@pytest.mark.parametrize("is_inline", [True, False])
def test_a_refresh_token_that_cannot_be_saved_is_warned_of(configs, provider, is_inline):
    before = Path(configs.write(provider.user())).read_text()
    options = (
        {"kubeconfig_content": before} if is_inline else {"kubeconfig": str(configs.path), "persist_config": False}
    )
    result = run_module("cluster_info", **options)
    assert "the new one was not saved" in result["warnings"][0]
    assert configs.path.read_text() == before


def test_each_failed_oidc_login_names_its_cause(configs, provider):
    causes = {
        "was already used": {"refresh-token": "a-spent-refresh-token"},
        "cannot be reached": {"idp-issuer-url": f"https://127.0.0.1:{free_port()}"},
        "no refresh-token": {"refresh-token": ""},
        "no JWT": {"id-token": "not-a-token-at-all"},
    }
    for cause, config in causes.items():
        result = run_module("cluster_info", kubeconfig=configs.write(provider.user(**config)))
        assert cause in result["msg"]
        assert not leaks(result, {"spent": b"a-spent-refresh-token", "current": provider.current.encode()})
