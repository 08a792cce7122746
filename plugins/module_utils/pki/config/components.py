"""Works out which of a host's components must restart for a file, and how each is restarted and checked."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from ...core.errors import KeelsonError
from ...core.text import listed, quoted
from ..model.layout import APISERVER, COMPONENTS, CONTROLLER_MANAGER, ETCD, KUBELET, SCHEDULER, Flags, HostGroup, Layout
from ..model.restarts import Probe
from .leaves import LeafSettings
from .names import Names

_SERVING = {"tls-cert-file", "tls-private-key-file", "client-ca-file"}
# A running component reads the files of these flags again, as observed on Kubernetes 1.34 and etcd 3.4.
_RELOADED = {
    ETCD: {"cert-file", "key-file", "peer-cert-file", "peer-key-file"},
    APISERVER: {*_SERVING, "requestheader-client-ca-file", "etcd-certfile", "etcd-keyfile"},
    CONTROLLER_MANAGER: {*_SERVING, "cluster-signing-cert-file", "cluster-signing-key-file"},
    SCHEDULER: _SERVING,
}
_RELOAD_NAMED_CREDENTIALS = {CONTROLLER_MANAGER, SCHEDULER}
_PORTS = {ETCD: 2379, APISERVER: 6443, CONTROLLER_MANAGER: 10257, SCHEDULER: 10259, KUBELET: 10250}
_ON_LOOPBACK = (CONTROLLER_MANAGER, SCHEDULER)


def actions_by_file(layout: Layout, groups: Sequence[HostGroup], leaves: Iterable[LeafSettings]) -> dict[str, set[str]]:
    """Returns, for each file, the restarts that a change to it makes due on this host."""
    actions: dict[str, set[str]] = defaultdict(set)
    for file, flags in layout.readers():
        actions[file] |= _read_only_at_start(flags, groups)
    for wanted in leaves:
        _add_actions_of_leaf(actions, wanted, layout)
    for name in chain.from_iterable(actions.values()):
        if not re.fullmatch(r"\w[-.@\w]*", name):
            raise KeelsonError(f"The action {quoted(name)} is not a name. Put commands in `pki_actions`.")
    return actions


def _read_only_at_start(flags: Flags, groups: Sequence[HostGroup]) -> set[str]:
    """Returns the host's components that take a file by these flags, and do not read it again while they run."""
    components = set()
    for component in _components_of(groups):
        if set(flags.get(component, "").split()) - _RELOADED.get(component, set()):
            components.add(component)
    return components


def _add_actions_of_leaf(actions: dict[str, set[str]], wanted: LeafSettings, layout: Layout) -> None:
    file = wanted.leaf.pair.public
    if wanted.by_path:
        readers = actions[wanted.by_path.file] | set(wanted.actions or ())
        actions[wanted.by_path.file] = readers
        actions[layout.server_ca_file] |= readers
        actions[file] = readers - _RELOAD_NAMED_CREDENTIALS
    if wanted.actions is not None:
        # The user's actions replace the layout's, except that nothing reloads what a kubeconfig embeds.
        kept = actions[file] if wanted.leaf.server else set()
        actions[file] = set(wanted.actions) | kept
        actions[layout.trust_roots[wanted.leaf.issuer].pair.public] |= set(wanted.actions)


def commands_of(variables: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    try:
        return {
            str(name): tuple(shlex.split(command) if isinstance(command, str) else map(str, command))
            for name, command in (variables["actions"] or {}).items()
        }
    except (ValueError, TypeError):
        raise KeelsonError("Each of `pki_actions` is a command, as a string or a list of words.") from None


def probes_of(variables: Mapping[str, Any], layout: Layout, groups: Sequence[HostGroup]) -> dict[str, Probe]:
    """Returns how to check each of the host's servers, but for those whose port is 0."""
    names = Names(variables, groups)
    ports = _checked_ports(variables["ports"] or {})
    probes = {}
    for component in _components_of(groups):
        usual_port = names.api_port() if component == APISERVER else _PORTS.get(component, 0)
        port = ports.get(component, usual_port)
        if not port:
            continue
        serves, client = layout.probes.get(component, ("", ""))
        probes[component] = Probe(
            host="127.0.0.1" if component in _ON_LOOPBACK else names.fill("{address}")[0],
            port=port,
            serves=layout.pair(serves).public if serves else "",
            client=layout.pair(client) if client else None,
            kubeconfig=layout.kubelet_kubeconfig if component == KUBELET else "",
            node=names.fill("{node}")[0] if component == KUBELET else "",
        )
    return probes


def _checked_ports(given: Mapping[str, object]) -> dict[str, int]:
    ports = {}
    for component, port in given.items():
        if component not in _PORTS or not str(port).isdecimal() or int(str(port)) > 65535:
            raise KeelsonError(f"`pki_ports` gives a port, or 0 for no check, to any of: {listed(_PORTS)}.")
        ports[component] = int(str(port))
    return ports


def _components_of(groups: Sequence[HostGroup]) -> list[str]:
    return [component for component, where in COMPONENTS.items() if set(where) & set(groups)]
