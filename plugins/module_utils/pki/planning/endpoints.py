"""Refuses a change after which a kubeconfig would dial a name that the API servers' certificates lack."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from urllib.parse import urlsplit

from ...core.errors import KeelsonError
from ...core.text import listed
from ..model.facts import FileFacts
from ..model.layout import APISERVER, HostGroup
from ..model.plans import Leaf
from .clusters import Cluster, Host
from .verdicts import installed_certificate


def check_endpoints(host: Host, cluster: Cluster) -> None:
    """A server's health would not show either mistake, since only its clients check its name."""
    if cluster.layout.keeps_servers:  # Its kubeconfigs name what they always have, whatever the inventory says.
        return
    _check_new_names_are_served(host, cluster)
    _check_dropped_names_are_unused(host, cluster)


def _check_new_names_are_served(host: Host, cluster: Cluster) -> None:
    if any(HostGroup.CONTROL_PLANE in member.groups for member in cluster.absent):
        return
    for leaf in host.settings.leaves:
        before = host.found.files.get(leaf.pair.public, FileFacts()).server
        if not (before and leaf.server) or _name_in(before) == (name := _name_in(leaf.server)):
            continue
        if not any(_covers(_names_after(server), name) for server in cluster.hosts):
            raise KeelsonError(
                f"{leaf.pair.public} would dial {name}, which no API server's certificate has. "
                "Correct `pki_api_endpoint`, or add that name to the control planes' `pki_api_sans`."
            )


def _check_dropped_names_are_unused(host: Host, cluster: Cluster) -> None:
    before, after = _names_now(host), _names_after(host)
    if before <= after:
        return
    for client in cluster.hosts:
        dialled = {_name_in(leaf.server) for leaf in client.settings.leaves if leaf.server}
        if lost := [name for name in dialled if _covers(before, name) and not _covers(after, name)]:
            raise KeelsonError(
                f"Its API server would lose the name {listed(lost)}, which {client.name} dials. "
                "Keep it in `pki_api_sans`, or change `pki_api_endpoint` on every host."
            )


def _serving_leaves(host: Host) -> Iterator[Leaf]:
    layout = host.settings.layout
    served = layout.pair(layout.probes[APISERVER][0])
    return (leaf for leaf in host.settings.leaves if leaf.pair == served)


def _names_now(host: Host) -> set[str]:
    certificates = (installed_certificate(leaf, host) for leaf in _serving_leaves(host))
    return {name for certificate in certificates if certificate for name in certificate.hosts}


def _names_after(host: Host) -> set[str]:
    kept = {name for name in _names_now(host) if not host.settings.drop_sans.covers(name)}
    return kept.union(*(leaf.sans for leaf in _serving_leaves(host)))


def _name_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:  # A host's file can hold anything.
        return ""


def _covers(sans: Collection[str], name: str) -> bool:
    return name in sans or f"*.{name.partition('.')[2]}" in sans
