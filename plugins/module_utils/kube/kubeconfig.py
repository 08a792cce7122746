"""Picks a context from kubeconfigs as kubectl does, and has the kubernetes library log in with it.

Left to itself the library lets the last file choose the context, goes on anonymously when a user is missing or a
credential plugin fails, waits for that plugin for ever, and quotes whole user entries in its errors.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.files import PRIVATE, explained, locked, write_atomically
from ..core.outcomes import listed, quoted
from ..core.threads import within_seconds
from .options import Connection
from .resources import Object

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True, repr=False)
class _File:
    path: Path | None  # None for inline content
    document: Object

    def __str__(self) -> str:
        return str(self.path or "`kubeconfig_content`")


@dataclass(frozen=True, repr=False)
class _Entry:
    file: _File
    fields: Object

    def resolved(self) -> Object:
        """With paths taken as relative to the entry's own file."""
        folder = self.file.path.parent.absolute() if self.file.path else Path.cwd()
        paths = {name: str(folder / str(self.fields[name])) for name in _FILE_FIELDS if self.fields.get(name)}
        plugin = self.fields.get("exec")
        if isinstance(plugin, dict) and "/" in str(plugin.get("command")):
            return {**self.fields, **paths, "exec": {**plugin, "command": str(folder / plugin["command"])}}
        return {**self.fields, **paths}


def load_kubeconfig(connection: Connection, configuration: Any, scratch: str) -> Object:
    """Fills in the library's configuration, and returns the context's user."""
    context, cluster, user = _choose(_files(connection), connection.context)
    before = deepcopy(user.fields)
    _log_in(context, cluster.resolved(), user.resolved(), configuration, scratch, connection.request_timeout)
    if connection.persist_config and user.file.path and user.fields != before:  # the library refreshed an OIDC token
        import yaml

        with locked(user.file.path.resolve().parent):
            write_atomically(user.file.path.resolve(), yaml.safe_dump(user.file.document).encode(), PRIVATE)
    return user.fields


def _log_in(context: str, cluster: Object, user: Object, configuration: Any, scratch: str, seconds: float) -> None:
    from kubernetes import config

    document = {
        "clusters": [{"name": context, "cluster": cluster}],
        "users": [{"name": context, "user": user}],
        "contexts": [{"name": context, "context": {"cluster": context, "user": context}}],
    }

    def load() -> None:
        config.load_kube_config_from_dict(
            document, context, configuration, persist_config=False, temp_file_path=scratch
        )

    logging.getLogger().addHandler(logging.NullHandler())  # or a failed plugin's output is logged to stderr
    overdue = KeelsonError(
        f"Context {quoted(context)} gave no credentials within {seconds:g} s. "
        "Its credential plugin may be waiting for a login: run kubectl with this context once."
    )
    try:
        within_seconds(seconds, load, otherwise=overdue)
    except (config.ConfigException, OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        cause = "Its cluster or user is incomplete or malformed"
        if isinstance(error, FileNotFoundError) or str(error).startswith("File does not exist"):
            cause = str(error)
        raise KeelsonError(f"Cannot use the kubeconfig's context {quoted(context)}. {cause}.") from None
    if user.get("exec") and not (configuration.api_key or configuration.cert_file):
        raise KeelsonError(
            f"The credential plugin of context {quoted(context)} failed or is not installed. "
            "Run kubectl with this context to see its output."
        )


def _files(connection: Connection) -> list[_File]:
    if connection.kubeconfig_content:
        files, origin = [_parse(None, connection.kubeconfig_content.encode())], "`kubeconfig_content`"
    else:
        files, origin = [], str(connection.kubeconfig)
        for path in (Path(part).expanduser() for part in origin.split(os.pathsep) if part):
            with explained("read", path):
                files += [_parse(path, path.read_bytes())] if path.exists() else []
    if not any(file.document for file in files):
        raise KeelsonError(
            f"No cluster to connect to: {origin} is missing or empty. "
            "Give `kubeconfig`, or `host` with credentials, or set KUBECONFIG."
        )
    return files


def _parse(path: Path | None, text: bytes) -> _File:
    import yaml

    try:
        documents = [document for document in yaml.safe_load_all(text) if document]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise KeelsonError(f"{_File(path, {})} is not YAML{f' (line {mark.line + 1})' if mark else ''}.") from None
    file = _File(path, documents[0] if documents else {})
    if len(documents) > 1 or not isinstance(file.document, dict):
        raise KeelsonError(f"{file} is not a kubeconfig, which is one YAML mapping.")
    return file


def _choose(files: Sequence[_File], wanted: str | None) -> tuple[str, _Entry, _Entry]:
    origin = ", ".join(map(str, files))
    contexts, clusters, users = (_entries(files, section) for section in ("context", "cluster", "user"))
    name = wanted or next((str(current) for file in files if (current := file.document.get("current-context"))), None)
    if name is None or name not in contexts:
        problem = f"has no context {quoted(name)}" if name else "has no current context"
        raise KeelsonError(f"{origin} {problem}. Set `context` to one of: {listed(contexts) or '(none)'}.")
    cluster, user = clusters.get(str(contexts[name].fields.get("cluster"))), contexts[name].fields.get("user")
    if cluster is None or not cluster.fields.get("server"):
        raise KeelsonError(f"Context {quoted(name)} of {origin} names no cluster with a server. Add one.")
    if user and str(user) not in users:
        raise KeelsonError(f"Context {quoted(name)} of {origin} names the missing user {quoted(user)}. Add it.")
    return name, cluster, users.get(str(user), _Entry(cluster.file, {}))


def _entries(files: Sequence[_File], section: str) -> dict[str, _Entry]:
    """The named entries of a section; as in kubectl, the first file to define a name wins."""
    found: dict[str, _Entry] = {}
    for file in files:
        entries = file.document.get(f"{section}s")
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, dict) and isinstance(entry.get(section) or {}, dict):
                found.setdefault(str(entry.get("name")), _Entry(file, entry.get(section) or {}))
    return found
