"""Which of a host's components must restart for a file, and how each is restarted and checked. Pure."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..core.errors import KeelsonError
from ..core.outcomes import listed, quoted
from .identities import APISERVER, COMPONENTS, CONTROLLER_MANAGER, ETCD, KUBELET, SCHEDULER, Layout, Role
from .leaves import Wanted
from .messages import Probe
from .names import Names

_SERVING = {"tls-cert-file", "tls-private-key-file", "client-ca-file"}
# The flags whose files a running component reads again, as observed on Kubernetes 1.34 and etcd 3.4.
_RELOADED = {
    ETCD: {"cert-file", "key-file", "peer-cert-file", "peer-key-file"},
    APISERVER: {*_SERVING, "requestheader-client-ca-file", "etcd-certfile", "etcd-keyfile"},
    CONTROLLER_MANAGER: {*_SERVING, "cluster-signing-cert-file", "cluster-signing-key-file"},
    SCHEDULER: _SERVING,
}
_RELOAD_NAMED_CREDENTIALS = {CONTROLLER_MANAGER, SCHEDULER}
_PORTS = {ETCD: 2379, APISERVER: 6443, CONTROLLER_MANAGER: 10257, SCHEDULER: 10259, KUBELET: 10250}
_ON_LOOPBACK = (CONTROLLER_MANAGER, SCHEDULER)


def actions_by_file(layout: Layout, roles: Sequence[Role], leaves: Iterable[Wanted]) -> dict[str, set[str]]:
    actions: dict[str, set[str]] = defaultdict(set)
    for file, flags in layout.readers():
        actions[file] |= {c for c in _on(roles) if set(flags.get(c, "").split()) - _RELOADED.get(c, set())}
    for wanted in leaves:
        file = wanted.leaf.pair.public
        if wanted.pointer:
            readers = actions[wanted.pointer.file] | set(wanted.actions or ())
            actions[wanted.pointer.file] = readers
            actions[layout.anchors["ca"].pair.public] |= readers
            actions[file] = readers - _RELOAD_NAMED_CREDENTIALS
        if wanted.actions is not None:  # but nothing reloads what a kubeconfig embeds
            actions[file] = set(wanted.actions) | (actions[file] if wanted.leaf.server else set())
            actions[layout.anchors[wanted.leaf.issuer].pair.public] |= set(wanted.actions)
    if unfit := [name for names in actions.values() for name in names if not re.fullmatch(r"\w[-.@\w]*", name)]:
        raise KeelsonError(f"The action {quoted(unfit[0])} is not a name. Put commands in `pki_actions`.")
    return actions


def commands_of(variables: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    try:
        return {
            str(name): tuple(shlex.split(command) if isinstance(command, str) else map(str, command))
            for name, command in (variables["actions"] or {}).items()
        }
    except (ValueError, TypeError):
        raise KeelsonError("Each of `pki_actions` is a command, as a string or a list of words.") from None


def probes_of(variables: Mapping[str, Any], layout: Layout, roles: Sequence[Role]) -> dict[str, Probe]:
    names, given = Names(variables, roles), variables["ports"] or {}
    if given.keys() - _PORTS.keys() or not all(str(port).isdecimal() and int(port) < 65536 for port in given.values()):
        raise KeelsonError(f"`pki_ports` gives a port, or 0 for no check, to any of: {listed(_PORTS)}.")
    probes = {}
    for component in (component for component in _on(roles) if component in _PORTS):
        if port := int(given.get(component, names.api_port() if component == APISERVER else _PORTS[component])):
            serves, client = layout.probes.get(component, ("", ""))
            host = "127.0.0.1" if component in _ON_LOOPBACK else names.fill("{address}")[0]
            probes[component] = Probe(
                host, port, serves and layout.pair(serves).public, layout.pair(client) if client else None
            )
    return probes


def _on(roles: Sequence[Role]) -> list[str]:
    return [component for component, where in COMPONENTS.items() if set(where) & set(roles)]
