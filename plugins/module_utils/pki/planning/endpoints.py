"""Refuses a change after which a kubeconfig would dial a name that the API servers' certificates lack.

A server's health would not show that, since only its clients check its name.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from urllib.parse import urlsplit

from ...core.errors import KeelsonError
from ...core.notices import Code, Notice
from ...core.text import listed
from ..model.facts import FileFacts
from ..model.layout import APISERVER, HostGroup
from ..model.plans import Leaf
from .clusters import Cluster, Host
from .verdicts import installed_certificate, is_rotated_by_kubelet

_HTTPS_PORT = 443
_HAVE_KUBECONFIGS = {HostGroup.CONTROL_PLANE, HostGroup.NODE}


def check_new_names_are_served(host: Host, cluster: Cluster, admitted: Collection[str]) -> None:
    """A control plane that is not `admitted` keeps its certificate as it is."""
    for file, server in _new_servers(host).items():
        before, name = _server_now(host, file), _name_in(server)
        if not before or _name_in(before) == name:
            continue
        served = (_names_after(other) if other.name in admitted else _names_now(other) for other in cluster.hosts)
        if not any(_covers(names, name) for names in served):
            raise KeelsonError(
                f"{file} would dial {name}, which no API server's certificate has, as far as this run can tell. "
                "Correct `pki_api_endpoint`, add that name to `pki_api_sans`, or run on the control planes too."
            )


def check_dropped_names_are_unused(host: Host, cluster: Cluster, admitted: Collection[str]) -> None:
    """A host that is not `admitted` keeps its kubeconfigs as they are."""
    before, after = _names_now(host), _names_after(host)
    if before <= after:
        return
    for client in cluster.hosts:
        moves = _new_servers(client) if client.name in admitted else {}
        for file in _wanted_servers(client):
            name = _name_in(moves.get(file) or _server_now(client, file))
            if _covers(before, name) and not _covers(after, name):
                remedy = _remedy(client, file, admitted)
                raise KeelsonError(
                    f"Its API server would lose the name {name}, which {file} on {client.name} dials. "
                    f"Keep it in `pki_api_sans`, or {remedy}."
                )
    if absent := [member.name for member in cluster.absent if _HAVE_KUBECONFIGS.intersection(member.groups)]:
        raise KeelsonError(
            f"Its API server would lose {listed(before - after)}, and this run cannot see what is dialled "
            f"on {listed(absent)}. Run on every host, or without `pki_drop_sans`."
        )


def kubelets_left_behind(cluster: Cluster) -> Iterator[Notice]:
    """Tells of workers whose kubelets do not dial `pki_api_endpoint`.

    Control planes are left out, since kubeadm points their kubelets at their own API server.
    """
    if cluster.layout.keeps_servers:
        return
    workers = [host for host in cluster.hosts if HostGroup.CONTROL_PLANE not in host.groups]
    if behind := [host.name for host in workers if _keeps_another_server(host)]:
        yield Code.PKI_KUBELET_ENDPOINT.notice(
            f"The kubelets on {listed(behind)} do not dial `pki_api_endpoint`. They keep their own kubeconfigs, "
            "so change the server in those yourself before the old endpoint ends."
        )


def _remedy(client: Host, file: str, admitted: Collection[str]) -> str:
    if client.name not in admitted:
        return f"first mend {client.name}, which is refused"
    return "change `pki_api_endpoint` on every host" if file in _new_servers(client) else "change that file's server"


def _keeps_another_server(host: Host) -> bool:
    wanted = _wanted_servers(host)
    kept = wanted.keys() - _new_servers(host).keys()
    return any(_address_in(_server_now(host, file)) != _address_in(wanted[file]) for file in kept)


def _wanted_servers(host: Host) -> dict[str, str]:
    """Returns each kubeconfig of the host, with the server that the inventory gives it."""
    servers = {leaf.pair.public: leaf.server for leaf in host.settings.leaves if leaf.server}
    return servers | {by_path.file: by_path.server for by_path in host.settings.kubeconfigs_by_path}


def _new_servers(host: Host) -> dict[str, str]:
    """Returns those of the wanted servers that a run writes. The other kubeconfigs keep what they name."""
    servers = _wanted_servers(host)
    for leaf in host.settings.leaves:
        file = leaf.pair.public
        if _server_now(host, file) and (host.settings.layout.keeps_servers or is_rotated_by_kubelet(leaf, host)):
            servers.pop(file, None)
    return servers


def _server_now(host: Host, file: str) -> str:
    return host.found.files.get(file, FileFacts()).server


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


def _address_in(url: str) -> tuple[str, int]:
    try:
        return _name_in(url), urlsplit(url).port or _HTTPS_PORT
    except ValueError:
        return "", 0


def _covers(sans: Collection[str], name: str) -> bool:
    return name in sans or f"*.{name.partition('.')[2]}" in sans
