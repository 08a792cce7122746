import pytest

from ansible_collections.keelson.cluster.plugins.module_utils.core.errors import KeelsonError
from ansible_collections.keelson.cluster.plugins.module_utils.kube.options import resolve

AWX = {
    "K8S_AUTH_HOST": "https://staging",
    "K8S_AUTH_API_KEY": "token",
    "K8S_AUTH_VERIFY_SSL": "True",
    "K8S_AUTH_SSL_CA_CERT": "/awx/ca",
}
POD = {"KUBERNETES_SERVICE_HOST": "10.96.0.1"}


def test_awx_injects_the_alias_spellings():
    found = resolve({}, {**AWX, **POD})
    assert (found.host, found.api_key, found.validate_certs, found.ca_cert) == (
        "https://staging",
        "token",
        True,
        "/awx/ca",
    )
    assert not found.uses_kubeconfig
    assert not found.is_in_pod


def test_the_name_beats_its_alias_and_the_task_beats_both():
    assert (
        resolve({}, {**AWX, "K8S_AUTH_VERIFY_SSL": "False", "K8S_AUTH_VALIDATE_CERTS": "true"}).validate_certs is True
    )
    assert resolve({"api_key": "mine"}, AWX).api_key == "mine"


@pytest.mark.parametrize("option", ["kubeconfig", "kubeconfig_content", "context", "host"])
def test_a_task_that_names_its_cluster_inherits_no_address_or_credentials(option):
    ambient = {**AWX, **POD, "K8S_AUTH_CONTEXT": "staging", "K8S_AUTH_CERT_FILE": "/c", "K8S_AUTH_PROXY": "http://p"}
    found = resolve({option: "prod"}, ambient)
    assert {found.host, found.context} <= {"prod", None}
    assert (found.api_key, found.validate_certs, found.ca_cert, found.client_cert) == (None, None, None, None)
    assert (found.is_in_pod, found.uses_kubeconfig, found.proxy) == (False, option != "host", "http://p")


def test_a_pod_uses_its_account_unless_a_kubeconfig_is_named():
    assert resolve({}, POD).is_in_pod
    assert not resolve({}, {**POD, "K8S_AUTH_KUBECONFIG": "/k"}).is_in_pod


def test_lists_and_proxy_headers_come_from_the_environment():
    found = resolve({}, {"K8S_AUTH_IMPERSONATE_GROUPS": "a, b", "K8S_AUTH_PROXY_HEADERS_USER_AGENT": "me"})
    assert (found.impersonate_groups, found.proxy_headers) == (("a", "b"), {"user_agent": "me"})


@pytest.mark.parametrize(
    ("params", "environ", "expected"),
    [
        ({"kubeconfig_content": ""}, AWX, "`kubeconfig_content` is empty"),
        ({"kubeconfig": "a", "kubeconfig_content": "b"}, {}, "not both"),
        ({}, {**AWX, "K8S_AUTH_VERIFY_SSL": "False"}, "accept this with `validate_certs: false`"),
        ({}, {"K8S_AUTH_VERIFY_SSL": "maybe"}, "K8S_AUTH_VERIFY_SSL must be true or false"),
    ],
)
def test_doubt_is_an_error(params, environ, expected):
    with pytest.raises(KeelsonError, match=expected):
        resolve(params, environ)
