"""Logins, mutual TLS and lasting faults, against the real Vault."""

import base64
import json
import socket
import ssl
import subprocess
import time
from functools import partial

import pytest
import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from tests.sandbox.faulty_http import once
from tests.sandbox.vault import refusal
from tests.sandbox.vault_cluster import RaftNode
from tests.support.modules import actions
from tests.support.syncs import assert_refused, converge

READER = {"secret/data/*": "read"}


@pytest.fixture
def read(sync, vault, ns):
    vault.put(f"secret/{ns.name}/db", {"A": "1"})
    return partial(sync, store="vault", secrets=[{"name": "db", "path": f"secret/{ns.name}/db"}], vault_addr=vault.url)


def entries(vault, ns, number):
    for name in range(number):
        vault.put(f"secret/{ns.name}/{name}", {"A": "1"})
    return [{"name": f"db{name}", "path": f"secret/{ns.name}/{name}"} for name in range(number)]


@pytest.mark.parametrize("uses", [1, 5])
def test_tokens_with_few_uses_are_replaced_and_a_policy_is_blamed_only_if_it_forbids(read, vault, ns, uses):
    login = vault.new_app_role({f"secret/data/{ns.name}/*": "read"}, token_num_uses=uses)
    result = read(secrets=[*entries(vault, ns, 30), {"name": "theirs", "path": "secret/theirs"}], **login)
    assert result["summary"]["created"] == 30, result["msg"]
    assert result["msg"].startswith(f"Secret {ns.name}/theirs: Vault at {vault.url} forbids us to read")


def test_a_role_that_is_bound_to_other_addresses_or_locked_is_said_to_be(read, vault, ns):
    for setting in ("token_bound_cidrs", "secret_id_bound_cidrs"):
        assert setting in read(**vault.new_app_role(READER, **{setting: ["192.0.2.0/24"]}), kms_timeout=0.2)["msg"]
    login = vault.new_app_role(READER)
    for _attempt in range(5):
        assert "is wrong" in read(**{**login, "vault_secret_id": "wrong"})["msg"]
    assert "The role is locked" in read(**login)["msg"]


def test_a_standby_that_lags_behind_the_login_is_waited_for(read, vault, vault_proxy):
    lagging = iter(range(4))
    vault_proxy.intercept = lambda request: (
        refusal(403) if request.method == "GET" and next(lagging, None) is not None else None
    )
    assert actions(read(vault_addr=vault_proxy.url, **vault.new_app_role(READER))) == {"db": "created"}


def test_retry_after_is_obeyed(read, vault, vault_proxy, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    vault_proxy.intercept = once((429, b"{}", {"Retry-After": "17"}))
    assert not read(vault_addr=vault_proxy.url, vault_token=vault.token)["failed"]
    assert 17 in pauses


def test_a_server_that_never_answers_is_asked_twice_for_any_number_of_entries(read, ns):
    many = [{"name": f"db{number}", "path": f"secret/{number}"} for number in range(40)]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        result = read(secrets=many, vault_addr=address, vault_token="any", kms_timeout=0.3)
        silent.setblocking(False)
        for _connection in range(2):
            silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert result["msg"].startswith("40 items")
    assert "did not answer within 0.3 s" in result["msg"]


def test_a_proxy_that_has_its_own_token_needs_no_login(read, vault, vault_proxy, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    vault_proxy.intercept = lambda request: request.headers.update({"X-Vault-Token": vault.token})
    assert actions(read(vault_addr=vault_proxy.url)) == {"db": "created"}


def test_each_variable_of_openbao_beats_vaults(read, vault, monkeypatch):
    for name, value in {"ADDR": vault.url, "TOKEN": vault.token}.items():
        monkeypatch.setenv(f"VAULT_{name}", "not this one")
        monkeypatch.setenv(f"BAO_{name}", value)
    assert actions(read(vault_addr=None)) == {"db": "created"}


def test_a_name_that_ends_in_a_space_is_read_by_recursive(read, vault, ns):
    vault.put(f"secret/{ns.name}/more%20", {"B": "2"})
    converge(read, vault_token=vault.token, secrets=[{"name": "db", "path": f"secret/{ns.name}", "recursive": True}])
    assert ns.data("db") == {"A": b"1", "B": b"2"}


def test_a_ci_job_logs_in_with_its_jwt(read, vault, ns):
    def encoded(data):
        return base64.urlsafe_b64encode(data if isinstance(data, bytes) else json.dumps(data).encode()).rstrip(b"=")

    key = ed25519.Ed25519PrivateKey.generate()
    public = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    signed = (
        encoded({"alg": "EdDSA"})
        + b"."
        + encoded({"sub": "ci", "aud": "vault", "iat": int(time.time()), "exp": int(time.time()) + 600})
    )
    vault.call("POST", "sys/auth/jwt", {"type": "jwt"})
    vault.call("POST", "auth/jwt/config", {"jwt_validation_pubkeys": public.decode(), "jwt_supported_algs": "EdDSA"})
    role = {"role_type": "jwt", "user_claim": "sub", "bound_audiences": "vault"}
    vault.call("POST", "auth/jwt/role/ci", {**role, "token_policies": [vault.policy(READER)]})
    login = {"vault_auth_method": "jwt", "vault_role": "ci"}
    assert_refused(read, ns, "`vault_jwt` is empty", **login)
    assert_refused(read, ns, "refused our jwt login", **login, vault_jwt=(signed + b".AAAA").decode())
    converge(read, **login, vault_jwt=(signed + b"." + encoded(key.sign(signed))).decode())


def test_mutual_tls_with_the_variables_of_the_vault_command_and_the_certificate_login(
    sync, ns, sandbox, tmp_path, monkeypatch
):
    pki, client = sandbox.root / "pki", sandbox.root / "pki/apiserver-etcd-client"
    tls = {"tls_cert_file": f"{pki}/apiserver.crt", "tls_key_file": f"{pki}/apiserver.key"}
    tls.update(tls_require_and_verify_client_cert=True, tls_client_ca_file=f"{pki}/etcd/ca.crt")
    vault = RaftNode(tmp_path / "vault", "127.0.0.2", tls)  # Its certificate lacks that address.
    context = ssl.create_default_context(cafile=pki / "ca.crt")
    context.load_cert_chain(f"{client}.crt", f"{client}.key")
    vault.pool = urllib3.PoolManager(ssl_context=context, server_hostname="kubernetes", retries=False)
    (tmp_path / "cas").mkdir()
    (tmp_path / "cas/any-name").write_bytes((pki / "ca.crt").read_bytes())
    sync = partial(sync, store="vault", secrets=[{"name": "db", "path": "secret/db"}])
    vault.start()
    try:
        vault.initialise()
        vault.put("secret/db", {"A": "1"})
        monkeypatch.setenv("VAULT_ADDR", vault.url)
        monkeypatch.setenv("VAULT_TOKEN", vault.token)
        for variables, cause in (
            ({"VAULT_CAPATH": f"{tmp_path}/cas"}, "holds its CA"),
            ({"VAULT_TLS_SERVER_NAME": "kubernetes"}, "set `vault_tls_server_name`"),
            ({"VAULT_CLIENT_CERT": f"{client}.crt", "VAULT_CLIENT_KEY": f"{client}.key"}, "wants a client certificate"),
        ):
            assert subprocess.run(["vault", "kv", "get", "secret/db"], capture_output=True).returncode
            assert_refused(sync, ns, cause)
            for name, value in variables.items():
                monkeypatch.setenv(name, value)
        subprocess.run(["vault", "kv", "get", "secret/db"], capture_output=True, check=True)
        converge(sync)

        vault.call("POST", "sys/auth/cert", {"type": "cert"})
        trusted = {"certificate": (pki / "etcd/ca.crt").read_text(), "token_policies": [vault.policy(READER)]}
        vault.call("POST", "auth/cert/certs/sync", trusted)
        monkeypatch.setenv("VAULT_TOKEN", "not this one")
        assert_refused(sync, ns, "refused our cert login", vault_auth_method="cert", vault_role="other")
        assert actions(sync(vault_auth_method="cert", vault_role="sync")) == {"db": "unchanged"}
    finally:
        vault.stop()
