import sys

import pytest

from ansible_collections.keelson.cluster.plugins.modules import kms_secret_sync
from tests.support.leaks import leaks
from tests.support.modules import run_module, run_module_apart

SECRET = "correct-horse-battery-staple"


def test_an_unexpected_error_is_located_but_not_quoted(monkeypatch):
    monkeypatch.setattr(kms_secret_sync, "run", lambda task: int(SECRET))
    result = run_module("kms_secret_sync")
    assert result["msg"].startswith("Unexpected ValueError at test_bridge.py:")
    assert not leaks(result, {"secret": SECRET.encode()})


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    message = run_module("pki_step", step="inspect")["msg"]
    assert "required Python library (PyYAML)" in message
    assert "requirements.txt" in message


@pytest.mark.parametrize("content", [{"users": [{"user": {"token": SECRET}}]}, f"users:\n- user:\n    token: {SECRET}"])
@pytest.mark.parametrize("also", [{}, {"misspelt": 1}])
def test_content_in_kubeconfig_is_refused_unseen(content, also):
    result = run_module("kms_secret_sync", kubeconfig=content, **also)
    assert ("misspelt" if also else "kubeconfig_content") in result["msg"]
    assert not leaks(result, {"token": SECRET.encode()})


@pytest.mark.parametrize(
    ("module", "options", "cause"),
    [
        ("kms_secret", {"path": "db", "values": {"A": SECRET}, "state": SECRET}, "value of state must be one of"),
        ("kms_secret_sync", {"api_key": SECRET, "kubeconfig": "/no/such/file"}, "/no/such/file"),
    ],
)
def test_a_secret_option_is_never_sent_back(module, options, cause):
    result = run_module_apart(module, **options)  # Ansible remembers secrets for the life of a process
    assert cause in result["msg"]
    assert not leaks(result, {"secret": SECRET.encode()})
