"""The Kubernetes client against the real API server."""

import json
import socket
import sys
import threading
from codecs import BOM_UTF8
from pathlib import Path

import pytest
import yaml

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.kube import client as kube
from ansible_collections.keelson.cluster.plugins.module_utils.kube import kubeconfig as kubeconfig_module
from ansible_collections.keelson.cluster.plugins.module_utils.kube.resources import NAMESPACES, SECRETS, Resource
from tests.sandbox.faulty_http import RESET, once
from tests.sandbox.processes import free_port, wait_until
from tests.support.modules import run_module
from tests.support.proxy import status

READER = ("", "secrets", "list")


def names(ns, environ=None, resource=SECRETS, **params):
    with kube.connect(params, environ or {}, read_only=True) as client:
        return [obj["metadata"]["name"] for obj in client.list_all(resource, ns.name)]


def error(*arguments, **params):
    with pytest.raises(KeelsonError) as raised:
        names(*arguments, **params)
    return str(raised.value)


@pytest.fixture
def ns(ns):
    ns.add_secret("seen", {})
    return ns


@pytest.fixture
def ca(sandbox):
    return str(sandbox.root / "pki/ca.crt")


@pytest.fixture
def kubeconfig(sandbox, tmp_path):
    """Writes admin.conf again, with another user or other top-level fields."""

    def write(user=None, name="config", **fields):
        document = {**yaml.safe_load(sandbox.admin_conf.read_text()), **fields}
        document["users"][0]["user"] = user or document["users"][0]["user"]
        (tmp_path / name).write_text(yaml.safe_dump(document))
        return str(tmp_path / name)

    return write


def plugin(script):
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", script]}
    }


def test_a_kubeconfig_by_path_content_or_variable(ns, sandbox, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert names(ns, kubeconfig=str(sandbox.admin_conf)) == ["seen"]
    assert names(ns, kubeconfig_content=sandbox.admin_conf.read_text()) == ["seen"]
    assert names(ns, {"KUBECONFIG": str(sandbox.admin_conf)}, context="kubernetes-admin@kubernetes") == ["seen"]
    assert list(tmp_path.iterdir()) == []  # no key is left in a temporary file


@pytest.mark.parametrize("saved", [lambda t: BOM_UTF8 + t.replace(b"\n", b"\r\n"), lambda t: b"---\n" + t + b"\n---\n"])
def test_a_kubeconfig_as_people_save_it(ns, sandbox, tmp_path, saved):
    (tmp_path / "config").write_bytes(saved(sandbox.admin_conf.read_bytes()))
    assert names(ns, kubeconfig=str(tmp_path / "config")) == ["seen"]


def test_the_first_kubeconfig_chooses_the_context_as_in_kubectl(ns, kubeconfig):
    other = {
        "current-context": "other",
        "contexts": [{"name": "other", "context": {"cluster": "other"}}],
        "clusters": [{"name": "other", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
    }
    assert names(ns, {"KUBECONFIG": f"/nonexistent:{kubeconfig()}:{kubeconfig(name='b', **other)}"}) == ["seen"]


def test_paths_are_relative_to_the_kubeconfig(ns, kubeconfig, tmp_path):
    (tmp_path / "token").write_text(ns.token(READER) + "\n")
    assert names(ns, kubeconfig=kubeconfig({"tokenFile": "token"})) == ["seen"]
    assert f"{tmp_path}/gone" in error(ns, kubeconfig=kubeconfig({"client-certificate": "gone", "client-key": "gone"}))


def test_what_awx_injects(ns, api, ca, sandbox):
    awx = {"K8S_AUTH_HOST": api.url, "K8S_AUTH_API_KEY": ns.token(READER) + "\n", "K8S_AUTH_SSL_CA_CERT": ca}
    assert names(ns, {**awx, "K8S_AUTH_VERIFY_SSL": "True"}) == ["seen"]
    elsewhere = {**awx, "K8S_AUTH_HOST": f"https://127.0.0.1:{free_port()}", "K8S_AUTH_API_KEY": "other"}
    assert names(ns, elsewhere, kubeconfig=str(sandbox.admin_conf)) == ["seen"]


def test_a_named_host_is_sent_no_ambient_credentials(ns, proxy, kubeconfig):
    names(ns, {"K8S_AUTH_API_KEY": "ambient", "KUBECONFIG": kubeconfig({"token": "ambient"})}, host=proxy.url)
    assert "Authorization" not in proxy.seen[0].headers


def test_unverified_tls_works_and_is_warned_of(ns, api):
    with (
        kube.connect(
            {"host": api.url, "api_key": ns.token(READER), "validate_certs": False}, {}, read_only=True
        ) as client,
        pytest.warns(match="Unverified"),
    ):
        assert client.list_all(SECRETS, ns.name)
    assert "is not verified" in client.warnings[0]


def test_a_client_certificate(ns, api, ca, sandbox):
    pair = sandbox.root / "pki/apiserver-kubelet-client"
    assert names(ns, host=api.url, ca_cert=ca, client_cert=f"{pair}.crt", client_key=f"{pair}.key") == ["seen"]


def test_a_pods_own_account(ns, sandbox, ca, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(ns.token(READER))
    (tmp_path / "ca.crt").write_bytes(Path(ca).read_bytes())
    monkeypatch.setattr(kubeconfig_module, "SERVICE_ACCOUNT", tmp_path)
    pod = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(sandbox.plane.port)}
    assert names(ns, {**pod, "KUBECONFIG": "/nonexistent"}) == ["seen"]
    (tmp_path / "token").unlink()
    assert names(ns, {**pod, "KUBECONFIG": str(sandbox.admin_conf)}) == ["seen"]


def test_a_credential_plugin(ns, kubeconfig):
    answer = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": ns.token(READER)},
    }
    assert names(ns, kubeconfig=kubeconfig(plugin(f"print({json.dumps(answer)!r})"))) == ["seen"]


def test_a_failed_or_stuck_plugin_is_named_and_not_quoted(ns, kubeconfig, capfd):
    message = error(ns, kubeconfig=kubeconfig(plugin("exit('hunter2')")))
    assert "credential plugin" in message
    assert "hunter2" not in message + "".join(capfd.readouterr())
    stuck = kubeconfig(plugin("import time; time.sleep(3)"))
    assert "no credentials within 0.5 s" in error(ns, kubeconfig=stuck, request_timeout=0.5)


def test_impersonation_and_a_token_each_beat_the_kubeconfigs_certificate(ns, sandbox, kubeconfig):
    assert "User 'eve' may not" in error(ns, kubeconfig=kubeconfig(), impersonate_user="eve")
    assert names(ns, kubeconfig=kubeconfig(), impersonate_user="eve", impersonate_groups=["a", "system:masters"])
    user = yaml.safe_load(sandbox.admin_conf.read_text())["users"][0]["user"]
    assert "User 'eve' may not" in error(ns, kubeconfig=kubeconfig({**user, "as": "eve"}))
    assert "may not list" in error(ns, kubeconfig=kubeconfig(), api_key=ns.token())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("users:\n- user: {token: hunter2\n  x: [", "is not YAML (line 3)"),
        ("hunter2", "is not a kubeconfig"),
        ("# nothing", "is missing or empty"),
        ("{contexts: [{name: a, context: {}}]}", "has no current context. Set `context` to one of: a."),
        ("{current-context: a, contexts: [{name: a, context: {cluster: c}}]}", "names no cluster"),
    ],
)
def test_a_broken_kubeconfig_is_explained_and_not_quoted(ns, content, expected):
    message = error(ns, kubeconfig_content=content)
    assert expected in message
    assert "hunter2" not in message


def test_each_refusal_says_what_to_do(ns, api, ca, sandbox):
    admin = {"kubeconfig": str(sandbox.admin_conf)}
    assert "does not accept our credentials (401)" in error(ns, host=api.url, ca_cert=ca, api_key="stale")
    assert f"may not list secrets in namespace {ns.name} (403)" in error(
        ns, host=api.url, ca_cert=ca, api_key=ns.token()
    )
    missing = Resource("absent.example", "v1", "widgets", "Widget")
    assert "does not serve widgets.absent.example v1. Install its CRD" in error(ns, resource=missing, **admin)
    assert "holds this cluster's CA" in error(ns, **admin, ca_cert=str(sandbox.root / "pki/etcd/ca.crt"))
    assert "CA is missing or not PEM" in error(ns, **admin, ca_cert="/nonexistent")
    down = f"https://127.0.0.1:{free_port()}"
    assert f"Cannot reach the API server at {down} (Connection refused)" in error(ns, host=down)
    assert "proxy must be a URL" in error(ns, host=api.url, proxy="127.0.0.1:1")
    assert "stray character" in error(ns, host=api.url, api_key="a\nb")


def test_pages_and_an_expired_list(ns, proxy, monkeypatch):
    monkeypatch.setattr(kube, "PAGE_SIZE", 2)
    for name in "abcd":
        ns.add_secret(name, {})
    proxy.intercept = once(status(410), lambda request: "continue" in request.query)
    assert names(ns, host=proxy.url) == [*"abcd", "seen"]
    assert len(proxy.seen) == 2 + 3


@pytest.mark.parametrize("fault", [status(429, Retry_After=1), status(500), (502, b"<html>", {}), status(503), RESET])
def test_a_passing_fault_is_retried(ns, proxy, fault):
    proxy.intercept = once(fault)
    assert names(ns, host=proxy.url) == ["seen"]
    assert len(proxy.seen) == 2


def test_a_wait_past_the_deadline_is_not_begun_and_later_requests_are_spared(proxy):
    proxy.intercept = lambda request: status(429, Retry_After=3600)
    with kube.connect({"host": proxy.url}, {}, read_only=True) as client:
        for expected in ("answered 429", "Did not try"):
            with pytest.raises(KeelsonError, match=expected):
                client.get(NAMESPACES, "", "default")
    assert [request.path for request in proxy.seen] == ["/api/v1/namespaces/default", "/version"]


def test_a_redirect_or_a_web_page_is_not_followed_or_believed(ns, proxy):
    proxy.intercept = lambda request: (302, b"", {"Location": f"{proxy.url}/login"})
    assert "answered 302" in error(ns, host=proxy.url)
    proxy.intercept = lambda request: (200, b"<html>", {})
    assert "does not answer like Kubernetes" in error(ns, host=proxy.url)
    assert len(proxy.seen) == 2


def test_a_read_only_client_cannot_write(ns, proxy):
    with kube.connect({"host": proxy.url}, {}, read_only=True) as client, pytest.raises(AssertionError):
        client.create(SECRETS, {"metadata": {"name": "a", "namespace": ns.name}})
    assert proxy.seen == []


def test_an_admission_warning_is_passed_on_without_the_secret(ns, api, sandbox):
    base = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}
    check = {"expression": "false", "messageExpression": "'it holds ' + object.data.A"}
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}}}
    policy = {"matchConstraints": {"resourceRules": [rule], **here}, "validations": [check]}
    api.post(f"{base}ies", {"metadata": {"name": ns.name}, "spec": policy})
    binding = {"policyName": ns.name, "validationActions": ["Warn"]}
    api.post(f"{base}ybindings", {"metadata": {"name": ns.name}, "spec": binding})
    secret = {"metadata": {"name": "new", "namespace": ns.name}, "data": {"A": "aHVudGVyMg=="}}
    with kube.connect({"kubeconfig": str(sandbox.admin_conf)}, {}, read_only=True) as client:
        wait_until(lambda: client.rehearse_create(SECRETS, secret) or client.warnings, "the policy to take effect")
        client.list_all(Resource("", "v1", "endpoints", "Endpoints"), ns.name)
    assert f"The admission policy {ns.name} warned when asked to create secrets new" in client.warnings[0]
    assert "aHVudGVyMg" not in client.warnings[0]
    assert "Endpoints is deprecated" in client.warnings[1]


def test_a_reply_that_trickles_ends_at_the_deadline(ns):
    over = threading.Event()

    def trickle():
        with listener.accept()[0] as stream:
            stream.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
            while not over.wait(0.05):
                stream.sendall(b" ")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        message = error(ns, host=f"http://127.0.0.1:{listener.getsockname()[1]}", request_timeout=0.5)
        over.set()
    assert "did not answer in time" in message


def test_no_credential_goes_to_a_server_without_tls_beyond_loopback(ns, proxy, kubeconfig):
    proxy.intercept = lambda request: status(401)
    # This address leads to our proxy, yet is not one of loopback.
    host = proxy.url.replace("127.0.0.1", "0.0.0.0")
    for login in ({"api_key": "a-token"}, {"kubeconfig": kubeconfig({"token": "a-token"})}):
        assert "we send no credentials over http" in error(ns, host=host, **login)
    assert {request.headers.get("Authorization") for request in proxy.seen} == {None}


def test_a_watch_reports_a_change_as_it_happens(ns, sandbox):
    with kube.connect({"kubeconfig": str(sandbox.admin_conf)}, {}, read_only=True) as client:
        events = client.watch(SECRETS, ns.name, 20)
        assert next(events)["object"]["metadata"]["name"] == "seen"
        ns.add_secret("new", {})
        assert next(events)["object"]["metadata"]["name"] == "new"


def test_a_host_without_the_library_is_served_too(ns, sandbox, monkeypatch):
    for library in ("kubernetes", "kubernetes.client", "urllib3", "requests"):
        monkeypatch.setitem(sys.modules, library, None)
    assert run_module("cluster_prepare", kubeconfig=str(sandbox.admin_conf))["summary"]["unchanged"] == 2
    assert "(kubernetes) is missing" in run_module("cluster_info", kubeconfig=str(sandbox.admin_conf))["msg"]
