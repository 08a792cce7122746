"""A store for which we have no client: AWS Secrets Manager, through amazon.aws's lookup and the stand-in moto."""

import json
import secrets

import boto3
from moto.server import ThreadedMotoServer

from tests.sandbox.programs import install_collections
from tests.support.playbooks import run_playbook


def test_values_from_a_lookup(sandbox, ns):
    password = secrets.token_urlsafe()
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        url = "http://{}:{}".format(*server.get_host_and_port())
        login = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        store = boto3.client("secretsmanager", "eu-west-1", endpoint_url=url, **login)
        store.create_secret(Name="shop/db", SecretString=json.dumps({"PASSWORD": password}))

        def looked_up(name):
            return f"{{{{ lookup('amazon.aws.secretsmanager_secret', '{name}', endpoint_url='{url}') | from_json }}}}"

        entries = [{"name": name, "values": looked_up(f"shop/{name}")} for name in ("db", "missing")]
        environment = {name.upper(): value for name, value in login.items()}
        environment.update(AWS_REGION="eu-west-1", AWS_EC2_METADATA_DISABLED="true", KUBECONFIG=str(sandbox.admin_conf))
        environment["ANSIBLE_COLLECTIONS_PATH"] = str(install_collections())
        variables = {"kms_namespace": ns.name, "kms_secrets": entries}
        run = run_playbook("reconcile", variables=variables, environment=environment)
    finally:
        server.stop()
    assert ns.data("db") == {"PASSWORD": password.encode()}
    assert f"{ns.name}/missing: `values` is missing" in run.failures["localhost"]
    assert run.leaks({"password": password.encode()}) == []
