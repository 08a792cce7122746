"""Each case is a reason why we read kubeconfigs ourselves. One that fails means that the library has caught up."""

import os

import pytest
from kubernetes import config

from tests.integration.kube.test_kubeconfig_like_kubectl import (
    ACCEPTED_USERS,
    REFUSED,
    REFUSED_USERS,
    WHO_AM_I,
    Kubeconfigs,
)

CASES = [
    "impersonation",
    "a token and a token file",
    "a token file with CRLF",
    "azure",
    "a plugin that needs a terminal",
]


def user_by_the_library(path):
    url = f"/apis/{WHO_AM_I.group}/v1/{WHO_AM_I.plural}"
    try:
        with config.new_client_from_config(path) as client:
            request = client.param_serialize("POST", url, body={}, auth_settings=["BearerToken"])
            return client.call_api(*request).response.json()["status"]["userInfo"]
    except (ValueError, TypeError):
        return REFUSED


@pytest.fixture
def configs(sandbox, ns, tmp_path):
    return Kubeconfigs(sandbox, ns, tmp_path)


@pytest.mark.parametrize("name", ["a token", *CASES])
def test_the_library_is_another_user_than_kubectl(configs, name):
    path = configs.write({**ACCEPTED_USERS, **REFUSED_USERS}[name](configs))
    assert (user_by_the_library(path) != configs.kubectl()) == (name in CASES)


def test_only_the_library_leaves_the_clients_key_in_a_file(configs, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", os.fspath(scratch))
    monkeypatch.setattr(config.kube_config, "_temp_files", {})  # It would reuse the file of an earlier test.

    def has_key():
        return any(b"PRIVATE KEY" in file.read_bytes() for file in scratch.iterdir())

    path = configs.write()
    assert configs.ours() == configs.kubectl()
    assert not has_key()
    user_by_the_library(path)
    assert has_key()
