"""Reads kubeconfigs, and picks a context from them as kubectl does."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..core.errors import KeelsonError
from ..core.files import explain_os_errors
from ..core.paths import shown
from ..core.text import listed, quoted
from .fields import field
from .options import Connection
from .resources import Object

Value = TypeVar("Value")

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True, repr=False)
class File:
    """One kubeconfig. It has no path if it was given as text."""

    path: Path | None
    document: Object

    def __str__(self) -> str:
        return str(self.path or "`kubeconfig_content`")


@dataclass(frozen=True, repr=False)
class NamedEntry:
    """A named cluster, user or context of a kubeconfig. No error quotes a field's value, which may be a secret."""

    file: File
    name: str
    fields: Object

    def __str__(self) -> str:
        return f"{quoted(self.name)} of {self.file}"

    def get(self, path: str, kind: type[Value]) -> Value | None:
        try:
            return field(self.fields, path, kind)
        except KeelsonError as error:
            raise KeelsonError(f"The entry {self} is malformed: {error}") from None

    def text(self, path: str) -> str:
        return self.get(path, str) or ""

    def path(self, name: str) -> Path | None:
        """Returns the file that a field names. A relative path starts at the kubeconfig's own folder."""
        if not self.text(name):
            return None
        folder = self.file.path.parent.absolute() if self.file.path else Path.cwd()
        return folder / self.text(name)

    def content(self, name: str) -> bytes | None:
        """Returns a certificate or key, which is either inline under `NAME-data` or in the file that `NAME` names."""
        if encoded := self.text(f"{name}-data"):
            try:
                return base64.b64decode(encoded)
            except ValueError:
                raise KeelsonError(f"The entry {self} is malformed: {name}-data is not base64.") from None
        path = self.path(name)
        if path is None:
            return None
        with explain_os_errors("read", path):
            return path.read_bytes()


@dataclass(frozen=True, repr=False)
class Context:
    cluster: NamedEntry
    user: NamedEntry


def context_of(connection: Connection) -> Context:
    """Returns the cluster and the user that the options then override. Both are empty if no kubeconfig applies."""
    # AWX's pods have the address of their cluster, but no token.
    if connection.is_in_pod and (SERVICE_ACCOUNT / "token").exists():
        return _pod_context(connection)
    if connection.is_in_pod or connection.uses_kubeconfig:
        return _choose(_files(connection), connection.context)
    return _made_up({}, {})


def read_file(path: Path) -> File:
    with explain_os_errors("read", path):
        return _parse(path, path.read_bytes())


def entries_of(files: Sequence[File], section: str) -> dict[str, NamedEntry]:
    """Returns the clusters, users or contexts by name. As in kubectl, the first file to define a name wins."""
    found: dict[str, NamedEntry] = {}
    for file in files:
        items = file.document.get(f"{section}s")
        for item in items if isinstance(items, list) else ():
            if isinstance(item, dict) and isinstance(item.get(section) or {}, dict):
                name = str(item.get("name"))
                found.setdefault(name, NamedEntry(file, name, item.get(section) or {}))
    return found


def _pod_context(connection: Connection) -> Context:
    from kubernetes.client import Configuration
    from kubernetes.config.config_exception import ConfigException
    from kubernetes.config.incluster_config import InClusterConfigLoader

    token_file, configuration = str(SERVICE_ACCOUNT / "token"), Configuration()
    loader = InClusterConfigLoader(token_file, str(SERVICE_ACCOUNT / "ca.crt"), environ=connection.environ)
    try:
        loader.load_and_set(configuration)
    except ConfigException as error:  # Its messages are fixed sentences.
        raise KeelsonError(f"The pod's service account cannot be used. {error}") from None
    # The library would not read the token again after a 401.
    cluster = {"server": configuration.host, "certificate-authority": configuration.ssl_ca_cert}
    return _made_up(cluster, {"tokenFile": token_file})


def _made_up(cluster: Object, user: Object) -> Context:
    file = File(None, {})
    return Context(NamedEntry(file, "", cluster), NamedEntry(file, "", user))


def _files(connection: Connection) -> list[File]:
    if connection.kubeconfig_content:
        origin = "`kubeconfig_content`"
        files = [_parse(None, connection.kubeconfig_content.encode())]
    else:
        origin = str(connection.kubeconfig)
        files = []
        for path in (Path(part).expanduser() for part in origin.split(os.pathsep) if part):
            with explain_os_errors("read", path):
                if path.exists():
                    files.append(read_file(path))
    if not any(file.document for file in files):
        raise KeelsonError(
            f"No cluster to connect to: {shown(origin)} is missing or empty. "
            "Give `kubeconfig`, or `host` with credentials, or set KUBECONFIG."
        )
    return files


def _parse(path: Path | None, text: bytes) -> File:
    import yaml

    name = File(path, {})
    try:
        documents = [document for document in yaml.safe_load_all(text) if document]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f" (line {mark.line + 1})" if mark else ""
        raise KeelsonError(f"{name} is not YAML{line}.") from None
    document = documents[0] if documents else {}
    if len(documents) > 1 or not isinstance(document, dict):
        raise KeelsonError(f"{name} is not a kubeconfig, which is one YAML mapping.")
    return File(path, document)


def _choose(files: Sequence[File], wanted: str | None) -> Context:
    context = _context_entry(files, wanted)
    cluster = entries_of(files, "cluster").get(str(context.fields.get("cluster")))
    if cluster is None or not cluster.text("server"):
        raise KeelsonError(f"Context {context} names no cluster with a server. Add one.")
    user_name = context.fields.get("user")
    if not user_name:
        return Context(cluster, NamedEntry(cluster.file, "", {}))
    user = entries_of(files, "user").get(str(user_name))
    if user is None:
        raise KeelsonError(f"Context {context} names the missing user {quoted(user_name)}. Add it.")
    return Context(cluster, user)


def _context_entry(files: Sequence[File], wanted: str | None) -> NamedEntry:
    contexts = entries_of(files, "context")
    current = (str(file.document["current-context"]) for file in files if file.document.get("current-context"))
    name = wanted or next(current, None)
    if name is not None and name in contexts:
        return contexts[name]
    origin = ", ".join(map(str, files))
    problem = f"has no context {quoted(name)}" if name else "has no current context"
    raise KeelsonError(f"{origin} {problem}. Set `context` to one of: {listed(contexts) or '(none)'}.")
