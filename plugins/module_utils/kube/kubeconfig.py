"""Loads a kubeconfig through the kubernetes library, and makes up for where it differs from kubectl.

Left to itself the library lets the last file choose the context, goes on anonymously when a user is missing or a
credential plugin fails, waits for that plugin for ever, and quotes whole user entries in its errors.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.files import explained
from ..core.outcomes import listed, quoted
from ..core.threads import within_seconds
from .options import Connection
from .resources import Object


def load_kubeconfig(connection: Connection, configuration: Any, scratch: str) -> Object:
    """Fills in the library's configuration, and returns the context's user entry."""
    from kubernetes import config

    documents = _documents(connection)
    origin = ", ".join(documents)
    context, user = _choose(list(documents.values()), connection.context, origin)
    plugin = quoted((user.get("exec") or {}).get("command"))
    arguments = {"context": context, "client_configuration": configuration, "temp_file_path": scratch}

    def load() -> None:
        if connection.kubeconfig_content:
            config.load_kube_config_from_dict(documents[origin], persist_config=False, **arguments)
        else:
            config.load_kube_config(os.pathsep.join(documents), persist_config=connection.persist_config, **arguments)

    logging.getLogger().addHandler(logging.NullHandler())  # or a failed plugin's output is logged to stderr
    overdue = KeelsonError(
        f"Context {quoted(context)} gave no credentials within {connection.request_timeout:g} s. "
        "Its credential plugin may be waiting for a login: run kubectl with this context once."
    )
    try:
        within_seconds(connection.request_timeout, load, otherwise=overdue)
    except (config.ConfigException, OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        cause = str(error) if str(error).startswith("File does not exist") else "An entry is incomplete or malformed"
        raise KeelsonError(f"Cannot use context {quoted(context)} of {origin}. {cause}.") from None
    if "exec" in user and not (configuration.api_key or configuration.cert_file):
        raise KeelsonError(
            f"The credential plugin {plugin} of context {quoted(context)} failed or is not installed. "
            "Run kubectl with this context to see its output."
        )
    return user


def _documents(connection: Connection) -> dict[str, Object]:
    if connection.kubeconfig_content:
        texts = {"`kubeconfig_content`": connection.kubeconfig_content.encode()}
    else:
        paths = [Path(part).expanduser() for part in str(connection.kubeconfig).split(os.pathsep) if part]
        texts = {}
        for path in paths:
            with explained("read", path):
                if path.exists():
                    texts[str(path)] = path.read_bytes()
    documents = {origin: document for origin, text in texts.items() if (document := _parse(origin, text))}
    if not documents:
        raise KeelsonError(
            f"No cluster to connect to: {', '.join(texts) or connection.kubeconfig} is missing or empty. "
            "Give `kubeconfig`, or `host` with credentials, or set KUBECONFIG."
        )
    return documents


def _parse(origin: str, text: bytes) -> Object:
    import yaml

    try:
        document = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise KeelsonError(f"{origin} is not one YAML document{f' (line {mark.line + 1})' if mark else ''}.") from None
    if not isinstance(document, dict):
        raise KeelsonError(f"{origin} is not a kubeconfig.")
    return document


def _choose(documents: Sequence[Object], wanted: str | None, origin: str) -> tuple[str, Object]:
    contexts, clusters, users = (_entries(documents, section) for section in ("context", "cluster", "user"))
    name = wanted or next((str(doc["current-context"]) for doc in documents if doc.get("current-context")), None)
    if name is None or name not in contexts:
        problem = f"has no context {quoted(name)}" if name else "has no current context"
        raise KeelsonError(f"{origin} {problem}. Set `context` to one of: {listed(contexts) or '(none)'}.")
    cluster, user = contexts[name].get("cluster"), contexts[name].get("user")
    if not clusters.get(str(cluster), {}).get("server"):
        raise KeelsonError(f"Context {quoted(name)} of {origin} names no cluster with a server. Add one.")
    if user and str(user) not in users:
        raise KeelsonError(f"Context {quoted(name)} of {origin} names the missing user {quoted(user)}. Add it.")
    return name, users.get(str(user), {})


def _entries(documents: Sequence[Object], section: str) -> dict[str, Object]:
    """The named entries of a section; as in kubectl, the first file to define a name wins."""
    found: dict[str, Object] = {}
    for document in documents:
        entries = document.get(f"{section}s")
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, dict) and isinstance(entry.get(section) or {}, dict):
                found.setdefault(str(entry.get("name")), entry.get(section) or {})
    return found
