"""Runs a kubeconfig's credential plugin. Its output is never shown, since either stream can hold a token."""

from __future__ import annotations

import base64
import json
import math
import re
from datetime import datetime
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.programs import OverdueError, run_program
from ...core.text import quoted
from ..fields import field
from ..kubeconfig import Context, NamedEntry
from ..options import Connection
from ..resources import Object
from .credentials import Credentials, bearer

_CLUSTER_FIELDS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
_EXTENSION = "client.authentication.k8s.io/exec"


def plugin_credentials(context: Context, connection: Connection) -> Credentials:
    user = context.user
    if user.text("exec.interactiveMode") == "Always":
        raise KeelsonError(f"The credential plugin of the user {user} needs a terminal, and Ansible gives it none.")
    output = _run(context, connection)
    try:
        return _parse(json.loads(output), user.text("exec.apiVersion"))
    except (ValueError, AttributeError, KeelsonError):
        raise KeelsonError(
            f"The credential plugin of the user {user} printed no ExecCredential of the `apiVersion` in the "
            "kubeconfig. Run kubectl with this context to see why."
        ) from None


def _run(context: Context, connection: Connection) -> bytes:
    user, seconds = context.user, connection.request_timeout
    environ = {**connection.environ, **_own_variables(user), "KUBERNETES_EXEC_INFO": json.dumps(_request(context))}
    command = _command(user)
    try:
        finished = run_program(command, folder=Path.cwd(), seconds=seconds, environ=environ)
    except OverdueError:
        raise KeelsonError(
            f"The credential plugin of the user {user} gave no credentials within {seconds:g} s. "
            "It may be waiting for a login: run kubectl with this context once."
        ) from None
    except KeelsonError as error:
        hint = user.text("exec.installHint")
        advice = f" The kubeconfig says: {quoted(hint, 400)}" if hint else ""
        raise KeelsonError(f"The credential plugin of the user {user} did not start. {error}{advice}") from None
    if not finished.succeeded:
        raise KeelsonError(
            f"The credential plugin of the user {user} failed with status {finished.code}. "
            "Run kubectl with this context to see its output."
        )
    return finished.stdout


def _command(user: NamedEntry) -> list[str]:
    program = user.text("exec.command")
    if not program:
        raise KeelsonError(f"The credential plugin of the user {user} has no `command`. Add it.")
    if "/" in program:
        program = str(user.path("exec.command"))
    return [program, *map(str, user.get("exec.args", list) or ())]


def _own_variables(user: NamedEntry) -> dict[str, str]:
    try:
        return {str(item["name"]): str(item.get("value", "")) for item in user.get("exec.env", list) or ()}
    except (KeyError, TypeError):
        raise KeelsonError(f"The entry {user} is malformed: each item of exec.env needs a `name`.") from None


def _request(context: Context) -> Object:
    spec: Object = {"interactive": False}
    if context.user.get("exec.provideClusterInfo", bool):
        spec["cluster"] = _cluster_info(context.cluster)
    return {"kind": "ExecCredential", "apiVersion": context.user.text("exec.apiVersion"), "spec": spec}


def _cluster_info(cluster: NamedEntry) -> Object:
    info = {name: cluster.fields[name] for name in _CLUSTER_FIELDS if cluster.fields.get(name)}
    if authority := cluster.content("certificate-authority"):
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    info["config"] = None
    for extension in cluster.get("extensions", list) or ():
        if isinstance(extension, dict) and extension.get("name") == _EXTENSION:
            info["config"] = json.loads(json.dumps(extension.get("extension"), default=str))
    return info


def _parse(answer: Object, api_version: str) -> Credentials:
    token = field(answer, "status.token", str)
    certificate = field(answer, "status.clientCertificateData", str) or ""
    key = field(answer, "status.clientKeyData", str) or ""
    if answer.get("apiVersion") != api_version or not (token or certificate):
        raise ValueError
    expiry = _unix_time(field(answer, "status.expirationTimestamp", str))
    return Credentials(bearer(token) if token else "", certificate.encode(), key.encode(), expiry)


def _unix_time(timestamp: str | None) -> float:
    if not timestamp:
        return math.inf
    whole_seconds = re.sub(r"\.\d+", "", timestamp)
    return datetime.strptime(whole_seconds, "%Y-%m-%dT%H:%M:%S%z").timestamp()
