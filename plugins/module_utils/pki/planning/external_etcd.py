"""Recognises a cluster whose etcd has a CA that someone else keeps, and leaves that CA's files out of the plan."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePosixPath

from ...core.notices import Code, Notice
from ...core.text import listed
from ..model.layout import HostGroup
from ..model.plans import Leaf
from .clusters import Cluster, Host
from .verdicts import is_ours


def without_external_etcd(cluster: Cluster) -> tuple[Cluster, tuple[Notice, ...]]:
    """Returns the cluster as it is to be planned, with a notice if it holds a certificate that we cannot renew."""
    name = cluster.layout.etcd_ca
    if not name or not _is_external(cluster, name):
        return cluster, ()
    hosts = {host.name: _without(host, name) for host in cluster.hosts}
    files = {
        leaf.pair.public
        for host in cluster.hosts
        for leaf in _leaves(host, name)
        if leaf.pair.public in host.found.files
    }
    warning = Code.PKI_EXTERNAL_ETCD.notice(
        f"The inventory has no etcd member, and the authority no key of {name}, so {listed(files)} is not renewed."
    )
    planned = replace(cluster, authority=hosts[cluster.authority.name], hosts=tuple(hosts.values()))
    return planned, (warning,) if files else ()


def _is_external(cluster: Cluster, name: str) -> bool:
    """Tells a CA that is absent by design from one that was lost, or that a first run is yet to make."""
    if any(HostGroup.ETCD in member.groups for member in (*cluster.hosts, *cluster.absent)):
        return False
    authority = cluster.authority
    has_key = {
        root: files.pair.key in authority.found.files for root, files in authority.settings.authority_files.items()
    }
    if has_key[name] or not has_key[cluster.layout.client_ca]:
        return False
    leaves = [(host, leaf) for host in cluster.hosts for leaf in host.settings.leaves]
    was_ours = any(leaf.issuer == name and is_ours(host, leaf.pair.public) for host, leaf in leaves)
    is_running = any(leaf.pair.public in host.found.files for host, leaf in leaves)
    return is_running and not was_ours


def _leaves(host: Host, issuer: str) -> list[Leaf]:
    return [leaf for leaf in host.settings.leaves if leaf.issuer == issuer]


def _files_under(host: Host, name: str) -> set[str]:
    pairs = [host.settings.layout.trust_roots[name].pair, *(leaf.pair for leaf in _leaves(host, name))]
    return {file for pair in pairs for file in (pair.public, pair.key)}


def _without(host: Host, name: str) -> Host:
    settings = host.settings
    theirs = _files_under(host, name)
    settings = replace(
        settings,
        authority_files={root: files for root, files in settings.authority_files.items() if root != name},
        copies=tuple(copy for copy in settings.copies if copy.trust_root != name),
        leaves=tuple(leaf for leaf in settings.leaves if leaf.issuer != name),
    )
    files = {file: facts for file, facts in host.found.files.items() if file not in theirs}
    watched = dict(host.found.other_certificates)
    for file in theirs & host.found.files.keys():
        for certificate in host.found.files[file].certificates[:1]:
            watched[str(PurePosixPath(settings.root, file))] = certificate
    return replace(host, settings=settings, found=replace(host.found, files=files, other_certificates=watched))
